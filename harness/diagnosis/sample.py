"""The rows that the warnings look at, so that they cost little on a table of any size."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from harness.experiment.experiment import Experiment
from harness.frames.columns import Column
from harness.frames.sampling import pick_each, read_rows_at

ROWS = 5000  # of the training rows, and as many of the test rows


@dataclass(frozen=True)
class Sample:
    experiment: Experiment
    rows: np.ndarray  # row keys, ascending
    _codes: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        plan = experiment.plan
        return cls(experiment, pick_each((plan.everything.train, ROWS), (plan.test, ROWS)))

    @cached_property
    def is_test(self) -> np.ndarray:
        return np.isin(self.rows, self.experiment.plan.test, kind="table")

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Where the table is distributed, only the files' columns."""
        experiment = self.experiment
        return {
            name: column
            for name, column in experiment.table.columns.items()
            if column.kind != "id"
            and (column.kind == experiment.dataset.kinds.get(name) or not experiment.engine.distributed)
        }

    @cached_property
    def _frame(self) -> pd.DataFrame:
        experiment = self.experiment
        if experiment.engine.distributed:
            return read_rows_at(experiment.dataset.paths, self.rows, list(self.columns))
        frame = experiment.table.frame
        return frame if len(self.rows) == len(frame) else frame.iloc[self.rows]

    def column(self, name: str) -> pd.Series:
        return self._frame[name]

    def codes(self, name: str) -> np.ndarray:
        """A number from 0 for each value, and -1 for a blank."""
        if name not in self._codes:
            self._codes[name] = self.column(name).array.factorize()[0]
        return self._codes[name]
