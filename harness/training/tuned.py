"""Tuned models, kept as settings for a plugin's model so that later runs include them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.base.files import digest, read_json, write_json
from harness.project.store import Store
from harness.specs import Model, Range


def resolved(model: Model, point: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters for a point of the model's space, where a choice is held as its position."""
    spans = {name: model.space.get(name) for name in point}
    return {
        name: value if (span := spans[name]) is None or isinstance(span, Range) else span[value]
        for name, value in point.items()
    }


def _file(store: Store, plan: str, model: Model) -> Path:
    """Settings were chosen for the plan's folds, and mean something only in the model's space."""
    return store.tuned / f"{digest(plan, model.name, repr(dict(model.space)))}.json"


def save_tuned(store: Store, plan: str, model: Model, points: Sequence[Mapping[str, Any]]) -> Path:
    write_json(file := _file(store, plan, model), {"model": model.name, "points": points})
    return file


def tuned_models(store: Store, plan: str, models: Mapping[str, Model]) -> dict[str, Model]:
    found = {}
    for model in models.values():
        if model.space and (file := _file(store, plan, model)).exists():
            settings = [resolved(model, point) for point in read_json(file)["points"]]
            name = f"{model.name}_tuned"
            found[name] = replace(model, name=name, fold_settings=settings, space={}, default=True)
    return found
