"""The checks of `harness check`, for a plugin author's own tests."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from harness.base.errors import InputError, suggest
from harness.commands.check.checks import Checked, verify
from harness.commands.check.sampling import sampled_experiment
from harness.experiment.experiment import Experiment
from harness.experiment.request import Request
from harness.experiment.survey import survey
from harness.project.options import Options
from harness.project.workspace import CONFIG_FILE
from harness.specs import Feature, Model

__all__ = ["check_feature", "check_model"]

TEST_SHARE = 0.2


def check_feature(
    feature: Feature,
    data: pd.DataFrame | str,
    target: str | None = None,
    *,
    metric: str | None = None,
    after: Sequence[Feature] = (),
    **options: Any,
) -> Checked:
    """Raise `InputError` unless `feature` keeps its rows, reads no scored label, pickles and repeats.

    Args:
        data: A table that holds the column `target`, or the name of a competition.
        metric: For a table. By default log_loss for words or two values, and else rmse.
        after: The features whose columns it reads.
        options: Those of `harness.run`. With `spark` or `engine="spark"`, the engines must agree too.
    """
    features = [replace(each, default=True) for each in (*after, feature)]
    with _experiment(features, data, target, metric, options) as experiment:
        return Checked(f"{feature.name} passed.", verify(experiment, features[-1:]))


def check_model(
    model: Model,
    data: pd.DataFrame | str,
    target: str | None = None,
    *,
    metric: str | None = None,
    after: Sequence[Feature] = (),
    **options: Any,
) -> Checked:
    """The same as `check_feature`, for a model."""
    with _experiment([*after, model], data, target, metric, options) as experiment:
        return Checked(f"{model.name} passed.", verify(experiment, [model]))


@contextmanager
def _experiment(
    added: list[Any],
    data: pd.DataFrame | str,
    target: str | None,
    metric: str | None,
    options: dict[str, Any],
) -> Iterator[Experiment]:
    with ExitStack() as stack:
        options = options | {"add": [*options.get("add", ()), *added]}
        if not isinstance(data, str):
            options["workspace"] = workspace = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            _write_competition(workspace / "competitions" / "checked", data, str(target), metric)
        request = Request.of(data if isinstance(data, str) else "checked", Options(**options))
        listed = request.config.features
        if listed is not None:
            wanted = [*listed, *(each.name for each in added if not isinstance(each, Model))]
            request = replace(request, config=request.config.model_copy(update={"features": wanted}))
        yield stack.enter_context(sampled_experiment(survey(request)))


def _write_competition(folder: Path, table: pd.DataFrame, target: str, metric: str | None) -> None:
    if target not in table:
        raise InputError(f"`target` must name a column of the table. {suggest(target, map(str, table))}")
    classes = table[target].dtype.kind not in "iuf" or table[target].nunique() == 2
    settings = {"target": target, "metric": metric or ("log_loss" if classes else "rmse")}
    (folder / "data").mkdir(parents=True)
    (folder / CONFIG_FILE).write_text(tomlkit.dumps(settings), encoding="utf-8")
    table.to_parquet(folder / "data" / "train.parquet", index=False)
    test = table.drop(columns=target).sample(frac=TEST_SHARE, random_state=0)
    test.to_parquet(folder / "data" / "test.parquet", index=False)
