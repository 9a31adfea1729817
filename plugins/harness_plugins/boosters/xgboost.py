"""XGBoost."""

import re
import warnings
from typing import Any

import numpy as np

from harness import InputError, suggest
from harness_plugins.boosters.base import Booster, Training, as_losses
from harness_plugins.models.loss_model import Rows


class XGBoost(Booster):
    """XGBoost with its own parameters, as in `XGBoost("classes", max_depth=4)`."""

    OBJECTIVES = {
        "squared": "reg:squarederror",
        "absolute": "reg:absoluteerror",
        "binary": "binary:logistic",
        "multiclass": "multi:softprob",
        "poisson": "count:poisson",
        "tweedie": "reg:tweedie",
        "gamma": "reg:gamma",
        "quantile": "reg:quantileerror",
    }

    def _train(self, train: Rows, held: Rows | None, training: Training) -> list[float]:
        import xgboost

        settings = {
            "objective": training.objective,
            "eval_metric": training.metric,
            "num_class": self._outputs if self._outputs > 1 else None,
            "learning_rate": training.rate,
            "seed": training.seed,
            "nthread": 1,
            "verbosity": 0,
            **training.settings,
        }
        settings = {name: value for name, value in settings.items() if value is not None}
        verbose = settings.pop("verbose", False)
        bins = settings.get("max_bin")
        data = xgboost.QuantileDMatrix(train.matrix, train.y, weight=train.weights, max_bin=bins, nthread=1)
        _check_names(settings, data)
        if held is None:
            self.booster_ = xgboost.train(settings, data, training.rounds)
            return []
        history: dict[str, Any] = {}
        self.booster_ = xgboost.train(
            settings,
            data,
            training.rounds,
            evals=[(xgboost.DMatrix(held.matrix, held.y, weight=held.weights, nthread=1), "held")],
            evals_result=history,
            early_stopping_rounds=training.patience,
            verbose_eval=verbose,
        )
        *_, scores = history["held"].values()  # of several metrics, XGBoost stops on the last
        return as_losses(scores, self.booster_.best_iteration)

    def _predict(self, matrix: Any) -> np.ndarray:
        return self.booster_.inplace_predict(matrix)

    @property
    def feature_importances_(self) -> np.ndarray:
        gains = self.booster_.get_score(importance_type="total_gain")
        names = self.booster_.feature_names or [f"f{n}" for n in range(self.booster_.num_features())]
        return np.array([gains.get(name, 0.0) for name in names])


def _check_names(settings: dict[str, Any], data: Any) -> None:
    """XGBoost only warns of a name that it does not use, and says the same of one that does not apply."""
    import xgboost

    known = {*xgboost.XGBClassifier().get_xgb_params(), "nthread", "seed", "num_class"}
    if known.issuperset(settings):
        return
    with warnings.catch_warnings(record=True, action="always") as caught, xgboost.config_context(verbosity=1):
        xgboost.Booster(settings | {"verbosity": 1, "validate_parameters": True}, [data]).save_config()
    unused = [str(each.message) for each in caught if "are not used" in str(each.message)]
    for name in re.findall(r'"(\w+)"', " ".join(unused)):
        if name not in known:
            raise InputError(f"XGBoost does not use a parameter {name!r}. {suggest(name, known)}")
