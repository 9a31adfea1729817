"""`harness.export` and `harness.import_predictions`: predictions as plain files, for a team."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.display import Displayable, Grid, number
from harness.errors import InputError, listing, suggest
from harness.experiment import Experiment
from harness.files import atomic
from harness.fingerprint import fingerprint
from harness.folds import TRAIN
from harness.history.reopening import load_trial, reopened
from harness.history.scales import column_names, to_columns, to_outputs
from harness.history.stored import IMPORT_PREFIX, Import, read_imports
from harness.labels import parse_numbers
from harness.reading.header import fold, match_names
from harness.reading.text import read_text
from harness.store import Store
from harness.submission import id_mismatch
from harness.training.predictions import Predictions
from harness.workspace import find_competition

FORMATS = ("csv", "parquet")
MIN_ROWS_TO_JUDGE = 20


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


@dataclass(frozen=True)
class Imported(Displayable):
    competition: str
    model: str
    metric: str
    cv_score: float
    constant_score: float
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def grid(self) -> Grid:
        rows = [[self.model, number(self.cv_score)], ["constant", number(self.constant_score)]]
        footer = [*self.notes, f"Next: harness blend {self.competition}"]
        return Grid(f"Imported {self.model}", ["model", f"CV {self.metric}"], rows, footer)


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
    if taken := [path for path in paths.values() if path.exists()]:
        raise InputError(f"{taken[0]} exists already. Remove it, or choose another folder.")
    store = Store(find_competition(name, workspace))
    record = store.load_run(run)
    trials = {each.name: each.trial for each in record.models if each.trial and not each.stacker}
    if model is not None and model not in trials:
        raise InputError(f"Run {record.run} has no first-level model {model!r}. {suggest(model, trials)}")
    with reopened(store, record, options) as experiment:
        predictions = load_trial(store, record.keys["ensemble"] if model is None else trials[model])
        tables, roles = _tables(experiment, predictions)
    for part, table in tables.items():
        with atomic(paths[part]) as temporary:
            (table.to_csv if format == "csv" else table.to_parquet)(temporary, index=False)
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


def _fold_numbers(experiment: Experiment) -> dict[str, np.ndarray]:
    """A column per repeat, by row key: the fold that validates the row, or -1."""
    splits = experiment.plan.splits
    numbers = np.full((splits[-1].repeat + 1, len(experiment.labels.y)), -1)
    for position, split in enumerate(splits):
        numbers[split.repeat, split.valid] = position
    names = ["fold"] if len(numbers) == 1 else [f"fold_repeat_{repeat}" for repeat in range(len(numbers))]
    return {_free_name(experiment, name): column for name, column in zip(names, numbers, strict=True)}


def _tables(experiment: Experiment, predictions: Predictions) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The three tables, and the columns that say what each fold trains on, if not on all the rest."""
    plan, task, folds = experiment.plan, experiment.task, _fold_numbers(experiment)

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


def import_predictions(
    name: str,
    model: str,
    oof: Path | str,
    test: Path | str,
    *,
    run: str | None = None,
    workspace: Path | str | None = None,
    **options: Any,
) -> Imported:
    """Store predictions made elsewhere, on the folds of `run`, so that `blend` takes them as `model`."""
    if not model.strip() or set(model) & set("@,"):
        raise InputError(f"{model!r} cannot name a model. Use a name without '@' and ','.")
    store = Store(find_competition(name, workspace))
    with reopened(store, store.load_run(run), options) as experiment:
        plan, judge, task = experiment.plan, experiment.judge, experiment.task
        outputs = np.full((1, len(experiment.labels.y), len(task.outputs)), np.nan)
        outputs[0, plan.validated] = _read(experiment, Path(oof), plan.validated, _fold_numbers(experiment))
        test_outputs = _read(experiment, Path(test), plan.test, {})
        _refuse_implausible(experiment, outputs[0, plan.validated], test_outputs, oof, test)
        key = IMPORT_PREFIX + fingerprint(model, experiment.plan_key, outputs, test_outputs)
        predictions = Predictions(key, model, experiment.plan_key, outputs, test_outputs)
        score, constant = judge.score(judge.finished(predictions)), judge.constant_score()
        notes = ["It takes the place of the earlier import of that name."] * any(
            each.name == model for each in read_imports(store)
        )
        predictions.save(store.trials)
        Import(model, key, experiment.plan_key).save(store)
    notes += ["Warning: it does not beat the constant."] * (task.loss(score) >= task.loss(constant))
    return Imported(name, model, task.metric.name, score, constant, notes)


