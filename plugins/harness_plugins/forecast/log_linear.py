"""A series as the product of its level, its seasons, its holidays and, if asked, a trend."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from harness import Panel, group_codes
from harness_plugins.forecast.aims import Aim
from harness_plugins.forecast.calendars import Countries, nearby
from harness_plugins.forecast.covariates import Closures, Covariates
from harness_plugins.forecast.levels import Levels
from harness_plugins.forecast.links import Link
from harness_plugins.forecast.seasons import holiday_terms, seasonal_terms
from harness_plugins.forecast.terms import Slope, Term, backfit

SWEEPS = 3
SMALL_GRID = 30_000  # cells; its terms are cheap enough to settle among themselves in every sweep
MAX_CELLS = 30_000_000  # older steps are left out beyond this
FINE_UP_TO_GROUPS = 200
OWN_TREND = 0.5  # what sets a group's trend apart is less likely to last than what all share
OUTLYING = 2.0  # standard deviations, beyond which a row counts for less


@dataclass
class Layer:
    """The terms of one way to group the series: all together, by one column, or each alone."""

    columns: list[str]
    groups: pd.DataFrame  # their values, a row per group
    fitted: dict[str, np.ndarray] = field(default_factory=dict)

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """Each row's group, or -1 if it is new."""
        count = len(self.groups)
        columns = [pd.concat([self.groups[name], frame[name]]) for name in self.columns]
        codes = group_codes(columns, count + len(frame))[count:]
        return np.where(codes < count, codes, -1)


