"""A table as named columns in batches of bounded size, whatever its format."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Generator, Sequence
from pathlib import Path

import pyarrow as pa

from harness.base.errors import InputError, listing
from harness.reading.header import fold, match_names
from harness.reading.limits import check_width

BATCH_BYTES = 8 << 20  # for every 100 columns, up to nine times that

Batches = Generator[pa.RecordBatch, None, None]


class Source(ABC):
    separator = ","  # also says how numbers are likely to be spelt
    has_header = True
    decimals: frozenset[str] = (
        frozenset()
    )  # columns of text that may come as floats from now on, which is quicker
    unnamed = False  # the header leaves the first column blank

    def __init__(self, path: Path, names: list[str]) -> None:
        check_width(path, len(names))
        repeated = [name for name, count in Counter(names).items() if count > 1]
        if repeated:
            raise InputError(f"{path} has more than one column named {repeated[0]!r}. Rename or remove one.")
        self.path = path
        self.names = names

    @abstractmethod
    def batches(self) -> Batches:
        """The rows, with columns of trimmed strings, numbers, booleans or timestamps."""

    def places(self, rows: Sequence[int]) -> list[str]:
        """Where the user finds each of these rows."""
        return [f"row {row + 1}" for row in rows]


class Stacked(Source):
    """Files with the same columns, one below the other."""

    def __init__(self, sources: Sequence[Source]) -> None:
        first = sources[0]
        super().__init__(first.path, first.names)
        self.separator = first.separator
        self._sources = sources
        self._ends: list[int] = []
        for source in sources:
            if set(map(fold, source.names)) != set(map(fold, first.names)):
                raise InputError(
                    f"{source.path} and {first.path} are listed as one table, but their columns differ: "
                    f"{listing(source.names, 10)} and {listing(first.names, 10)}."
                )

    def batches(self) -> Batches:
        self._ends = [0]
        for source in self._sources:
            self._ends.append(self._ends[-1])
            for batch in source.batches():
                self._ends[-1] += batch.num_rows
                yield batch.select(list(match_names(self.names, source.names).values())).rename_columns(
                    self.names
                )

    def places(self, rows: Sequence[int]) -> list[str]:
        files = [bisect_right(self._ends, row) - 1 for row in rows]
        return [
            f"{self._sources[file].places([row - self._ends[file]])[0]} of {self._sources[file].path.name}"
            for row, file in zip(rows, files, strict=True)
        ]


def batch_rows(row_bytes: int, width: int) -> int:
    """Enough rows for the work per column not to matter."""
    return max(BATCH_BYTES * min(1 + width // 100, 9) // row_bytes, 1)
