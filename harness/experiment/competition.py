"""What a hook is told about the competition."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.base.errors import InputError, suggest
from harness.features.sides.rows import SideRows
from harness.features.sides.steps import computed, joins
from harness.frames.columns import Column, profile
from harness.frames.loading import as_frame
from harness.project.config import Config
from harness.reading.dataset import ID, ROW, Dataset, Kind
from harness.task.structure import Structure
from harness.task.structure.labelled import USE_FITTED
from harness.task.task import Task

PROFILE_ROWS = 50_000


@dataclass(frozen=True)
class Competition:
    name: str
    directory: Path
    config: Config
    dataset: Dataset
    preset: str  # "quick", "default", or "extended" when the default is given a budget
    recipe: str | None
    engine: str  # "local" or "spark"
    distributed: bool = False  # whether the table is too large for one process
    known_task: Task | None = None
    known_structure: Structure | None = None
    declared: set[Path] = field(default_factory=set)

    @property
    def task(self) -> Task:
        if self.known_task is None:
            raise InputError("harness_target cannot use competition.task, which follows from the target.")
        return self.known_task

    @property
    def structure(self) -> Structure:
        """How the rows, the files and the test set relate."""
        if self.known_structure is None:
            raise InputError("harness_target cannot use competition.structure, which depends on the target.")
        return self.known_structure

    @property
    def rows(self) -> int:
        """The number of training rows."""
        return self.dataset.labelled_rows

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The columns that models may see, joined ones included, profiled on the first training rows."""
        return profile(self.head, self._kinds)

    @property
    def _kinds(self) -> dict[str, Kind]:
        joined = self.known_structure.side_tables.kinds if self.known_structure else {}
        return self.dataset.kinds | joined

    @cached_property
    def head(self) -> pd.DataFrame:
        """The first training rows of `columns`."""
        hidden = {*self.config.hidden_columns, *(self.known_task.sources if self.known_task else ())}
        with pq.ParquetFile(self.dataset.paths[0]) as file:
            rows = pa.table(next(file.iter_batches(PROFILE_ROWS, columns=list(self.dataset.kinds))))
        frame = as_frame({name: rows[name] for name in self.dataset.kinds})
        for join in joins(self.known_structure.side_tables) if self.known_structure else ():
            frame = pd.concat([frame, computed(join, frame)[1]], axis=1)
        return frame[[name for name, kind in self._kinds.items() if name not in hidden and kind != "id"]]

    def side_head(self, link: str) -> dict[str, pd.Series]:
        """The first values of each column that an `Aggregate` of `link` can use."""
        tables = self.structure.side_tables
        head = {}
        for name, (owner, column) in SideRows(tables, tables.links[link]).origins.items():
            with pq.ParquetFile(tables.file(owner).path) as file:
                for batch in islice(file.iter_batches(PROFILE_ROWS, columns=[column]), 1):
                    head[name] = batch[column].to_pandas()
        return head

    def file(self, path: str | Path) -> Path:
        """Declare a file that a plugin reads, so that a change to it is noticed. Relative to the folder."""
        found = self.directory / path
        if not found.is_file():
            raise InputError(f"{found} does not exist.")
        self.declared.add(found)
        return found

    def table(self, name: str) -> pd.DataFrame:
        """A side table that is linked, or listed under `[files.tables]`."""
        if name not in self.dataset.tables:
            raise InputError(f"[files.tables] has no {name!r}. {suggest(name, self.dataset.tables)}")
        labels = self.known_structure.labelled_tables.get(name) if self.known_structure else None
        if labels:
            raise InputError(
                f"The table {name!r} holds the training rows' labels, in {labels[0]!r}. {USE_FITTED}"
            )
        table = pq.ParquetFile(self.dataset.directory / self.dataset.tables[name]).read().to_pandas()
        return table.drop(columns=[ROW, ID], errors="ignore")
