"""A view for models that suffer from skew and outliers."""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

from harness import Dense, numbers

KNOTS = 33
TAIL = 4.0  # standard deviations at which a value is squashed to about 70% of itself


class Smooth(Dense):
    """The dense view with each number made roughly normal, plus `ramps` piecewise-linear pieces of it.

    `ranked` mixes the standardised value (0) with the normal score of its rank (1).
    """

    def __init__(
        self, ramps: int = 0, ranked: float = 0.5, ramp_scale: float = 1, max_levels: int = 30
    ) -> None:
        super().__init__(max_levels)
        self.ramps = ramps
        self.ranked = ranked
        self.ramp_scale = ramp_scale

    def fit_numbers(self, frame: pd.DataFrame) -> list[str]:
        self.shapes_ = [_Shape(values, self.ramps) for values in self.sample(frame).T]
        names = []
        for name, shape in zip(self.numbers_, self.shapes_, strict=True):
            names += [name, *(f"{name} from {low:.4g} to {high:.4g}" for low, high in shape.spans)]
        return names

    def write_numbers(self, frame: pd.DataFrame, matrix: np.ndarray) -> None:
        position = 0
        for name, shape in zip(self.numbers_, self.shapes_, strict=True):
            values = numbers(frame[name])
            values = np.where(np.isnan(values), shape.median, values)
            scaled = (values - shape.mean) / shape.deviation
            squashed = scaled / np.sqrt(1 + (scaled / TAIL) ** 2)
            if self.ranked and len(shape.knots) > 2:
                squashed += self.ranked * (np.interp(values, shape.knots, shape.scores) - squashed)
            matrix[:, position] = squashed
            for offset, (low, high) in enumerate(shape.spans, position + 1):
                ramp = np.clip((values - low) / (high - low), 0, 1) - (shape.median >= high)
                matrix[:, offset] = ramp * self.ramp_scale
            position += 1 + len(shape.spans)


class _Shape:
    """One column's distribution."""

    def __init__(self, values: np.ndarray, ramps: int) -> None:
        values = np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)

        def quantiles(count: int) -> np.ndarray:
            return np.unique(values[np.linspace(0, len(values) - 1, count).astype(int)])

        self.median = values[len(values) // 2]
        self.mean = values.mean()
        self.deviation = values.std() or 1
        self.knots = quantiles(KNOTS)
        if len(self.knots) <= 2 and values[0] == 0 and values[-1] == 1:
            self.deviation = 0.5  # a rare flag is not an outlier
        ranks = np.searchsorted(values, self.knots) + np.searchsorted(values, self.knots, "right")
        self.scores = special.ndtri(ranks / (2 * len(values))).clip(-3, 3)
        edges = quantiles(ramps + 1).tolist()
        self.spans = list(pairwise(edges)) if len(edges) > 2 else []
