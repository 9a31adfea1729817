"""The smooth loss that models and blends minimise."""

from functools import cached_property

import numpy as np

from harness.task.task import Labels, Task

FLOOR = 1e-6


class Objective:
    """Log loss, or squared or absolute error, on the rows of `labels`.

    A row's loss depends on one term that is linear in the outputs: its residual, or the probability
    given to its true class. So a weighted mean of models is tried with one addition per row.
    """

    def __init__(self, task: Task, labels: Labels) -> None:
        self._task = task
        self._labels = labels

    def terms(self, outputs: np.ndarray) -> np.ndarray:
        """The rows' terms, one target after another."""
        parts = self._task.by_target(outputs)
        columns = []
        for target, output, truth in zip(self._task.targets, parts, self._labels.y.T, strict=True):
            if target.kind == "multiclass":
                columns.append(output[np.arange(len(truth)), truth.astype(int)])
            elif target.classifies:
                columns.append(np.abs(1 - truth - output[:, 0]))
            else:
                columns.append(output[:, 0] - truth)
        return np.concatenate(columns)

    def losses(self, terms: np.ndarray) -> np.ndarray:
        """The loss of each term, without its row's weight."""
        if self._task.classifies:
            return -np.log(terms + FLOOR)
        metric = self._task.metric
        if metric.objective == "squared":
            return np.square(terms)
        if metric.quantile == 0.5:
            return np.abs(terms)
        return np.abs(terms) + (1 - 2 * metric.quantile) * terms  # twice the pinball loss

    def mean(self, terms: np.ndarray) -> float:
        """The weighted mean of the terms' losses."""
        losses = self.losses(terms)
        return float((losses if self._weights is None else losses * self._weights).mean())

    @cached_property
    def _weights(self) -> np.ndarray | None:
        weights = [self._task.fit_weights(self._labels, target) for target in range(len(self._task.targets))]
        return None if weights[0] is None else np.concatenate(weights)  # type: ignore[arg-type]
