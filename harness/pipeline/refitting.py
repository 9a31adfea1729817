"""Training a run's models again where the stored ones are gone, so that it can still predict."""

import shutil
from collections import defaultdict
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from harness.base.display import say
from harness.base.errors import InputError
from harness.base.files import digest
from harness.experiment.experiment import Experiment
from harness.experiment.lineup import announced_models, stackers_among
from harness.experiment.registry import chosen
from harness.experiment.reopening import load_trial, reopened
from harness.pipeline.predictor import Member, Predictor
from harness.pipeline.reensembling import ensemble_again
from harness.pipeline.repeating import repeated_trial
from harness.pipeline.reproducing import Comparer, deviation
from harness.pipeline.stacking import stack_trial
from harness.project.config import Config
from harness.project.imports import IMPORT_PREFIX, is_blend
from harness.project.records import CONSTANT, Run
from harness.project.store import Store, predictor_key
from harness.specs import Model, Range
from harness.training.jobs import UnusablePickleError, load_pickle
from harness.training.predictions import Predictions
from harness.training.spaces import random_point, variant
from harness.training.trials import Trial


def refit(store: Store, run: Run, options: dict[str, Any]) -> None:
    """Store a predictor for `run` again, with its models, features, folds and weights."""
    for model in run.models:
        if model.weight and (model.name == CONSTANT or str(model.trial).startswith(IMPORT_PREFIX)):
            raise InputError(
                f"{model.name!r} has predictions but no stored model, so it cannot score new rows. "
                "Choose another run with --run, or blend --without it."
            )
    say(f"The models of run {run.run} are no longer stored, or no longer load. Refitting them.")
    try:
        _refit(store, run, options)
    except InputError as error:
        raise InputError(
            f"Run {run.run} needs a refit, and cannot be reproduced: {error} Restore what it had, or "
            f"make a new run: harness run {run.competition}"
        ) from None


def _refit(store: Store, run: Run, options: dict[str, Any]) -> None:
    weights = run.weights
    parts = []
    if is_blend(run):
        for owner, keys in _owners(store, run, list(weights)):
            parts.append(_part(store, owner, {key: weights[key] for key in keys}, options))
    with _as_it_was(store, run, [] if parts else list(weights), options) as experiment:
        comparer = Comparer(experiment, run)
        members = {} if parts else _trained(comparer, list(weights))
        predictor = Predictor.of(experiment, members).with_ensemble(ensemble_again(comparer))
        warnings = [*(warning for part in parts for warning in part.warnings), *comparer.warnings()]
        replace(predictor, parts=tuple(parts), warnings=tuple(warnings)).save(store, run.run)


def _owners(store: Store, blend: Run, keys: list[str]) -> list[tuple[Run, list[str]]]:
    """The runs that trained a blend's models, each with its models' keys."""
    runs = {run.run: run for run in store.all_runs() if not is_blend(run)}
    holders = {model.trial: run.run for run in runs.values() for model in run.models}
    owned = defaultdict(list)
    for key in keys:
        if key not in holders:
            name = next(model.name for model in blend.models if model.trial == key)
            raise InputError(f"the run that trained {name!r} was removed.")
        owned[holders[key]].append(key)
    return [(runs[run_id], its_keys) for run_id, its_keys in owned.items()]


def _part(store: Store, owner: Run, weights: dict[str, float], options: dict[str, Any]) -> Predictor:
    """A blend's share of one run: as it is stored if that still loads, and else trained again."""
    stored = _loadable(store, owner, list(weights))
    if stored is not None:
        return replace(stored, members={key: stored.members[key] for key in weights}, weights=weights)
    with _as_it_was(store, owner, list(weights), options) as experiment:
        comparer = Comparer(experiment, owner)
        predictor = Predictor.of(experiment, _trained(comparer, list(weights)))
        return replace(predictor, weights=weights, warnings=tuple(comparer.warnings()))


