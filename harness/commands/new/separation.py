"""How the test rows were set apart from the training rows, so that the folds can do the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from harness.commands.new.guessing import ID_NAME
from harness.diagnosis.shift import MIN_TEST_ROWS, TIME_WORDS, group_evidence, is_later
from harness.frames.columns import numbers
from harness.frames.loading import read_columns
from harness.project.config import CrossValidation
from harness.reading.dataset import Dataset

FOLDS = CrossValidation().folds
CELLS_AT_ONCE = 20_000_000
# A period, as a pandas frequency, and the shortest run of test days that it stands for.
PERIODS = {"month": ("M", 21), "week": ("W", 4)}


@dataclass(frozen=True)
class Separation:
    key: Literal["time", "group"]
    column: str
    name: str  # what [cv] names: the column, or the period that the starter plugin derives from it
    period: str | None = None

    @property
    def comment(self) -> str:
        if self.key == "time":
            return "The test rows are later than the training rows, so each fold validates on later rows."
        if self.period:
            return f"The test rows are whole days that train lacks, so each {self.period} stays in one fold."
        return "The test rows belong to groups that train lacks, so each group stays in one fold."


def find_separation(dataset: Dataset) -> Separation | None:
    """None if the test rows look like a random draw."""
    if dataset.test_rows < MIN_TEST_ROWS:
        return None
    found = filter(None, (_ranked(name, values, dataset) for name, values in _columns(dataset)))
    return min(found, key=lambda each: each[0], default=(None, None))[1]


def _columns(dataset: Dataset) -> Iterator[tuple[str, pd.Series]]:
    names = [name for name, kind in dataset.kinds.items() if kind in ("number", "category", "date")]
    width = max(1, CELLS_AT_ONCE // dataset.rows)
    for start in range(0, len(names), width):
        for name, column in read_columns(dataset.paths, names[start : start + width]).items():
            yield name, column.to_pandas()


def _ranked(name: str, values: pd.Series, dataset: Dataset) -> tuple[tuple[int, ...], Separation] | None:
    """What one column shows, and its rank: the finest clock first, then the coarsest groups."""
    kind, train, test = dataset.kinds[name], slice(dataset.train_rows), slice(dataset.labelled_rows, None)
    if kind == "date" or (kind == "number" and TIME_WORDS.search(name)):
        times = numbers(values)
        if not np.isnan(times[train]).any() and is_later(times[train], times[test]):
            return (0, kind != "date", -len(np.unique(times[train]))), Separation("time", name, name)
    if kind == "number" and (values % 1 > 0).any():
        return None
    keys = np.floor(numbers(values)) if kind == "date" else values
    codes, levels = pd.factorize(keys)
    if not group_evidence(codes[train], codes[test], FOLDS):
        return None
    if kind == "date":
        period = _period(values.iloc[train].dropna(), values.iloc[test].dropna())
        return (2,), Separation("group", name, _unused(name, period, dataset), period)
    # A number may only be constant within the real groups.
    return (1 if ID_NAME.search(name) else 3, kind == "number", len(levels)), Separation("group", name, name)


def _period(train: pd.Series, test: pd.Series) -> str:
    """The period most like the test file's runs of days: a day is easy to predict between its neighbours."""
    train_days, test_days = (np.unique(dates.to_numpy().astype("datetime64[D]")) for dates in (train, test))
    run = np.median(np.unique(np.searchsorted(train_days, test_days), return_counts=True)[1])
    for period, (frequency, shortest) in PERIODS.items():
        if run >= shortest and pd.DatetimeIndex(train_days).to_period(frequency).nunique() >= 2 * FOLDS:
            return period
    return "day"


def _unused(column: str, period: str, dataset: Dataset) -> str:
    name = f"{period}_of_{column}"
    while name in dataset.kinds or name in dataset.aside:
        name += "_"
    return name
