"""A stack is an ordinary trial whose columns are other trials' predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from harness.experiment import Experiment
from harness.features.columns import keyed
from harness.files import digest
from harness.folds import UNUSED
from harness.specs import Model
from harness.task import Task
from harness.training.predictions import Predictions
from harness.training.trials import Trial

FLOOR = 1e-4


def stack_columns(task: Task, outputs: dict[str, np.ndarray]) -> pd.DataFrame:
    """The models' outputs side by side, with probabilities as log odds, in which classifiers add up."""
    columns: dict[str, np.ndarray] = {}
    for model, values in outputs.items():
        if task.classifies:
            values = np.log((values + FLOOR) / (1 - values + FLOOR))
        columns |= {f"{model}: {name}": column for name, column in zip(task.outputs, values.T, strict=True)}
    return keyed(pd.DataFrame(columns, copy=False))


def stack_trials(
    experiment: Experiment, stackers: Sequence[Model], members: Sequence[Predictions]
) -> list[Trial]:
    if len(members) < (1 if experiment.config.ensemble.method == "stack" else 2):
        return []
    trials = (_stack_trial(experiment, stacker, members) for stacker in stackers)
    return [trial for trial in trials if trial.splits]


def _stack_trial(experiment: Experiment, model: Model, members: Sequence[Predictions]) -> Trial:
    plan, outputs = experiment.plan, {}
    for member in members:
        outputs[member.name] = values = np.full((experiment.dataset.rows, member.test.shape[1]), np.nan)
        values[: len(member.mean_oof)] = member.mean_oof
        values[plan.test] = member.test
    keys = tuple(member.key for member in members)
    inputs = experiment.catalogue.inputs(model, stack_columns(experiment.task, outputs), digest(keys))
    splits = [experiment.filtered(split) for split in plan.second_level if len(split.train)]
    refit = None
    if experiment.refit:
        unscored = np.setdiff1d(np.flatnonzero(plan.everything.roles != UNUSED), plan.validated)
        refit = experiment.filtered(plan.everything.without(unscored))
    return Trial(model, inputs, experiment.bench, experiment.plan_key, splits, refit, keys)


def completed(stacker: Predictions, members: Sequence[Predictions]) -> Predictions:
    """The earliest block in time has no rows before it to fit a stack on; there the members are averaged."""
    mean = np.mean([member.mean_oof for member in members], axis=0)
    return replace(stacker, oof=np.where(np.isnan(stacker.oof), mean, stacker.oof))
