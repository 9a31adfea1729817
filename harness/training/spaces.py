"""A model's search space, as Optuna samples it for `tune` and for a budget."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from sklearn.model_selection import ParameterGrid

from harness.base.errors import InputError
from harness.base.importing import blamed_on
from harness.specs import Model, Range
from harness.training.estimators import with_settings
from harness.training.tuned import resolved

GRID_POINTS = 3  # per range
MAX_GRID = 2000


def new_study(**options: Any) -> optuna.Study:
    """One that logs nothing."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(**options)


def suggestion(study: optuna.Study, model: Model) -> optuna.Trial:
    """The study's next point of the model's space. A choice is held as its position."""
    with blamed_on(f"The space of {model.name!r}"):
        return study.ask({name: _distribution(span) for name, span in model.space.items()})


def at_point(model: Model, point: Mapping[str, Any], name: str) -> Model:
    """The model with the settings of `point`, under another name."""
    with blamed_on(f"The space of {model.name!r}"):
        return replace(model, name=name, estimator=with_settings(model.estimator, resolved(model, point)))


def random_point(model: Model, number: int, seed: int) -> dict[str, Any]:
    """A number always gives the same point."""
    own_seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0])
    return suggestion(new_study(sampler=optuna.samplers.RandomSampler(own_seed)), model).params


def variant(model: Model, number: int, point: Mapping[str, Any]) -> Model:
    """A budget's model `NAME#NUMBER`, which has a seed of its own."""
    varied = at_point(model, point, f"{model.name}#{number}")
    return replace(varied, space={}, seed=model.seed + 100 * number)


def grid_points(model: Model) -> list[dict[str, Any]]:
    """Every combination of the choices and of a few values of each range."""
    axes: dict[str, Any] = {}
    for name, span in model.space.items():
        if isinstance(span, Range):
            values = (np.geomspace if span.log else np.linspace)(span.low, span.high, GRID_POINTS)
            axes[name] = np.unique(values.round().astype(int) if span.whole else values).tolist()
        else:
            axes[name] = list(range(len(span)))
    grid = ParameterGrid(axes)
    if len(grid) > MAX_GRID:
        raise InputError(f"The grid has {len(grid)} points; the limit is {MAX_GRID}. Search without --grid.")
    return list(grid)


def _distribution(span: Any) -> BaseDistribution:
    if not isinstance(span, Range):
        return CategoricalDistribution(range(len(span)))
    if span.whole:
        return IntDistribution(int(span.low), int(span.high), span.log)
    return FloatDistribution(span.low, span.high, span.log)
