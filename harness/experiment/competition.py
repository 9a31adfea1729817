"""What a hook is told about the competition."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from harness.base.errors import InputError, suggest
from harness.frames.columns import Column, profile
from harness.project.config import Config
from harness.reading.dataset import ID, ROW, Dataset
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
        """The files' columns that models may see, profiled on the first training rows."""
        hidden = {*self.config.hidden_columns, *(self.known_task.sources if self.known_task else ())}
        kinds = {
            name: kind for name, kind in self.dataset.kinds.items() if name not in hidden and kind != "id"
        }
        head = next(pq.ParquetFile(self.dataset.paths[0]).iter_batches(PROFILE_ROWS, columns=list(kinds)))
        return profile(head.to_pandas(), kinds)

    def file(self, path: str | Path) -> Path:
        """Declare a file that a plugin reads, so that a change to it is noticed. Relative to the folder."""
        found = self.directory / path
        if not found.is_file():
            raise InputError(f"{found} does not exist.")
        self.declared.add(found)
        return found

    def table(self, name: str) -> pd.DataFrame:
        """A side table listed under `[files.tables]`."""
        if name not in self.dataset.tables:
            raise InputError(f"[files.tables] has no {name!r}. {suggest(name, self.dataset.tables)}")
        labels = self.known_structure.labelled_tables.get(name) if self.known_structure else None
        if labels:
            raise InputError(
                f"The table {name!r} holds the training rows' labels, in {labels[0]!r}. {USE_FITTED}"
            )
        table = pq.ParquetFile(self.dataset.directory / self.dataset.tables[name]).read().to_pandas()
        return table.drop(columns=[ROW, ID], errors="ignore")
