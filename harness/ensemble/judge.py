"""Scores on the plan's validated rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from harness.ensemble.constant import best_constant
from harness.ensemble.objective import Objective
from harness.task.folds import Plan
from harness.task.task import Labels, Task
from harness.training.predictions import Predictions


@dataclass(frozen=True)
class Judge:
    """Wherever a method takes `finished`, that holds each target's predictions for the validated rows."""

    task: Task
    labels: Labels
    plan: Plan
    _scores: dict[str, tuple[float, np.ndarray]] = field(default_factory=dict)

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """Where the row keys `rows` stand among the validated rows."""
        return np.searchsorted(self.plan.validated, rows)

    def score(self, finished: Sequence[np.ndarray]) -> float:
        """The metric over all validated rows together."""
        every_row = len(self.plan.validated) == len(self.labels.y)
        return self.task.score(self.labels if every_row else self.labels.take(self.plan.validated), finished)

    def fold_scores(self, finished: Sequence[np.ndarray]) -> np.ndarray:
        """The metric on each second-level split."""
        scores = []
        for split in self.plan.second_level:
            positions = self.positions(split.valid)
            parts = [part[positions] for part in finished]
            scores.append(self.task.score(self.labels.take(split.valid), parts))
        return np.array(scores)

    def spread(self, finished: Sequence[np.ndarray]) -> float | None:
        """The standard deviation of the folds' scores."""
        return _spread(self.fold_scores(finished))

    def finished(self, predictions: Predictions) -> list[np.ndarray]:
        """A model's predictions for the validated rows, with plain thresholds."""
        return self.task.finish_all(predictions.mean_oof[self.plan.validated])

    def scored(self, predictions: Predictions) -> tuple[float, np.ndarray]:
        """A model's score, and its score on each fold."""
        if predictions.key not in self._scores:
            finished = self.finished(predictions)
            self._scores[predictions.key] = self.score(finished), self.fold_scores(finished)
        return self._scores[predictions.key]

    def summary(self, predictions: Predictions) -> tuple[float, float | None]:
        """A model's score and its spread over the folds."""
        score, by_fold = self.scored(predictions)
        return score, _spread(by_fold)

    def loss(self, outputs: np.ndarray, rows: np.ndarray) -> float:
        """What to choose by: the metric or, if that moves in noisy steps, the loss that models minimise."""
        labels = self.labels.take(rows)
        if self.task.decides:
            objective = Objective(self.task, labels)
            return objective.mean(objective.terms(outputs))
        return self.task.loss(self.task.score(labels, self.task.finish_all(outputs)))

    @cached_property
    def _constant(self) -> np.ndarray:
        return best_constant(self.task, self.labels.take(self.plan.pool))

    def constant_outputs(self) -> np.ndarray:
        """The one row of outputs that serves best for all rows."""
        return self._constant

    def constant_score(self) -> float:
        """The score of the best prediction that ignores the features."""
        return self.score(self.task.finish_all(np.tile(self._constant, (len(self.plan.validated), 1))))


def _spread(scores: np.ndarray) -> float | None:
    defined = scores[np.isfinite(scores)]
    return float(np.std(defined, ddof=1)) if len(defined) > 1 else None
