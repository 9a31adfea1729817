"""A join or an aggregate as a step of the label-free table."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.base.errors import InputError
from harness.base.files import atomic, digest, is_whole
from harness.base.fingerprint import Salt
from harness.base.importing import pickled
from harness.features.formulas import missing_column
from harness.features.sides.rows import NOW, TIME, SideRows, one_per_key
from harness.frames.columns import kind_of, tidy_column
from harness.frames.loading import as_frame
from harness.frames.queries import Database, Query, equal, fetch_columns, local_database, select
from harness.reading.dataset import ROW, Kind
from harness.task.structure.links import SideTables


@dataclass(frozen=True)
class SideStep(ABC):
    """Columns that queries on a side table give to the main rows."""

    name: str
    rows: SideRows

    def prepared(self, database: Database, main: Query) -> Self:
        """With what must be learnt from the whole table, so that new rows get the same columns."""
        return self

    @abstractmethod
    def queries(self, database: Database, main: Query) -> list[Query]:
        """Each has ROW and some of the columns, with one row for each of `main`."""

    def finished(self, name: str, values: pa.ChunkedArray) -> pd.Series:
        """A query's column in the table's types."""
        return tidy_column(values.to_pandas())

    def reading(self, paths: Mapping[str, Path]) -> Self:
        """The same step on other files, for the side tables that `paths` names."""
        tables = self.rows.tables
        files = {name: replace(file, path=paths.get(name, file.path)) for name, file in tables.files.items()}
        return replace(self, rows=replace(self.rows, tables=replace(tables, files=files)))

    def key(self, digests: Mapping[str, str], salt: Salt) -> str:
        """Changes when its columns may. A side table's file is named after its content."""
        return digest(self.name, repr(self.rows), [digests.get(name) for name in self.rows.reads])

    def check(self, kinds: Mapping[str, Kind]) -> None:
        """The main rows, whose columns are `kinds`, must still hold the key as the files do."""
        for name, kind in self.rows.reads.items():
            if name not in kinds:
                raise InputError(missing_column(name, list(kinds)))
            if kinds[name] != kind and {kind, kinds[name]} & {"number", "date"}:
                raise InputError(f"it links on {name!r}, which an earlier feature made a {kinds[name]}.")


@dataclass(frozen=True)
class Join(SideStep):
    """The columns of a table with one row per key. Of a repeated key's rows, one is taken."""

    only: str | None = None  # the one column that is wanted

    def queries(self, database: Database, main: Query) -> list[Query]:
        keys = self.rows.keys
        main = self.rows.main(database, main)
        side = self.rows.query(database)
        condition = equal(main, side, keys)
        if self.rows.is_cut:
            condition += f" AND coalesce({side[TIME]}, -1e300) <= {main[NOW]}"
        names = self.rows.tables.joined[self.rows.link.name]
        columns = {ROW: main[ROW], TIME: side[TIME]} | {name: side[column] for column, name in names.items()}
        for column in self.rows.later:
            columns[names[column]] = f"CASE WHEN {side[column]} <= {main[NOW]} THEN {side[column]} END"
        joined = select(columns, f"{main} LEFT JOIN {side} ON {condition}")
        repeated = select({"n": "count(*)"}, side, group_by=[side[key] for key in keys])
        most = fetch_columns(database, select({"most": f"max({repeated['n']})"}, repeated))["most"][0]
        if (most or 0) > 1:
            joined = one_per_key(joined, [ROW], latest=TIME)
        wanted = [self.only] if self.only else names.values()
        return [select(joined.columns([ROW, *wanted]), joined)]

    def finished(self, name: str, values: pa.ChunkedArray) -> pd.Series:
        if self.rows.tables.kinds[name] == "date":
            values = values.cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
        return super().finished(name, values)


def joins(tables: SideTables) -> list[Join]:
    """A step for each table that has one row for a main row, and something to add to it."""
    names = [name for name, columns in tables.joined.items() if columns]
    return [Join(f"join_{name}", SideRows(tables, tables.links[name])) for name in names]


def cached_columns(
    step: SideStep, frame: pd.DataFrame, stem: Path, fresh: bool
) -> tuple[SideStep, pd.DataFrame]:
    """`computed`, kept in a file named after `stem`."""
    file = stem.with_suffix(".parquet")
    if not fresh and is_whole(file):
        with pq.ParquetFile(file) as stored:
            table = stored.read()
        made = as_frame({name: table[name] for name in table.column_names})
        return pickle.loads(table.schema.metadata[b"step"]), made.set_axis(frame.index)
    step, made = computed(step, frame)
    table = pa.Table.from_pandas(made, preserve_index=False)
    with atomic(file) as temporary:
        pq.write_table(table.replace_schema_metadata({b"step": pickled(step)}), temporary)
    return step, made


def computed(step: SideStep, frame: pd.DataFrame) -> tuple[SideStep, pd.DataFrame]:
    """In this process: the prepared step, and its columns for the main rows `frame`."""
    step.check({name: kind_of(frame[name]) for name in step.rows.reads if name in frame})
    reads = step.rows.reads
    keyed = frame[list(reads)].assign(**{ROW: np.arange(len(frame), dtype=float)})
    columns = {}
    with local_database() as database:
        main = database.load(pa.Table.from_pandas(keyed, preserve_index=False), reads | {ROW: "number"})
        step = step.prepared(database, main)
        for query in step.queries(database, main):
            rows, *values = database.fetch(query).columns
            order = np.argsort(rows.to_numpy())
            for name, column in zip(query.labels[1:], values, strict=True):
                columns[name] = step.finished(name, column.take(order))
    return step, pd.DataFrame(columns, pd.RangeIndex(len(frame)), copy=False).set_axis(frame.index)
