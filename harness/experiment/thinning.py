"""Bounding the rows that one fit trains on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.task.folds import Plan, Split

RECENCY = 3.0  # the latest row is e to this power times as likely to be drawn as the earliest


@dataclass(frozen=True)
class Thinner:
    """Draws without regard to the labels, and the same rows for every model."""

    plan: Plan

    @cached_property
    def _priorities(self) -> np.ndarray:
        scheme = self.plan.scheme
        priorities = np.random.default_rng(scheme.cv.seed).gumbel(size=len(self.plan.everything.roles))
        if scheme.times is not None:
            times = scheme.times[self.plan.pool]
            ages = (times.max() - scheme.times.clip(times.min(), times.max())) / (np.ptp(times) or 1)
            priorities -= RECENCY * ages
        return priorities.astype(np.float32)

    def __call__(self, split: Split, most: int | None) -> Split:
        """`split`, training on at most `most` rows."""
        train = split.train
        if most is None or len(train) <= most:
            return split
        return split.without(train[np.argpartition(-self._priorities[train], most)[most:]])
