"""Which columns and in-fold features a model sees, and their matrices for one fold."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import joblib
import pandas as pd
from filelock import FileLock

from harness.base.errors import InputError, suggest
from harness.base.files import atomic, digest
from harness.base.fingerprint import fingerprint
from harness.base.importing import blamed_on
from harness.features.table import Table, require
from harness.features.views import View, view_of
from harness.frames.columns import Column, profile
from harness.specs import Fitted, Model, names
from harness.training.estimators import Fold
from harness.training.fitted import FittedStep, fit_step

T = TypeVar("T")
Encoder = Callable[..., tuple[bytes, Any, Any]]  # `encode`, or an engine's own way of doing it


@dataclass(frozen=True)
class Stage:
    feature: Fitted
    key: str
    inputs: list[str] | None  # None for all that the model would see at that point


@dataclass(frozen=True)
class Inputs:
    """What one model sees. `key` changes only when that does."""

    visible: list[str]  # the table's columns that reach the model, unless a stage replaces them
    needed: list[str]  # those, and the columns that only stages read
    stages: list[Stage]
    view: View
    key: str
    predictions: pd.DataFrame | None = None  # for a stacker: more columns, for all of the table's rows


@dataclass(frozen=True)
class Catalogue:
    """All that a run's models can be given."""

    table: Table
    hidden: Sequence[str]
    fitted: dict[str, Fitted]
    active: list[str]  # the fitted features that are on, in order
    keys: dict[str, str]  # their fingerprints, and those of the others

    def inputs(
        self, model: Model, predictions: pd.DataFrame | None = None, predictions_key: str = ""
    ) -> Inputs:
        visible, wanted = self._selection(model)
        if model.stacker and not model.passthrough:
            visible, wanted = [], []
        stages = [self._stage(self.fitted[name], visible) for name in wanted]
        stages = [stage for stage in stages if stage.inputs != []]
        read = [name for stage in stages for name in stage.inputs or () if name in self.table.columns]
        needed, view = list(dict.fromkeys([*visible, *read])), view_of(model)
        columns = [(name, self.table.columns[name].kind, self.table.digests[name]) for name in needed]
        steps = [(stage.key, stage.inputs) for stage in stages]
        key = digest(visible, columns, steps, fingerprint(view), predictions_key)
        return Inputs(visible, needed, stages, view, key, predictions)

    def _selection(self, model: Model) -> tuple[list[str], list[str]]:
        """The columns and the fitted features that `model` asks for."""
        table, extra = self.table, names(model.extra)
        asked = [] if model.features is None else names(model.features)
        for name in [*asked, *extra]:
            known = [*self.fitted] if name in extra else [*self.fitted, *table.columns, *table.outputs]
            if name not in known:
                raise InputError(
                    f"The model {model.name!r} asks for an unknown {name!r}. {suggest(name, known)}"
                )
        if model.features is None:
            visible = [
                n for n, column in table.columns.items() if column.kind != "id" and n not in self.hidden
            ]
            return visible, [*(name for name in extra if name not in self.active), *self.active]
        columns = (column for name in asked for column in table.outputs.get(name, [name]))
        visible = [name for name in dict.fromkeys(columns) if name in table.columns]
        return visible, [name for name in self.fitted if name in asked or name in extra]

    def _stage(self, feature: Fitted, visible: list[str]) -> Stage:
        inputs = None
        if callable(feature.columns):
            with blamed_on(f"The feature {feature.name!r}"):
                inputs = [name for name in visible if feature.columns(self.table.columns[name])]
        elif feature.columns is not None:
            inputs = names(feature.columns)
        return Stage(feature, self.keys[feature.name], inputs)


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


def encode(
    inputs: Inputs, table: Table, fold: Fold, others: Any, fold_key: str, scratch: Path
) -> tuple[bytes, Any, Any]:
    """The pickled preprocessing, and the matrices of the fold's training rows and of the rows `others`."""
    frame = table.frame[inputs.needed]
    columns: dict[str, Column] = {name: table.columns[name] for name in inputs.needed}
    keys = {name: table.digests[name] for name in inputs.needed}
    shown = list(inputs.visible)
    train, other, steps = frame.iloc[fold.rows], frame.iloc[others], []
    for stage in inputs.stages:
        feature = stage.feature
        with blamed_on(f"The feature {feature.name!r}"):
            read = list(shown) if stage.inputs is None else stage.inputs
            if callable(feature.columns) and not (read := [name for name in read if name in train]):
                continue
            require(train, read)
            key = digest(stage.key, fold_key, [(name, keys[name]) for name in read])
            step, made, applied = _fitted(feature, read, train, other, fold, scratch, key)
        train, other = step.attach(train, made), step.attach(other, applied)
        columns |= profile(made, {name: columns[name].kind for name in made if name in columns})
        keys |= dict.fromkeys(made, key)
        shown = [name for name in dict.fromkeys([*shown, *made]) if name in train]
        steps.append(step)
    needed = inputs.needed
    if (predictions := inputs.predictions) is not None:
        train = pd.concat([train, predictions.iloc[fold.rows]], axis=1)
        other = pd.concat([other, predictions.iloc[others]], axis=1)
        columns |= profile(predictions.iloc[fold.rows], {})
        needed, shown = [*needed, *predictions], [*shown, *predictions]
    view = copy.deepcopy(inputs.view).fit(train[shown], columns)
    if not view.names_:
        raise InputError("it has no column to learn from.")
    pickled = cloudpickle.dumps(Preprocessing(needed, steps, shown, view))
    return pickled, view.transform(train[shown]), view.transform(other[shown])


def encode_shared(
    inputs: Inputs, table: Table, fold: Fold, others: Any, fold_key: str, scratch: Path
) -> tuple[bytes, Any, Any]:
    key = digest(inputs.key, fold_key)
    return shared(scratch, key, lambda: encode(inputs, table, fold, others, fold_key, scratch))


def _fitted(
    feature: Fitted,
    read: list[str],
    train: pd.DataFrame,
    other: pd.DataFrame,
    fold: Fold,
    scratch: Path,
    key: str,
) -> tuple[FittedStep, pd.DataFrame, pd.DataFrame]:
    def build() -> tuple[bytes, pd.DataFrame, pd.DataFrame]:
        step, made, applied = fit_step(feature, read, train[read], other[read], fold)
        return cloudpickle.dumps(step), made, applied

    pickled, made, applied = shared(scratch, key, build)
    return cloudpickle.loads(pickled), made, applied
