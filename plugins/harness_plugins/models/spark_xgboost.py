"""xgboost.spark on the Spark engine: how any of its estimators is run, and two that find their rounds."""

import logging
from functools import partial
from typing import Any

import numpy as np
from pyspark.sql import DataFrame, functions
from xgboost.spark import SparkXGBClassifier, SparkXGBRegressor
from xgboost.spark.core import _SparkXGBEstimator, _SparkXGBModel

from harness import Placement, SparkLibrary
from harness_plugins.models.spark_one_task import fit_in_one_task

PATIENCE = 10
HELD = "__held__"

for _name in ("XGBoost-PySpark", "XGBoostPySpark"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class _Placed(_SparkXGBEstimator):
    """The library's workers listen on every interface, so they are started only where several machines help.

    They also need a barrier stage, which Spark refuses under dynamic allocation.
    """

    placement: Placement

    def _fit(self, dataset: DataFrame) -> Any:
        context = dataset.sparkSession.sparkContext
        workers = self.getOrDefault(self.num_workers)
        local = str(context.master).partition("[")[0] == "local"
        dynamic = str(context.getConf().get("spark.dynamicAllocation.enabled")).lower() == "true"
        if workers > 1 and not local and not dynamic:
            if self.placement.matrix and self._col_is_defined_not_empty(self.validationIndicatorCol):
                self._set(
                    features_cols=[]
                )  # with them, the library fails on a batch without rows of one side
            return super()._fit(dataset)
        return fit_in_one_task(
            self, dataset, threads=workers if local else None, scratch=self.placement.scratch
        )


class XGBoostLibrary(SparkLibrary):
    stages = (_SparkXGBEstimator, _SparkXGBModel)

    def place(self, estimator: Any, placement: Placement) -> None:
        # In place, as a pipeline or a grid refers to it. Its own class comes first, and may extend `_fit`.
        estimator.__class__ = type(type(estimator).__name__, (type(estimator), _Placed), {})
        estimator.placement = placement
        asked = estimator.getOrDefault("num_workers") if estimator.isSet("num_workers") else placement.workers
        estimator._set(num_workers=min(asked, placement.workers))  # more would wait for a slot for ever
        if placement.matrix and not estimator.getOrDefault("enable_sparse_data_optim"):
            estimator._set(features_cols=list(placement.matrix))

    def shortcut(self, model: Any) -> Any:
        return partial(_predict, model.get_booster(), float(model.getOrDefault("missing")))

    def importances(self, model: Any) -> np.ndarray:
        booster = model.get_booster()
        gains = booster.get_score(importance_type="total_gain")
        names = booster.feature_names or [f"f{place}" for place in range(booster.num_features())]
        return np.array([gains.get(name, 0.0) for name in names])


def _predict(booster: Any, missing: float, matrix: np.ndarray) -> np.ndarray:
    return booster.inplace_predict(matrix, missing=missing, validate_features=False)


class _Traced:
    """The harness calls `trace` on an inner split, and sets `rounds`. `n_estimators` is their upper limit."""

    rounds: int | None = None

    def trace(self: Any, train: DataFrame, held: DataFrame) -> list[float]:
        """The loss on `held` after each round."""
        both = train.withColumn(HELD, functions.lit(False)).union(held.withColumn(HELD, functions.lit(True)))
        model = self.fit(both, {self.validationIndicatorCol: HELD, self.early_stopping_rounds: PATIENCE})
        return next(iter(model.training_summary.validation_objective_history.values()))

    def fit(self: Any, dataset: DataFrame, params: Any = None) -> Any:
        if self.rounds is not None:
            self._set(n_estimators=self.rounds)
        return super().fit(dataset, params)  # type: ignore[misc]


class TracedClassifier(_Traced, SparkXGBClassifier):
    pass


class TracedRegressor(_Traced, SparkXGBRegressor):
    pass
