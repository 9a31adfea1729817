"""`harness.export`: folds and predictions as plain files, for a team."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.base.display import Displayable, Grid
from harness.base.errors import InputError, listing, suggest
from harness.commands.exchange.scales import column_names, to_columns
from harness.experiment.experiment import Experiment
from harness.experiment.reopening import load_trial, reopened
from harness.project.destinations import Destination
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.reading.header import fold
from harness.task.folds import TRAIN
from harness.training.predictions import Predictions

FORMATS = ("csv", "parquet")


@dataclass(frozen=True)
class Exported(Displayable):
    title: str
    files: dict[str, str]  # folds, oof and test -> path
    columns: dict[str, list[str]]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def grid(self) -> Grid:
        rows = [[path, listing(self.columns[part], 12)] for part, path in self.files.items()]
        return Grid(self.title, ["file", "columns"], rows, self.notes)


def export(
    name: str,
    directory: Path | str,
    *,
    run: str | None = None,
    model: str | None = None,
    format: str = "csv",
    workspace: Path | str | None = None,
    **options: Any,
) -> Exported:
    """Write a run's folds, and the out-of-fold and test predictions of its ensemble or of one `model`."""
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. {suggest(format, FORMATS)}")
    stems = {"folds": "folds", "oof": "oof_predictions", "test": "test_predictions"}
    paths = {part: Path(directory, f"{stem}.{format}") for part, stem in stems.items()}
    taken = [path for path in paths.values() if path.exists()]
    if taken:
        raise InputError(f"{taken[0]} exists already. Remove it, or choose another folder.")
    store = Store(find_competition(name, workspace))
    destinations = {part: Destination.checked(store, path) for part, path in paths.items()}
    record = store.load_run(run)
    trials = {each.name: each.trial for each in record.models if each.trial and not each.stacker}
    if model is not None and model not in trials:
        raise InputError(f"Run {record.run} has no first-level model {model!r}. {suggest(model, trials)}")
    with reopened(store, record, options) as experiment:
        predictions = load_trial(store, record.keys["ensemble"] if model is None else trials[model])
        tables, roles = _tables(experiment, predictions)
    for part, table in tables.items():
        content = table.to_csv(index=False).encode() if format == "csv" else table.to_parquet(index=False)
        destinations[part].write(content)
    rule = f"where {roles[0]}, ... is 1" if roles else "of the other folds"
    return Exported(
        f"Exported {model or 'the ensemble'} of run {record.run}: {record.folds}",
        {part: str(path) for part, path in paths.items()},
        {part: list(table) for part, table in tables.items()},
        [f"To predict a fold, train on the rows {rule}."],
    )


def _free_name(experiment: Experiment, name: str) -> str:
    outputs = [column for target in experiment.task.targets for column in column_names(target)]
    while fold(name) in map(fold, [experiment.dataset.id_name, *outputs]):
        name = f"_{name}"
    return name


def fold_numbers(experiment: Experiment) -> dict[str, np.ndarray]:
    """A column per repeat, by row key: the fold that validates the row, or -1."""
    splits = experiment.plan.splits
    numbers = np.full((splits[-1].repeat + 1, len(experiment.labels.y)), -1)
    for position, split in enumerate(splits):
        numbers[split.repeat, split.valid] = position
    names = ["fold"] if len(numbers) == 1 else [f"fold_repeat_{repeat}" for repeat in range(len(numbers))]
    return {_free_name(experiment, name): column for name, column in zip(names, numbers, strict=True)}


def _tables(experiment: Experiment, predictions: Predictions) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The three tables, and the columns that say what each fold trains on, if not on all the rest."""
    plan = experiment.plan
    task = experiment.task
    folds = fold_numbers(experiment)

    def table(rows: np.ndarray, *columns: dict[str, np.ndarray]) -> pd.DataFrame:
        ids = {experiment.dataset.id_name: experiment.ids.take(rows).to_pandas()}
        return pd.DataFrame(ids | {name: values for each in columns for name, values in each.items()})

    def at(rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: values[rows] for name, values in folds.items()}

    roles = {}
    if not all(split.roles[plan.pool].all() for split in plan.splits):
        trains = (split.roles[plan.pool] == TRAIN for split in plan.splits)
        roles = {_free_name(experiment, f"trains_{k}"): each.astype(np.int8) for k, each in enumerate(trains)}
    tables = {
        "folds": table(plan.pool, at(plan.pool), roles),
        "oof": table(
            plan.validated, at(plan.validated), to_columns(task, predictions.mean_oof[plan.validated])
        ),
        "test": table(plan.test, to_columns(task, predictions.test)),
    }
    return tables, list(roles)
