"""One fold's way from the table's columns, through its stages and a view, to a model's matrices."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import cloudpickle
import joblib
import pandas as pd
from filelock import FileLock

from harness.base.errors import InputError
from harness.base.files import atomic, digest
from harness.base.importing import blamed_on, pickled
from harness.features.table import Table, require
from harness.features.views import View
from harness.frames.columns import Column, profile
from harness.specs import Fitted
from harness.training.estimators import Fold
from harness.training.fitted import FittedStep, fit_step
from harness.training.inputs import Inputs

T = TypeVar("T")
Columns = dict[str, Column]
Encoded = tuple[bytes, Any, Any]  # the pickled preprocessing, and the training and the other rows' matrices
Encoder = Callable[..., Encoded]  # `encode`, or an engine's own way of doing it


@dataclass(frozen=True)
class Preprocessing:
    """One fold's fitted way from the table's columns to a model's matrix."""

    needed: list[str]
    steps: list[FittedStep]
    shown: list[str]
    view: View

    def transform(self, frame: pd.DataFrame) -> Any:
        frame = frame[self.needed]
        for step in self.steps:
            frame = step.attach(frame, step.columns(frame))
        return self.view.transform(frame[self.shown])


class FoldRows(Protocol):
    """A fold's training rows and the rows that it predicts, wherever an engine holds them."""

    def add_fitted(
        self, feature: Fitted, read: list[str], columns: Columns, key: str
    ) -> tuple[FittedStep, Columns]:
        """Fit `feature` on the columns `read` of the training rows, and add what it makes to all rows."""

    def add_predictions(self, predictions: pd.DataFrame, key: str) -> None: ...

    def fit_view(self, view: View, shown: list[str], columns: Columns) -> View: ...

    def matrices(self, view: View, shown: list[str]) -> tuple[Any, Any]: ...


def encode_rows(rows: FoldRows, inputs: Inputs, table: Table, fold: Fold, fold_key: str) -> Encoded:
    """Take `rows` through the stages and the view of `inputs`."""
    present = {name: table.columns[name] for name in inputs.needed}
    keys = {name: table.digests[name] for name in inputs.needed}
    shown = list(inputs.visible)
    steps = []
    for stage in inputs.stages:
        feature = stage.feature
        read = list(shown) if stage.inputs is None else stage.inputs
        if callable(feature.columns):  # an earlier stage may have replaced what it picked
            read = [name for name in read if name in present]
            if not read:
                continue
        with blamed_on(f"The feature {feature.name!r}"):
            require(pd.DataFrame(columns=list(present)), read)
            key = digest(stage.key, fold_key, [(name, keys[name]) for name in read])
            step, made = rows.add_fitted(feature, read, present, key)
        gone = step.replaced(made)
        present = {name: column for name, column in (present | made).items() if name not in gone}
        keys |= dict.fromkeys(made, key)
        shown = [name for name in dict.fromkeys([*shown, *made]) if name in present]
        steps.append(step)
    needed = list(inputs.needed)
    if inputs.predictions is not None:
        rows.add_predictions(inputs.predictions, inputs.key)
        present |= profile(inputs.predictions.iloc[fold.rows], {})
        needed.extend(inputs.predictions)
        shown.extend(inputs.predictions)
    view = rows.fit_view(copy.deepcopy(inputs.view), shown, present)
    if not view.names_:
        raise InputError("it has no column to learn from.")
    preprocessing = pickled(Preprocessing(needed, steps, shown, view))
    return preprocessing, *rows.matrices(view, shown)


@dataclass
class _Frames:
    """The `FoldRows` of a table that this process holds."""

    train: pd.DataFrame
    other: pd.DataFrame
    fold: Fold
    others: Any
    scratch: Path

    def add_fitted(
        self, feature: Fitted, read: list[str], columns: Columns, key: str
    ) -> tuple[FittedStep, Columns]:
        def build() -> tuple[bytes, pd.DataFrame, pd.DataFrame]:
            step, made, applied = fit_step(feature, read, self.train[read], self.other[read], self.fold)
            return pickled(step), made, applied

        stored, made, applied = shared(self.scratch, key, build)
        step = cloudpickle.loads(stored)
        self.train = step.attach(self.train, made)
        self.other = step.attach(self.other, applied)
        return step, profile(made, {name: columns[name].kind for name in made if name in columns})

    def add_predictions(self, predictions: pd.DataFrame, key: str) -> None:
        self.train = pd.concat([self.train, predictions.iloc[self.fold.rows]], axis=1)
        self.other = pd.concat([self.other, predictions.iloc[self.others]], axis=1)

    def fit_view(self, view: View, shown: list[str], columns: Columns) -> View:
        return view.fit(self.train[shown], columns)

    def matrices(self, view: View, shown: list[str]) -> tuple[Any, Any]:
        return view.transform(self.train[shown]), view.transform(self.other[shown])


def encode(inputs: Inputs, table: Table, fold: Fold, others: Any, fold_key: str, scratch: Path) -> Encoded:
    """The fold's training rows and the rows `others`, of a table that this process holds."""
    train = table.training_rows(inputs.needed, fold.rows)
    rows = _Frames(train, table.frame[inputs.needed].iloc[others], fold=fold, others=others, scratch=scratch)
    return encode_rows(rows, inputs, table, fold, fold_key)


def encode_shared(
    inputs: Inputs, table: Table, fold: Fold, others: Any, fold_key: str, scratch: Path
) -> Encoded:
    """`encode`, once for all the models that have these inputs."""
    key = digest(inputs.key, fold_key)
    return shared(scratch, key, lambda: encode(inputs, table, fold, others, fold_key, scratch))


def shared(scratch: Path, key: str, build: Callable[[], T]) -> T:
    """`build()`, computed by the first worker that needs it and mapped into memory by the others."""
    file = scratch / key
    with FileLock(f"{file}.lock", poll_interval=0.005):
        if not file.exists():
            built = build()
            with atomic(file) as temporary:
                joblib.dump(built, temporary)
            return built
    return joblib.load(file, mmap_mode="c")
