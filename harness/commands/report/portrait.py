"""A sample of the run's table, with its derived columns, and what each column says about the target."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from harness.base.errors import HarnessError
from harness.commands.report.bins import Bins, cut
from harness.commands.report.stored import StoredRun, rows_in_words
from harness.features.table import replay
from harness.frames.columns import keyed, kind_of
from harness.frames.sampling import pick, read_rows_at
from harness.reading.dataset import Kind
from harness.specs import Derive

# Training rows in the sample, and as many test rows: fewer as the table gets wider.
MIN_ROWS = 1000
MAX_ROWS = 20_000
CELLS = 1_000_000
MAX_WHOLE_TABLE_CELLS = 20_000_000  # a lag or a rank cannot be computed on a sample
WORST_ROWS = 10
MAX_CLASSES = 7


@dataclass(frozen=True)
class Portrait:
    """The rows that the report describes."""

    stored: StoredRun

    @cached_property
    def _limit(self) -> int:
        return int(np.clip(CELLS // len(self.stored.dataset.kinds), MIN_ROWS, MAX_ROWS))

    @cached_property
    def train_rows(self) -> np.ndarray:
        return pick(self.stored.used, self._limit)

    @cached_property
    def test_rows(self) -> np.ndarray:
        dataset = self.stored.dataset
        return pick(np.arange(dataset.labelled_rows, dataset.rows), self._limit)

    @cached_property
    def worst_rows(self) -> np.ndarray:
        """Of all the validated rows, those with the largest loss, largest first."""
        rows = self.stored.validated
        losses = self.stored.row_losses
        worst = rows[np.argpartition(-losses[rows], min(WORST_ROWS, len(rows)) - 1)[:WORST_ROWS]]
        return worst[np.argsort(-losses[worst], kind="stable")]

    @cached_property
    def _read(self) -> tuple[pd.DataFrame, str | None]:
        """All the rows that the report looks at, by row key, and why their derived columns are missing."""
        dataset = self.stored.dataset
        rows = np.union1d(self.train_rows, self.test_rows)
        with suppress(HarnessError):
            rows = np.union1d(rows, self.worst_rows)
        frame = read_rows_at(dataset.paths, rows, [*dataset.kinds, *dataset.aside])
        try:
            derived = self._derived(frame, rows)
            if self.stored.predictor.past and not self.stored.predictor.parts:
                derived = self.stored.past.added_to(derived)
        except HarnessError as error:
            return frame.set_axis(rows), str(error)
        aside = frame[[name for name in frame if name not in derived]]
        return pd.concat([derived, aside], axis=1).set_axis(rows), None

    def _derived(self, frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
        dataset = self.stored.dataset
        steps = self.stored.predictor.steps
        names = [name for name in dataset.kinds if name not in self.stored.task.sources]
        if not any(isinstance(step, Derive) and step.whole_table for step in steps):
            return replay(steps, frame[names])
        if dataset.rows * len(names) > MAX_WHOLE_TABLE_CELLS:
            raise HarnessError("A feature needs the whole table, which is too large to read for a report.")
        steps = [replace(step, whole_table=False) if isinstance(step, Derive) else step for step in steps]
        return keyed(replay(steps, read_rows_at(dataset.paths, np.arange(dataset.rows), names)).iloc[rows])

    @property
    def lacks_derived(self) -> str | None:
        return self._read[1]

    def take(self, rows: np.ndarray) -> pd.DataFrame:
        return self._read[0].loc[rows]

    @cached_property
    def train(self) -> pd.DataFrame:
        return self.take(self.train_rows)

    @cached_property
    def test(self) -> pd.DataFrame:
        return self.take(self.test_rows)

    @property
    def in_words(self) -> str:
        return rows_in_words(len(self.train_rows), len(self.stored.used), "training rows")

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        declared = self.stored.dataset.kinds | self.stored.dataset.aside
        return {str(name): kind_of(values, declared.get(str(name))) for name, values in self.train.items()}

    def role(self, name: str) -> str:
        """Why a column is not a plain input, if it is not."""
        dataset = self.stored.dataset
        if name in self.stored.task.sources:
            return "target's source"
        if name in dataset.aside:
            return "train only"
        if name in self.stored.config.hidden_columns:
            return "hidden"
        return "" if name in dataset.kinds else "derived"

    @cached_property
    def visible(self) -> list[str]:
        """The columns that models see unless they ask for others."""
        return [n for n, kind in self.kinds.items() if kind != "id" and self.role(n) in ("", "derived")]

    @cached_property
    def bins(self) -> dict[str, Bins]:
        return {
            name: cut(self.train[name]) for name, kind in self.kinds.items() if kind not in ("id", "text")
        }

    @cached_property
    def y(self) -> np.ndarray:
        return self.stored.y[self.train_rows]

    def common_classes(self, target: int) -> np.ndarray:
        """In the classes' own order."""
        counts = np.bincount(self.y[:, target].astype(int))
        return np.sort(np.argsort(-counts, kind="stable")[: min(MAX_CLASSES, np.count_nonzero(counts))])

    @cached_property
    def explained(self) -> dict[str, np.ndarray]:
        """For each column and target, the share of the target's variance that the column alone explains."""
        centred = []
        for position, (target, y) in enumerate(zip(self.stored.task.targets, self.y.T, strict=True)):
            values = (
                y[:, None] == self.common_classes(position) if target.kind == "multiclass" else y[:, None]
            )
            centred.append(values - values.mean(axis=0))
        return {name: np.array(list(map(bins.explained, centred))) for name, bins in self.bins.items()}

    @cached_property
    def telling(self) -> list[str]:
        """The visible columns that have bins, the most telling first."""
        names = [name for name in self.visible if name in self.bins]
        return sorted(names, key=lambda name: -self.explained[name].max())
