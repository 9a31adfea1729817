"""`TargetMeans` for a table that no one process holds. The engine cross-fits it."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml import Estimator, Model
from pyspark.ml.feature import Bucketizer
from pyspark.ml.param.shared import HasLabelCol
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import DoubleType, FloatType, StructField, StructType

from harness import backticked
from harness_plugins.target_means import MAX_ENCODED_CLASSES

Key = tuple[str, ...]
MAX_GROUPS = 1_000_000  # the largest are kept; smoothing leaves little of the others
RANKS = 100
GROUP = "__group__"
RANK = "__rank__"


def _column(name: str) -> Column:
    return sql.col(backticked(name))


def _groups(keys: Sequence[Key]) -> Column:
    """Each key's group as text, which starts with the key's number. A blank is a value like any other."""
    cells = [[sql.coalesce(_column(name).cast("string"), sql.lit("\0")) for name in key] for key in keys]
    return sql.array(*(sql.concat_ws("\x1f", sql.lit(str(place)), *own) for place, own in enumerate(cells)))


class SparkTargetMeans(Estimator, HasLabelCol):
    def __init__(self, keys: Sequence[str | Key] | None, smoothing: float, robust: bool) -> None:
        super().__init__()
        self.keys = keys
        self.smoothing = smoothing
        self.robust = robust

    def _responses(self, rows: DataFrame) -> tuple[DataFrame, dict[str, Column]]:
        """By the suffix of its column: a quantity, the second of two classes, or each common class."""
        name = self.getLabelCol()
        if not isinstance(rows.schema[name].dataType, DoubleType):
            counts = sorted(rows.groupBy(name).count().collect(), key=lambda row: (-row[1], row[0]))
            if max(row[0] for row in counts) < 2:
                return rows, {"": _column(name)}
            common = sorted(row[0] for row in counts[:MAX_ENCODED_CLASSES])
            return rows, {f"_{label}": (_column(name) == label).cast("int") for label in common}
        if not self.robust:
            return rows, {"": _column(name)}
        cuts = sorted(set(rows.approxQuantile(name, [step / RANKS for step in range(1, RANKS)], 1e-3)))
        ranked = Bucketizer(splits=[-np.inf, *cuts, np.inf], inputCol=name, outputCol=RANK).transform(rows)
        return ranked, {"": _column(RANK) / len(cuts)}

    def _fit(self, dataset: DataFrame) -> "SparkTargetMeansModel":
        given = self.keys or [name for name in dataset.columns if name != self.getLabelCol()]
        keys = [(key,) if isinstance(key, str) else tuple(key) for key in given]
        rows, responses = self._responses(dataset)
        overall = rows.select(*map(sql.avg, responses.values())).collect()[0]
        centred = [
            (each - mean).alias(f"r{n}")
            for n, (each, mean) in enumerate(zip(responses.values(), overall, strict=True))
        ]
        groups = rows.select(sql.explode(_groups(keys)).alias(GROUP), *centred).groupBy(GROUP)
        sums = groups.agg(sql.count("*").alias("rows"), *(sql.sum(f"r{n}") for n in range(len(centred))))
        table = sums.orderBy(sql.desc("rows"), GROUP).limit(MAX_GROUPS).toArrow()
        sizes = np.maximum(table["rows"].to_numpy() + self.smoothing, 1)
        means = {
            suffix: np.append(total.to_numpy() / sizes, 0).astype(np.float32)  # 0 for an unseen group
            for suffix, total in zip(responses, table.columns[2:], strict=True)
        }
        return SparkTargetMeansModel(keys, table[GROUP].combine_chunks(), means)


class SparkTargetMeansModel(Model):
    def __init__(self, keys: list[Key], groups: pa.Array, means: dict[str, np.ndarray]) -> None:
        super().__init__()
        self.keys = keys
        self.groups = groups
        self.means = means

    def _transform(self, dataset: DataFrame) -> DataFrame:
        keys = self.keys
        groups = self.groups
        means = self.means
        names = [f"{' & '.join(key)}{suffix} mean" for key in keys for suffix in means]

        def encode(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                found = pc.index_in(batch[GROUP].flatten(), groups).fill_null(len(groups)).to_numpy()
                made = [values[own] for own in found.reshape(-1, len(keys)).T for values in means.values()]
                kept = batch.drop_columns(GROUP)
                yield pa.record_batch([*kept.columns, *made], [*kept.column_names, *names])

        schema = StructType([*dataset.schema, *(StructField(name, FloatType()) for name in names)])
        return dataset.withColumn(GROUP, _groups(keys)).mapInArrow(encode, schema)
