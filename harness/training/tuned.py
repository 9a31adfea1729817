"""Tuned models, kept as settings for a plugin's model so that later runs include them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.base.files import digest, read_stored_json, write_json
from harness.project.store import Store
from harness.specs import Model, Range


def resolved(model: Model, point: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters for a point of the model's space, where a choice is held as its position."""
    spans = {name: model.space.get(name) for name in point}
    return {
        name: value if (span := spans[name]) is None or isinstance(span, Range) else span[value]
        for name, value in point.items()
    }


def _files(store: Store, plan: str, metric: str, model: Model) -> list[Path]:
    """Where the settings tuned for `metric` are, and where the latest for any metric are.

    Settings were chosen for the plan's folds, and mean something only in the model's space.
    """
    subject = (plan, model.name, repr(dict(model.space)))
    return [store.tuned / f"{key}.json" for key in (digest(*subject, metric), digest(*subject))]


def save_tuned(
    store: Store, plan: str, metric: str, model: Model, points: Sequence[Mapping[str, Any]]
) -> None:
    """`points` has one for each fold, and last one for a refit."""
    for file in _files(store, plan, metric, model):
        write_json(file, {"model": model.name, "points": points})


def tuned_models(store: Store, plan: str, metric: str, models: Mapping[str, Model]) -> dict[str, Model]:
    """`NAME_tuned` for each of `models` that was tuned on these folds."""
    found = {}
    for model in models.values():
        file = next(filter(Path.exists, _files(store, plan, metric, model)), None) if model.space else None
        if file is None:
            continue
        name = f"{model.name}_tuned"
        stored = read_stored_json(file)
        if stored is None:
            store.skip_damaged(file, f"{name} is left out until `harness tune` is repeated")
            continue
        settings = [resolved(model, point) for point in stored["points"]]
        found[name] = replace(model, name=name, fold_settings=settings, space={}, default=True)
    return found
