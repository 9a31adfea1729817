"""Greedy blending, on the smooth loss that the models were trained on."""

from collections.abc import Sequence

import numpy as np

from harness.task.task import Labels, Task

ROUNDS = 40
MAX_ROWS = 40_000  # enough to fit a handful of weights
FLOOR = 1e-6


class Objective:
    """Log loss, or squared or absolute error, of weighted means of `members`.

    A row's loss depends on one number that is linear in the weights: its residual, or the probability
    given to its true class. So a blend is tried with one addition per row.
    """

    def __init__(self, task: Task, labels: Labels, members: Sequence[np.ndarray]) -> None:
        self._task, self._labels, self._members = task, labels, members

    def _evidence(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        columns = []
        for target, output, truth in zip(self._task.targets, self._task.by_target(outputs), y.T, strict=True):
            if target.kind == "multiclass":
                columns.append(output[np.arange(len(truth)), truth.astype(int)])
            else:
                columns.append(
                    np.abs(1 - truth - output[:, 0]) if target.classifies else output[:, 0] - truth
                )
        return np.concatenate(columns)

    def _losses(self, evidence: np.ndarray) -> np.ndarray:
        if self._task.classifies:
            return -np.log(evidence + FLOOR)
        return np.square(evidence) if self._task.metric.objective == "squared" else np.abs(evidence)

    def _row_weights(self, labels: Labels) -> np.ndarray | None:
        weights = [self._task.fit_weights(labels, target) for target in range(len(self._task.targets))]
        return None if weights[0] is None else np.concatenate(weights)  # type: ignore[arg-type]

    def _mean(self, evidence: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        losses = self._losses(evidence)
        return (losses if weights is None else losses * weights).mean(axis=-1)

    def loss(self, outputs: np.ndarray, rows: np.ndarray) -> float:
        """Of `outputs`, which are those of `rows`."""
        labels = self._labels.take(rows)
        return float(self._mean(self._evidence(outputs, labels.y), self._row_weights(labels)))

    def weights(self, rows: np.ndarray, rounds: int = ROUNDS) -> np.ndarray:
        """Caruana's selection with replacement on `rows`; one round picks the best member."""
        count = len(self._members)
        if count == 1 or not len(rows):
            return np.full(count, 1 / count)
        if len(rows) > MAX_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, MAX_ROWS, replace=False))
        labels = self._labels.take(rows)
        evidence = np.stack([self._evidence(member[rows], labels.y) for member in self._members])
        if not self._task.classifies:
            evidence /= np.abs(evidence).mean(axis=1).min() or 1  # into single precision's range
        evidence = evidence.astype(np.float32)
        row_weights = self._row_weights(labels)
        picks, total = np.zeros(count), np.zeros(evidence.shape[1], np.float32)
        best, best_loss = picks, np.inf
        for size in range(1, rounds + 1):
            with np.errstate(over="ignore"):
                losses = [self._mean((total + member) / size, row_weights) for member in evidence]
            pick = int(np.argmin(losses))
            picks[pick] += 1
            total += evidence[pick]
            if losses[pick] < best_loss:
                best, best_loss = picks / size, float(losses[pick])
        return best


def mixed(
    members: Sequence[np.ndarray], weights: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    return sum(weight * member[rows] for member, weight in zip(members, weights, strict=True) if weight)  # type: ignore[return-value]
