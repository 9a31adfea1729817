"""The way to DuckDB."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# DuckDB must not reach for the network on its own.
OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}


@cache
def _database() -> "DuckDBPyConnection":
    import duckdb

    # Without threads of its own it works in the caller's, keeps rows in order and survives a fork.
    return duckdb.connect(config={**OFFLINE, "threads": 1, "temp_directory": ""})


@contextmanager
def connect() -> Iterator["DuckDBPyConnection"]:
    """A connection for one thread, to a database in memory that the process shares."""
    with _database().cursor() as connection:
        yield connection


def literal(text: str) -> str:
    """`text` as an SQL string."""
    return "'" + text.replace("'", "''") + "'"
