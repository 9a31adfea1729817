"""A competition's files after reading: Parquet under one schema, with a row key."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from harness.base.files import is_whole, read_json, write_json

ROW = "__row__"  # int64: train rows count from 0, then extra rows, then test rows
ID = "__id__"  # string: the id exactly as written

# In Parquet a number is float64, a date is timestamp[us] without a zone, and the others are strings.
Kind = Literal["number", "category", "text", "date", "id"]


@dataclass(frozen=True)
class DataFiles:
    """The user's files for one run."""

    train: Path
    test: Path | None
    sample: Path | None
    extra: tuple[Path, ...]
    tables: dict[str, tuple[Path, ...]]  # a side table may be split, such as into a train and a test file
    others: dict[str, tuple[Path, ...]] = field(default_factory=dict)  # the tables that no role took
    labels: Path | None = None

    @property
    def by_role(self) -> dict[str, Path]:
        roles = {"train": self.train, "test": self.test, "sample": self.sample, "labels": self.labels}
        roles |= {f"extra {position}": path for position, path in enumerate(self.extra)}
        for name, paths in self.tables.items():
            roles |= {f"table {name} {n}" if n else f"table {name}": path for n, path in enumerate(paths)}
        return {role: path for role, path in roles.items() if path is not None}


@dataclass(frozen=True)
class Dataset:
    """Every part holds ROW, ID, each column of `kinds` and `aside`, and each target as a string."""

    directory: Path
    parts: list[str]  # Parquet files in `directory`, in row key order
    train_rows: int
    extra_rows: int
    test_rows: int  # 0 for a single labelled file
    id_name: str
    kinds: dict[str, Kind]  # the columns that test rows have too, in the train file's order
    aside: dict[str, Kind]  # train-only columns: null in test rows
    tables: dict[str, str]  # side table -> Parquet file in `directory`
    notes: list[str]  # what the user should hear on every run
    formats: dict[str, Any]  # what the reader needs to read further rows the same way
    table_kinds: dict[str, dict[str, Kind]] = field(default_factory=dict)  # by side table and column
    id_parts: Sequence[str] = ()  # if the id is made of feature columns; ID joins them with `keys.JOINER`

    @property
    def key(self) -> str:
        return self.directory.name

    @property
    def paths(self) -> list[Path]:
        return [self.directory / part for part in self.parts]

    @property
    def labelled_rows(self) -> int:
        return self.train_rows + self.extra_rows

    @property
    def rows(self) -> int:
        return self.labelled_rows + self.test_rows

    def save(self) -> None:
        """Written last, so that a directory with this file is complete."""
        fields = asdict(self)
        del fields["directory"]
        write_json(self.directory / "dataset.json", fields)

    @classmethod
    def load(cls, directory: Path) -> Self | None:
        """None if it is missing or damaged."""
        manifest = directory / "dataset.json"
        if not is_whole(manifest):
            return None
        dataset = cls(directory, **read_json(manifest))
        return dataset if all(map(is_whole, [*dataset.paths, *directory.glob("*.parquet")])) else None
