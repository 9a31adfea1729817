"""What the values say about a possible link."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.frames.columns import spelt
from harness.frames.loading import as_frame
from harness.frames.queries import WHOLE_NUMBER, Database, comparable, equal, midnight, select
from harness.frames.sampling import pick, read_table_at
from harness.reading.dataset import Kind
from harness.task.structure.links.graph import SideFile
from harness.task.structure.links.notations import notation_of

SAMPLE_ROWS = 30_000
SAMPLE_GROUPS = 12  # of a long file, only so many row groups are read
FEW_REPEATED_SHARE = 0.1  # of the keys
MOST_ROWS_PER_UNIQUE_KEY = 1.5
LEAST_SERIAL_ROWS = 20
SERIAL_SHARE = 0.98
CODE_REPEATS = 5
CODE_JUMPS = 0.5  # chance alone gives a quarter, at five rows to a value
KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|key|code)([\W_]|$))|[a-z](Id|ID|Key|Code)$")
ROWS = "__rows__"
IS_TEST = "__is_test__"


def folded(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Sample:
    """Some rows of the main files or of a side table."""

    frame: pd.DataFrame
    kinds: Mapping[str, Kind]
    is_test: np.ndarray
    rows: int  # of the whole

    @cached_property
    def keys(self) -> dict[str, frozenset[str]]:
        """The values of each column that could be a key: any but fractions and constants."""
        found = {}
        for name, kind in self.kinds.items():
            values = self.frame[name].dropna().drop_duplicates()
            if kind == "date":
                found[name] = frozenset(values.dt.normalize().astype(str))
            elif kind != "number" or (values % 1 == 0).all():
                found[name] = frozenset(map(spelt, values.tolist()))
        return {name: values for name, values in found.items() if len(values) > 1}

    @cached_property
    def plain_keys(self) -> dict[str, frozenset[str]]:
        """`keys`, with 007 and 7.0 as 7, unless a column tells those apart."""
        whole = re.compile(WHOLE_NUMBER)
        found = dict(self.keys)
        for name, values in self.keys.items():
            if self.kinds[name] not in ("number", "date"):
                plain = frozenset(whole.sub(r"\1", value) for value in values)
                found[name] = plain if len(plain) == len(values) else values
        return found

    def tells_spellings_apart(self, name: str) -> bool:
        """Whether the column holds, say, both 007 and 7."""
        values = self.keys[name]
        return len({re.sub(WHOLE_NUMBER, r"\1", value) for value in values}) < len(values)

    @cached_property
    def daily(self) -> tuple[str, ...]:
        """The date columns without a time of day."""
        dates = {name: self.frame[name].dropna() for name, kind in self.kinds.items() if kind == "date"}
        return tuple(name for name, values in dates.items() if values.equals(values.dt.normalize()))

    @cached_property
    def serials(self) -> tuple[str, ...]:
        """The columns with another value in every row: words, or whole numbers that leave few gaps."""
        found = []
        for name, values in self.keys.items():
            column = self.frame[name]
            is_unique = len(values) >= max(LEAST_SERIAL_ROWS, SERIAL_SHARE * len(column))
            if is_unique and self.kinds[name] != "date":
                is_measure = self.kinds[name] == "number" and column.max() - column.min() > 3 * self.rows
                if not is_measure or KEY_NAME.search(name):
                    found.append(name)
        return tuple(found)

    @cached_property
    def codes(self) -> tuple[str, ...]:
        """Whole numbers that are named as keys are, or whose frequencies jump from one value to the next."""
        found = []
        for name in self.keys:
            if self.kinds[name] == "number":
                counts = self.frame[name].value_counts().sort_index().to_numpy()
                jumps = np.abs(np.diff(counts)).sum() / (counts[1:] + counts[:-1]).sum()
                if KEY_NAME.search(name) or (counts.mean() >= CODE_REPEATS and jumps > CODE_JUMPS):
                    found.append(name)
        return tuple(found)

    @cached_property
    def notations(self) -> dict[str, str]:
        """For the columns that write times as labels or as numbers."""
        names = [n for n, kind in self.kinds.items() if kind != "id" and not KEY_NAME.search(n)]
        return {name: notation for name in names if (notation := notation_of(self.frame[name]))}

    def is_unique(self, columns: Sequence[str]) -> bool:
        return bool(self.frame.duplicated(list(columns)).mean() <= FEW_REPEATED_SHARE)


def sample_file(path: Path, kinds: Mapping[str, Kind]) -> Sample:
    """Rows from all over a side table."""
    metadata = pq.read_metadata(path)
    sizes = np.array([metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)], int)
    starts = sizes.cumsum() - sizes
    groups = pick(np.arange(len(sizes)), SAMPLE_GROUPS)
    rows = [starts[group] + pick(np.arange(sizes[group]), SAMPLE_ROWS // len(groups)) for group in groups]
    if metadata.num_rows:
        table = read_table_at([path], np.concatenate(rows), list(kinds))
    else:
        table = pq.read_schema(path).empty_table()
    frame = as_frame({name: table[name] for name in kinds})
    return Sample(frame, kinds, is_test=np.zeros(len(table), bool), rows=metadata.num_rows)


@dataclass(frozen=True)
class Match:
    """How a sample's rows fare when a whole side table is matched to them on `on`."""

    on: dict[str, str]
    covered: float  # the share of the training rows that find a side row
    covered_in_test: float
    keys: int  # the different keys that find one
    repeated: int  # those that find several
    rows_per_key: float  # in the side table
    own_rows_per_key: float  # in the sample

    @property
    def is_unique(self) -> bool:
        """Whether a key has one row, but for a few."""
        few = max(1, FEW_REPEATED_SHARE * self.keys)
        return self.repeated <= few and self.rows_per_key <= MOST_ROWS_PER_UNIQUE_KEY


