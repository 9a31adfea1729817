"""Queries in the SQL that DuckDB and Spark share.

Nothing that a user wrote enters the SQL: columns go by position, and values travel as tables.
Inside a query a column is a double or a string, and a date is its microseconds since 1970.
"""

import glob
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import joblib
import pyarrow as pa
import pyarrow.parquet as pq

from harness.base.files import digest
from harness.frames.columns import LARGEST_NUMBER
from harness.reading.database import OFFLINE, literal
from harness.reading.dataset import Kind

DAY = "864e8"  # in microseconds
WHOLE_NUMBER = "^0*([0-9]+)(?:[.]0*)?$"
MEMORY_MB = 2000  # beyond it DuckDB works on disk
MEMORY_MB_PER_THREAD = 250


@dataclass(frozen=True)
class Query:
    """A SELECT. `query[label]` is a column in SQL, and `str(query)` is the query as part of a FROM."""

    sql: str
    labels: tuple[Any, ...]

    @cached_property
    def alias(self) -> str:
        return f"q{digest(self.sql)[:10]}"

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {label: position for position, label in enumerate(self.labels)}

    def __getitem__(self, label: Any) -> str:
        return f"{self.alias}.c{self._positions[label]}"

    def __str__(self) -> str:
        return f"({self.sql}) AS {self.alias}"

    def columns(self, labels: Sequence[Any] | None = None) -> dict[Any, str]:
        """The columns `labels`, or all of them, ready to be selected again."""
        return {label: self[label] for label in (self.labels if labels is None else labels)}


class Database(Protocol):
    """What an engine supplies."""

    def load(self, source: Path | pa.Table, kinds: Mapping[str, Kind]) -> Query:
        """The columns `kinds` of a Parquet file or of a table in memory."""

    def fetch(self, query: Query) -> pa.Table:
        """The query's rows, with its columns in order."""


def select(columns: Mapping[Any, str], source: Query | str, group_by: Sequence[str] = ()) -> Query:
    """`columns` are expressions by label; `source` is what follows FROM."""
    listed = ", ".join(f"{value} AS c{position}" for position, value in enumerate(columns.values()))
    grouping = f" GROUP BY {', '.join(group_by)}" if group_by else ""
    return Query(f"SELECT {listed} FROM {source}{grouping}", tuple(columns))


def fetch_columns(database: Database, query: Query) -> dict[Any, list[Any]]:
    """A small result, by label."""
    columns = database.fetch(query).columns
    return {label: values.to_pylist() for label, values in zip(query.labels, columns, strict=True)}


def equal(first: Query, second: Query, labels: Sequence[Any]) -> str:
    """The condition that joins two queries on `labels`."""
    return " AND ".join(f"{first[label]} = {second[label]}" for label in labels)


def typed(column: str, kind: Kind, microseconds: str) -> str:
    """A stored column as queries see it. `microseconds` is the database's own way to count a date's."""
    if kind == "date":
        return f"CAST({microseconds.format(column)} AS DOUBLE)"
    if kind == "number":
        return f"CASE WHEN abs({column}) <= {LARGEST_NUMBER:e} THEN CAST({column} AS DOUBLE) END"
    return f"CAST({column} AS STRING)"


def as_text(number: str) -> str:
    """A whole number as a file spells it; null for any other."""
    is_whole = f"abs({number}) < 9e18 AND {number} = round({number})"
    return f"CASE WHEN {is_whole} THEN CAST(CAST({number} AS BIGINT) AS STRING) END"


def comparable(key: str, kind: Kind, other: Kind, respelt: bool) -> str:
    """The column `key`, fit to be matched with one of the kind `other`. If `respelt`, 007 and 7.0 are 7."""
    if respelt and kind != "number":
        return f"coalesce(nullif(regexp_extract({key}, '{WHOLE_NUMBER}', 1), ''), {key})"
    return as_text(key) if kind == "number" and other != "number" else key


def midnight(date: str) -> str:
    """The start of the date's day."""
    return f"floor({date} / {DAY}) * {DAY}"


class _Duck:
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._registered = 0

    def load(self, source: Path | pa.Table, kinds: Mapping[str, Kind]) -> Query:
        if isinstance(source, Path):
            stored = pq.read_schema(source).names
            table = f"read_parquet({literal(glob.escape(str(source)))}, hive_partitioning = false)"
        else:
            stored = source.column_names
            self._registered += 1
            table = f"table{self._registered}"
            self._connection.register(table, source.rename_columns([f"s{n}" for n in range(len(stored))]))
        plain = {name: f"s{position}" for position, name in enumerate(stored)}
        columns = {name: typed(plain[name], kind, "epoch_us({})") for name, kind in kinds.items()}
        return select(columns, f"{table} AS stored({', '.join(plain.values())})")

    def fetch(self, query: Query) -> pa.Table:
        return pa.table(self._connection.sql(query.sql))


@contextmanager
def local_database() -> Iterator[Database]:
    """DuckDB on every core. Its threads end with the block, so that workers can be forked afterwards."""
    import duckdb

    threads = joblib.cpu_count()
    with tempfile.TemporaryDirectory() as spill:
        settings: dict[str, Any] = {
            "threads": threads,
            "memory_limit": f"{max(MEMORY_MB, MEMORY_MB_PER_THREAD * threads)}MB",
            "temp_directory": spill,
            "preserve_insertion_order": False,
        }
        with duckdb.connect(config=OFFLINE | settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield _Duck(connection)
