"""A model again with other seeds and, where the plan allows, other folds; and on all rows."""

from dataclasses import replace

from harness.experiment.experiment import Experiment
from harness.specs import Model
from harness.training.trials import Trial

MORE_FOLDS_BELOW_ROWS = 20_000  # a small table gains most from larger training folds
MORE_FOLDS = 10
REFIT_SHARE = 0.25  # of the test predictions, where no refit was asked for


def folds_per_repeat(experiment: Experiment) -> int:
    plan = experiment.plan
    if plan.shuffled and len(plan.pool) < MORE_FOLDS_BELOW_ROWS:
        return max(experiment.config.cv.folds, MORE_FOLDS)
    return experiment.config.cv.folds


def repeated_trial(experiment: Experiment, model: Model, repeats: int) -> Trial:
    """`model` on the plan's folds, and `repeats` more times."""
    plan = experiment.plan
    splits = list(plan.splits)
    for _ in range(repeats):
        first = splits[-1].repeat + 1
        more = plan.reshuffled(first, folds_per_repeat(experiment)) if plan.shuffled else plan.splits
        splits += [replace(split, repeat=first + split.repeat) for split in more]
    trial = experiment.trial(model, splits)
    if trial.refit or not repeats:
        return trial
    return replace(trial, refit=experiment.filtered(plan.everything), refit_share=REFIT_SHARE)