def _loadable(store: Store, run: Run, keys: list[str]) -> Predictor | None:
    try:
        predictor: Predictor = load_pickle(store, predictor_key(run.run))
        if not set(keys) <= set(predictor.members):
            return None
        for key in keys:
            for pickle in predictor.members[key].pickles:
                load_pickle(store, pickle)
    except UnusablePickleError:
        return None
    return predictor


def _as_it_was(
    store: Store, run: Run, keys: list[str], options: dict[str, Any]
) -> AbstractContextManager[Experiment]:
    """The run's experiment for the models `keys`, whatever competition.toml says now."""
    settings = dict(Config.model_validate(run.config))
    settings["models"] = [model.name.partition("#")[0] for model in run.models if model.trial in keys]
    if is_blend(run):  # it has no features of its own
        settings = {key: settings[key] for key in settings if key not in ("models", "features", "drop")}
    else:
        settings["features"] = list(run.features)
        settings["links"] = settings["links"] or {}  # none are to be found now
    return reopened(store, run, options, settings)


def _trained(comparer: Comparer, keys: list[str]) -> dict[str, Member]:
    """The run's models `keys`, and those that they stack, each checked against its stored predictions."""
    experiment = comparer.experiment
    store = experiment.store
    stored = {key: load_trial(store, key) for key in keys}
    stored |= {key: load_trial(store, key) for each in list(stored.values()) for key in each.members}
    trials = {key: _trial(comparer, predictions, stored) for key, predictions in stored.items()}
    # Under keys of their own, so that the run's stored predictions stay as they are.
    groundwork = replace(experiment.groundwork, key=digest(experiment.groundwork.key, "refit"))
    with experiment.trainer() as trainer:
        trainer.fresh = True
        outcomes = trainer.train([replace(trial, groundwork=groundwork) for trial in trials.values()])
    members = {}
    for (key, then), outcome in zip(stored.items(), outcomes, strict=True):
        now = outcome.predictions
        if now is None:
            raise InputError(f"the model {then.name!r} failed: {outcome.error}")
        shutil.rmtree(store.trials / now.key, ignore_errors=True)
        size = deviation(np.vstack([now.mean_oof, now.test]), np.vstack([then.mean_oof, then.test]))
        plain_name = then.name.partition("#")[0].removesuffix("_tuned")
        announced = [
            experiment.models.get(then.name) or experiment.models.get(plain_name),
            *experiment.active,
        ]
        comparer.compare(repr(then.name), size, announced, same_key=trials[key].key == key)
        members[key] = Member.of(now)
    return members


def _trial(comparer: Comparer, then: Predictions, stored: dict[str, Predictions]) -> Trial:
    experiment = comparer.experiment
    models = announced_models(experiment)
    if then.members:
        picked = [models[then.name]] if then.name in models else []
        stackers = {model.name: model for model in stackers_among(experiment, picked)}
        (stacker,) = chosen(stackers, [then.name], "model")
        return stack_trial(experiment, stacker, [stored[key] for key in then.members])
    name, _, number = then.name.rpartition("#")
    if then.name in models or not number.isdigit():
        (model,) = chosen(models, [then.name], "model")
    else:
        (base,) = chosen(models, [name], "model")
        draw = random_point if "harness" in comparer.run.keys else _released_point
        model = variant(base, int(number), draw(base, int(number), experiment.config.cv.seed))
    trial = experiment.trial(model)
    repeats = 0
    while len(trial.splits) < len(then.fold_models[0]) and not model.fold_settings:  # by a budget
        repeats += 1
        trial = repeated_trial(experiment, model, repeats)
    return trial


def _released_point(model: Model, number: int, seed: int) -> dict[str, Any]:
    """The point that `NAME#NUMBER` stands for in a run of release 0.1.0."""
    random = np.random.default_rng([seed, number])
    point: dict[str, Any] = {}
    for name, span in model.space.items():
        if not isinstance(span, Range):
            point[name] = int(random.integers(len(span)))
            continue
        ends = (span.low, span.high)
        value = float(np.exp(random.uniform(*np.log(ends))) if span.log else random.uniform(*ends))
        point[name] = round(value) if span.whole else value
    return point