class LogLinear(RegressorMixin, BaseEstimator):
    """Terms for all series, for each group of them and for each one, then a smoothed level.

    Each series is measured against its trend, and `trend` is the share of that which goes on into the future.
    """

    def __init__(self, panel: Panel, aim: Aim, trend: float = 0.0) -> None:
        self.panel = panel
        self.aim = aim
        self.trend = trend

    def fit(self, frame: pd.DataFrame, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """The weights are those of the metric, and say nothing of how a series behaves."""
        panel = self.panel
        static = list(dict.fromkeys([*panel.keys, *panel.groupings]))
        own = (*panel.time_columns, *static)
        others = [name for name in frame if name not in own and not name.startswith(f"{panel.time}_")]
        self.closures_ = Closures.fit(frame[others], y)
        steps = panel.steps(frame)
        kept = ~self.closures_.closed(frame)
        kept &= steps > steps[kept].max() - MAX_CELLS // panel.series
        if not kept.all():
            frame = frame[kept]
            y = y[kept]
            steps = steps[kept]
        series = group_codes([frame[name] for name in panel.keys], len(frame))
        examples = frame.iloc[pd.Series(series).drop_duplicates().index][static]
        groupings = [(), *((name,) for name in panel.groupings), panel.keys]
        self.layers_ = [_layer(examples, list(columns)) for columns in dict.fromkeys(groupings)]
        self.steps_ = np.arange(steps.min(), steps.max() + 1)
        self.link_ = Link(y, series, logged=self.aim.logged)
        self.covariates_ = Covariates(frame[others], series)
        residuals = self._decompose(
            frame, self.link_.forward(y, series), series, steps - steps.min(), examples
        )
        self.link_.aim(self.aim, y, residuals, series)
        return self

    def _decompose(
        self,
        frame: pd.DataFrame,
        values: np.ndarray,
        series: np.ndarray,
        places: np.ndarray,
        examples: pd.DataFrame,
    ) -> np.ndarray:
        """Fit the terms and the levels, and return what the terms leave."""
        span = len(self.steps_)
        cells = [layer.codes(examples)[series] * span + places for layer in self.layers_]
        half_life = max(span / 2, self.panel.clock.year or 0)
        recency = (0.5 ** (np.arange(span)[::-1] / half_life))[places]
        matrix = self.covariates_.matrix(frame, series)
        residuals = values.copy()
        self.countries_ = Countries(None, {})
        for layer, where in zip(self.layers_, cells, strict=True):
            level = {"level": self._terms(layer, self.steps_)["level"]}
            residuals -= self._refit(layer, level, where, residuals, recency)
        weights = recency * _reliability(residuals, series)
        self._choose_countries(examples, *self._grid(self.layers_[0], places, residuals, weights))
        for _ in range(SWEEPS):
            if matrix.size:
                residuals -= self.covariates_.refit(matrix, residuals, weights)
            for layer, where in zip(self.layers_, cells, strict=True):
                residuals -= self._refit(layer, self._terms(layer, self.steps_), where, residuals, weights)
            weights = recency * _reliability(residuals, series)
        residuals -= self.covariates_.fit_by_series(matrix, residuals, weights, series)
        reach = self.panel.gap + self.panel.horizon
        sums, masses = self._grid(self.layers_[0], places, residuals, weights)
        self.common_level_ = Levels.fit(sums, masses, reach)
        own = residuals - (sums[0] / (masses[0] + 1e-12))[places]
        self.own_levels_ = Levels.fit(*self._grid(self.layers_[-1], cells[-1], own, weights), reach)
        return residuals

    def _grid(
        self, layer: Layer, cells: np.ndarray, residuals: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        shape = len(layer.groups), len(self.steps_)
        sums = np.bincount(cells, residuals * weights, shape[0] * shape[1])
        return sums.reshape(shape), np.bincount(cells, weights, len(sums)).reshape(shape)

    def _refit(
        self,
        layer: Layer,
        terms: dict[str, Term],
        cells: np.ndarray,
        residuals: np.ndarray,
        weights: np.ndarray,
    ) -> np.ndarray:
        """The change in each row's fit."""
        sums, masses = self._grid(layer, cells, residuals, weights)
        passes = 3 if sums.size <= SMALL_GRID else 1
        change = backfit(terms, layer.fitted, sums, masses)
        for _ in range(passes - 1):
            change += backfit(terms, layer.fitted, sums, masses)
        return change.take(cells)

    def _choose_countries(self, examples: pd.DataFrame, sums: np.ndarray, masses: np.ndarray) -> None:
        terms = seasonal_terms(self.panel, self.steps_, span=len(self.steps_), fine=False)
        backfit(terms, {}, sums, masses)
        seen = masses[0] > 0
        self.countries_ = Countries.of(
            self.panel, examples, self.steps_[seen], sums[0, seen] / masses[0, seen]
        )
        countries = {self.countries_.common, *self.countries_.by_value.values()} - {None}
        names = {name for country in countries for name in nearby(self.panel, country, self.steps_).last}
        self.holidays_ = pd.Index(sorted(names))

    def _terms(self, layer: Layer, steps: np.ndarray) -> dict[str, Term]:
        fine = len(layer.columns) <= 1 and len(layer.groups) <= FINE_UP_TO_GROUPS
        terms = seasonal_terms(self.panel, steps, span=len(self.steps_), fine=fine)
        countries = self.countries_
        if countries.common:
            holidays = holiday_terms(self.panel, steps, [countries.common], self.holidays_)
            terms |= holidays if fine else {"holiday": holidays["holiday"]}
        elif layer.columns == [countries.column]:
            own = [countries.of_value(value) for value in layer.groups[countries.column]]
            terms |= holiday_terms(self.panel, steps, own, self.holidays_)
        return terms

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """A new series gets the terms of the groups that it belongs to."""
        steps, places = np.unique(self.panel.steps(frame), return_inverse=True)
        distances = steps - self.steps_[-1]
        total = self.common_level_.at(distances)[0, places]
        for layer in self.layers_:
            share = self.trend * (1 if layer is self.layers_[0] else OWN_TREND)
            times = np.minimum(steps, self.steps_[-1] + share * distances)
            terms = self._terms(layer, steps) | {"trend": Slope(times / len(self.steps_), period=1)}
            grid = np.zeros((len(layer.groups) + 1, len(steps)))  # the last line is for new groups
            for name, coefficients in layer.fitted.items():
                grid[:-1] += terms[name].values(coefficients, len(layer.groups))
            if layer is self.layers_[-1]:
                grid[:-1] += self.own_levels_.at(distances)
            codes = layer.codes(frame)
            total += grid[codes, places]
        total += self.covariates_.effects(frame, codes)
        return np.where(self.closures_.closed(frame), 0, self.link_.inverse(total, codes))


def _layer(examples: pd.DataFrame, columns: list[str]) -> Layer:
    return Layer(columns, examples[columns].drop_duplicates() if columns else examples[[]].iloc[:1])


def _reliability(residuals: np.ndarray, series: np.ndarray) -> np.ndarray:
    """A row counts for less in a noisy series, and where it is an outlier."""
    sizes = np.abs(residuals)
    typical = sizes.mean() or 1.0
    noise = 1.25 * (np.bincount(series, sizes) + 5 * typical) / (np.bincount(series) + 5)
    noise = np.maximum(noise, 0.3 * typical)[series]
    return (typical / noise) ** 2 / np.maximum(1, sizes / (OUTLYING * noise))
