"""The scale on which a series' effects add up."""

import numpy as np

from harness_plugins.forecast.aims import Aim

RARELY_NEGATIVE = 0.02  # returns among sales
LIFT = 0.5  # how far above zero the logarithm starts, as a share of the series' mean times its share of zeros
MIN_LIFT = 0.01
HEADROOM = 3.0  # times the largest value so far


class Link:
    """The logarithm, lifted off zero; or the values themselves, if they are `logged`.

    Values of both signs are measured in their series' deviations, so that large and small series share terms.
    Series are numbered from 0, and -1 is a new one.
    """

    def __init__(self, y: np.ndarray, series: np.ndarray, *, logged: bool) -> None:
        self.logarithmic = not logged and np.mean(y < 0) <= RARELY_NEGATIVE and y.max() > 0
        counts = np.bincount(series)
        means = np.bincount(series, np.abs(y)) / counts
        zeros = np.bincount(series, y <= 0) / counts
        lifts = np.maximum(means, 1e-3 * means.mean()) * np.maximum(LIFT * np.sqrt(zeros), MIN_LIFT)
        self.lifts = np.append(lifts, np.median(lifts))
        self.scales = np.ones(len(self.lifts))
        if not logged and not self.logarithmic:
            centred = y - (np.bincount(series, y) / counts)[series]
            deviations = np.bincount(series, np.abs(centred)) / counts
            typical = np.median(deviations) or deviations.mean() or 1.0
            self.scales = np.append((counts * deviations + typical) / (counts + 1), typical)
        self.ceiling = HEADROOM * y.max()
        self.offsets = np.zeros(len(self.lifts))

    def forward(self, y: np.ndarray, series: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(y, 0) + self.lifts[series]) if self.logarithmic else y / self.scales[series]

    def inverse(self, values: np.ndarray, series: np.ndarray) -> np.ndarray:
        values = values + self.offsets[series]
        if not self.logarithmic:
            return values * self.scales[series]
        return np.clip(np.exp(np.minimum(values, 700)) - self.lifts[series], 0, self.ceiling)

    def aim(self, aim: Aim, y: np.ndarray, residuals: np.ndarray, series: np.ndarray) -> None:
        """A robust fit gives about the median. From now on, `inverse` gives what `aim` asks for."""
        counts = np.bincount(series)
        if aim.quantile is not None:
            noise = np.bincount(series, np.abs(residuals)) / counts + 1e-12
            offsets = noise * np.quantile(residuals / noise[series], aim.quantile)
        elif self.logarithmic and aim.emphasis < 2:
            lifted = np.maximum(y, 0) + self.lifts[series]
            offsets = np.log(np.bincount(series, lifted) / np.bincount(series, lifted * np.exp(-residuals)))
        elif self.logarithmic:  # errors count relative to the target, so the best guess lies low
            offsets = -np.bincount(series, np.minimum(residuals**2, 0.25)) / counts
        else:
            offsets = np.bincount(series, residuals) / counts
        self.offsets = np.append(offsets, np.median(offsets))
