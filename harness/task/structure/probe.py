"""The structure step's view of the data. It never holds the table: only a sample, and single columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.frames.columns import tidy_column
from harness.frames.loading import read_columns
from harness.frames.sampling import pick_each, read_rows_at
from harness.reading.dataset import Dataset, Kind
from harness.task.task import Labels, Task

SAMPLE_ROWS = 5000  # of the training rows, and as many of the test rows


@dataclass(frozen=True)
class Probe:
    """A sample points at the columns worth reading whole."""

    dataset: Dataset
    task: Task
    labels: Labels

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The columns that the test rows have too."""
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
    def _sample(self) -> pd.DataFrame:
        rows = pick_each((self.train_rows, SAMPLE_ROWS), (self.test_rows, SAMPLE_ROWS))
        return read_rows_at(self.dataset.paths, rows, list(self.kinds)).set_axis(rows)

    @cached_property
    def train(self) -> pd.DataFrame:
        """A sample of the training rows, in order and indexed by row key."""
        return self._sample.iloc[: min(len(self.train_rows), SAMPLE_ROWS)]

    @cached_property
    def test(self) -> pd.DataFrame:
        """The same of the test rows."""
        return self._sample.iloc[len(self.train) :]

    def column(self, name: str) -> pd.Series:
        """Every row of one column, by row key."""
        if len(self._sample) == self.dataset.rows and name in self.kinds:
            return self._sample[name]
        return tidy_column(read_columns(self.dataset.paths, [name])[name].to_pandas())
