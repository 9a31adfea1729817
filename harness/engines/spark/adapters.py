"""pyspark.ml estimators and transformers behind scikit-learn's methods, so that one job serves both.

They hold the pyspark.ml object as bytes, and so can be unpickled without a JVM.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pyspark.ml import Estimator
from pyspark.ml.feature import RegexTokenizer, StringIndexer, Tokenizer
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

from harness.base.errors import InputError
from harness.engines.spark import stages
from harness.engines.spark.extending import Placement, library_of
from harness.engines.spark.frames import ELEMENT, FEATURES, Rows, column, in_order
from harness.engines.spark.shortcuts import shortcut
from harness.engines.spark.stages import LABEL, POSITION, WEIGHT, setting
from harness.engines.spark.summaries import summarise, vector_names
from harness.task.task import class_probabilities

# MLlib refuses NaN. To a tree, a number below all others is a level of its own.
BELOW_ALL = -2e30
MAX_VECTOR_COLUMNS = 5000
OUTPUTS = ("probabilityCol", "rawPredictionCol", "predictionCol")  # the best first


def prepared(frozen: bytes, train: DataFrame, seed: int | None, placement: Placement) -> Any:
    """A fresh copy that is seeded, reads our label and weights, and copes with any category."""
    whole = stages.thaw(frozen)
    members = list(dict.fromkeys(stages.everything(whole)))
    for stage in members:
        _complete(stage, seed, weighted=WEIGHT in train.columns)
        library = library_of(stage)
        if library and isinstance(stage, Estimator):
            matrix = [name for name in train.columns if name.startswith(ELEMENT) and stage is whole]
            library.place(stage, replace(placement, matrix=tuple(matrix)))
    _widen_bins(members, train)
    return whole


def _complete(stage: Any, seed: int | None, weighted: bool) -> None:
    unless_set: dict[str, Any] = {"seed": seed, "random_state": seed}
    if weighted:
        unless_set["weightCol"] = WEIGHT
    if isinstance(stage, StringIndexer):
        unless_set["handleInvalid"] = "keep"
    for name, value in unless_set.items():
        if value is not None and stage.hasParam(name) and not stage.isSet(name):
            stage._set(**{name: value})
    if stage.hasParam("labelCol"):
        stage._set(labelCol=LABEL)
    formula = setting(stage, "formula")
    if formula:
        terms = formula.partition("~")[2]
        if weighted:
            terms += f" - {WEIGHT}"  # or "." would take it in
        stage._set(formula=f"{LABEL} ~{terms}")


def _widen_bins(members: list[Any], train: DataFrame) -> None:
    """MLlib's trees need a bin for each level of an indexed category."""
    trees = [stage for stage in members if stage.hasParam("maxBins")]
    indexers = [stage for stage in members if isinstance(stage, StringIndexer)]
    indexed = [name for stage in indexers for name in stages.columns_of(stage, "input")]
    counts = [sql.count_distinct(column(name)) for name in indexed if name in train.columns]
    if trees and counts:
        levels = max(train.select(counts).collect()[0]) + 1  # and one for the unseen
        for tree in trees:
            tree._set(maxBins=max(tree.getMaxBins(), levels))


def readable(whole: Any, rows: DataFrame) -> DataFrame:
    """Tokenizers fail on a blank, which is a text without words."""
    for stage in stages.sequence(whole):
        if isinstance(stage, Tokenizer | RegexTokenizer) and stage.getInputCol() in rows.columns:
            name = stage.getInputCol()
            rows = rows.withColumn(name, sql.coalesce(column(name), sql.lit("")))
    return rows


def _fitted(whole: Any, train: DataFrame) -> Any:
    return whole.fit(readable(whole, train)) if isinstance(whole, Estimator) else whole


