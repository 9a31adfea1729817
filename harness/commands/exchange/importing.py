"""`harness.import_predictions`: a team-mate's predictions, checked and stored."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.base.display import Displayable, Grid, number
from harness.base.errors import InputError, listing
from harness.base.fingerprint import fingerprint
from harness.commands.exchange.exporting import fold_numbers
from harness.commands.exchange.scales import to_outputs
from harness.experiment.experiment import Experiment
from harness.experiment.reopening import reopened
from harness.project.imports import IMPORT_PREFIX, Import, read_imports
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.reading.header import match_names
from harness.reading.text import read_text
from harness.task.labels import parse_numbers
from harness.task.submission import id_mismatch
from harness.training.predictions import Predictions

MIN_ROWS_TO_JUDGE = 20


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
        plan = experiment.plan
        judge = experiment.judge
        task = experiment.task
        outputs = np.full((1, len(experiment.labels.y), len(task.outputs)), np.nan)
        outputs[0, plan.validated] = _read(experiment, Path(oof), plan.validated, fold_numbers(experiment))
        test_outputs = _read(experiment, Path(test), plan.test, {})
        _refuse_implausible(experiment, outputs[0, plan.validated], test_outputs, oof, test)
        key = IMPORT_PREFIX + fingerprint(model, experiment.plan_key, outputs, test_outputs)
        predictions = Predictions(key, model, experiment.plan_key, outputs, test_outputs)
        score = judge.score(judge.finished(predictions))
        constant = judge.constant_score()
        notes = []
        if any(each.name == model for each in read_imports(store)):
            notes.append("It takes the place of the earlier import of that name.")
        predictions.save(store.trials)
        Import(model, key, experiment.plan_key).save(store)
    if task.loss(score) >= task.loss(constant):
        notes.append("Warning: it does not beat the constant.")
    return Imported(name, model, task.metric.name, score, constant, notes)


def _read(experiment: Experiment, file: Path, rows: np.ndarray, folds: dict[str, np.ndarray]) -> np.ndarray:
    """The file's outputs for `rows`, in their order."""
    keys = [experiment.dataset.id_name, *folds]
    table = read_text(file, keys)
    found = match_names(keys, table.column_names)
    missing = [key for key in keys if key not in found]
    if missing:
        raise InputError(
            f"{file} has no column {listing(map(repr, missing))}. `harness export` shows the layout."
        )
    ids = table[found[keys[0]]].cast(experiment.ids.type)
    expected = experiment.ids.take(rows)
    if folds:  # it may list the rows that no fold validates too
        unvalidated = experiment.ids.take(np.setdiff1d(np.arange(experiment.dataset.train_rows), rows))
        wanted = pc.invert(pc.is_in(ids, unvalidated))
        table = table.filter(wanted)
        ids = ids.filter(wanted)
    fault = id_mismatch(ids, expected)
    if fault:
        raise InputError(f"{file} does not match the {'validated' if folds else 'test'} rows: it {fault}.")
    table = table.take(pc.index_in(expected, ids))
    for name, numbers in folds.items():
        _require_folds(file, table[found[name]], numbers[rows], expected)
    try:
        return to_outputs(experiment.task, table.drop_columns(list(found.values())), expected)
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def _require_folds(file: Path, cells: pa.ChunkedArray, expected: np.ndarray, ids: pa.ChunkedArray) -> None:
    wrong = np.nan_to_num(parse_numbers(cells), nan=-1) != expected
    if wrong.any():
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
    task = experiment.task
    y = experiment.labels.y[experiment.plan.validated]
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
