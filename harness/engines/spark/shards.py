"""A table that stays in Parquet, and work on it shard by shard.

A shard is a row group of the dataset. Computed columns lie beside it in layers, a file per shard, so
columns, labels and folds all meet by position and nothing is ever shuffled or joined.
"""

import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.base.errors import InputError
from harness.base.files import atomic, digest
from harness.engines.spark.cluster import Cluster
from harness.engines.spark.frames import arrow_columns
from harness.frames.columns import MAX_LEVELS, Column, content_digest, kind_of, profile_column, tidy_column
from harness.reading.dataset import ROW, Dataset, Kind

T = TypeVar("T")
SHARD = "__shard__"
COUNTED_LEVELS = 5 * MAX_LEVELS  # per shard: enough to find the commonest of the whole table
ARROW_TYPES = {"number": pa.float64(), "date": pa.timestamp("us")}  # the other kinds are strings


@dataclass(frozen=True)
class Shard:
    file: Path
    group: int
    start: int  # its first row key
    rows: int


@dataclass(frozen=True)
class Shards:
    parts: list[Shard]
    kinds: dict[str, Kind]
    layers: dict[str, Path]  # a computed column -> its layer's folder

    @classmethod
    def of(cls, dataset: Dataset, kinds: Mapping[str, Kind]) -> Self:
        parts = []
        start = 0
        for file in dataset.paths:
            metadata = pq.read_metadata(file)
            for group in range(metadata.num_row_groups):
                parts.append(Shard(file, group, start, metadata.row_group(group).num_rows))
                start += parts[-1].rows
        return cls([part for part in parts if part.rows], dict(kinds), {})

    @property
    def numbers(self) -> range:
        return range(len(self.parts))

    def with_layer(self, directory: Path, columns: Mapping[str, Column]) -> Self:
        kinds = {name: column.kind for name, column in columns.items()}
        return replace(self, kinds=self.kinds | kinds, layers=self.layers | dict.fromkeys(columns, directory))

    def read(self, number: int, names: Sequence[str]) -> pd.DataFrame:
        """Indexed as the whole table would be."""
        shard = self.parts[number]
        found: dict[str, pd.Series] = {}
        for layer in dict.fromkeys(map(self.layers.get, names)):
            wanted = [name for name in names if self.layers.get(name) == layer]
            if layer is None:
                table = pq.ParquetFile(shard.file).read_row_group(shard.group, wanted)
            else:
                table = read_layer(layer, number, wanted)
            found |= {name: self._typed(name, table[name]) for name in wanted}
        frame = pd.DataFrame({name: found[name] for name in names}, pd.RangeIndex(shard.rows), copy=False)
        return frame.set_axis(frame.index + shard.start + 1)

    def _typed(self, name: str, values: pa.ChunkedArray) -> pd.Series:
        if values.null_count == len(values):  # a shard of blanks shows no type of its own
            values = pa.chunked_array([pa.nulls(len(values), ARROW_TYPES.get(self.kinds[name], pa.string()))])
        return tidy_column(values.to_pandas())

    def pieces(self, rows: np.ndarray, names: Sequence[str]) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
        """The rows with the keys `rows`, a shard at a time, each piece with its positions in `rows`."""
        if not len(rows):
            return
        owners = self.owners(rows)
        order = np.argsort(owners, kind="stable")
        for positions in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
            number = owners[positions[0]]
            yield positions, self.read(number, names).iloc[rows[positions] - self.parts[number].start]

    def owners(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted([part.start for part in self.parts], rows, side="right") - 1


def on_disk(path: Path) -> str:
    """Spark looks for a bare path in the cluster's default file system, which may be HDFS."""
    return "file:///" + path.as_posix().lstrip("/")


def layer_folder(layer: Path, number: int) -> Path:
    """As Spark's own writer lays out a table partitioned by shard."""
    return layer / f"{SHARD}={number}"


def layer_file(layer: Path, number: int) -> Path:
    return layer_folder(layer, number) / "part.parquet"


def write_layer(layer: Path, number: int, frame: pd.DataFrame) -> None:
    with atomic(layer_file(layer, number)) as temporary:
        pq.write_table(pa.table(arrow_columns(frame)), temporary, use_dictionary=False)


def read_layer(layer: Path, number: int, names: Sequence[str]) -> pa.Table:
    files = [pq.ParquetFile(file) for file in layer_folder(layer, number).glob("*.parquet")]
    keyed = ROW in files[0].schema_arrow.names  # written by Spark, in any order
    table = pa.concat_tables(file.read([*names, ROW] if keyed else names) for file in files)
    return table.sort_by(ROW) if keyed else table


@contextmanager
def workspace(cluster: Cluster) -> Iterator[Path]:
    directory = cluster.scratch / uuid.uuid4().hex
    directory.mkdir()
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def map_rows(
    cluster: Cluster,
    function: Callable[..., T],
    rows: np.ndarray,
    extras: Mapping[str, np.ndarray],
    tasks: int,
) -> list[T]:
    """`function(task, rows, extras)` on `tasks` equal stretches of the arrays, which go through the store."""
    with workspace(cluster) as directory:
        file = directory / "rows"
        joblib.dump((rows, dict(extras)), file)

        def task(number: int) -> T:
            keys, arrays = joblib.load(file, mmap_mode="r")
            own = slice(len(keys) * number // tasks, len(keys) * (number + 1) // tasks)
            return function(number, np.asarray(keys[own]), {n: np.asarray(a[own]) for n, a in arrays.items()})

        return cluster.map(task, range(tasks))


@dataclass(frozen=True)
class ShardProfile:
    """What one shard shows of one column."""

    column: Column
    blank: bool
    counts: dict[str, int]
    digest: str


def profile_shard(
    frame: pd.DataFrame, declared: Mapping[str, Kind], digests: bool = True
) -> dict[str, ShardProfile]:
    found = {}
    for name, values in frame.items():
        category = kind_of(values, declared.get(name)) == "category"
        counts = values.value_counts()[:COUNTED_LEVELS].to_dict() if category else {}
        column = replace(profile_column(name, values, declared.get(name)), levels=())
        found[name] = ShardProfile(
            column,
            blank=bool(values.isna().all()),
            counts=counts,
            digest=content_digest(values) if digests else "",
        )
    return found


def merged(profiles: Sequence[Mapping[str, ShardProfile]]) -> tuple[dict[str, Column], dict[str, str]]:
    """The whole table's columns and their digests. `distinct` is a lower bound."""
    if any(list(each) != list(profiles[0]) for each in profiles):
        raise InputError("A feature returns other columns for some rows than for others. Return them all.")
    columns = {}
    digests = {}
    for name in profiles[0]:
        shown = [each[name] for each in profiles]
        kinds = {each.column.kind for each in shown if not each.blank} or {shown[0].column.kind}
        if len(kinds) > 1:
            raise InputError(
                f"The column {name!r} is a {' in some rows and a '.join(sorted(kinds))} in others."
            )
        counts: Counter[str] = Counter()
        for each in shown:
            counts.update(each.counts)
        levels = sorted(counts, key=lambda level: (-counts[level], level))[:MAX_LEVELS]
        distinct = max(len(counts), *(each.column.distinct for each in shown))
        missing = any(each.column.missing for each in shown)
        columns[name] = Column(name, kinds.pop(), distinct, missing, tuple(levels))
        digests[name] = digest([each.digest for each in shown])
    return columns, digests
