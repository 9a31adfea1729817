"""A test set that was not drawn from the training rows at random, as random folds assume."""

import json
import re

import numpy as np
import pandas as pd

from harness.diagnosis.sample import Sample
from harness.frames.columns import numbers

MIN_TEST_ROWS = 10
# A number that grows from train to test may be a mere row count, so its name must speak of time.
TIME_WORDS = re.compile(r"(?i:date|time|year|quarter|month|week|day|hour|period|season|epoch)|DT$")
LATE, MOSTLY_LATE = 0.95, 0.9  # later than this share of the training rows, for that share of the test rows
MOSTLY_SHARED = 0.5  # of the training rows share their value with another
RARELY_SEEN = 0.1  # times as many test rows share theirs with a training row
MIN_SHARED_IN_SAMPLE = 8
MAX_CONFIRMED = 3  # columns that are read whole


def unlike_test_set(sample: Sample) -> str | None:
    experiment = sample.experiment
    cv = experiment.config.cv
    if cv.time or cv.group or cv.column or cv.splitter or experiment.dataset.test_rows < MIN_TEST_ROWS:
        return None
    return _later(sample) or _other_days(sample) or _other_groups(sample)


def _fix(key: str, column: str) -> str:
    return f"Put in competition.toml:\n[cv]\n{key} = {json.dumps(column, ensure_ascii=False)}"


def is_later(train: np.ndarray, test: np.ndarray) -> bool:
    return len(np.unique(train)) > 1 and bool(np.mean(test > np.quantile(train, LATE)) >= MOSTLY_LATE)


def _later(sample: Sample) -> str | None:
    times = [
        column
        for name, column in sample.columns.items()
        if name in sample.experiment.dataset.kinds
        and (column.kind == "date" or (column.kind == "number" and TIME_WORDS.search(name)))
    ]
    for column in sorted(times, key=lambda column: (column.kind != "date", -column.distinct)):
        values = numbers(sample.column(column.name))
        train, test = values[~sample.is_test & ~np.isnan(values)], values[sample.is_test]
        if is_later(train, test):
            return (
                f"The test rows are later than the training rows, by {column.name!r}. Random folds let a "
                f"model see the future, so the CV score is likely too good. {_fix('time', column.name)}"
            )
    return None


def _other_days(sample: Sample) -> str | None:
    for name, column in sample.columns.items():
        if column.kind != "date":
            continue
        if not _is_suspect(sample, _day_codes(sample.column(name))):
            continue
        if shares := _confirmed(sample, _day_codes(sample.whole_column(name)), "day"):
            day = f"{name}_yearday"
            fix = "Derive a column that holds the day, and name it as `group` under [cv]."
            return (
                f"The test rows are from other days than the training rows, by {name!r}: {shares}. Random "
                "folds let a model see the rest of a row's day, so the CV score is likely too good. "
                + (_fix("group", day) if day in sample.experiment.table.columns else fix)
            )
    return None


def _day_codes(dates: pd.Series) -> np.ndarray:
    return pd.factorize(np.floor(numbers(dates)))[0]


def _other_groups(sample: Sample) -> str | None:
    experiment = sample.experiment
    suspects = [
        column
        for name, column in sample.columns.items()
        if column.kind in ("category", "number")
        and column.distinct > experiment.config.cv.folds
        and _is_suspect(sample, sample.codes(name))
        and (column.kind == "category" or not (sample.column(name) % 1 > 0).any())
    ]
    # Keeping the largest groups apart keeps those within them apart too.
    suspects.sort(key=lambda c: (c.name not in experiment.dataset.kinds, c.kind != "category", c.distinct))
    for name in [column.name for column in suspects[:MAX_CONFIRMED]]:
        if shares := _confirmed(sample, sample.whole_column(name).array.factorize()[0], "group"):
            return (
                f"The test rows are from other groups than the training rows, by {name!r}: {shares}. Random "
                "folds let a model see the rest of a row's group, so the CV score is likely too good. "
                + _fix("group", name)
            )
    return None


def _shares(train: np.ndarray, test: np.ndarray) -> tuple[float, float]:
    """How often a training row's value occurs in another, and how often a test row's occurs in one."""
    train, test = train[train >= 0], test[test >= 0]
    if min(len(train), len(test)) < MIN_TEST_ROWS:
        return 0.0, 0.0
    counts = np.bincount(train, minlength=test.max() + 1)
    return float(np.mean(counts[train] > 1)), float(np.mean(counts[test] > 0))


def _is_suspect(sample: Sample, codes: np.ndarray) -> bool:
    """A sample parts most groups, so it can only point at the columns worth reading whole."""
    train = codes[~sample.is_test]
    shared, seen = _shares(train, codes[sample.is_test])
    return shared * len(train) >= MIN_SHARED_IN_SAMPLE and seen <= RARELY_SEEN * shared


def _confirmed(sample: Sample, codes: np.ndarray, unit: str) -> str | None:
    plan = sample.experiment.plan
    return group_evidence(codes[plan.pool], codes[plan.test], plan.scheme.cv.folds, unit)


def group_evidence(train: np.ndarray, test: np.ndarray, folds: int, unit: str = "group") -> str | None:
    """In words, if all the rows' codes show that the test rows are from other groups."""
    shared, seen = _shares(train, test)
    if shared < MOSTLY_SHARED or seen > RARELY_SEEN * shared or np.mean(train >= 0) < MOSTLY_SHARED:
        return None
    if np.count_nonzero(np.bincount(train[train >= 0])) < folds:
        return None
    within = f"against {shared:.0%} within training"
    return f"{seen:.0%} of the test rows share a {unit} with a training row, {within}"
