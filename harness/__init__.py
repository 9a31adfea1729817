"""A harness for Kaggle-style tabular competitions.

Everything that a user or a plugin needs is exported here, and imported on first use, so that the command
line starts without pandas and scikit-learn. An export is one line for type checkers and one in `_MODULES`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_MODULES = {
    "HarnessError": "harness.base.errors",
    "InputError": "harness.base.errors",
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
    "Placement": "harness.engines.spark.extending",
    "SparkLibrary": "harness.engines.spark.extending",
    "backticked": "harness.engines.spark.extending",
    "Competition": "harness.experiment.competition",
    "Dense": "harness.features.views",
    "Trees": "harness.features.views",
    "View": "harness.features.views",
    "Column": "harness.frames.columns",
    "codes": "harness.frames.columns",
    "numbers": "harness.frames.columns",
    "profile": "harness.frames.columns",
    "hookimpl": "harness.hooks",
    "cross_fit": "harness.training.cross_fitting",
    "Run": "harness.project.records",
    "Aggregate": "harness.specs",
    "Derive": "harness.specs",
    "DropRows": "harness.specs",
    "Feature": "harness.specs",
    "Fitted": "harness.specs",
    "GroupStat": "harness.specs",
    "History": "harness.specs",
    "Lookup": "harness.specs",
    "Metric": "harness.specs",
    "Model": "harness.specs",
    "Range": "harness.specs",
    "Selector": "harness.specs",
    "Target": "harness.specs",
    "Panel": "harness.task.panel",
    "group_codes": "harness.task.panel",
    "Labels": "harness.task.task",
    "TargetColumn": "harness.task.task",
    "Task": "harness.task.task",
    "Ensembler": "harness.specs",
    "Finish": "harness.specs",
    "EnsembleRows": "harness.ensemble.combining",
    "FinishRows": "harness.ensemble.finishing",
    "suggest": "harness.base.errors",
    "Library": "harness.specs",
}

if TYPE_CHECKING:
    from harness.base.errors import HarnessError as HarnessError
    from harness.base.errors import InputError as InputError
    from harness.base.errors import suggest as suggest
    from harness.commands.bench import bench as bench
    from harness.commands.blend import blend as blend
    from harness.commands.check.checks import check as check
    from harness.commands.clean import clean as clean
    from harness.commands.compare import compare as compare
    from harness.commands.download import download as download
    from harness.commands.exchange.exporting import export as export
    from harness.commands.exchange.importing import import_predictions as import_predictions
    from harness.commands.new.creation import new as new
    from harness.commands.plugins import plugins as plugins
    from harness.commands.predict import predict as predict
    from harness.commands.report.page import report as report
    from harness.commands.run import run as run
    from harness.commands.runs import runs as runs
    from harness.commands.submissions import submissions as submissions
    from harness.commands.submit import submit as submit
    from harness.commands.tune import tune as tune
    from harness.engines.spark.extending import Placement as Placement
    from harness.engines.spark.extending import SparkLibrary as SparkLibrary
    from harness.engines.spark.extending import backticked as backticked
    from harness.ensemble.combining import EnsembleRows as EnsembleRows
    from harness.ensemble.finishing import FinishRows as FinishRows
    from harness.experiment.competition import Competition as Competition
    from harness.features.views import Dense as Dense
    from harness.features.views import Trees as Trees
    from harness.features.views import View as View
    from harness.frames.columns import Column as Column
    from harness.frames.columns import codes as codes
    from harness.frames.columns import numbers as numbers
    from harness.frames.columns import profile as profile
    from harness.hooks import hookimpl as hookimpl
    from harness.project.records import Run as Run
    from harness.specs import Aggregate as Aggregate
    from harness.specs import Derive as Derive
    from harness.specs import DropRows as DropRows
    from harness.specs import Ensembler as Ensembler
    from harness.specs import Feature as Feature
    from harness.specs import Finish as Finish
    from harness.specs import Fitted as Fitted
    from harness.specs import GroupStat as GroupStat
    from harness.specs import History as History
    from harness.specs import Library as Library
    from harness.specs import Lookup as Lookup
    from harness.specs import Metric as Metric
    from harness.specs import Model as Model
    from harness.specs import Range as Range
    from harness.specs import Selector as Selector
    from harness.specs import Target as Target
    from harness.task.panel import Panel as Panel
    from harness.task.panel import group_codes as group_codes
    from harness.task.task import Labels as Labels
    from harness.task.task import TargetColumn as TargetColumn
    from harness.task.task import Task as Task
    from harness.training.cross_fitting import cross_fit as cross_fit
else:  # hidden from type checkers, which would take any misspelt name for an export
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'harness' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__
