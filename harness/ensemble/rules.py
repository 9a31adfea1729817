"""Thresholds, ordinal cut points and class multipliers, tuned for the metric."""

import inspect
from collections.abc import Callable

import numpy as np

from harness.task.task import Labels, Rule, Task

THRESHOLDS = 40
CUT_STEPS = (0.24, 0.12, 0.06, 0.03)
PRIOR_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
MAX_ROWS = 500_000


def tune_rules(task: Task, labels: Labels, outputs: np.ndarray) -> list[Rule]:
    """A rule per target, fitted on the given rows."""
    if task.metric.needs not in ("label", "ordinal") or not len(outputs):
        return [None] * len(task.targets)
    rows = np.arange(0, len(outputs), -(-len(outputs) // MAX_ROWS))
    labels = labels.take(rows)
    return [
        _tune(task, target, labels, output) for target, output in enumerate(task.by_target(outputs[rows]))
    ]


def _tune(task: Task, target: int, labels: Labels, output: np.ndarray) -> Rule:
    loss = _loss_of_rule(task, target, labels, output)
    column = task.targets[target]
    counts = np.bincount(labels.y[:, target].astype(int), minlength=len(column.classes))
    if column.kind == "multiclass":
        return min(((counts + 1.0) ** -power for power in PRIOR_POWERS), key=loss)
    if column.kind == "binary":
        # Even steps in probability, and in rank among the rarer class, which is where its thresholds lie.
        steps = np.linspace(0, 1, THRESHOLDS // 2 + 1)[1:-1]
        rare = output[labels.y[:, target] == counts.argmin(), 0]
        candidates = np.concatenate([[0.5], steps, np.quantile(rare, steps) if len(rare) else []])
        return min(candidates[:, None], key=loss)
    same_shares = np.quantile(output[:, 0], counts.cumsum()[:-1] / counts.sum())
    return _descend(min(task.plain_cuts(target), same_shares, key=loss), loss)


def _descend(cuts: np.ndarray, loss: Callable[[np.ndarray], float]) -> np.ndarray:
    best = loss(cuts)
    for step in CUT_STEPS:
        for position in range(len(cuts)):
            for direction in (step, -step):
                moved = np.sort(cuts + direction * (np.arange(len(cuts)) == position))
                if (found := loss(moved)) < best:
                    cuts, best = moved, found
                    break
    return cuts


def _loss_of_rule(
    task: Task, target: int, labels: Labels, output: np.ndarray
) -> Callable[[np.ndarray], float]:
    """A metric that takes weights is shown the confusion matrix's cells, not every row."""
    classes = len(task.targets[target].classes)
    weighs = "sample_weight" in inspect.signature(task.metric.score).parameters
    truth = labels.y[:, target].astype(int)

    def loss(rule: np.ndarray) -> float:
        decided = task.finish(target, output, rule)
        if not weighs:
            return task.loss(task.score_target(target, labels, decided))
        confusion = np.bincount(truth * classes + decided, labels.weights)
        cells = np.flatnonzero(confusion)
        y = np.broadcast_to((cells // classes)[:, None], (len(cells), len(task.targets)))
        return task.loss(task.score_target(target, Labels(y, confusion[cells]), cells % classes))

    return loss
