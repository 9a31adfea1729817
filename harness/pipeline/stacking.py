"""The trials of the meta-models."""

from collections.abc import Sequence

import numpy as np

from harness.base.files import digest
from harness.ensemble.stack import stack_columns
from harness.experiment.experiment import Experiment
from harness.specs import Model
from harness.task.folds import UNUSED
from harness.training.predictions import Predictions
from harness.training.trials import Trial


def stack_trials(
    experiment: Experiment, stackers: Sequence[Model], members: Sequence[Predictions]
) -> list[Trial]:
    if len(members) < (2 if experiment.config.ensemble.method == "auto" else 1):
        return []
    trials = (stack_trial(experiment, stacker, members) for stacker in stackers)
    return [trial for trial in trials if trial.splits]


def stack_trial(experiment: Experiment, model: Model, members: Sequence[Predictions]) -> Trial:
    """`model` on the out-of-fold predictions of `members`."""
    plan = experiment.plan
    outputs = {}
    for member in members:
        outputs[member.name] = values = np.full((experiment.dataset.rows, member.test.shape[1]), np.nan)
        values[: len(member.mean_oof)] = member.mean_oof
        values[plan.test] = member.test
    keys = tuple(member.key for member in members)
    inputs = experiment.catalogue.inputs(model, stack_columns(experiment.task, outputs), digest(keys))
    splits = [experiment.filtered(split) for split in plan.second_level if len(split.train)]
    refit = None
    if experiment.refit or model.refit:
        unscored = np.setdiff1d(np.flatnonzero(plan.everything.roles != UNUSED), plan.validated)
        refit = experiment.filtered(plan.everything.without(unscored))
    return Trial(model, inputs, experiment.groundwork, experiment.plan_key, splits, refit, keys)
