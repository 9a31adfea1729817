"""What is predicted, and how predictions are scored.

Models and blends work on *outputs*: per target one value (its logarithm if the metric says so, its rank
if it is ordinal), the positive class's probability, or one probability per class. Finishes work on
*estimates*: one target's outputs, with a quantity back in its own unit.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import sklearn

from harness.base.importing import blamed_on
from harness.specs import Metric

TargetKind = Literal["regression", "ordinal", "binary", "multiclass"]
SMALLEST_PROBABILITY = 1e-9


@dataclass(frozen=True)
class TargetColumn:
    """One target: its name, its kind and its classes."""

    name: str
    kind: TargetKind
    classes: tuple[str, ...] = ()  # as spelt in the training file; the positive class of two is last

    @property
    def classifies(self) -> bool:
        """Whether its outputs are probabilities."""
        return self.kind in ("binary", "multiclass")

    @property
    def outputs(self) -> list[str]:
        """The names of its outputs."""
        return (
            [f"{self.name}_{label}" for label in self.classes] if self.kind == "multiclass" else [self.name]
        )


@dataclass(frozen=True)
class Labels:
    """By row key, for the labelled files' rows. Classes and ranks count from 0; a blank is NaN."""

    y: np.ndarray  # row x target, on the outputs' scale
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Labels":
        """The labels of `rows`."""
        return Labels(self.y[rows], None if self.weights is None else self.weights[rows])


@dataclass(frozen=True)
class Task:
    """A competition's metric and targets."""

    metric: Metric
    targets: tuple[TargetColumn, ...]
    sources: tuple[str, ...] = ()  # columns that a derived target was computed from

    @property
    def kind(self) -> TargetKind:
        """That of the target with the most outputs."""
        return max(self.targets, key=lambda target: len(target.outputs)).kind

    @property
    def classifies(self) -> bool:
        """Whether the outputs are probabilities."""
        return self.targets[0].classifies

    @property
    def outputs(self) -> list[str]:
        """The names of all targets' outputs."""
        return [name for target in self.targets for name in target.outputs]

    @property
    def decides(self) -> bool:
        """Whether the metric scores labels, and so moves in steps."""
        return self.metric.needs in ("label", "ordinal", "ranking")

    def by_target(self, outputs: np.ndarray) -> Iterator[np.ndarray]:
        """Each target's columns of `outputs`."""
        ends = np.cumsum([len(target.outputs) for target in self.targets])
        return iter(np.split(outputs, ends[:-1], axis=-1))

    def fit_weights(self, labels: Labels, target: int) -> np.ndarray | None:
        """The sample weights, divided by the target's size if errors count relative to it."""
        if self.metric.objective != "relative" and not self.metric.relative:
            return labels.weights
        size = np.abs(labels.y[:, target])
        if not size.any():
            return labels.weights
        weights = np.where(size, 1 / np.maximum(size, 1e-3 * size.mean()), 0)  # nothing is relative to 0
        if self.metric.objective == "squared":
            weights **= 2
        if labels.weights is not None:
            weights *= labels.weights
        return weights / (weights.mean() or 1)

    def undefined(self, target: int, labels: Labels) -> np.ndarray:
        """The positions of the rows that the metric cannot score."""
        if self.metric.defined is None:
            return np.empty(0, int)
        known = np.flatnonzero(~np.isnan(labels.y[:, target]))
        with blamed_on(f"The metric {self.metric.name!r}"):
            return known[~np.asarray(self.metric.defined(self.truth(target, labels.take(known))), bool)]

    def truth(self, target: int, labels: Labels) -> np.ndarray:
        """One target's labels as the metric takes them."""
        y = labels.y[:, target]
        if self.targets[target].classes:
            return y.astype(np.int32)
        return np.expm1(y) if self.metric.log_scale else y

    def estimates(self, target: int, output: np.ndarray) -> np.ndarray:
        """One target's outputs in its own unit: a vector, unless it has several classes."""
        column = self.targets[target]
        if column.kind == "multiclass":
            return output
        if self.metric.log_scale and not column.classes:
            return np.expm1(np.minimum(output[:, 0], 700))
        return output[:, 0]

    def decide(self, target: int, estimates: np.ndarray) -> np.ndarray:
        """One target's estimates as the metric and the submission take them."""
        metric = self.metric
        column = self.targets[target]
        if metric.needs == "value":
            return estimates if metric.bounds == (None, None) else np.clip(estimates, *metric.bounds)
        if metric.needs == "ranking":
            probabilities = class_probabilities(estimates.reshape(len(estimates), len(column.outputs)))
            return np.argsort(-probabilities, axis=1, kind="stable")[:, : metric.top]
        if metric.needs == "probability":
            if column.kind == "binary":
                return np.clip(estimates, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
            floored = np.maximum(estimates, SMALLEST_PROBABILITY)
            return floored / floored.sum(axis=1, keepdims=True)
        if column.kind == "multiclass":
            return np.argmax(estimates, axis=1)
        return np.searchsorted(np.arange(len(column.classes) - 1) + 0.5, estimates)

    def finish(self, target: int, output: np.ndarray) -> np.ndarray:
        """One target's outputs as the metric takes them, with no `Finish` between."""
        return self.decide(target, self.estimates(target, output))

    def finish_all(self, outputs: np.ndarray) -> list[np.ndarray]:
        """`finish` for each target."""
        return [self.finish(target, output) for target, output in enumerate(self.by_target(outputs))]

    def score(self, labels: Labels, finished: Sequence[np.ndarray]) -> float:
        """The metric's mean over the targets for which it is defined; NaN if there are none."""
        scores = [self.score_target(target, labels, values) for target, values in enumerate(finished)]
        defined = [score for score in scores if np.isfinite(score)]
        return float(np.mean(defined)) if defined else float("nan")

    def score_target(self, target: int, labels: Labels, finished: np.ndarray) -> float:
        """The metric for one target, on the rows where it is defined; NaN if there are none."""
        undefined = self.undefined(target, labels)
        if len(undefined):
            kept = np.delete(np.arange(len(finished)), undefined)
            labels = labels.take(kept)
            finished = finished[kept]
        if not len(finished) or (labels.weights is not None and not labels.weights.any()):
            return float("nan")
        truth = self.truth(target, labels)
        weights = {} if labels.weights is None else {"sample_weight": labels.weights}
        with (
            blamed_on(f"The metric {self.metric.name!r}"),
            warnings.catch_warnings(action="ignore"),  # an undefined score is NaN, and left out
            sklearn.config_context(skip_parameter_validation=True),
        ):
            return float(self.metric.score(truth, finished, **weights))

    def loss(self, score: float) -> float:
        """`score` turned so that lower is better, and an undefined one is worst."""
        return np.inf if np.isnan(score) else -score if self.metric.greater_is_better else score


def class_probabilities(output: np.ndarray) -> np.ndarray:
    """A column per class, for two classes too."""
    return np.hstack([1 - output, output]) if output.shape[1] == 1 else output
