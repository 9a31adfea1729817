"""The label-free table of a dataset that no one process can hold.

Formulas run on pandas, a shard at a time, exactly as they do in-process and when new rows are scored.
Statistics by key are Spark's.
"""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import cloudpickle
import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from harness.base.errors import InputError
from harness.base.files import digest, is_whole, write_bytes
from harness.base.fingerprint import fingerprint
from harness.base.importing import blamed_on, pickled
from harness.engines.spark.cluster import Cluster
from harness.engines.spark.frames import arrow_columns
from harness.engines.spark.shards import (
    ARROW_TYPES,
    ShardProfile,
    Shards,
    layer_file,
    map_rows,
    merged,
    profile_shard,
    write_layer,
)
from harness.engines.spark.sides import computed_by_spark, shard_columns
from harness.features.sides.steps import SideStep
from harness.features.table import (
    FeatureJob,
    LabelFree,
    Step,
    Table,
    derived,
    looked_up,
    require,
    with_columns,
)
from harness.frames.columns import Column, keyed, tidy
from harness.reading.dataset import ROW
from harness.specs import Derive, DropRows, GroupStat, Lookup, names

T = TypeVar("T")
MAX_KEYS = 5_000_000  # a statistic is kept as a lookup table, which the driver and every task hold
STATISTICS = {
    "count": sql.count,
    "mean": sql.avg,
    "median": sql.median,
    "min": sql.min,
    "max": sql.max,
    "sum": lambda values: sql.coalesce(sql.sum(values), sql.lit(0.0)),
    "std": sql.stddev_samp,
    "nunique": sql.count_distinct,
}


@dataclass(frozen=True)
class ShardedTable(Table):
    """Its `frame` has the rows' index and no column."""

    shards: Shards
    cluster: Cluster

    def column(self, name: str) -> pd.Series:
        return pd.concat(self.shards.read(number, [name])[name] for number in self.shards.numbers)

    def matching(self, feature: DropRows, rows: np.ndarray, labels: pd.DataFrame) -> np.ndarray:
        shards = self.shards

        def task(_: int, rows: np.ndarray, targets: dict[str, np.ndarray]) -> np.ndarray:
            found = [rows[:0]]
            for positions, frame in shards.pieces(rows, list(shards.kinds)):
                own = pd.DataFrame({name: values[positions] for name, values in targets.items()})
                met = Table(frame, {}, {}, {}, []).matching(feature, np.arange(len(frame)), own)
                found.append(rows[positions[met]])
            return np.concatenate(found)

        targets = {name: values.to_numpy() for name, values in labels.items()}
        return np.concatenate(map_rows(self.cluster, task, rows, targets, self.cluster.cores))


