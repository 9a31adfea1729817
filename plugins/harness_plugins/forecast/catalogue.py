"""The models of a forecast. None is trusted without its backtests, so they differ as much as they can."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Self

import pandas as pd

from harness import Column, Competition, Model, Range, Trees, hookimpl
from harness_plugins.boosters import LightGBM
from harness_plugins.forecast.aims import Aim
from harness_plugins.forecast.booster import HistoryBooster
from harness_plugins.forecast.features import forecast_panel, target_pasts
from harness_plugins.forecast.log_linear import LogLinear
from harness_plugins.forecast.smoother import SeasonalNaive, Smoother

PRESETS = {
    "quick": ("log_linear", "smoother"),
    "default": (
        "history_lightgbm",
        "plain_lightgbm",
        "log_linear",
        "log_linear_trend",
        "smoother",
        "seasonal_naive",
    ),
    "extended": (
        *("log_linear", "log_linear_trend", "smoother", "seasonal_naive"),
        *("history_lightgbm", "plain_lightgbm", "history_lightgbm_long"),
    ),
}
# Weights in the blend before any backtest has spoken. Every other model has 1.
PRIOR = {"history_lightgbm": 2.0, "smoother": 0.0, "seasonal_naive": 0.0, "plain_lightgbm": 0.0}
BOOSTER_ROWS = 200_000
LONG_BOOSTER_ROWS = 1_500_000
LOG_LINEAR_ROWS = 3_000_000
LINEAR_ROWS = 100_000
SMALL_ROWS = 15_000
MANY_COLUMNS = 4
SPACE = {
    "booster__num_leaves": Range(4, 128, log=True),
    "booster__min_data_in_leaf": Range(5, 300, log=True),
    "booster__feature_fraction": Range(0.2, 0.9),
    "booster__rounds": Range(40, 400, log=True),
}


class Undated(Trees):
    """Without the date, on which a tree would carry the last season's level through the whole future."""

    def __init__(self, time: str) -> None:
        self.time = time

    def fit(self, frame: pd.DataFrame, columns: Mapping[str, Column]) -> Self:
        is_date = self.time in frame and columns[self.time].kind == "date" and frame.shape[1] > 1
        return super().fit(frame.drop(columns=self.time) if is_date else frame, columns)


def is_for_forecasters_alone(competition: Competition) -> bool:
    """The general models join in with a budget, and where a small table has many other columns."""
    panel = forecast_panel(competition)
    if panel is None or competition.preset == "extended":
        return False
    others = set(competition.columns) - {*panel.time_columns, *panel.keys, *panel.groupings}
    return competition.rows > SMALL_ROWS or len(others) < MANY_COLUMNS


def _lightgbm(aim: Aim, rows: int, *, rounds: int, learning_rate: float) -> LightGBM:
    """Rounds are fixed: the earliest backtest has too little history to tell how many suit the test."""
    loss = {None: "squared", 0.5: "absolute"}.get(aim.quantile, "quantile")
    booster = LightGBM(
        loss,
        rounds=rounds,
        learning_rate=learning_rate,
        num_leaves=int(min(max(rows**0.5 / 8, 4), 128)),
        min_data_in_leaf=int(min(max(rows / 40, 3), 50)),
        feature_fraction=0.5,
        lambda_l2=10.0,
        max_bin=127,
    )
    return booster.set_params(alpha=aim.quantile) if loss == "quantile" else booster


@hookimpl
def harness_models(competition: Competition) -> list[Model]:
    """The forecasters, where the test set is the future of regular series."""
    panel = forecast_panel(competition)
    if panel is None:
        return []
    aim = Aim.of(competition.task.metric)
    pasts = target_pasts(competition, panel)
    rows = min(competition.rows, BOOSTER_ROWS)
    short = _lightgbm(aim, rows, rounds=180, learning_rate=0.08)
    long = _lightgbm(aim, min(competition.rows, LONG_BOOSTER_ROWS), rounds=600, learning_rate=0.03)
    plain = _lightgbm(aim, 2 * rows, rounds=150, learning_rate=0.15).set_params(feature_fraction=0.8)
    # They need the time and the keys, even where `drop` hides those from other models.
    forecaster = partial(Model, view="raw", extra=[*panel.time_columns, *panel.keys, *panel.groupings])
    boosting = partial(forecaster, requires=["lightgbm", "holidays"])
    decomposing = partial(forecaster, history=False, max_rows=LOG_LINEAR_ROWS, requires=["holidays"])
    models = [
        boosting(
            "history_lightgbm", HistoryBooster(panel, pasts, aim, short), max_rows=BOOSTER_ROWS, space=SPACE
        ),
        boosting(
            "history_lightgbm_long", HistoryBooster(panel, pasts, aim, long), max_rows=LONG_BOOSTER_ROWS
        ),
        Model(
            "plain_lightgbm",
            plain,
            Undated(panel.time),
            extra=["target_means"],
            history=False,
            max_rows=BOOSTER_ROWS,
            requires=["lightgbm"],
        ),
        decomposing("log_linear", LogLinear(panel, aim)),
        decomposing("log_linear_trend", LogLinear(panel, aim, trend=1.0)),
        forecaster("smoother", Smoother(panel, pasts, aim), max_rows=LINEAR_ROWS),
        Model("seasonal_naive", SeasonalNaive(pasts), "raw", max_rows=LINEAR_ROWS),
    ]
    by_name = {model.name: model for model in models}
    on = () if competition.distributed else PRESETS[competition.preset]
    return [replace(by_name[name], default=name in on) for name in dict.fromkeys([*on, *by_name])]
