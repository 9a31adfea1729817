"""`History` features of a sharded table, as Spark window operations.

Each row asks for a statistic at its anchor step. The questions are sorted in among their series' values, and
a window over both answers them.
"""

from collections import defaultdict
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as sql

from harness.base.files import digest, is_whole, write_json
from harness.engines.spark.frames import column
from harness.engines.spark.shards import (
    SHARD,
    ShardProfile,
    Shards,
    merged,
    on_disk,
    profile_shard,
    workspace,
    write_layer,
)
from harness.engines.spark.table import ShardedTable, spark_frame
from harness.features.history import HistoryJob
from harness.features.past import Source
from harness.features.windows import anchors
from harness.reading.dataset import ROW, Kind
from harness.specs import History

STEP = "__step__"
ORIGIN = "__origin__"
VALUE = "__value__"
ASKED_AT = "__asked_at__"


def with_spark_history(table: ShardedTable, job: HistoryJob, cache: Path, fresh: bool) -> ShardedTable:
    """`table` with the job's columns, which are kept as a layer in `cache`."""
    digests = job.digests(table)
    layer = cache / digest(digests, job.names)
    done = layer.with_suffix(".json")
    if fresh or not done.exists() or not all(map(is_whole, layer.glob("*/*.parquet"))):
        done.unlink(missing_ok=True)
        with workspace(table.cluster) as directory:
            made = _features(_rows(table, job, directory), job)
            made.repartition(SHARD).write.partitionBy(SHARD).parquet(on_disk(layer), mode="overwrite")
        write_json(done, job.names)
    names = job.names
    shards = _with_numbers(table.shards, layer, names)

    def task(number: int) -> dict[str, ShardProfile]:
        return profile_shard(shards.read(number, names), shards.kinds, digests=False)

    columns = merged(table.cluster.map(task, shards.numbers))[0]
    return replace(table, columns=table.columns | columns, digests=table.digests | digests, shards=shards)


def _with_numbers(shards: Shards, layer: Path, names: list[str]) -> Shards:
    kinds: dict[str, Kind] = dict.fromkeys(names, "number")
    return replace(shards, kinds=shards.kinds | kinds, layers=shards.layers | dict.fromkeys(names, layer))


def _rows(table: ShardedTable, job: HistoryJob, directory: Path) -> DataFrame:
    """Every row's keys, step and origin, and the values of those that make the history."""
    steps = job.steps(table)
    given = {STEP: steps, ORIGIN: job.panel.origins(steps)}
    for position, name in enumerate(job.columns_read):
        given[f"{VALUE}{position}"] = np.full(len(steps), np.nan)
        given[f"{VALUE}{position}"][job.past_rows] = job.values(name, table)
    for number, shard in enumerate(table.shards.parts):
        own = {name: values[shard.start : shard.start + shard.rows] for name, values in given.items()}
        write_layer(directory / "given", number, pd.DataFrame(own).assign(**{SHARD: number}))
    names = [*given, SHARD]
    keys = dict.fromkeys(name for source in job.sources for name in source.by)
    rows = spark_frame(
        table.cluster, _with_numbers(table.shards, directory / "given", names), [*keys, *names]
    )
    rows = rows.withColumns({name: column(name).cast("long") for name in (STEP, ORIGIN, SHARD)})
    rows.write.parquet(on_disk(directory / "rows"))  # read once for each window
    return table.cluster.spark.read.parquet(on_disk(directory / "rows"))


def _features(rows: DataFrame, job: HistoryJob) -> DataFrame:
    plain = {name: f"made{position}" for position, name in enumerate(job.names)}
    ahead = (column(STEP) - column(ORIGIN)).alias(plain[job.panel.AHEAD])
    pieces = [rows.select(ROW, SHARD, ahead)]
    for source, features in job.sources.items():
        means = _means(rows, source, column(f"{VALUE}{job.columns_read.index(source.column)}"))
        alike = defaultdict(list)
        for feature in features:
            alike[feature.around, feature.season, feature.lag, feature.shift].append(feature)
        pieces += [_answers(rows, means, source, each, plain) for each in alike.values()]
    stacked = reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), pieces)
    gathered = [sql.max(short).cast("float").alias(name) for name, short in plain.items()]
    return stacked.groupBy(ROW).agg(sql.max(SHARD).alias(SHARD), *gathered)


def _means(rows: DataFrame, source: Source, values: Column) -> DataFrame:
    """Each group's value at each step."""
    known = rows.where(values != 0 if source.skip_zeros else values.isNotNull())
    return known.groupBy(*map(column, source.by), STEP).agg(sql.avg(values).alias(VALUE))


def _answers(
    rows: DataFrame, means: DataFrame, source: Source, features: list[History], plain: dict[str, str]
) -> DataFrame:
    """Features that share their anchors, by row key."""
    first = features[0]
    keys = list(map(column, source.by))
    if first.around:
        near = sql.explode(sql.sequence(column(STEP) - first.around, column(STEP) + first.around))
        spread = means.select(*keys, near.alias(STEP), VALUE)
        means = spread.groupBy(*keys, STEP).agg(sql.avg(VALUE).alias(VALUE))
    anchor = anchors(first, column(STEP), column(ORIGIN))
    questions = rows.select(*keys, anchor.alias(STEP), column(STEP).alias(ASKED_AT), ROW)
    both = means.unionByName(questions, allowMissingColumns=True)
    lane = Window.partitionBy(*keys, sql.pmod(STEP, first.season)).orderBy(STEP)
    answers = [_statistic(feature, lane).alias(plain[feature.name]) for feature in features]
    return both.select(ROW, *answers).where(column(ROW).isNotNull())


def _statistic(feature: History, lane: WindowSpec) -> Column:
    reach = feature.window and feature.window * feature.season
    so_far = lane.rangeBetween(Window.unboundedPreceding, 0)

    def total(values: Column) -> Column:
        """As a difference of running totals: Spark adds up a sliding window anew for every row."""
        running = sql.sum(sql.coalesce(values, sql.lit(0.0)))
        if reach is None:
            return running.over(so_far)
        earlier = running.over(lane.rangeBetween(Window.unboundedPreceding, -reach))
        return running.over(so_far) - sql.coalesce(earlier, sql.lit(0.0))

    value = column(VALUE)
    count = total(value.isNotNull().cast("double"))
    if feature.stat == "count":
        return count
    if feature.stat == "std":
        squares = total(value * value) - total(value) ** 2 / count
        return sql.when(count > 1, sql.sqrt(sql.greatest(squares, sql.lit(0.0)) / (count - 1)))
    window = so_far if reach is None else lane.rangeBetween(1 - reach, 0)
    found = {
        "mean": total(value) / count,
        "sum": total(value),
        "last": sql.last(value, ignorenulls=True).over(so_far),
        "age": column(ASKED_AT) - sql.max(sql.when(value.isNotNull(), column(STEP))).over(so_far),
        "min": sql.min(value).over(window),
        "max": sql.max(value).over(window),
        "median": sql.percentile(value, 0.5).over(window),
    }
    return sql.when(count > 0, found[feature.stat])
