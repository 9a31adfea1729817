"""What stored models say of themselves: importances, coefficients and trees, by column name."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from harness.base.errors import HarnessError
from harness.commands.report.blocks import Block, Cell, Listing, Section, Sheet, bar_cells, percent, short
from harness.commands.report.stored import StoredRun
from harness.commands.report.trees import printed_tree
from harness.features.views import Dense, View
from harness.project.records import ModelResult
from harness.training.jobs import FoldModel, load_pickle

SHOWN_IMPORTANCES = 15
MAX_COEFFICIENTS = 500
MAX_CLASSES = 12
WRAPPED = ("best_estimator_", "regressor_")  # where searches and target transformers keep the fitted model


@dataclass(frozen=True)
class Summary:
    """One fitted model. `coefficients` has a row per input, and a column per class or one for the target."""

    importances: pd.Series | None = None
    coefficients: pd.DataFrame | None = None
    intercepts: Sequence[float] = ()
    tree: str | None = None
    remark: str = ""  # on the coefficients' unit
    needed: Sequence[str] = ()  # the table's columns that it reads


@dataclass(frozen=True)
class Insides:
    stored: StoredRun
    models: list[ModelResult]
    section: Section

    @cached_property
    def _summaries(self) -> dict[str, tuple[Summary, str]]:
        """By model, each with the fit that it describes."""
        summaries = {}
        for model in self.models:
            try:
                summaries[model.name] = self._open(model)
            except HarnessError as error:
                self.section.leave_out(f"what {model.name} learned", error)
        return summaries

    def _open(self, model: ModelResult) -> tuple[Summary, str]:
        trial = self.stored.trial(model.trial)
        targets = self.stored.task.targets
        if not trial.test_models:
            raise HarnessError("Only predictions are stored, and no model.")
        key = next(iter(trial.test_models[0]))
        fit = "the first fold's model" if key in trial.fold_models[0] else "the model fitted on all rows"
        which = f"From {fit}" + (f", for {targets[0].name}." if len(targets) > 1 else ".")
        which += f" It predicts log(1 + {targets[0].name})." * self.stored.task.metric.log_scale
        fitted = load_pickle(self.stored.store, key)
        preprocessing = fitted.preprocessing(self.stored.store)
        if hasattr(fitted, "summary"):  # a Spark model, which describes itself without a JVM
            summary = _from_dict(fitted.summary)
        else:
            summary = _from_fold_model(fitted, preprocessing.view)
        return replace(summary, needed=preprocessing.needed), which

    @property
    def needed(self) -> set[str]:
        return {name for summary, _ in self._summaries.values() for name in summary.needed}

    @property
    def shares(self) -> pd.Series:
        """Each column's largest share of any model's importances."""
        found = [s.importances for s, _ in self._summaries.values() if s.importances is not None]
        return pd.concat(found).groupby(level=0).max() if found else pd.Series(dtype=float)

    def importances(self) -> Iterator[Block]:
        for name, (summary, which) in self._summaries.items():
            if summary.importances is not None:
                top = summary.importances.nlargest(SHOWN_IMPORTANCES)
                rows = list(zip(top.index, bar_cells(top.to_numpy(), percent), strict=True))
                total = len(summary.importances)
                caption = f"{which} The largest {len(top)} of {total:,}." if len(top) < total else which
                yield Sheet(
                    f"{name}: importances", caption, header=["Column", "Share"], rows=rows, layout="lb"
                )

    def coefficients(self) -> Iterator[Block]:
        for name, (summary, which) in self._summaries.items():
            if summary.coefficients is not None:
                yield _coefficient_sheet(name, summary.coefficients, summary, which)

    def trees(self) -> Iterator[Block]:
        for name, (summary, which) in self._summaries.items():
            if summary.tree:
                yield Listing(f"{name}: the tree", which, text=summary.tree)


def _coefficient_sheet(name: str, table: pd.DataFrame, summary: Summary, which: str) -> Sheet:
    order = np.argsort(-table.abs().max(axis=1).to_numpy(), kind="stable")
    shown = table.iloc[order[:MAX_COEFFICIENTS], :MAX_CLASSES]
    rows: list[list[Cell | str]] = []
    if len(summary.intercepts):
        texts = ["(intercept)", *(short(value, 4) for value in summary.intercepts[:MAX_CLASSES])]
        rows.append([Cell(text, strong=True) for text in texts])
    single = shown.shape[1] == 1
    cells = [
        bar_cells(column, partial(short, digits=4)) if single else [short(value) for value in column]
        for column in shown.to_numpy().T
    ]
    rows += map(list, zip(shown.index, *cells, strict=True))
    part = (
        "" if shown.shape == table.shape else f" Only the largest {len(shown)}, of {shown.shape[1]} outputs."
    )
    return Sheet(
        f"{name}: coefficients",
        f"{which} {summary.remark}{part}".strip(),
        header=["Column", *shown.columns],
        rows=rows,
        layout="l" + ("b" if single else "n") * shown.shape[1],
    )


def _from_dict(summary: dict[str, Any]) -> Summary:
    importances = summary.get("importances")
    coefficients = summary.get("coefficients")
    return Summary(
        _as_shares(pd.Series(importances, dtype=float)) if importances else None,
        pd.Series(coefficients, dtype=float).to_frame("Coefficient") if coefficients else None,
        [summary["intercept"]] if summary.get("intercept") is not None else (),
        summary.get("tree"),
    )


def _as_shares(importances: pd.Series) -> pd.Series:
    return importances / (importances.abs().sum() or 1)


def _from_fold_model(fitted: FoldModel, view: View) -> Summary:
    learner = fitted.learner
    estimator, names, remark = _unwrapped(learner.estimator, view.names_)
    direct = names is view.names_  # whether the estimator reads the view's own numbers
    classes = [learner.target.classes[int(each)] for each in learner.seen] if learner.target.classes else []
    importances = getattr(estimator, "feature_importances_", None)
    if importances is not None:
        names = _matching(names, len(importances))
        tree = None
        if hasattr(estimator, "tree_"):
            tree = printed_tree(estimator.tree_, names, classes, view if direct else None)
        return Summary(_as_shares(pd.Series(importances, names, float)), tree=tree)
    weights = getattr(estimator, "coef_", None)
    if weights is None:
        return Summary()
    weights = np.atleast_2d(weights.toarray() if hasattr(weights, "toarray") else weights)
    outputs = classes if len(classes) == len(weights) > 1 else _matching(["Coefficient"], len(weights))
    table = pd.DataFrame(weights.T, _matching(names, weights.shape[1]), outputs)
    if len(classes) == 2:
        remark += f" Positive values favour {learner.target.name} = {classes[1]}."
    if direct and isinstance(view, Dense):
        remark += " Numbers are standardised first."
    intercepts = np.broadcast_to(np.ravel(getattr(estimator, "intercept_", 0.0)), len(weights))
    return Summary(coefficients=table, intercepts=list(intercepts), remark=remark.strip())


def _unwrapped(estimator: Any, names: list[str]) -> tuple[Any, list[str], str]:
    """The model inside pipelines and wrappers, the names of its inputs, and a remark on its output."""
    remark = ""
    while not (hasattr(estimator, "coef_") or hasattr(estimator, "feature_importances_")):
        if isinstance(estimator, Pipeline):
            names = list(names)
            with suppress(AttributeError, ValueError, IndexError):  # a step need not name its outputs
                names = list(estimator[:-1].get_feature_names_out(names))
            estimator = estimator[-1]
        elif inner := [name for name in WRAPPED if hasattr(estimator, name)]:
            remark = "In units of the transformed target." if inner[0] == "regressor_" else remark
            estimator = getattr(estimator, inner[0])
        else:
            break
    return estimator, names, remark


def _matching(names: list[str], count: int) -> list[str]:
    """`names`, or numbers where the model has another count of them."""
    return names if len(names) == count else [f"#{position}" for position in range(count)]
