"""The hooks that a plugin may implement. They only announce objects; the objects do the work."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from harness.experiment.competition import Competition
    from harness.specs import Ensembler, Feature, Finish, Library, Metric, Model, Target

hookspec = pluggy.HookspecMarker("harness")
hookimpl = pluggy.HookimplMarker("harness")


@hookspec
def harness_metrics() -> list[Metric]:
    """Metrics that `competition.toml` may name."""
    raise NotImplementedError


@hookspec
def harness_target(competition: Competition) -> Target | None:
    """A target derived from a column, in place of the configured one."""
    raise NotImplementedError


@hookspec
def harness_features(competition: Competition) -> list[Feature]:
    """Features, in the order in which they are computed."""
    raise NotImplementedError


@hookspec
def harness_models(competition: Competition) -> list[Model]:
    """Models."""
    raise NotImplementedError


@hookspec
def harness_ensemblers(competition: Competition) -> list[Ensembler]:
    """Ways to combine the models' predictions, the simplest first."""
    raise NotImplementedError


@hookspec
def harness_finishes(competition: Competition) -> list[Finish]:
    """Steps after the ensemble, in the order in which they are applied."""
    raise NotImplementedError


@hookspec
def harness_libraries() -> list[Library]:
    """Settings for the estimators of libraries that depart from scikit-learn's conventions."""
    raise NotImplementedError
