"""One fold of a sharded table, from its columns to a model's rows, without passing through the driver."""

import math
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type
from pyspark.sql.types import StructField, StructType
from sklearn.base import clone

from harness.base.errors import InputError
from harness.base.files import atomic
from harness.base.importing import pickled
from harness.engines.spark.adapters import MLlibTransformer
from harness.engines.spark.cluster import Cluster
from harness.engines.spark.extending import Placement
from harness.engines.spark.frames import ELEMENT, FEATURES, Extras, Rows, arrow_columns, column, dense
from harness.engines.spark.shards import (
    SHARD,
    ShardProfile,
    Shards,
    map_rows,
    merged,
    on_disk,
    profile_shard,
    read_layer,
    workspace,
    write_layer,
)
from harness.engines.spark.stages import LABEL
from harness.engines.spark.table import ShardedTable
from harness.features.views import SCALING_SAMPLE, View
from harness.frames.columns import Column, profile, tidy
from harness.reading.dataset import ROW
from harness.specs import Fitted
from harness.task.folds import Pairs
from harness.training.cross_fitting import scoring_splits
from harness.training.encoding import Columns, Encoded, encode_rows, shared
from harness.training.estimators import Fold
from harness.training.fitted import FittedStep
from harness.training.inputs import Inputs

SAMPLED_SHARDS = 8
MAX_SPLITS = 62  # a bit each in FITS
CELLS_PER_TASK = 50_000_000
# In a transformer's rows: a bit for each inner split that fits on the row, and the split that scores it.
FITS = "__fits__"
SCORED_BY = "__scored_by__"
BY_WHOLE_FOLD = -1
BY_NONE = -2