def _read(experiment: Experiment, file: Path, rows: np.ndarray, folds: dict[str, np.ndarray]) -> np.ndarray:
    """The file's outputs for `rows`, in their order."""
    keys = [experiment.dataset.id_name, *folds]
    table = read_text(file, keys)
    found = match_names(keys, table.column_names)
    if missing := [key for key in keys if key not in found]:
        raise InputError(
            f"{file} has no column {listing(map(repr, missing))}. `harness export` shows the layout."
        )
    ids, expected = table[found[keys[0]]].cast(experiment.ids.type), experiment.ids.take(rows)
    if folds:  # it may list the rows that no fold validates too
        unvalidated = experiment.ids.take(np.setdiff1d(np.arange(experiment.dataset.train_rows), rows))
        wanted = pc.invert(pc.is_in(ids, unvalidated))
        table, ids = table.filter(wanted), ids.filter(wanted)
    if fault := id_mismatch(ids, expected):
        raise InputError(f"{file} does not match the {'validated' if folds else 'test'} rows: it {fault}.")
    table = table.take(pc.index_in(expected, ids))
    for name, numbers in folds.items():
        _require_folds(file, table[found[name]], numbers[rows], expected)
    try:
        return to_outputs(experiment.task, table.drop_columns(list(found.values())), expected)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _require_folds(file: Path, cells: pa.ChunkedArray, expected: np.ndarray, ids: pa.ChunkedArray) -> None:
    if (wrong := np.nan_to_num(parse_numbers(cells), nan=-1) != expected).any():
        row = int(wrong.argmax())
        raise InputError(
            f"{file} was made on other folds: {wrong.sum()} rows differ, such as id {ids[row].as_py()}, "
            f"in fold {cells[row].as_py()} there and {expected[row]} here. "
            "Train on the folds that `harness export` writes."
        )


def _refuse_implausible(
    experiment: Experiment, oof: np.ndarray, test: np.ndarray, oof_file: Path | str, test_file: Path | str
) -> None:
    """The slips that would spoil a blend unseen: the answers for predictions, and the wrong scale."""
    task, y = experiment.task, experiment.labels.y[experiment.plan.validated]
    if min(len(oof), len(test)) < MIN_ROWS_TO_JUDGE:
        return
    for target, truth, own, own_test in zip(
        task.targets, y.T, task.by_target(oof), task.by_target(test), strict=True
    ):
        if own.shape[1] == 1 and np.allclose(own[:, 0], truth, rtol=1e-9, atol=1e-9):
            raise InputError(f"{oof_file} holds the true values of {target.name!r} where predictions belong.")
        if task.metric.log_scale and 4 * np.mean((np.expm1(own[:, 0]) - truth) ** 2) < np.mean(
            (own[:, 0] - truth) ** 2
        ):
            raise InputError(
                f"{oof_file} seems to hold logarithms. Give {target.name!r} on its natural scale."
            )
        if target.classifies and np.isin(own_test, (0, 1)).all() and not np.isin(own, (0, 1)).all():
            raise InputError(f"{test_file} holds labels where probabilities belong.")
        if not target.classifies and (own_test.max() < own.min() or own_test.min() > own.max()):
            raise InputError(
                f"{test_file} and {oof_file} are on different scales: their values do not overlap."
            )
