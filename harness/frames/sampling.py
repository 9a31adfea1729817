"""Reading some rows of a table that may not fit in memory."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.frames.loading import as_frame


def pick(rows: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` of `rows`, in their order. Random, as a stride can fall in step with a file."""
    if len(rows) <= limit:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), limit, replace=False))]


def pick_each(*parts: tuple[np.ndarray, int]) -> np.ndarray:
    """Row keys, ascending: of each part's rows, at most its limit."""
    return np.unique(np.concatenate([pick(rows, limit) for rows, limit in parts]))


def read_table_at(paths: Sequence[Path], rows: np.ndarray, columns: Sequence[str] | None = None) -> pa.Table:
    """The rows at the ascending positions `rows`, counted through `paths`, one row group at a time."""
    pieces = []
    start = 0
    for path in paths:
        with pq.ParquetFile(path) as file:
            for group in range(file.num_row_groups):
                end = start + file.metadata.row_group(group).num_rows
                wanted = rows[slice(*np.searchsorted(rows, [start, end]))]
                if len(wanted):
                    pieces.append(file.read_row_group(group, columns).take(wanted - start))
                start = end
    return pa.concat_tables(pieces)


def read_rows_at(paths: Sequence[Path], rows: np.ndarray, columns: Sequence[str]) -> pd.DataFrame:
    """The same, in the column types that features see."""
    table = read_table_at(paths, rows, list(columns))
    return as_frame({name: table[name] for name in columns})
