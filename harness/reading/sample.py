"""The sample submission as it is written."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError
from harness.project.read_settings import ReadSettings
from harness.reading import keys
from harness.reading.formats import open_source
from harness.reading.header import NUMBER, Expected, match_names
from harness.reading.text import as_text

FRACTION = r"^-?\d*\.\d*[1-9]\d*([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Sample:
    path: Path
    table: pa.Table  # of strings; without a header the columns are named 0, 1, ...
    has_header: bool
    unnamed: bool  # the header leaves the first column blank

    @property
    def names(self) -> list[str]:
        return list(self.table.column_names)

    @cached_property
    def id_like(self) -> list[str]:
        """The columns that differ in every row and are no predictions."""
        return [name for name in self.names if len(self.names) > 1 and _is_id_like(self.table[name])]

    def respellings(self) -> Iterator["Sample"]:
        """As it is, and then with its dates as the data may spell them."""
        yield self
        for position, name in enumerate(self.names):
            for cells in keys.with_other_dates(self.table[name]):
                yield replace(self, table=self.table.set_column(position, name, cells))


def _is_id_like(cells: pa.ChunkedArray) -> bool:
    if cells.null_count or pc.any(pc.match_substring_regex(cells[:100], FRACTION)).as_py():
        return False
    return len(pc.unique(cells)) == len(cells)


def read_sample(path: Path, settings: ReadSettings) -> Sample:
    """The sample at `path`, with or without a header."""
    known = [*settings.ids, *settings.targets]
    has_header = settings.submission.header
    if has_header is None:
        has_header = not _starts_with_a_row(path, settings.encoding, known)
    source = open_source(path, settings.encoding, Expected(known, positions=not has_header))
    table = as_text(source)
    if not len(table):
        raise InputError(f"{path} has no rows.")
    return Sample(path, table, source.has_header, source.unnamed)


def _starts_with_a_row(path: Path, encoding: str, known: list[str]) -> bool:
    """Whether the first line holds no known name, and is written like the second."""
    rows: list[dict[str, str | None]] = []
    with suppress(InputError):  # reading it with a header reports the fault, if it is one
        source = open_source(path, encoding, Expected(known, positions=True))
        with closing(source.batches()) as batches:
            rows = [] if source.has_header else next(batches)[:2].to_pylist()
    if len(rows) < 2 or None in rows[0].values():
        return False
    first, second = ([cell or "" for cell in row.values()] for row in rows)
    names_classes = len(first) > 2 and first == [str(number) for number in range(len(first))]
    if match_names(known, first) or names_classes:
        return False
    pairs = list(zip(first, second, strict=True))
    alike = all(_numerals(above) >= _numerals(below) for above, below in pairs)
    return alike and any(above == below or _numerals(below) for above, below in pairs)


def _numerals(cell: str) -> int:
    """2 for a number, 1 for text with a digit, and otherwise 0."""
    return bool(re.search(r"\d", cell)) + bool(re.fullmatch(NUMBER + r"(e-?\d+)?", cell))
