"""A harness for Kaggle-style tabular competitions."""

from importlib import import_module
from typing import Any

from harness.errors import HarnessError, InputError
from harness.hooks import hookimpl
from harness.specs import Derive, DropRows, Fitted, GroupStat, Lookup, Metric, Model, Range, Target

# Imported on first use, so that the command line starts without pandas and scikit-learn.
_LAZY = {
    "Column": "harness.features.columns",
    "Competition": "harness.competition",
    "Run": "harness.records",
    "View": "harness.features.views",
    "bench": "harness.benching",
    "blend": "harness.history.blending",
    "check": "harness.checking.checks",
    "clean": "harness.history.cleaning",
    "compare": "harness.history.comparing",
    "download": "harness.leaderboard.downloading",
    "export": "harness.history.exchange",
    "import_predictions": "harness.history.exchange",
    "new": "harness.creating.creation",
    "plugins": "harness.inventory",
    "predict": "harness.predicting",
    "report": "harness.reporting.page",
    "run": "harness.running",
    "runs": "harness.history.listing",
    "submissions": "harness.leaderboard.history",
    "submit": "harness.leaderboard.submitting",
    "tune": "harness.tuning",
}

__all__ = [
    "Derive",
    "DropRows",
    "Fitted",
    "GroupStat",
    "HarnessError",
    "InputError",
    "Lookup",
    "Metric",
    "Model",
    "Range",
    "Target",
    "hookimpl",
]
__all__.extend(_LAZY)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
