"""Which built-in models run, and with which settings, by the table's shape."""

from math import inf
from typing import Any

from harness import Range

# The most training rows that each size covers.
SIZES = {"small": 15_000, "medium": 150_000, "large": inf}

_STACKS = [
    ("stack_linear", 300_000, inf),
    ("stack_lightgbm", 300_000, inf),
    ("stack_likeliest", 150_000, 500),
]

# Per preset, in training order: each model, with the most work and the most columns that it is used for.
# Work is rows x targets x half the classes; `catalogue._work` has the details. `needs` leaves more out.
PRESETS: dict[str, list[tuple[str, float, float]]] = {
    "quick": [("lightgbm_quick", inf, inf), ("spline", 50_000, 150)],
    "default": [
        ("lightgbm", inf, inf),
        ("lightgbm_log", inf, inf),
        ("catboost", 60_000, 500),
        ("catboost_codes", 40_000, 15),
        ("lightgbm_extra", 25_000, 500),
        ("kernel", 15_000, 300),
        ("mlp", 15_000, 500),
        ("mlp_ramps", 150_000, 150),
        ("spline", 150_000, 2000),
        ("neighbours", 70_000, 150),
        *_STACKS,
    ],
    # With a budget the cheap models go first, so that even a short one ends with a useful submission.
    "extended": [
        ("linear", 1_000_000, 2000),
        ("lightgbm_quick", inf, inf),
        ("lightgbm", inf, inf),
        ("lightgbm_log", inf, inf),
        ("spline", 150_000, 2000),
        ("catboost", 150_000, 500),
        ("catboost_codes", 150_000, 50),
        ("lightgbm_extra", 150_000, 500),
        ("mlp", 150_000, 500),
        ("mlp_ramps", 150_000, 150),
        ("kernel", 60_000, 300),
        ("neighbours", 70_000, 150),
        ("lightgbm_long", inf, inf),
        ("lightgbm_extra", inf, 500),  # on large tables it is the slower of the two
        ("mlp_long", 150_000, 150),
        ("catboost_long", 150_000, 500),
        ("extra_trees", 15_000, inf),
        ("xgboost", 150_000, inf),
        ("forest", 15_000, inf),
        *_STACKS,
    ],
}

GENERATED = ("key_means", "combined")
_LIGHTGBM = {"feature_fraction": 0.5, "min_data_in_leaf": 10, "lambda_l2": 1.0, "max_bin": 127}
_BAGGED = {"bagging_fraction": (0.8, 1.0, 1.0), "bagging_freq": 1}
_NETWORK = {"steps": (350, 1100, 6000), "batch": (192, 256, 512), "learning_rate": (0.008, 0.007, 0.005)}

# A tuple holds one value for each size.
SETTINGS: dict[str, dict[str, Any]] = {
    "lightgbm": _LIGHTGBM
    | _BAGGED
    | {
        "learning_rate": (0.07, 0.09, 0.16),
        "num_leaves": (16, 40, 96),
        "min_data_in_leaf": (10, 20, 50),
        "max_bin": (127, 255, 255),
        "max_rounds": (600, 400, 160),
        "min_rounds": (0, 250, 160),
    },
    "lightgbm_long": _LIGHTGBM
    | _BAGGED
    | {
        "feature_fraction": 0.4,
        "learning_rate": (0.025, 0.035, 0.1),
        "num_leaves": (16, 64, 160),
        "min_data_in_leaf": (10, 20, 50),
        "max_bin": 255,
        "max_rounds": (2400, 1400, 280),
    },
    "lightgbm_quick": _LIGHTGBM
    | {
        "learning_rate": (0.08, 0.12, 0.2),
        "num_leaves": (10, 31, 63),
        "min_data_in_leaf": (10, 20, 50),
        "max_rounds": (400, 300, 100),
    },
    "lightgbm_extra": _LIGHTGBM
    | _BAGGED
    | {
        "extra_trees": True,
        "learning_rate": (0.1, 0.1, 0.1),
        "num_leaves": (10, 40, 128),
        "max_rounds": (600, 600, 400),
    },
    "stack_lightgbm": {
        "learning_rate": 0.1,
        "num_leaves": 16,
        "min_data_in_leaf": 50,
        "lambda_l2": 10.0,
        "feature_fraction": 0.4,
        "max_bin": 63,
        "max_rounds": 150,
    },
    "xgboost": {
        "learning_rate": (0.05, 0.08, 0.1),
        "max_depth": (5, 7, 8),
        "subsample": 0.8,
        "colsample_bynode": 0.5,
        "max_bin": 128,
        "max_rounds": (1500, 800, 400),
    },
    "catboost": {
        "learning_rate": (0.11, 0.2, 0.2),
        "bootstrap_type": "No",
        "rsm": 0.6,
        "depth": (5, 6, 7),
        "border_count": (64, 128, 128),
        "max_rounds": (500, 300, 500),
    },
    "catboost_codes": {"learning_rate": 0.14, "rounds": 200},  # with fewer, it combines no categories
    "catboost_long": {
        "learning_rate": (0.05, 0.08, 0.12),
        "depth": (6, 7, 8),
        "border_count": (64, 128, 128),
        "max_rounds": (1600, 900, 700),
    },
    "mlp": _NETWORK,
    "mlp_ramps": _NETWORK | {"decay": 10.0},
    "mlp_long": {"width": 128, "steps": (1200, 4000, 10_000), "batch": (128, 256, 512), "decay": 10.0},
    "kernel": {"centres": (400, 600, 600)},
}
SETTINGS["lightgbm_log"] = SETTINGS["lightgbm"]

_LIGHTGBM_SPACE = {
    "num_leaves": Range(4, 128, log=True),
    "min_data_in_leaf": Range(3, 100, log=True),
    "feature_fraction": Range(0.15, 0.9),
    "lambda_l2": Range(0.01, 30.0, log=True),
}
_NETWORK_SPACE = {
    "width": Range(32, 160, log=True),
    "depth": [1, 2, 3],
    "decay": Range(3.0, 100.0, log=True),
    "activation": ["relu", "tanh"],
}
_FOREST_SPACE = {"min_samples_leaf": Range(1, 20, log=True), "max_features": Range(0.1, 1.0)}
SPACES: dict[str, dict[str, Any]] = {
    "lightgbm": _LIGHTGBM_SPACE,
    "lightgbm_extra": _LIGHTGBM_SPACE,
    "xgboost": {
        "max_depth": Range(2, 10),
        "min_child_weight": Range(0.3, 20.0, log=True),
        "colsample_bynode": Range(0.15, 0.9),
    },
    "catboost": {
        "depth": Range(3, 8),
        "l2_leaf_reg": Range(1.0, 20.0, log=True),
        "random_strength": Range(0.2, 3.0),
    },
    "mlp": _NETWORK_SPACE,
    "mlp_ramps": _NETWORK_SPACE,
    "kernel": {"bandwidth": Range(0.4, 4.0, log=True), "power": Range(0.3, 0.6), "centres": Range(300, 900)},
    "linear": {"penalty": Range(0.1, 10.0, log=True)},
    "spline": {"penalty": Range(0.1, 10.0, log=True)},
    "tree": {"max_depth": Range(2, 12), "min_samples_leaf": Range(1, 50, log=True)},
    "forest": _FOREST_SPACE,
    "extra_trees": _FOREST_SPACE,
}
