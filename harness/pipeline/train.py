"""A run that has work to do."""

from pathlib import Path

from harness.experiment.experiment import Experiment, open_experiment
from harness.experiment.lineup import chosen_models
from harness.experiment.request import Request
from harness.pipeline.publish import publish, trained
from harness.pipeline.stacking import stack_trials
from harness.project.records import Run
from harness.specs import Model
from harness.training.trainer import Trainer
from harness.training.trials import Trial


def train_and_publish(
    experiment: Experiment, trainer: Trainer, trials: list[Trial], stackers: list[Model]
) -> Run:
    outcomes = trainer.train(trials)
    outcomes += trainer.train(stack_trials(experiment, stackers, trained(outcomes)))
    return publish(experiment, outcomes)


def execute(request: Request, started: float) -> tuple[Run, set[Path]]:
    """The run, and the plugins' files that it turned out to depend on."""
    with open_experiment(request) as experiment:
        models, stackers = chosen_models(experiment)
        trials = [experiment.trial(model) for model in models]
        _ = experiment.template  # a sample that does not fit is refused before the long work
        with experiment.trainer() as trainer:
            if request.options.budget is None:
                run = train_and_publish(experiment, trainer, trials, stackers)
            else:
                from harness.pipeline.budget import spend  # it imports Optuna

                run = spend(experiment, trainer, trials, stackers, started + request.options.budget)
    return run, {
        *experiment.importer.files,
        *experiment.competition.declared,
        *request.store.tuned.glob("*.json"),
    }