@dataclass(frozen=True)
class ShardedRows(Rows):
    """`content` holds the row keys. Tasks encode the rows and leave them in Parquet for the JVM."""

    shards: Shards
    shown: list[str]
    view: View
    cluster: Cluster

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.content), len(self.names)

    @property
    def workers(self) -> int:
        return min(len(self.content), self.cluster.cores)

    @property
    def scratch(self) -> Path:
        return self.cluster.scratch

    @contextmanager
    def in_spark(self, extras: Extras, blank: float = np.nan, workers: int = 0) -> Iterator[DataFrame]:
        tasks = workers or max(self.workers, self.shape[0] * self.shape[1] // CELLS_PER_TASK)
        shards = self.shards
        shown = self.shown
        view = self.view
        with workspace(self.cluster) as directory:

            def task(number: int, rows: np.ndarray, extras: Extras) -> pa.Schema:
                tables = (
                    pa.table(
                        _columns(view.transform(frame), blank, vector=not workers)
                        | {name: values[positions] for name, values in extras.items()}
                    )
                    for positions, frame in shards.pieces(rows, shown)
                )
                return _write(directory / f"{number:06}.parquet", tables)

            written = map_rows(self.cluster, task, self.content, extras, tasks)[0]
            fields = from_arrow_schema(written, prefer_timestamp_ntz=True)
            schema = [
                StructField(f.name, VectorUDT()) if f.dataType == VectorUDT.sqlType() else f for f in fields
            ]
            rows = self.cluster.spark.read.schema(StructType(schema)).parquet(on_disk(directory))
            elements = [name for name in rows.columns if name.startswith(ELEMENT)]
            if elements:
                rows = rows.withColumn(FEATURES, array_to_vector(sql.array(*elements)))
            yield rows

    def apply(self, function: Callable[[np.ndarray], np.ndarray], blank: float) -> np.ndarray:
        shards = self.shards
        shown = self.shown
        view = self.view

        def task(_: int, rows: np.ndarray, extras: Extras) -> np.ndarray:
            pieces = [
                (at, function(dense(view.transform(frame), blank)))
                for at, frame in shards.pieces(rows, shown)
            ]
            positions, values = map(np.concatenate, zip(*pieces, strict=True))
            return values[np.argsort(positions)]

        return np.concatenate(map_rows(self.cluster, task, self.content, {}, self.workers))


def _columns(encoded: Any, blank: float, vector: bool) -> dict[str, Any]:
    """A matrix as MLlib stores a dense vector or as plain columns, which other libraries read faster."""
    if isinstance(encoded, pd.DataFrame):
        return arrow_columns(encoded)
    matrix = dense(encoded, blank)
    if not vector:
        return {f"{ELEMENT}{place}": values for place, values in enumerate(np.ascontiguousarray(matrix.T))}
    fields = list(to_arrow_type(VectorUDT.sqlType()))
    kind, size, indices, values = fields
    rows, width = matrix.shape
    lists = pa.ListArray.from_arrays(np.arange(rows + 1) * width, matrix.astype(float).ravel(), values.type)
    members = [
        pa.repeat(pa.scalar(1, kind.type), rows),
        pa.nulls(rows, size.type),
        pa.nulls(rows, indices.type),
        lists,
    ]
    return {FEATURES: pa.StructArray.from_arrays(members, fields=fields)}


def _write(file: Path, tables: Iterator[pa.Table]) -> pa.Schema:
    first = next(tables)
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with atomic(file) as temporary, pq.ParquetWriter(temporary, first.schema, **plain) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
    return first.schema


def encode_shards(
    inputs: Inputs, table: ShardedTable, fold: Fold, others: np.ndarray, fold_key: str, scratch: Path
) -> Encoded:
    """As `training.encoding.encode`. The view is fitted on a sample, and stages on every training row."""
    rows = _Layers(table.cluster, table.shards, fold=fold, others=others, scratch=scratch)
    return encode_rows(rows, inputs, table, fold, fold_key)


@dataclass
class _Layers:
    """The `FoldRows` of a sharded table: what is added becomes a layer."""

    cluster: Cluster
    shards: Shards
    fold: Fold
    others: np.ndarray
    scratch: Path

    def add_fitted(
        self, feature: Fitted, read: list[str], columns: Columns, key: str
    ) -> tuple[FittedStep, Columns]:
        layer = self.scratch / f"{key}.layer"
        stage = _Stage(self.cluster, self.shards, feature=feature, read=read, fold=self.fold, layer=layer)
        step, made = stage.shared(key)
        self.shards = self.shards.with_layer(layer, made)
        return step, made

    def add_predictions(self, predictions: pd.DataFrame, key: str) -> None:
        layer = self.scratch / f"{key}.layer"
        if not layer.exists():
            for number, shard in enumerate(self.shards.parts):
                write_layer(layer, number, predictions.iloc[shard.start : shard.start + shard.rows])
        self.shards = self.shards.with_layer(layer, profile(predictions.iloc[:1], {}))

    def fit_view(self, view: View, shown: list[str], columns: Columns) -> View:
        shards = self.shards
        bounds = np.searchsorted(self.fold.rows, [part.start for part in shards.parts[1:]])
        held = [piece for piece in np.split(self.fold.rows, bounds) if len(piece)]
        sample = np.concatenate(held[:: math.ceil(len(held) / SAMPLED_SHARDS)])
        sample = sample[:: math.ceil(len(sample) / SCALING_SAMPLE)]

        def task(rows: np.ndarray) -> View:
            return view.fit(pd.concat(frame for _, frame in shards.pieces(rows, shown)), columns)

        return self.cluster.map(task, [sample])[0]

    def matrices(self, view: View, shown: list[str]) -> tuple[Rows, Rows]:
        train = ShardedRows(
            self.fold.rows, view.names_, shards=self.shards, shown=shown, view=view, cluster=self.cluster
        )
        return train, replace(train, content=self.others)


@dataclass(frozen=True)
class _Stage:
    """A pyspark.ml transformer on one fold. Its columns for every row are written to `layer`."""

    cluster: Cluster
    shards: Shards
    feature: Fitted
    read: list[str]
    fold: Fold
    layer: Path

    def shared(self, key: str) -> tuple[FittedStep, dict[str, Column]]:
        return pickle.loads(shared(self.layer.parent, key, lambda: pickled(self._build())))

    @cached_property
    def _splits(self) -> Pairs:
        splits = scoring_splits(self.fold.inner, len(self.fold.rows)) if self.feature.cross_fit else []
        if len(splits) > MAX_SPLITS:
            raise InputError(
                f"it cannot be cross-fitted over {len(splits)} splits; the limit is {MAX_SPLITS}."
            )
        return splits

    def _build(self) -> tuple[FittedStep, dict[str, Column]]:
        total = self.shards.parts[-1].start + self.shards.parts[-1].rows
        everything = ShardedRows(
            np.arange(total),
            self.read,
            shards=self.shards,
            shown=self.read,
            view=View(),
            cluster=self.cluster,
        )
        with everything.in_spark(self._roles(total)) as rows:
            whole = self._fit(rows, 0)
            scorers = {BY_WHOLE_FOLD: whole}
            scorers |= {split: self._fit(rows, split + 1) for split in range(len(self._splits))}
            unlabelled = rows.drop(LABEL, FITS)
            pieces = [
                scorer.transform_spark(unlabelled.where(column(SCORED_BY) == split), ROW, SHARD)
                for split, scorer in scorers.items()
            ]
            step = FittedStep(self.feature.name, whole, self.read, self.feature.replace)
            written = pieces[0].columns[2:]
            pieces.append(rows.where(column(SCORED_BY) == BY_NONE).select(ROW, SHARD))
            made = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), pieces)
            blank = pd.DataFrame(columns=written)
            names = list(step.named(blank, blank.index))
            renamed = made.select(ROW, SHARD, *map(column, written)).toDF(ROW, SHARD, *names)
            renamed.write.partitionBy(SHARD).parquet(on_disk(self.layer), mode="overwrite")
        return step, self._columns(names)

    def _roles(self, total: int) -> Extras:
        fold = self.fold
        keys = np.arange(total)
        label = np.zeros(total, fold.y.dtype)
        label[fold.rows] = fold.y
        fits = np.zeros(total, np.int64)
        scored_by = np.full(total, BY_WHOLE_FOLD, np.int8)
        fits[fold.rows] = 1
        if self.feature.cross_fit:
            scored_by[fold.rows] = BY_NONE
        for split, (fit, held) in enumerate(self._splits):
            fits[fold.rows[fit]] |= 2 << split
            scored_by[fold.rows[held]] = split
        shard = np.repeat(
            np.arange(len(self.shards.parts), dtype=np.int32), [p.rows for p in self.shards.parts]
        )
        return {ROW: keys, SHARD: shard, LABEL: label, FITS: fits, SCORED_BY: scored_by}

    def _fit(self, rows: DataFrame, bit: int) -> MLlibTransformer:
        train = rows.where(column(FITS).bitwiseAND(1 << bit) != 0).select(*map(column, self.read), LABEL)
        placement = Placement(self.cluster.cores, self.cluster.scratch)
        transformer: Any = clone(self.feature.transformer)
        return transformer.set_params(random_state=self.fold.seed).fit_spark(train, placement)

    def _columns(self, names: list[str]) -> dict[str, Column]:
        layer = self.layer
        shards = self.shards

        def task(number: int) -> dict[str, ShardProfile]:
            table = read_layer(layer, number, names)
            if len(table) != shards.parts[number].rows:
                raise InputError("it drops or repeats rows. Every row must be kept.")
            return profile_shard(tidy(table.to_pandas()[names]), shards.kinds, digests=False)

        return merged(self.cluster.map(task, shards.numbers))[0]
