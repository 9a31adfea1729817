"""Rows on their way into and out of Spark, always as Arrow."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from scipy import sparse

from harness.base.errors import InputError
from harness.engines.spark import session
from harness.engines.spark.extending import backticked
from harness.engines.spark.stages import POSITION

FEATURES = "features"
ELEMENT = "__element__"  # starts the names of a matrix's columns, where they come beside the vector
# It depends on the rows alone, so that a forest, which samples by partition, is the same on any cluster.
CELLS_PER_PARTITION = 2_000_000

Extras = dict[str, np.ndarray]  # further columns by name, such as the label


def column(name: str) -> Column:
    return sql.col(backticked(name))


def dense(matrix: Any, blank: float) -> np.ndarray:
    values = np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)
    return values if np.isnan(blank) else np.where(np.isnan(values), values.dtype.type(blank), values)


def arrow_columns(frame: pd.DataFrame) -> dict[str, pa.Array]:
    arrays = {str(name): pa.array(values, from_pandas=True) for name, values in frame.items()}
    return {
        name: a.cast(pa.string()) if pa.types.is_large_string(a.type) else a for name, a in arrays.items()
    }


@dataclass(frozen=True)
class Rows:
    """What a model or a transformer is given, held by the driver: a frame, or a matrix with its names."""

    content: Any
    names: list[str]

    @classmethod
    def of(cls, given: Any) -> "Rows":
        return given if isinstance(given, Rows) else cls(given, list(getattr(given, "columns", [])))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.content.shape

    @property
    def workers(self) -> int:
        """Over how many tasks a fit should be spread."""
        return math.ceil(self.shape[0] * self.shape[1] / CELLS_PER_PARTITION) or 1

    @property
    def scratch(self) -> Path | None:
        """A folder for the workers, if the rows are too many for one process to hold."""
        return None

    def __getitem__(self, positions: np.ndarray) -> Self:
        content = self.content.iloc if isinstance(self.content, pd.DataFrame) else self.content
        return replace(self, content=content[positions])

    @contextmanager
    def in_spark(self, extras: Extras, blank: float = np.nan, workers: int = 0) -> Iterator[DataFrame]:
        """A frame keeps its columns; a matrix becomes the vector FEATURES, with `blank` for NaN.

        `workers` asks for exactly so many partitions.
        """
        if isinstance(self.content, pd.DataFrame):
            rows = session.current().createDataFrame(pa.table(arrow_columns(self.content) | extras))
        else:
            values = dense(self.content, blank)
            lists = pa.ListArray.from_arrays(np.arange(len(values) + 1) * values.shape[1], values.ravel())
            rows = session.current().createDataFrame(pa.table({FEATURES: lists} | extras))
            rows = rows.withColumn(FEATURES, array_to_vector(column(FEATURES)))
        yield rows.repartition(workers) if workers > 1 else rows.coalesce(workers or self.workers)

    def apply(self, function: Callable[[np.ndarray], np.ndarray], blank: float) -> np.ndarray:
        """`function` of the matrix, computed where the rows are."""
        return function(dense(self.content, blank))

    def numbered(self, blank: float = np.nan) -> Any:
        return self.in_spark({POSITION: np.arange(self.shape[0])}, blank)


def in_order(table: pa.Table, rows: int) -> pa.Table:
    """Back in the order of POSITION, whatever Spark did to it."""
    if len(table) != rows:
        raise InputError(f"it returned {len(table)} rows for {rows}. Every row must be kept.")
    return table.sort_by(POSITION).drop_columns(POSITION)
