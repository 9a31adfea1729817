"""A harness for Kaggle-style tabular competitions."""

from importlib import import_module
from typing import Any

from harness.base.errors import HarnessError, InputError
from harness.hooks import hookimpl
from harness.specs import Derive, DropRows, Fitted, GroupStat, Lookup, Metric, Model, Range, Target

# Imported on first use, so that the command line starts without pandas and scikit-learn.
_LAZY = {
    "Column": "harness.frames.columns",
    "Competition": "harness.experiment.competition",
    "Run": "harness.project.records",
    "View": "harness.features.views",
    "bench": "harness.commands.bench",
    "blend": "harness.commands.blend",
    "check": "harness.commands.check.checks",
    "clean": "harness.commands.clean",
    "compare": "harness.commands.compare",
    "download": "harness.commands.download",
    "export": "harness.commands.exchange.exporting",
    "import_predictions": "harness.commands.exchange.importing",
    "new": "harness.commands.new.creation",
    "plugins": "harness.commands.plugins",
    "predict": "harness.commands.predict",
    "report": "harness.commands.report.page",
    "run": "harness.commands.run",
    "runs": "harness.commands.runs",
    "submissions": "harness.commands.submissions",
    "submit": "harness.commands.submit",
    "tune": "harness.commands.tune",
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
