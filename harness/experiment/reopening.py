"""A stored run's labels, metric and folds, ready to score predictions again."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from harness.base.errors import InputError
from harness.base.files import read_json
from harness.experiment.experiment import Experiment, open_experiment
from harness.experiment.request import Request
from harness.project.config import Config, Ensembling
from harness.project.options import Options
from harness.project.records import Run
from harness.project.store import Store
from harness.training.predictions import Predictions

# What makes a run's scores what they are. These stay as they were, whatever competition.toml says now.
SCORING = ("target", "metric", "positive", "classes", "weight", "cv")


@contextmanager
def reopened(
    store: Store, run: Run, options: dict[str, Any], settings: dict[str, Any] | None = None
) -> Iterator[Experiment]:
    """`options`, such as `data` that has moved, are laid over the run's own, and `settings` over today's."""
    given = {name: value for name, value in options.items() if value is not None}
    given = run.options | {"engine": run.engine} | given | {"workspace": store.folder.workspace}
    request = Request.of(store.folder.name, Options(**given))
    then = Config.model_validate(run.config)
    kept = {key: getattr(then, key) for key in SCORING}
    # The record holds whatever was chosen for the run's folds, so nothing is left to choose.
    kept["cv"] = then.cv.model_copy(update={"auto": False})
    kept["classes"] = then.classes or _stored_classes(store, run)
    changes = {"ensemble": _for_blending(request.config.ensemble)} | (settings or {}) | kept
    # Release 0.1.0 repaired no values, and numbered the rows unless `id` was set.
    is_released = "harness" not in run.keys
    if is_released or not then.repair:
        changes["repair"] = False
    if then.id == [] or (is_released and then.id is None):
        changes["id"] = []
    with open_experiment(replace(request, config=request.config.model_copy(update=changes))) as experiment:
        if experiment.plan_key != run.keys["plan"]:
            raise InputError(
                f"The data, or a column that the folds depend on, has changed since run {run.run}. "
                f"Pass --data if its files have moved, or else start again: harness run {run.competition}"
            )
        yield experiment


def _stored_classes(store: Store, run: Run) -> list[str] | None:
    """A single target's classes, in the order of the run's predictions."""
    described = store.plans / run.keys["plan"] / "plan.json"
    with suppress(OSError, ValueError):
        (target,) = read_json(described)["targets"]
        return target["classes"] or None
    return None


def _for_blending(settings: Ensembling) -> Ensembling:
    """The user's own method and finishes hold for a blend too; keeping one model or a stack does not."""
    method = "auto" if settings.method in ("best", "stack") else settings.method
    return Ensembling(method=method, finishes=settings.finishes)


def load_trial(store: Store, key: str) -> Predictions:
    predictions = Predictions.load(store.trials, key)
    if predictions is None:
        raise InputError(f"The predictions in {store.trials / key} are damaged or missing. Repeat their run.")
    return predictions
