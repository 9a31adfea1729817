"""LightGBM, XGBoost and CatBoost, each imported only when it trains."""

from harness_plugins.boosters.catboost import CatBoost
from harness_plugins.boosters.lightgbm import LightGBM
from harness_plugins.boosters.xgboost import XGBoost

__all__ = ["CatBoost", "LightGBM", "XGBoost"]
