"""The best prediction that ignores the features, under the competition's own metric."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from harness.task.task import Labels, Task

SEARCHED_ROWS = 20_000
SEARCHED_CLASSES = 30
PROBE = 0.05  # in standard deviations, or in log odds
TRIES_PER_OUTPUT = 80

Loss = Callable[[np.ndarray], float]


def best_constant(task: Task, labels: Labels) -> np.ndarray:
    """The one row of outputs that serves best for all of `labels`."""
    sample = labels
    if len(labels.y) > SEARCHED_ROWS:
        sample = labels.take(np.random.default_rng(0).integers(len(labels.y), size=SEARCHED_ROWS))
    outputs = []
    for target in range(len(task.targets)):
        usual = _usual(task, target, labels)
        found = _search(task, target, sample, usual)
        outputs.append(usual if found is usual else min(usual, found, key=_loss(task, target, labels)))
    return np.concatenate(outputs)


def _usual(task: Task, target: int, labels: Labels) -> np.ndarray:
    """The classes' shares, the mean or the median, which is the best for most metrics."""
    column = task.targets[target]
    y = labels.y[:, target]
    weights = task.fit_weights(labels, target)
    if column.kind == "multiclass":
        counts = np.bincount(y.astype(int), weights, len(column.classes))
        return counts / counts.sum()
    if column.classifies or task.metric.objective == "squared":
        return np.array([np.average(y, weights=weights)])
    return np.quantile(y, [0.5], weights=weights, method="inverted_cdf")


def _loss(task: Task, target: int, labels: Labels) -> Loss:
    def loss(output: np.ndarray) -> float:
        finished = task.finish(target, output[None]).repeat(len(labels.y), axis=0)
        return float(f"{task.loss(task.score_target(target, labels, finished)):.9g}")  # rounding is no gain

    return loss


def _search(task: Task, target: int, labels: Labels, usual: np.ndarray) -> np.ndarray:
    """`usual` itself, unless something else scores better."""
    column = task.targets[target]
    y = labels.y[:, target]
    loss = _loss(task, target, labels)
    if task.decides:
        classes = np.argsort(-np.bincount(y.astype(int)), kind="stable")[:SEARCHED_CLASSES]
        certain = np.eye(len(usual))[classes] if len(usual) > 1 else classes[:, None].astype(float)
        return min(usual, *certain, key=loss)
    if not column.classifies:
        start = min(usual, *np.quantile(y, [[0], [0.1], [0.5], [0.9]]), key=loss)
        return _descend(start, lambda step: start + step * y.std(), loss)
    start = min(usual, np.full(len(usual), 1 / len(column.classes)), key=loss)
    if column.kind == "binary":
        return _descend(start, lambda step: special.expit(special.logit(start) + step), loss)
    if len(start) > SEARCHED_CLASSES:
        return start
    return _descend(start, lambda step: special.softmax(np.log(start + 1e-12) + step), loss)


def _descend(start: np.ndarray, moved: Callable[[np.ndarray], np.ndarray], loss: Loss) -> np.ndarray:
    """The minimum near `start`, which is looked for only if a short step improves on it."""
    steps = np.eye(len(start)) * PROBE
    nearby = min(start, *map(moved, [*steps, *-steps]), key=loss)
    if nearby is start:
        return start
    with np.errstate(all="ignore"):  # the metric may be undefined far from the labels
        found = optimize.minimize(
            lambda step: loss(moved(step)),
            np.zeros(len(start)),
            method="Powell",
            options={"maxfev": TRIES_PER_OUTPUT * len(start)},
        )
    return min(nearby, moved(found.x), key=loss)
