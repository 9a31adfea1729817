"""What the metric asks of a forecaster."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness import Metric


@dataclass(frozen=True)
class Aim:
    """A statistic of the target, and how to weigh its errors.

    Attributes:
        quantile: The one to predict, or None for the mean.
        logged: Whether the target is a logarithm.
        emphasis: The power of its series' scale by which a row is weighted, beside its sample weight.
    """

    quantile: float | None = None
    logged: bool = False
    emphasis: float = 1.0

    @classmethod
    def of(cls, metric: Metric) -> Self:
        """Squared errors get no more emphasis than absolute ones: the small series have much to teach."""
        if metric.objective == "squared":
            return cls(None, metric.log_scale, emphasis=2 if metric.relative else 1)
        unweighted = metric.objective == "absolute" and _is_proportional(metric)
        return cls(metric.quantile, metric.log_scale, emphasis=0 if unweighted else 1)


def _is_proportional(metric: Metric) -> bool:
    """Whether a small series' error counts as much as a large one's, as in SMAPE."""
    truth = np.array([10.0, 1000.0])
    try:
        return bool(np.isclose(metric.score(truth, truth * [2, 1]), metric.score(truth, truth * [1, 2])))
    except Exception:  # a metric may need its own rows; scoring them will show any fault
        return False
