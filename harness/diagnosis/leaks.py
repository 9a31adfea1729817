"""Two ways for a model to know the answer without learning it: a column, or a copy of the row."""

import json

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from harness.base.errors import listing
from harness.diagnosis.sample import ROWS, Sample
from harness.frames.sampling import lots_by_value, pick
from harness.task.folds import TRAIN, VALID

# A diamond's weight explains 0.94 of its price, and is no leak.
ALMOST_PERFECT = 0.98
MIN_CHANGES = 20  # of the target, between rows in random order: with fewer, some column fits by luck
MIN_COPIED_SHARE, MIN_COPIED_ROWS = 0.03, 10
# So many copies are reported even if the test set has them too, where rows could hardly agree by chance.
MANY_COPIES, HARDLY_BY_CHANCE = 0.2, 0.002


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
    """The columns that models see. Time is left out: any smooth series follows from it."""
    config = sample.experiment.config
    times = [
        name for name, column in sample.columns.items() if column.kind == "date" or name == config.cv.time
    ]
    parts = tuple(f"{name}_" for name in times)
    return [
        name
        for name, column in sample.columns.items()
        if column.kind in ("number", "category")
        and name not in (*config.hidden_columns, *times)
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


def copies_across_folds(sample: Sample) -> str | None:
    """Rows of few distinct values agree by chance, and then the test rows have copies in the same way."""
    names = [name for name in sample.columns if name in sample.experiment.dataset.kinds]
    if not names:
        return None
    sample = _keeping_copies_together(sample, names)
    columns = np.stack([sample.codes(name) for name in names])
    validated, tested = _copied(sample, columns)
    if validated.sum() < MIN_COPIED_ROWS or (share := validated.mean()) < MIN_COPIED_SHARE:
        return None
    by_chance = _copied(sample, np.random.default_rng(0).permuted(columns, axis=1))[0].mean()
    in_test = tested.mean() if len(tested) else 0.0
    unexplained = share > 2 * max(by_chance, in_test) + MIN_COPIED_SHARE
    if not unexplained and not (share > MANY_COPIES and by_chance < HARDLY_BY_CHANCE):
        return None
    return (
        f"Duplicate rows cross the folds: {share:.0%} of the validated rows have a copy among the rows that "
        f"their model trained on, and {in_test:.0%} of the test rows do. A model that memorises them scores "
        "better than it would on new rows. Remove the copies, or keep them in one fold with `[cv] group`."
    )


def _keeping_copies_together(sample: Sample, names: list[str]) -> Sample:
    """A random sample would part the copies, so take all rows with some values of the most varied column."""
    if sample.is_whole:
        return sample
    plan = sample.experiment.plan
    varied = max(names, key=lambda name: sample.codes(name).max())
    lots = lots_by_value(sample.experiment.dataset.paths, varied)
    used = np.zeros(len(lots), bool)
    used[plan.pool] = used[plan.extra] = used[plan.test] = True
    drawn = used & (lots <= np.partition(lots[used], ROWS)[ROWS])
    return Sample(sample.experiment, pick(np.flatnonzero(drawn), 4 * ROWS))


def _copied(sample: Sample, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each validated row, and each test row, equals a row that its model trained on."""
    multipliers = np.random.default_rng(0).integers(2**62, size=len(columns))
    rows = pd.factorize(multipliers @ columns)[0]  # the products wrap around, into a hash
    train, keys = rows[~sample.is_test], sample.rows[~sample.is_test]
    roles = [split.roles[keys] for split in sample.experiment.plan.splits if split.repeat == 0]
    validated = [np.isin(train[each == VALID], train[each == TRAIN], kind="table") for each in roles]
    return np.concatenate(validated), np.isin(rows[sample.is_test], train, kind="table")
