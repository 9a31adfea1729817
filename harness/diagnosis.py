"""Warnings about a run whose score should not be taken at face value."""

from harness.display import number
from harness.ensemble.choice import Ensemble
from harness.experiment import Experiment


def warnings_for(experiment: Experiment, ensemble: Ensemble, constant: float) -> list[str]:
    task = experiment.task
    if task.loss(ensemble.score) < task.loss(constant):
        return []
    return [f"The run does not beat the constant prediction, which scores {number(constant)}."]
