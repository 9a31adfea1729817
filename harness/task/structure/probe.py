"""The structure step's view of the data. It never holds the table: only a sample, and single columns."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from harness.frames.columns import tidy_column
from harness.frames.loading import read_columns
from harness.frames.sampling import pick, pick_each, read_rows_at
from harness.reading.dataset import Dataset, Kind
from harness.task.structure.identity import (
    chance_of_agreeing,
    describing_columns,
    is_counter,
    rounded_to,
    row_codes,
)
from harness.task.task import Labels, Task

SAMPLE_ROWS = 5000  # of the training rows, and as many of the test rows
MIN_TEST_ROWS = 10


@dataclass(frozen=True)
class Probe:
    """A sample points at the columns worth reading whole."""

    dataset: Dataset
    task: Task
    labels: Labels
    _codes: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The columns that the test rows have too."""
        return self._own_kinds

    @property
    def _own_kinds(self) -> dict[str, Kind]:
        return {name: kind for name, kind in self.dataset.kinds.items() if name not in self.task.sources}

    @cached_property
    def train_rows(self) -> np.ndarray:
        """The row keys of the train file's rows that have a target."""
        return np.flatnonzero(~np.isnan(self.labels.y[: self.dataset.train_rows]).any(axis=1))

    @cached_property
    def test_rows(self) -> np.ndarray:
        """Empty for a single labelled file."""
        return np.arange(self.dataset.labelled_rows, self.dataset.rows)

    @cached_property
    def extra_rows(self) -> np.ndarray:
        return np.arange(self.dataset.train_rows, self.dataset.labelled_rows)

    @property
    def has_test(self) -> bool:
        """Whether there are enough test rows to go by."""
        return self.dataset.test_rows >= MIN_TEST_ROWS

    @property
    def sampled_rows(self) -> np.ndarray:
        return pick_each((self.train_rows, SAMPLE_ROWS), (self.test_rows, SAMPLE_ROWS))

    @cached_property
    def sample(self) -> pd.DataFrame:
        """`train`, then `test`."""
        rows = self.sampled_rows
        return read_rows_at(self.dataset.paths, rows, list(self.kinds)).set_axis(rows)

    @cached_property
    def train(self) -> pd.DataFrame:
        """A sample of the training rows, in order and indexed by row key."""
        return self.sample.iloc[: min(len(self.train_rows), SAMPLE_ROWS)]

    @cached_property
    def test(self) -> pd.DataFrame:
        """The same of the test rows."""
        return self.sample.iloc[len(self.train) :]

    def codes(self, name: str) -> np.ndarray:
        """For each row of the sample, a number from 0 for its value, and -1 for a blank."""
        if name not in self._codes:
            self._codes[name] = self.sample[name].array.factorize()[0]
        return self._codes[name]

    @cached_property
    def _extra(self) -> pd.DataFrame:
        """A sample of the extra rows."""
        if not len(self.extra_rows) or not self._own_kinds:
            return pd.DataFrame()
        return read_rows_at(self.dataset.paths, pick(self.extra_rows, SAMPLE_ROWS), list(self._own_kinds))

    def _as_compared(self, name: str, values: pd.Series) -> pd.Series:
        """An extra file may hold the same rows with fewer decimals."""
        decimals = rounded_to(self._extra[name], self.train[name]) if name in self._extra else None
        return values if decimals is None else values.round(decimals)

    @cached_property
    def _describing(self) -> list[str]:
        """The columns in which copies agree, most varied first. No setting changes them, or the folds."""
        names = [name for name, kind in self.kinds.items() if kind != "id"]
        others = [self.test[names], self._extra.reindex(columns=names)]
        names = [
            name for name in describing_columns(self.train[names], others) if not self._counts_rows(name)
        ]
        return sorted(names, key=lambda name: -self.codes(name).max())

    def _counts_rows(self, name: str) -> bool:
        """An id that was not declared as one differs between copies too."""
        rows = self.dataset.train_rows
        if self.kinds[name] == "text" or not is_counter(self.train[name], rows):
            return False
        return is_counter(self.column(name).iloc[:rows], rows)

    @cached_property
    def copies(self) -> np.ndarray:
        """By row key, a number that a row shares with its copies."""
        codes = row_codes(self._as_compared(name, self.column(name)) for name in self._describing)
        return np.arange(self.dataset.rows) if codes is None else codes

    @cached_property
    def chance_of_copy(self) -> float:
        """How often a row would equal some labelled row, if its columns were independent."""
        columns = (self._as_compared(name, self.sample[name]) for name in self._describing)
        chances = [chance_of_agreeing(values.array.factorize()[0]) for values in columns]
        return min(1.0, math.prod(chances) * self.dataset.labelled_rows)

    def column(self, name: str) -> pd.Series:
        """Every row of one column, by row key."""
        if len(self.sample) == self.dataset.rows and name in self.kinds:
            return self.sample[name]
        return tidy_column(read_columns(self.dataset.paths, [name])[name].to_pandas())