def spark_frame(cluster: Cluster, shards: Shards, wanted: Sequence[str]) -> DataFrame:
    """The columns `wanted` and the row key, for Spark SQL."""
    fields = [(name, ARROW_TYPES.get(shards.kinds[name], pa.string())) for name in wanted]
    schema = pa.schema([*fields, (ROW, pa.int64())])

    def read(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number in (number for batch in batches for number in batch.column(0).to_pylist()):
            frame = shards.read(number, wanted)
            yield from pa.table(arrow_columns(frame) | {ROW: frame.index - 1}, schema).to_batches()

    numbers = cluster.spark.range(0, len(shards.parts), 1, min(len(shards.parts), 2 * cluster.cores))
    return numbers.mapInArrow(read, from_arrow_schema(schema, prefer_timestamp_ntz=True))


@dataclass
class _Builder:
    """Consecutive row-wise features wait in `pending`, and are computed in one pass."""

    job: FeatureJob
    cluster: Cluster
    shards: Shards
    digests: dict[str, str]
    columns: dict[str, Column] = field(default_factory=dict)
    outputs: dict[str, list[str]] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    pending: list[Derive | Lookup] = field(default_factory=list)

    def cached(self, key: str, compute: Callable[[], T], has_layer: bool = False) -> T:
        """What is stored under `key`, unless it or the layer of that name is damaged."""
        file = self.job.cache / f"{key}.pickle"
        layer = self.job.cache / key
        shards = [layer_file(layer, number) for number in self.shards.numbers] if has_layer else []
        if not self.job.fresh and all(map(is_whole, shards)):
            with suppress(FileNotFoundError, EOFError, pickle.UnpicklingError):
                return cloudpickle.loads(file.read_bytes())
        result = compute()
        write_bytes(file, pickled(result))
        return result

    def profile(self) -> None:
        shards = self.shards

        def task(number: int) -> dict[str, ShardProfile]:
            return profile_shard(shards.read(number, list(shards.kinds)), shards.kinds, digests=False)

        key = digest(self.digests, self.job.salt)
        self.columns = self.cached(key, lambda: merged(self.cluster.map(task, shards.numbers))[0])

    def add(self, feature: LabelFree) -> None:
        if isinstance(feature, SideStep):
            self.flush()
            with blamed_on(self.job.culprit(feature.name)):
                self.add_side_step(feature)
            return
        if not isinstance(feature, GroupStat):
            self.pending.append(feature)
            return
        read = [*names(feature.by), *filter(None, [feature.column])]
        may_change = any(isinstance(step, Derive) or step.name in read for step in self.pending)
        if may_change or not set(read) <= set(self.columns):
            self.flush()
        with blamed_on(self.job.culprit(feature.name)):
            require(pd.DataFrame(columns=list(self.columns)), read)
            key = digest(fingerprint(feature), [self.digests[name] for name in read], self.job.salt)
            table = self.cached(key, lambda: self.statistic(feature, list(dict.fromkeys(read))))
        self.pending.append(Lookup(feature.name, table, names(feature.by)))

    def add_side_step(self, step: SideStep) -> None:
        step.check(self.shards.kinds)
        key = digest(step.key(self.digests, self.job.salt), self.shards.parts)
        layer = self.job.cache / key
        declared = self.job.joined

        def compute() -> tuple[SideStep, dict[str, Column], dict[str, str]]:
            rows = spark_frame(self.cluster, self.shards, list(step.rows.reads))
            with computed_by_spark(step, rows, self.shards, self.cluster) as (prepared, written):

                def task(number: int) -> dict[str, ShardProfile]:
                    frame = shard_columns(prepared, written, number)
                    write_layer(layer, number, frame)
                    return profile_shard(frame, declared)

                return prepared, *merged(self.cluster.map(task, self.shards.numbers))

        prepared, columns, digests = self.cached(key, compute)
        self.shards = self.shards.with_layer(layer, columns)
        self.columns |= columns
        self.digests |= digests
        self.outputs[step.name] = list(columns)
        self.steps.append(prepared)

    def statistic(self, feature: GroupStat, read: list[str]) -> pd.DataFrame:
        if feature.column is None and feature.stat != "count":
            raise InputError(f"the statistic {feature.stat!r} needs a column.")
        plain = {name: f"column{place}" for place, name in enumerate([*read, ROW])}
        keys = [plain[name] for name in names(feature.by)]
        rows = spark_frame(self.cluster, self.shards, read).toDF(*plain.values()).dropna(subset=keys)
        values = STATISTICS[feature.stat](plain[feature.column or ROW])
        table = rows.groupBy(keys).agg(values).limit(MAX_KEYS + 1).toArrow()
        if len(table) > MAX_KEYS:
            raise InputError(
                f"it has more than {MAX_KEYS:,} keys, the limit for a lookup table. Leave it out."
            )
        table = table.sort_by([(key, "ascending") for key in keys])
        return tidy(table.rename_columns([*names(feature.by), feature.name]).to_pandas())

    def flush(self) -> None:
        if not self.pending:
            return
        steps = self.pending
        self.pending = []
        key = digest(fingerprint(*steps, salt=self.job.salt), self.digests, self.job.salt)
        columns, digests, outputs = self.cached(
            key, lambda: self.compute(steps, self.job.cache / key), has_layer=True
        )
        self.shards = self.shards.with_layer(self.job.cache / key, columns)
        self.columns |= columns
        self.digests |= digests
        self.outputs |= outputs
        self.steps += steps

    def compute(
        self, steps: list[Derive | Lookup], layer: Path
    ) -> tuple[dict[str, Column], dict[str, str], dict[str, list[str]]]:
        shards = self.shards
        declared = self.job.kinds | self.job.joined
        culprits = {step.name: self.job.culprit(step.name) for step in steps}

        def task(number: int) -> tuple[dict[str, ShardProfile], dict[str, list[str]]]:
            frame = shards.read(number, list(shards.kinds))
            outputs = {}
            for step in steps:
                with blamed_on(culprits[step.name]):
                    made = looked_up(step, frame) if isinstance(step, Lookup) else derived(step, frame)
                frame = with_columns(frame, made)
                outputs[step.name] = list(made)
            frame = frame[list(dict.fromkeys(name for made in outputs.values() for name in made))]
            write_layer(layer, number, frame)
            return profile_shard(frame, declared), outputs

        profiles, outputs = zip(*self.cluster.map(task, shards.numbers), strict=True)
        return *merged(profiles), outputs[0]


def build_sharded_table(job: FeatureJob, cluster: Cluster) -> ShardedTable:
    for feature in job.features:
        if isinstance(feature, Derive) and feature.whole_table:
            raise InputError(
                f"{job.culprit(feature.name)} needs the whole table in one process, and this table is too "
                "large for one. Use a GroupStat, or leave it out with `features` in competition.toml."
            )
    digests = {name: digest(job.dataset.key, name) for name in job.kinds}
    builder = _Builder(job, cluster, Shards.of(job.dataset, job.kinds), digests)
    builder.profile()
    for feature in job.features:
        builder.add(feature)
    builder.flush()
    index = keyed(pd.DataFrame(index=pd.RangeIndex(job.dataset.rows)))
    return ShardedTable(
        frame=index,
        columns=builder.columns,
        digests=builder.digests,
        outputs=builder.outputs,
        steps=builder.steps,
        shards=builder.shards,
        cluster=cluster,
    )
