"""Joins and aggregates of side tables in a data-parallel run: the local engine's queries, run by Spark."""

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.ml.feature import Bucketizer
from pyspark.sql import DataFrame, SparkSession

from harness.engines.spark.cluster import Cluster
from harness.engines.spark.shards import Shards, read_layer, workspace
from harness.features.sides.steps import SideStep
from harness.frames.queries import Query, select, typed
from harness.reading.dataset import ROW, Kind

SHARD = "__shard__"
MICROSECONDS = "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', CAST({} AS TIMESTAMP_NTZ))"


class SparkDatabase:
    """Its views are dropped when `cleanup` closes."""

    def __init__(self, spark: SparkSession, cleanup: ExitStack) -> None:
        self._spark = spark
        self._cleanup = cleanup

    def load(self, source: Path | pa.Table | DataFrame, kinds: Mapping[str, Kind]) -> Query:
        if isinstance(source, Path):
            source = self._spark.read.parquet(
                "file://" + re.sub(r"[\\{}\[\]*?]", r"\\\g<0>", str(source.resolve()))
            )
        elif isinstance(source, pa.Table):
            source = self._spark.createDataFrame(source)
        plain = {name: f"s{position}" for position, name in enumerate(source.columns)}
        view = f"harness_{uuid.uuid4().hex}"
        source.toDF(*plain.values()).createTempView(view)
        self._cleanup.callback(self._spark.catalog.dropTempView, view)
        return select({name: typed(plain[name], kind, MICROSECONDS) for name, kind in kinds.items()}, view)

    def fetch(self, query: Query) -> pa.Table:
        return self._spark.sql(query.sql).toArrow()


@contextmanager
def computed_by_spark(
    step: SideStep, rows: DataFrame, shards: Shards, cluster: Cluster
) -> Iterator[tuple[SideStep, dict[Path, tuple[str, ...]]]]:
    """The prepared step, and its columns for the main `rows`: their names, by the folder that holds them."""
    starts = [-np.inf, *(float(part.start) for part in shards.parts), np.inf]
    with ExitStack() as cleanup:
        scratch = cleanup.enter_context(workspace(cluster))
        cleanup.callback(rows.cache().unpersist)
        database = SparkDatabase(cluster.spark, cleanup)
        main = database.load(rows, step.rows.reads | {ROW: "number"})
        step = step.prepared(database, main)
        written = {}
        for number, query in enumerate(step.queries(database, main)):
            result = cluster.spark.sql(query.sql).withColumnRenamed("c0", ROW)
            result = Bucketizer(splits=starts, inputCol=ROW, outputCol=SHARD).transform(result)
            result = result.withColumn(SHARD, result[SHARD].cast("int") - 1).repartition(SHARD)
            result.write.partitionBy(SHARD).parquet(f"file://{(scratch / str(number)).resolve()}")
            written[scratch / str(number)] = query.labels[1:]
        yield step, written


def shard_columns(step: SideStep, written: Mapping[Path, tuple[str, ...]], number: int) -> pd.DataFrame:
    """One shard's part of what `computed_by_spark` wrote."""
    columns: dict[str, pd.Series] = {}
    for folder, names in written.items():
        stored = {name: f"c{position}" for position, name in enumerate(names, 1)}
        table = read_layer(folder, number, list(stored.values()))
        columns |= {name: step.finished(name, table[stored[name]]) for name in names}
    return pd.DataFrame(columns, copy=False)
