"""The boosters' own scikit-learn classes, made repeatable, single-threaded and quiet."""

from typing import Any

from harness import Library
from harness_plugins.boosters.catboost import LOGGING


def catboost(given: dict[str, Any], seed: int) -> dict[str, Any]:
    """CatBoost lists only the parameters that were given, so the harness finds none to set."""
    settings: dict[str, Any] = {"thread_count": 1}
    if given.keys().isdisjoint(["random_seed", "random_state"]):
        settings["random_seed"] = seed
    if given.keys().isdisjoint(LOGGING):
        settings["logging_level"] = "Silent"
    if given.keys().isdisjoint(["allow_writing_files", "train_dir", "save_snapshot"]):
        settings["allow_writing_files"] = False
    return settings


def lightgbm(given: dict[str, Any], seed: int) -> dict[str, Any]:
    """LightGBM prints on every fit."""
    return {"verbosity": -1} if given.keys().isdisjoint(["verbose", "verbosity"]) else {}


def xgboost(given: dict[str, Any], seed: int) -> dict[str, Any]:
    """The `random_state` that the harness sets would override `seed`."""
    return {"random_state": given["seed"]} if "seed" in given else {}


LIBRARIES = [Library("catboost", catboost), Library("lightgbm", lightgbm), Library("xgboost", xgboost)]
