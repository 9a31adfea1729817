"""LightGBM, XGBoost and CatBoost, each imported only when it trains.

With `rounds=None` the harness calls `trace` on inner splits and gives every fold the same round count.
"""

from typing import Any, Self

import numpy as np

from harness_plugins.models.loss_model import LossModel

Rows = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # matrix, target, weights
PATIENCE = 20
ROUNDS_UNTRACED = 300
# A pilot takes steps up to this long, which finds the round count in a fraction of the rounds.
PILOT_RATE, MAX_PILOT_SPEED_UP = 0.2, 4


class Booster(LossModel):
    """Further keywords go to the library."""

    OWN = ("loss", "rounds", "max_rounds", "learning_rate", "random_state")

    def __init__(
        self,
        loss: str = "squared",
        rounds: int | None = None,
        max_rounds: int = 3000,
        learning_rate: float = 0.05,
        random_state: int | None = None,
        **settings: Any,
    ) -> None:
        self.loss, self.rounds, self.max_rounds = loss, rounds, max_rounds
        self.learning_rate, self.random_state, self.settings = learning_rate, random_state, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.OWN} | self.settings

    def set_params(self, **params: Any) -> Self:
        for name in self.OWN:
            setattr(self, name, params.pop(name, getattr(self, name)))
        self.settings = self.settings | params
        return self

    def fit(self, matrix: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        rows = self._standardised((matrix, y, sample_weight), learn=True)
        self._train(rows, None, self.rounds or ROUNDS_UNTRACED, self.learning_rate)
        return self

    def trace(self, train: Rows, held: Rows) -> np.ndarray:
        """The loss on `held` after each round."""
        speed_up = int(np.clip(round(PILOT_RATE / self.learning_rate), 1, MAX_PILOT_SPEED_UP))
        train, held = self._standardised(train, learn=True), self._standardised(held, learn=False)
        losses = self._train(train, held, self.max_rounds // speed_up, self.learning_rate * speed_up)
        return _stretched(losses, speed_up)

    def _standardised(self, rows: Rows, learn: bool) -> Rows:
        """The libraries hold targets in single precision, and their penalties depend on the unit."""
        matrix, y, weights = rows
        if learn:
            self.task_ = self.loss if self.loss != "classes" else "binary" if y.max() == 1 else "multiclass"
            self.class_count_ = int(y.max()) + 1 if self.task_ == "multiclass" else 1
            self.centre_, self.scale_ = (0, 1) if self.loss == "classes" else (y.mean(), y.std() or 1)
        return rows if self.loss == "classes" else (matrix, (y - self.centre_) / self.scale_, weights)

    def _train(self, train: Rows, held: Rows | None, rounds: int, rate: float) -> list[float]:
        """Set `booster_`; with `held`, stop early and return its losses."""
        raise NotImplementedError


def _stretched(losses: list[float], speed_up: int) -> np.ndarray:
    return np.interp(
        np.arange(1, len(losses) * speed_up + 1) / speed_up, np.arange(1, len(losses) + 1), losses
    )


class LightGBM(Booster):
    def _train(self, train: Rows, held: Rows | None, rounds: int, rate: float) -> list[float]:
        import lightgbm

        objective = {"squared": "l2", "absolute": "l1"}.get(self.task_, self.task_)
        settings = {"objective": objective, "num_class": self.class_count_, "learning_rate": rate}
        settings |= {"seed": self.random_state or 0, "num_threads": 1, "verbose": -1, "force_col_wise": True}
        settings |= self.settings
        data = lightgbm.Dataset(train[0], train[1], weight=train[2], params=settings)
        history: dict[str, Any] = {}
        watched = [data.create_valid(held[0], held[1], weight=held[2])] if held else []
        callbacks = [lightgbm.early_stopping(PATIENCE, verbose=False), lightgbm.record_evaluation(history)]
        self.booster_ = lightgbm.train(settings, data, rounds, watched, callbacks=callbacks if held else None)  # type: ignore[arg-type]
        return next(iter(history["valid_0"].values())) if held else []

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster_.predict(matrix, num_threads=1))

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.booster_.feature_importance("gain")


class XGBoost(Booster):
    def _train(self, train: Rows, held: Rows | None, rounds: int, rate: float) -> list[float]:
        import xgboost

        objectives = {
            "squared": "reg:squarederror",
            "absolute": "reg:absoluteerror",
            "binary": "binary:logistic",
        }
        settings = {"objective": objectives.get(self.task_, "multi:softprob"), "learning_rate": rate}
        settings |= {"num_class": self.class_count_} if self.task_ == "multiclass" else {}
        settings |= {"seed": self.random_state or 0, "nthread": 1, "verbosity": 0} | self.settings
        bins = settings.get("max_bin")
        data = xgboost.QuantileDMatrix(train[0], train[1], weight=train[2], max_bin=bins, nthread=1)
        history: dict[str, Any] = {}
        watched = [(xgboost.DMatrix(held[0], held[1], weight=held[2], nthread=1), "held")] if held else []
        patience = PATIENCE if held else None
        self.booster_ = xgboost.train(
            settings,
            data,
            rounds,
            evals=watched,
            evals_result=history,
            early_stopping_rounds=patience,
            verbose_eval=False,
        )
        return next(iter(history["held"].values())) if held else []

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        return self.booster_.inplace_predict(matrix)

    @property
    def feature_importances_(self) -> np.ndarray:
        gains = self.booster_.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{column}", 0.0) for column in range(self.booster_.num_features())])


class CatBoost(Booster):
    def _train(self, train: Rows, held: Rows | None, rounds: int, rate: float) -> list[float]:
        import catboost

        losses = {"squared": "RMSE", "absolute": "MAE", "binary": "Logloss", "multiclass": "MultiClass"}
        settings = {"loss_function": losses[self.task_], "iterations": rounds, "learning_rate": rate}
        settings |= {"random_seed": self.random_state or 0, "thread_count": 1, "logging_level": "Silent"}
        self.booster_ = catboost.CatBoost(settings | {"allow_writing_files": False} | self.settings)
        pools = [catboost.Pool(m, y, weight=w, thread_count=1) for m, y, w in filter(None, (train, held))]
        watching = {"eval_set": pools[1], "early_stopping_rounds": PATIENCE} if held else {}
        self.booster_.fit(pools[0], **watching)
        return next(iter(self.booster_.get_evals_result()["validation"].values())) if held else []

    def _predict(self, matrix: np.ndarray) -> np.ndarray:
        kind = "Probability" if self.loss == "classes" else "RawFormulaVal"
        return self.booster_.predict(matrix, prediction_type=kind, thread_count=1)

    @property
    def feature_importances_(self) -> np.ndarray:
        return self.booster_.get_feature_importance(thread_count=1)
