"""Fitting an `Ensembler` on some rows' out-of-fold predictions, and applying it to others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from harness.base.errors import InputError
from harness.base.importing import blamed_on
from harness.ensemble.judge import Judge
from harness.ensemble.objective import Objective
from harness.frames.sampling import pick
from harness.specs import Ensembler
from harness.training.predictions import Predictions

MAX_ROWS = 40_000  # enough to fit a handful of weights


class EnsembleRows:
    """What an `Ensembler` is fitted on: rows other than those that it will be scored on.

    Attributes:
        task: The metric and the targets.
        names: The models' names.
        truth: Row x target, on the outputs' scale, with classes as 0, 1, ...
        weights: The rows' sample weights, if the competition has any.
        prior: The models' weights before any row has spoken, which add up to 1.
        objective: The smooth loss that the models minimise, on these rows.
    """

    def __init__(
        self, judge: Judge, members: Sequence[Predictions], rows: np.ndarray, prior: np.ndarray
    ) -> None:
        self.prior = prior
        self._judge = judge
        self._members = members
        self._rows = rows
        self._sample = pick(rows, MAX_ROWS)
        labels = judge.labels.take(self._sample)
        self.task = judge.task
        self.names = [member.name for member in members]
        self.truth = labels.y
        self.weights = labels.weights
        self.objective = Objective(judge.task, labels)

    @cached_property
    def predictions(self) -> np.ndarray:
        """Model x row x output."""
        return np.stack([member.mean_oof[self._sample] for member in self._members])

    @cached_property
    def folds(self) -> np.ndarray:
        """The number of the fold that scores each row."""
        numbers = np.zeros(len(self._sample), int)
        for number, split in enumerate(self._judge.plan.second_level):
            numbers[np.isin(self._sample, split.valid)] = number
        return numbers

    @cached_property
    def fold_losses(self) -> np.ndarray:
        """Model x fold: the metric, lower being better, on the folds of these rows where it is defined."""
        judge = self._judge
        scores = np.array([judge.scored(member)[1] for member in self._members])
        within = np.isin([split.valid[0] for split in judge.plan.second_level], self._rows)
        scores = scores[:, within & np.isfinite(scores).all(axis=0)]
        return -scores if self.task.metric.greater_is_better else scores

    def loss(self, outputs: np.ndarray) -> float:
        """The metric of `outputs` (row x output), turned so that lower is better."""
        labels = self._judge.labels.take(self._sample)
        return self.task.loss(self.task.score(labels, self.task.finish_all(outputs)))


@dataclass(frozen=True)
class Combine:
    """A fitted `Ensembler` that is no weighted mean."""

    ensembler: Ensembler
    fitted: tuple[Any, ...]  # empty if it has no `fit`

    def __call__(self, members: Sequence[np.ndarray]) -> np.ndarray:
        assert self.ensembler.combine is not None
        with blamed_on(f"The ensembler {self.ensembler.name!r}"):
            return checked(self.ensembler.combine(np.stack(members), *self.fitted), like=members[0])


@dataclass(frozen=True)
class Combination:
    """A fitted `Ensembler`: the weighted mean of the members, unless there is `combine`."""

    weights: np.ndarray
    combine: Combine | None = None

    @classmethod
    def fit(
        cls, ensembler: Ensembler, judge: Judge, members: Sequence[Predictions], rows: np.ndarray
    ) -> "Combination":
        """The mean by the prior weights if there is something to fit and no row to fit it on."""
        equal = np.full(len(members), 1 / len(members))
        if ensembler.fit is None:
            return cls(equal, Combine(ensembler, ()) if ensembler.combine else None)
        prior = np.array([ensembler.prior.get(member.name, 1.0) for member in members])
        prior = prior / prior.sum() if prior.any() else equal
        if not len(rows):
            return cls(prior)
        with blamed_on(f"The ensembler {ensembler.name!r}"):
            fitted = ensembler.fit(EnsembleRows(judge, members, rows, prior))
            if ensembler.combine is not None:
                return cls(equal, Combine(ensembler, (fitted,)))
            weights = checked(fitted, like=equal)
            if not weights.any():
                raise InputError("it gave every model a weight of 0.")
            return cls(weights)

    def of(self, outputs: Callable[[int], np.ndarray]) -> np.ndarray:
        """`outputs` gives a member's by its position, and is not asked for those without weight."""
        if self.combine is not None:
            return self.combine([outputs(position) for position in range(len(self.weights))])
        shares = (weight * outputs(position) for position, weight in enumerate(self.weights) if weight)
        return reduce(np.add, shares)

    def out_of_fold(self, members: Sequence[Predictions], rows: np.ndarray) -> np.ndarray:
        """The members' out-of-fold predictions for `rows`, combined."""
        return self.of(lambda position: members[position].mean_oof[rows])


def checked(result: Any, like: np.ndarray) -> np.ndarray:
    """What a plugin returned, as finite numbers in the shape of `like`."""
    values = np.asarray(result, float)
    if values.squeeze().shape != like.squeeze().shape:
        raise InputError(f"it returned an array of shape {values.shape}, where {like.shape} is needed.")
    if not np.isfinite(values).all():
        raise InputError("it returned NaN or infinity.")
    return values.reshape(like.shape)
