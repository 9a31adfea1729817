"""CatBoost."""

from typing import Any

import numpy as np
import pandas as pd

from harness_plugins.boosters.base import Booster, Training, as_losses, as_matrix
from harness_plugins.models.loss_model import Rows

LOGGING = ("logging_level", "verbose", "verbose_eval", "silent")  # CatBoost takes only one of them
# What a model predicts, where that is not the sum of its trees.
LINKS = {
    **dict.fromkeys(["Poisson", "Tweedie", "LogLinQuantile"], "Exponent"),
    **dict.fromkeys(["Logloss", "CrossEntropy"], "Probability"),
}


class CatBoost(Booster):
    """CatBoost with its own parameters, as in `CatBoost("classes", depth=4)`."""

    OBJECTIVES = {
        "squared": "RMSE",
        "absolute": "MAE",
        "binary": "Logloss",
        "multiclass": "MultiClass",
        "poisson": "Poisson",
        "tweedie": "Tweedie:variance_power=1.5",
        "quantile": "Quantile",
    }

    def _train(self, train: Rows, held: Rows | None, training: Training) -> list[float]:
        import catboost

        settings = {
            "loss_function": training.objective,
            "eval_metric": training.metric,
            "iterations": training.rounds,
            "learning_rate": training.rate,
            "random_seed": training.seed,
            "thread_count": 1,
            "logging_level": "Silent" if training.settings.keys().isdisjoint(LOGGING) else None,
            "allow_writing_files": False,
            **training.settings,
        }
        categories = settings.pop("cat_features", None)
        if categories is None and isinstance(train.matrix, pd.DataFrame):
            categories = list(train.matrix.select_dtypes("category"))

        def pool(rows: Rows) -> Any:
            return catboost.Pool(
                rows.matrix, rows.y, cat_features=categories, weight=rows.weights, thread_count=1
            )

        self.booster_ = catboost.CatBoost({name: each for name, each in settings.items() if each is not None})
        if held is None:
            self.booster_.fit(pool(train))
            return []
        self.booster_.fit(pool(train), eval_set=pool(held), early_stopping_rounds=training.patience)
        scores = next(iter(self.booster_.get_evals_result()["validation"].values()))
        return as_losses(scores, self.booster_.get_best_iteration())

    def _predict(self, matrix: Any) -> np.ndarray:
        objective = str(self.booster_.get_params()["loss_function"]).partition(":")[0]
        kind = "Probability" if self.loss == "classes" else LINKS.get(objective, "RawFormulaVal")
        found = self.booster_.predict(as_matrix(matrix), prediction_type=kind, thread_count=1)
        return found[:, 1] if kind == "Probability" and self.loss != "classes" else found

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.booster_.get_feature_importance(thread_count=1)
