"""Values that only the files together show to be misread: levels, stand-ins for blanks, and centuries."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.base.errors import listing
from harness.base.files import atomic
from harness.reading.writing import write_parquet

MANY_CASE_TWINS = 5  # with so many pairs such as aB and Ab, letter case is part of a code
STORED_LEVELS = 1000
STORED_LEVELS_ROWS = 200_000
SENTINEL_ROWS = 5
SENTINEL_SHARE = 0.01
YEARS_AHEAD = 25


@dataclass(frozen=True)
class Repairs:
    """What to change in a file's columns."""

    levels: Mapping[str, Sequence[str] | pa.Array] = field(default_factory=dict)  # as train spells them
    sentinels: Mapping[str, Sequence[float]] = field(default_factory=dict)  # numbers that mean "missing"
    last_years: Mapping[str, int] = field(default_factory=dict)  # where a century of two-digit years ends

    def apply(self, table: pa.Table) -> pa.Table:
        """`table`, repaired."""
        columns = dict(zip(table.column_names, table.columns, strict=True))
        for name in columns.keys() & self.levels.keys():
            columns[name] = _respelt(columns[name], pa.array(self.levels[name], pa.string()))
        for name in columns.keys() & self.sentinels.keys():
            columns[name] = pc.if_else(
                pc.is_in(columns[name], pa.array(self.sentinels[name])), None, columns[name]
            )
        for name in columns.keys() & self.last_years.keys():
            columns[name] = _in_century(columns[name], self.last_years[name])
        return pa.table(columns)

    def rewrite(self, path: Path) -> None:
        """Repair a Parquet file."""
        if self.levels or self.sentinels or self.last_years:
            with atomic(path) as repaired, pq.ParquetFile(path) as file:
                write_parquet(repaired, map(self.apply, map(file.read_row_group, range(file.num_row_groups))))


class Inspection:
    """Compares each file's columns with the training file's, and repairs them."""

    def __init__(self, train: Path, categories: Iterable[str], numbers: Iterable[str] = ()) -> None:
        self._train = train
        self._categories = set(categories)
        self._numbers = set(numbers)
        self.notes: list[str] = []
        self.sentinels: dict[str, list[float]] = {}

    def repair(self, path: Path, label: str, last_years: Mapping[str, int], is_test: bool = False) -> None:
        """Repair the Parquet file `path`, which the user knows as `label`."""
        levels: dict[str, pa.Array] = {}
        sentinels: dict[str, list[float]] = {}
        with pq.ParquetFile(path) as file, pq.ParquetFile(self._train) as train:
            for name in file.schema_arrow.names if path != self._train else ():
                if name in self._categories:
                    own = pc.unique(file.read([name])[0])
                    known = _commonest_first(train.read([name])[0])
                    if not _respelt(own, known).equals(own):
                        levels[name] = known
                elif name in self._numbers and is_test:
                    sentinels[name] = _sentinels(file.read([name])[0], train, name)
        sentinels = {name: values for name, values in sentinels.items() if values}
        Repairs(levels, sentinels, last_years).rewrite(path)
        self.sentinels |= sentinels
        if levels:
            self.notes.append(
                f"{label}: levels that differ from the training file's only in letter case or spaces "
                f"are read as those, in {listing(levels)}."
            )
        if sentinels:
            values = listing(sorted({f"{value:g}" for each in sentinels.values() for value in each}))
            self.notes.append(
                f"{label}: {values} is read as missing in {listing(sentinels)}, as many rows have it and no "
                'training row comes near. To keep it, declare the column "number" under [types].'
            )

    def usual_levels(self) -> dict[str, list[str]]:
        """The commonest levels of the first training rows, by which new rows are repaired."""
        names = sorted(self._categories)
        with pq.ParquetFile(self._train) as train:
            head = next(train.iter_batches(STORED_LEVELS_ROWS, columns=names))
        return {name: _commonest_first(head[name])[:STORED_LEVELS].to_pylist() for name in names}


def _commonest_first(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    counts = pc.value_counts(values.drop_null())
    return counts.field("values").take(pc.array_sort_indices(counts.field("counts"), order="descending"))


def _folded(levels: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_lower(levels), r"[\s\x{a0}]+", "")


def _respelt(values: pa.Array | pa.ChunkedArray, known: pa.Array) -> pa.Array:
    """With the `known` level in place of each new one that differs from it only in case or spaces."""
    folded = _folded(known)
    if len(known) - len(pc.unique(folded)) >= MANY_CASE_TWINS:
        return values
    twins = known.take(pc.index_in(_folded(values), folded))
    return pc.if_else(pc.is_in(values, known), values, pc.coalesce(twins, values))


def _sentinels(test: pa.ChunkedArray, train: pq.ParquetFile, name: str) -> list[float]:
    """The lowest and the highest test value, if many rows share it and it lies alone, far from train."""
    values = test.drop_null().to_numpy()
    values = values[np.isfinite(values)]
    enough = max(SENTINEL_ROWS, SENTINEL_SHARE * len(test))
    shared = (
        [end for end in {values.min(), values.max()} if (values == end).sum() >= enough]
        if len(values)
        else []
    )
    if not shared:
        return []
    low, high = pc.min_max(train.read([name])[0]).as_py().values()
    if low is None or low == high:
        return []
    found = []
    for end in sorted(shared):
        distance = max(low - end, end - high)
        is_nines = set(f"{abs(end):.0f}") == {"9"} and abs(end) >= 99
        # A later month written 202001 is far from 201912, but not for a number of that size.
        is_far = distance > (high - low) * (1 if is_nines else 2) and distance > max(abs(low), abs(high)) / 2
        others = values[values != end]
        if is_far and (np.abs(others - end).min() > distance / 2 if len(others) else is_nines):
            found.append(float(end))
    return found


def last_year(paths: Iterable[Path], name: str) -> tuple[int, str]:
    """Where the century of a column's two-digit years ends, and a note.

    That is this year, unless the years run on past it and then leave their widest gap.
    """
    now = datetime.now(UTC).year
    written = [pc.year(pq.read_table(path, columns=[name])[0].drop_null()).to_numpy() for path in paths]
    years = np.unique(now - (now - np.concatenate(written)) % 100)
    gaps = np.diff(years, append=years[0] + 100)
    before_widest = len(gaps) - 1 - int(gaps[::-1].argmax())
    last = now
    if years[before_widest] + 100 <= now + YEARS_AHEAD and before_widest < len(years) - 1:
        last = int(years[before_widest]) + 100
    years = last - (last - years) % 100
    return last, f"{name!r} has two-digit years, read as {years.min()} to {years.max()}."


def _in_century(dates: pa.ChunkedArray, last: int) -> pa.Array:
    stamps = dates.to_pandas()
    earlier = stamps - pd.DateOffset(years=100)  # the parser's century ends in 2068
    return pa.array(stamps.mask(stamps.dt.year > last, earlier)).cast(dates.type)
