"""A run that has work to do."""

from pathlib import Path

from harness.ensemble.stack import stack_trial
from harness.experiment import Experiment, open_experiment
from harness.options import Request
from harness.publishing import publish, trained
from harness.records import Run
from harness.specs import Model
from harness.training.trainer import Outcome
from harness.training.trials import Trial


def stack_trials(experiment: Experiment, stackers: list[Model], outcomes: list[Outcome]) -> list[Trial]:
    members = trained(outcomes)
    enough = len(members) >= (1 if experiment.config.ensemble.method == "stack" else 2)
    trials = [stack_trial(experiment, stacker, members) for stacker in stackers] if enough else []
    return [trial for trial in trials if trial.splits]


def execute(request: Request, started: float) -> tuple[Run, set[Path]]:
    """The run, and the plugins' files that it turned out to depend on."""
    with open_experiment(request) as experiment:
        models, stackers = experiment.chosen_models()
        trials = [experiment.trial(model) for model in models]
        _ = experiment.template  # a sample that does not fit is refused before the long work
        with experiment.trainer() as trainer:
            outcomes = trainer.train(trials)
            outcomes += trainer.train(stack_trials(experiment, stackers, outcomes))
        run = publish(experiment, outcomes)
    return run, experiment.importer.files | experiment.competition.declared