class MLlibModel(BaseEstimator):
    """A pyspark.ml estimator.

    Args:
        output: The parameter that names its best output.
        workers: The most that it may use, if a `SparkLibrary` trains it; else 0.
        rounds: What its pilots found, if it has a method `trace`.
    """

    def __init__(
        self,
        frozen: bytes,
        output: str,
        workers: int,
        rounds: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.frozen = frozen
        self.output = output
        self.workers = workers
        self.rounds = rounds
        self.random_state = random_state

    @classmethod
    def of(cls, estimator: Any, cores: int) -> Self:
        last = stages.predictor(estimator)
        output = next((name for name in OUTPUTS if setting(last, name)), OUTPUTS[-1])
        return cls(stages.freeze(estimator), output, workers=cores if library_of(last) else 0)

    @property
    def _blank(self) -> float:
        return np.nan if self.workers else BELOW_ALL

    @contextmanager
    def _in_spark(self, rows: Rows, y: np.ndarray, weights: np.ndarray | None) -> Iterator[DataFrame]:
        extras = {LABEL: y.astype(float)}
        if weights is not None:
            extras[WEIGHT] = weights
        with rows.in_spark(extras, self._blank, min(self.workers, rows.workers)) as frame:
            yield frame

    def _prepared(self, rows: Rows, train: DataFrame) -> Any:
        placement = Placement(min(self.workers or 1, rows.workers), rows.scratch)
        return prepared(self.frozen, train, self.random_state, placement)

    def trace(self, train: tuple[Rows, np.ndarray, Any], held: tuple[Rows, np.ndarray, Any]) -> Any:
        """The estimator's loss on `held` after each round. Each side is rows, their labels and weights."""
        with self._in_spark(*train) as fitting, self._in_spark(*held) as scored:
            return self._prepared(train[0], fitting).trace(fitting, scored)

    def fit(self, rows: Rows, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        with self._in_spark(rows, y, sample_weight) as train:
            whole = self._prepared(rows, train)
            if self.rounds is not None:
                whole.rounds = self.rounds
            self._model = _fitted(whole, train)
            matrix = FEATURES in train.columns
            self.summary = summarise(self._model, readable(whole, train), rows.names)
        self.shortcut_ = shortcut(self._model) if matrix else None
        if self.shortcut_ is None:
            self.fitted_ = stages.freeze(self._model)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_model"}

    def _outputs(self, given: Any) -> np.ndarray:
        rows = Rows.of(given)
        if self.shortcut_:
            found = rows.apply(self.shortcut_, self._blank).reshape(rows.shape[0], -1)
            return class_probabilities(found) if self.output == OUTPUTS[0] else found
        model = vars(self).get("_model") or stages.thaw(self.fitted_)
        with rows.numbered(self._blank) as numbered:
            scored = model.transform(readable(model, numbered))
            values = column(setting(stages.predictor(model), self.output) or "prediction")
            values = (
                sql.array(values.cast("double")) if self.output == OUTPUTS[-1] else vector_to_array(values)
            )
            table = in_order(scored.select(POSITION, values.alias("values")).toArrow(), rows.shape[0])
        return pc.list_flatten(table["values"]).to_numpy().reshape(len(table), -1)

    @available_if(lambda self: self.output == "probabilityCol")
    def predict_proba(self, rows: Any) -> np.ndarray:
        return self._outputs(rows)

    @available_if(lambda self: self.output == "rawPredictionCol")
    def decision_function(self, rows: Any) -> np.ndarray:
        return self._outputs(rows)

    def predict(self, rows: Any) -> np.ndarray:
        outputs = self._outputs(rows)
        return outputs[:, 0] if self.output == OUTPUTS[-1] else outputs.argmax(axis=1)


class MLlibTransformer(BaseEstimator):
    """Its columns are those that its last stage writes. A vector becomes a column per element."""

    def __init__(self, frozen: bytes, random_state: int | None = None) -> None:
        self.frozen = frozen
        self.random_state = random_state

    def fit(self, rows: Any, y: np.ndarray) -> Self:
        with Rows.of(rows).in_spark({LABEL: y}) as train:
            return self.fit_spark(train, Placement())

    def fit_spark(self, train: DataFrame, placement: Placement) -> Self:
        model = _fitted(prepared(self.frozen, train, self.random_state, placement), train)
        result = model.transform(readable(model, train.drop(LABEL, WEIGHT)))
        added = [name for name in result.columns if name not in train.columns]
        written = [
            name for name in stages.columns_of(stages.sequence(model)[-1], "output") if name in result.columns
        ]
        self.outputs_ = {name: _elements(model, result, name) for name in written or added}
        if not self.outputs_:
            raise InputError("it adds no column.")
        self.fitted_ = stages.freeze(model)
        return self

    def transform_spark(self, rows: DataFrame, *kept: str) -> DataFrame:
        model = stages.thaw(self.fitted_)
        made: list[Column] = []
        for name, elements in self.outputs_.items():
            if elements is None:
                made.append(column(name))
            else:
                values = vector_to_array(column(name))
                made += [values[place].alias(f"{name}_{each}") for place, each in enumerate(elements)]
        return model.transform(readable(model, rows)).select(*kept, *made)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        with Rows.of(frame).numbered() as rows:
            table = in_order(self.transform_spark(rows, POSITION).toArrow(), len(frame))
        return table.to_pandas().set_axis(frame.index)


def _elements(model: Any, result: DataFrame, name: str) -> list[str] | None:
    """The names of a vector's elements; None for a plain column."""
    kind = result.schema[name].dataType
    advice = 'Move the transformer into a Pipeline of a model with view="raw".'
    if isinstance(kind, ArrayType):
        raise InputError(f"its column {name!r} holds lists. {advice}")
    if not isinstance(kind, VectorUDT):
        return None
    width = result.select(sql.size(vector_to_array(column(name)))).head(1)[0][0]
    if width > MAX_VECTOR_COLUMNS:
        raise InputError(f"its {width} columns are too many to hold densely. Reduce them. {advice}")
    return vector_names(model, result, name, width)