def respelt_keys(ours: Sample, theirs: Sample, on: Mapping[str, str]) -> tuple[str, ...]:
    """Their key columns that meet more of ours once 007 and 7.0 are read as 7."""
    pairs = [(a, b) for a, b in on.items() if a in ours.keys and b in theirs.keys]
    return tuple(
        b
        for a, b in pairs
        if len(ours.plain_keys[a] & theirs.plain_keys[b]) > len(ours.keys[a] & theirs.keys[b])
        and not (ours.tells_spellings_apart(a) or theirs.tells_spellings_apart(b))
    )


def measure(
    database: Database, rows: Sample, file: SideFile, on: Mapping[str, str], respelt: Sequence[str]
) -> Match:
    """Reads the table's key columns once, and holds no more than the sample's keys."""
    frame = rows.frame[list(on)].assign(**{IS_TEST: rows.is_test.astype(float)})
    kinds: dict[str, Kind] = {name: rows.kinds[name] for name in on} | {IS_TEST: "number"}
    ours = database.load(pa.Table.from_pandas(frame, preserve_index=False), kinds)
    theirs = database.load(file.path, {name: file.kinds[name] for name in on.values()})
    keys = {name: our_key(ours[name], rows.kinds[name], file, other, respelt) for name, other in on.items()}
    keyed = select(keys | {IS_TEST: ours[IS_TEST]}, ours)
    counts = {ROWS: "count(*)", IS_TEST: f"sum({keyed[IS_TEST]})"}
    wanted = select(keyed.columns(list(on)) | counts, keyed, group_by=[keyed[name] for name in on])
    side_keys = {
        name: comparable(theirs[other], file.kinds[other], rows.kinds[name], other in respelt)
        for name, other in on.items()
    }
    offered = select(side_keys, theirs)
    found = select(
        {"all": wanted[ROWS], "test": wanted[IS_TEST], "side": "count(*)"},
        f"{offered} JOIN {wanted} ON {equal(offered, wanted, list(on))}",
        group_by=list(wanted.columns().values()),
    )
    own, test, side = (column.to_numpy() for column in database.fetch(found).columns)
    covered = (own - test).sum() / max(1, (~rows.is_test).sum())
    return Match(
        on=dict(on),
        covered=covered,
        covered_in_test=test.sum() / rows.is_test.sum() if rows.is_test.any() else covered,
        keys=len(side),
        repeated=int((side > 1).sum()),
        rows_per_key=side.sum() / max(1, len(side)),
        own_rows_per_key=own.sum() / max(1, len(own)),
    )


def our_key(key: str, kind: Kind, file: SideFile, column: str, respelt: Sequence[str]) -> str:
    """`key`, fit to be matched with the file's `column`. A moment matches its day, if the file has days."""
    return (
        midnight(key)
        if column in file.daily
        else comparable(key, kind, file.kinds[column], column in respelt)
    )
