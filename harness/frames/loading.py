"""Whole columns of the parsed files."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.frames.columns import keyed, tidy_column


def read_columns(paths: Sequence[Path], wanted: Sequence[str]) -> dict[str, pa.ChunkedArray]:
    table = pa.concat_tables(pq.ParquetFile(path).read(list(wanted)) for path in paths)
    return {name: table[name] for name in wanted}


def as_frame(columns: dict[str, pa.ChunkedArray]) -> pd.DataFrame:
    """Empties `columns` as it goes, so that the table is never held twice."""
    converted = {name: tidy_column(columns.pop(name).to_pandas()) for name in list(columns)}
    pa.default_memory_pool().release_unused()
    return keyed(pd.DataFrame(converted, copy=False))
