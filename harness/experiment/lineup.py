"""Which models a run trains, and how it may ensemble them."""

from collections.abc import Sequence
from dataclasses import replace

from harness.base.errors import InputError
from harness.ensemble.choice import Methods
from harness.experiment.experiment import Experiment
from harness.experiment.registry import chosen
from harness.specs import Model
from harness.training.tuned import tuned_models


def announced_models(experiment: Experiment) -> dict[str, Model]:
    """The plugins' models, and those that were tuned on these folds."""
    metric = experiment.task.metric.name
    return experiment.models | tuned_models(experiment.store, experiment.plan_key, metric, experiment.models)


def chosen_models(experiment: Experiment, also: Sequence[str] = ()) -> tuple[list[Model], list[Model]]:
    """The models to train, with those named in `also`, and the stackers to train on them."""
    announced = announced_models(experiment)
    picked = chosen(announced, experiment.config.models, "model")
    picked += [model for model in chosen(announced, also, "model") if model not in picked]
    stackers = stackers_among(experiment, picked)
    models = [model for model in picked if not model.stacker]
    if not models:
        raise InputError("There is no model to train. Name one in `models`.")
    methods = chosen_methods(experiment)
    stacks = any(each.stacked for each in methods.ensemblers if methods.named in (None, each.name))
    return models, stackers if stacks else []


def chosen_methods(experiment: Experiment) -> Methods:
    """The ensemblers that compete, and the finishes to try: the user's own before the built-in ones."""
    settings = experiment.config.ensemble
    named = None if settings.method == "auto" else settings.method
    ensemblers = chosen(experiment.ensemblers, None, "ensemble method")
    if named is not None:
        ensemblers += chosen(experiment.ensemblers, [named], "ensemble method")
    finishes = chosen(experiment.finishes, settings.finishes, "finish")
    if settings.finishes is None:
        finishes.sort(key=lambda finish: experiment.registry.sources[finish].rank == "built-in")
    if all(ensembler.stacked for ensembler in ensemblers):
        raise InputError("No ensembler is on for the models themselves. Name one as `[ensemble] method`.")
    return Methods(list(dict.fromkeys(ensemblers)), finishes, named)


def stackers_among(experiment: Experiment, picked: list[Model]) -> list[Model]:
    """The meta-models of a run that has `picked` these models."""
    settings = experiment.config.ensemble
    stackers = [model for model in chosen(experiment.models, None, "model") if model.stacker]
    if settings.stacker is not None:
        (named,) = chosen(experiment.models, [settings.stacker], "model")
        stackers = [replace(named, name=named.name if named.stacker else f"stack_{named.name}", stacker=True)]
    elif experiment.config.models is not None:
        plain = [model for model in stackers if not model.passthrough]
        stackers = [model for model in picked if model.stacker] or plain
    if settings.passthrough:
        return [replace(model, passthrough=True) for model in stackers]
    return stackers
