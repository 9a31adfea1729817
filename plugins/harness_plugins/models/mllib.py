"""MLlib's models and xgboost.spark. For a table too large for one process, two of them are the default."""

from typing import Any

from pyspark.ml import classification, regression
from pyspark.sql import DataFrame, functions

from harness import Competition, Model, Range
from harness_plugins.models.spark_xgboost import TracedClassifier, TracedRegressor

PENALTY = 1e-3
FOREST = {"numTrees": 100, "maxDepth": 10, "minInstancesPerNode": 3}
# Pilots find the round count, up to `n_estimators`.
BOOSTING = {"n_estimators": 1000, "learning_rate": 0.3}
QUICK_BOOSTING = {"n_estimators": 100, "learning_rate": 0.6}
_PENALTY_SPACE = {"regParam": Range(1e-5, 0.3, log=True)}
_LEAF_SPACE = {"minInstancesPerNode": Range(1, 50, log=True)}
SPACES: dict[str, dict[str, Any]] = {
    "linear": _PENALTY_SPACE,
    "lasso": _PENALTY_SPACE,
    "elastic_net": _PENALTY_SPACE | {"elasticNetParam": Range(0.1, 0.9)},
    "tree": _LEAF_SPACE | {"maxDepth": Range(2, 12)},
    "forest": _LEAF_SPACE | {"maxDepth": Range(4, 14)},
    "gbt": {"maxDepth": Range(2, 7), "stepSize": Range(0.05, 0.5, log=True)},
    "xgboost": {
        "max_depth": Range(2, 10),
        "learning_rate": Range(0.08, 0.5, log=True),
        "colsample_bynode": Range(0.3, 1.0),
    },
}


class RelativeRegression(regression.LinearRegression):
    """`regParam` is in standard deviations of the target, where MLlib's is in the target's own unit."""

    def _fit(self, dataset: DataFrame) -> Any:
        spread = dataset.select(functions.stddev(self.getLabelCol())).collect()[0][0]
        scaled = self.copy({self.regParam: self.getRegParam() * (spread or 1)})
        return regression.LinearRegression._fit(scaled, dataset)


def _linear(competition: Competition, l1_share: float) -> Any:
    if competition.task.classifies:
        # The view has scaled the numbers. Scaling its indicators too would all but free the rare levels.
        return classification.LogisticRegression(
            regParam=3 / competition.rows, elasticNetParam=l1_share, standardization=False, tol=1e-4
        )
    return RelativeRegression(regParam=PENALTY * 2, elasticNetParam=l1_share)


def _trees(competition: Competition) -> dict[str, Any]:
    task = competition.task
    boosting: dict[str, Any] = {"max_bin": 128, "verbosity": 0, "verbose": False}
    boosting |= QUICK_BOOSTING if competition.preset == "quick" else BOOSTING
    boosting["max_depth"] = 6 if competition.rows > 20_000 else 3
    if task.classifies:
        gbt = classification.GBTClassifier()
        return {
            "tree": classification.DecisionTreeClassifier(minInstancesPerNode=5),
            "forest": classification.RandomForestClassifier(**FOREST),  # type: ignore[arg-type]
            "gbt": classification.OneVsRest(classifier=gbt) if task.kind == "multiclass" else gbt,
            "xgboost": TracedClassifier(**boosting),
        }
    loss = "squared" if task.metric.objective == "squared" else "absolute"
    return {
        "tree": regression.DecisionTreeRegressor(minInstancesPerNode=5),
        "forest": regression.RandomForestRegressor(**FOREST),  # type: ignore[arg-type]
        "gbt": regression.GBTRegressor(),
        "xgboost": TracedRegressor(objective=f"reg:{loss}error", **boosting),
    }


def _space(name: str, estimator: Any) -> dict[str, Any]:
    return {} if isinstance(estimator, classification.OneVsRest) else SPACES[name]


def models(competition: Competition) -> list[Model]:
    on = {"xgboost", "linear"} if competition.distributed else set()
    penalties = {"linear": 0.0, "lasso": 1.0, "elastic_net": 0.5}
    linear = {name: _linear(competition, share) for name, share in penalties.items()}
    announced = [
        Model(f"spark_{name}", estimator, view, default=name in on, space=_space(name, estimator))
        for view, estimators in (("trees", _trees(competition)), ("dense", linear))
        for name, estimator in estimators.items()
    ]
    return [*announced, Model("spark_stack", _linear(competition, 0.0), stacker=True, default=False)]
