"""Fitting a `Finish` on some rows' out-of-fold predictions, and applying it to others."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from harness.base.importing import blamed_on
from harness.ensemble.combining import checked
from harness.specs import Finish
from harness.task.task import Labels, Task
from harness.training.predictions import write_columns

MAX_ROWS = 500_000


class FinishRows:
    """What a `Finish` is fitted on, for one target: rows other than those that it will be scored on.

    Attributes:
        task: The metric and the targets.
        target: The target's name, kind and classes.
        predictions: The ensemble's, after the finishes before this one.
        truth: The target in its own unit, or its classes as 0, 1, ...
        weights: The rows' sample weights, if the competition has any.
        lowest, highest: The target's range, over these rows and the training rows that no fold scores.
    """

    def __init__(
        self, task: Task, position: int, labels: Labels, predictions: np.ndarray, extremes: Labels
    ) -> None:
        self._position = position
        self._labels = labels
        self.task = task
        self.target = task.targets[position]
        self.predictions = predictions
        self.truth = task.truth(position, labels)
        self.weights = labels.weights
        self.lowest, self.highest = task.truth(position, extremes)

    def loss(self, predictions: np.ndarray) -> float:
        """The metric of `predictions` for these rows, turned so that lower is better."""
        task = self.task
        labels = self._labels
        finished = task.decide(self._position, predictions)
        if self._scores_cells:
            classes = len(self.target.classes)
            confusion = np.bincount(self.truth * classes + finished, self.weights)
            cells = np.flatnonzero(confusion)
            y = np.broadcast_to((cells // classes)[:, None], (len(cells), len(task.targets)))
            labels = Labels(y, confusion[cells])
            finished = cells % classes
        return task.loss(task.score_target(self._position, labels, finished))

    @cached_property
    def _scores_cells(self) -> bool:
        """A metric of labels that takes weights is shown the confusion matrix's cells, not every row."""
        metric = self.task.metric
        of_labels = metric.needs in ("label", "ordinal")
        return of_labels and "sample_weight" in inspect.signature(metric.score).parameters


@dataclass(frozen=True)
class FittedFinish:
    """A `Finish` with what its `fit` returned."""

    finish: Finish
    fitted: Sequence[Any] | None = None  # per target, if it has a `fit`

    def __call__(self, target: int, estimates: np.ndarray) -> np.ndarray:
        fitted = [] if self.fitted is None else [self.fitted[target]]
        with blamed_on(f"The finish {self.finish.name!r}"):
            return checked(self.finish.apply(estimates.copy(), *fitted), like=estimates)


@dataclass(frozen=True)
class Finishing:
    """The fitted finishes that lead from an ensemble's outputs to what is scored and submitted."""

    steps: tuple[FittedFinish, ...] = ()

    def estimates(self, task: Task, target: int, output: np.ndarray) -> np.ndarray:
        """One target's estimates after every step."""
        estimates = task.estimates(target, output)
        for step in self.steps:
            estimates = step(target, estimates)
        return estimates

    def finished(self, task: Task, outputs: np.ndarray) -> list[np.ndarray]:
        """Each target's predictions as the metric and the submission take them."""
        return [
            task.decide(target, self.estimates(task, target, output))
            for target, output in enumerate(task.by_target(outputs))
        ]

    def then(self, finish: Finish, fitted: Sequence[Any] | None = None) -> "Finishing":
        """With one more step."""
        return Finishing((*self.steps, FittedFinish(finish, fitted)))

    def then_fit(
        self, finish: Finish, task: Task, labels: Labels, outputs: np.ndarray, extremes: Labels
    ) -> "Finishing":
        """With `finish` as well, fitted on `labels` and on what these steps make of their `outputs`."""
        assert finish.fit is not None
        fitted = []
        for target, output in enumerate(task.by_target(outputs)):
            rows = FinishRows(task, target, labels, self.estimates(task, target, output), extremes)
            with blamed_on(f"The finish {finish.name!r}"):
                fitted.append(finish.fit(rows))
        return self.then(finish, fitted)


def write_finished(path: Path, finished: Sequence[np.ndarray]) -> None:
    """A column per target, or one for each column of its matrix."""
    columns = {}
    for target, values in enumerate(finished):
        if values.ndim == 1:
            columns[f"target{target}"] = values
        else:
            columns |= {f"target{target}_{position}": each for position, each in enumerate(values.T)}
    write_columns(path, columns)


def read_finished(path: Path) -> list[np.ndarray]:
    """What `write_finished` wrote."""
    table = pq.ParquetFile(path).read()
    parts: dict[str, list[np.ndarray]] = {}
    for name in table.column_names:
        parts.setdefault(name.partition("_")[0], []).append(table[name].to_numpy())
    return [each[0] if name in table.column_names else np.column_stack(each) for name, each in parts.items()]
