"""A column that lets a model know the answer without learning it."""

import json

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from harness.base.errors import listing
from harness.diagnosis.sample import Sample

# A diamond's weight explains 0.94 of its price, and is no leak.
ALMOST_PERFECT = 0.98
MIN_CHANGES = 20  # of the target, between rows in random order: with fewer, some column fits by luck


def giveaway_columns(sample: Sample) -> str | None:
    """Sorted by a column that gives the target away, neighbouring rows have nearly the same target."""
    experiment = sample.experiment
    # Shuffled, so that a file sorted by its target does not lend that order to ties.
    train = np.random.default_rng(0).permutation(np.flatnonzero(~sample.is_test))
    y = experiment.labels.y[sample.rows[train]]
    targets = [
        (target.name, _Roughness(values, bool(target.classes)))
        for target, values in zip(experiment.task.targets, y.T, strict=True)
    ]
    found: dict[str, str] = {}
    for name in _suspects(sample):
        if sample.columns[name].kind == "number":
            order = np.argsort(sample.column(name).to_numpy()[train])
        else:
            order = np.argsort(pd.factorize(sample.codes(name)[train])[0])
        for target, roughness in targets:
            if roughness.left(order) < 1 - ALMOST_PERFECT:
                found[name] = target
    if not found:
        return None
    first, *others = found
    also = f" So does each of {listing(map(repr, others))}." if others else ""
    dropped = json.dumps([*experiment.config.drop, *found], ensure_ascii=False)
    return (
        f"The column {first!r} alone predicts {found[first]!r} almost perfectly.{also} If it is known only "
        f"after the target is, it is a leak. To leave it out, put at the top of competition.toml:\n"
        f"drop = {dropped}"
    )


def _suspects(sample: Sample) -> list[str]:
    """The columns that models see. Time and history are left out: any smooth series follows from them."""
    config = sample.experiment.config
    times = [
        name for name, column in sample.columns.items() if column.kind == "date" or name == config.cv.time
    ]
    parts = tuple(f"{name}_" for name in times)
    return [
        name
        for name, column in sample.columns.items()
        if column.kind in ("number", "category")
        and name not in (*config.hidden_columns, *times, *sample.experiment.catalogue.history)
        and (name in sample.experiment.dataset.kinds or not name.startswith(parts))
    ]


class _Roughness:
    """How much a target changes from row to row: in class, or in squared rank."""

    def __init__(self, y: np.ndarray, classes: bool) -> None:
        self._classes = classes
        self._y = y if classes else rankdata(y)
        self._unavoidable = len(np.unique(y)) - 1 if classes else 0
        self._testable = np.count_nonzero(np.diff(y)) - self._unavoidable >= MIN_CHANGES
        self._at_random = self._of(self._y)

    def _of(self, y: np.ndarray) -> float:
        steps = np.diff(y)
        return float(np.count_nonzero(steps) - self._unavoidable if self._classes else steps @ steps)

    def left(self, order: np.ndarray) -> float:
        """The share that remains with the rows in `order`."""
        return self._of(self._y[order]) / self._at_random if self._testable else 1.0
