"""Weighted sums of a series' past, learnt across all series and relative to each one's level."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from harness import Panel
from harness_plugins.forecast.aims import Aim
from harness_plugins.forecast.covariates import Closures
from harness_plugins.forecast.features import Past, Pasts

WILDEST = 20.0  # times its series' scale
REWEIGHTINGS = 6
PRIOR_ROWS = 30.0
PRIOR_SHARE = 0.01
DAYS_TO_RECUR = {"year": np.inf, "month": 364, "yearday": 364, "day": 56}


def column(frame: pd.DataFrame, name: str | None) -> np.ndarray:
    """Blank for a feature that the run leaves out."""
    return frame[name].to_numpy(np.float32) if name in frame else np.full(len(frame), np.nan, np.float32)


def first_known(frame: pd.DataFrame, names: Sequence[str], otherwise: float) -> np.ndarray:
    """Each row's value in the first of the columns `names` that is not blank."""
    found = np.full(len(frame), otherwise)
    for name in reversed(names):
        values = column(frame, name)
        found = np.where(np.isnan(values), found, values)
    return found


def relative_to(
    frame: pd.DataFrame, past: Past, level: np.ndarray, scale: np.ndarray
) -> dict[str, np.ndarray]:
    """The estimates and changes of `past`, measured from `level` in units of `scale`."""
    found = {name: column(frame, name) - level for name in past.estimates}
    found |= {f"{new} - {old}": column(frame, new) - column(frame, old) for new, old in past.changes}
    return {
        name: (values / scale).clip(-WILDEST, WILDEST).astype(np.float32) for name, values in found.items()
    }


def _names_of_the_date(panel: Panel) -> set[str]:
    """The time, and those of its parts that have not come round again in the history.

    A tree would take them for a cause, and carry the last period's luck into the future.
    """
    days = panel.history * panel.clock.days
    parts = [part for part, needed in DAYS_TO_RECUR.items() if days < needed]
    return {panel.time, *(f"{panel.time}_{part}" for part in parts)}


@dataclass(frozen=True)
class Standardised:
    """Rows with their series' level and scale, and their history in those terms."""

    frame: pd.DataFrame
    level: np.ndarray
    scale: np.ndarray
    history: dict[str, np.ndarray]


class SeasonalNaive(RegressorMixin, BaseEstimator):
    """The value a season ago, or else the recent mean. The harness sets `target_name`."""

    def __init__(self, pasts: Mapping[str, Pasts], target_name: str | None = None) -> None:
        self.pasts = pasts
        self.target_name = target_name

    def fit(self, frame: pd.DataFrame, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Choose the season that has served best."""
        own = self.pasts[self.target_name or next(iter(self.pasts))].own
        self.typical_ = float(np.median(y))
        columns = {name: np.abs(column(frame, name) - y) for name in [*own.seasonal, own.last]}
        errors = pd.DataFrame(columns).dropna(axis=1, how="all").dropna().mean()
        self.order_ = [*errors.sort_values(kind="stable").index, own.recent, own.last]
        if own.year_ago and own.seasonal[0] not in errors:  # too young to have been tried
            self.order_.insert(0, own.seasonal[0])
        return self

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return first_known(frame, self.order_, self.typical_)


class Smoother(RegressorMixin, BaseEstimator):
    """A weighted sum of the recent means and the seasonal values, with other weights near the origin.

    `pasts` are by target, and the harness sets `target_name`.
    """

    def __init__(
        self, panel: Panel, pasts: Mapping[str, Pasts], aim: Aim, target_name: str | None = None
    ) -> None:
        self.panel = panel
        self.pasts = pasts
        self.aim = aim
        self.target_name = target_name

    @property
    def _pasts(self) -> Pasts:
        return self.pasts[self.target_name or next(iter(self.pasts))]

    def fit(self, frame: pd.DataFrame, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        """Rows that are zero because of a closure, or whose origin precedes all history, teach nothing."""
        history = {feature.name for pasts in self.pasts.values() for feature in pasts.features}
        dates = _names_of_the_date(self.panel)
        self.others_ = [name for name in frame if name not in history and name not in dates]
        self.closures_ = Closures.fit(frame[self.others_], y)
        kept = ~self.closures_.closed(frame)
        origins = self.panel.steps(frame) - column(frame, self.panel.AHEAD)
        has_past = kept & (origins > -self.panel.history)
        if has_past.any():
            kept = has_past
        y = y[kept]
        self.typical_ = float(np.median(y))
        self.size_ = float(np.mean(np.abs(y))) or 1.0
        rows = self._standardised(frame[kept])
        weights = rows.scale**self.aim.emphasis * (1 if sample_weight is None else sample_weight[kept])
        target = np.clip((y - rows.level) / rows.scale, -WILDEST, WILDEST)
        self._fit_relative(rows, target, weights / (weights.mean() or 1))
        return self

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        rows = self._standardised(frame)
        return np.where(self.closures_.closed(frame), 0, rows.level + rows.scale * self._relative(rows))

    def _standardised(self, frame: pd.DataFrame) -> Standardised:
        own = self._pasts.own
        coarser = self._pasts.coarser
        level = first_known(frame, [own.level, own.last, *(past.level for past in coarser)], self.typical_)
        size = (np.abs(level) + np.abs(first_known(frame, [own.recent, own.level], self.size_))) / 2
        scale = self._scale(np.fmax(size, column(frame, own.spread)))
        history = relative_to(frame, own, level, scale)
        for past in coarser:
            coarse = column(frame, past.level)
            history |= relative_to(frame, past, coarse, self._scale(np.abs(coarse)))
        return Standardised(frame, level, scale, history)

    def _scale(self, sizes: np.ndarray) -> np.ndarray:
        """Differences of logarithms are relative already."""
        return np.ones(len(sizes)) if self.aim.logged else np.maximum(sizes, 1e-3 * self.size_)

    def _fit_relative(self, rows: Standardised, target: np.ndarray, weights: np.ndarray) -> None:
        design, regimes = self._design(rows)
        own = self._pasts.own
        names = list(rows.history)
        prior = np.zeros(design.shape[1])
        prior[names.index(own.recent)] = 1
        begun = np.isfinite(column(rows.frame, own.level))  # the others' errors would swamp the fit
        young = begun & (regimes == 0)
        old = begun & (regimes == 1)
        self.slopes_ = [self._regressed(design[young], target[young], weights[young], prior)]
        if own.year_ago:  # until rows say otherwise, last year's values count for half
            prior = self.slopes_[0] / 2
            prior[[names.index(own.year_ago), names.index(own.seasonal[0])]] += 0.25
            self.slopes_.append(self._regressed(design[old], target[old], weights[old], prior))

    def _relative(self, rows: Standardised) -> np.ndarray:
        design, regimes = self._design(rows)
        return np.choose(regimes, [design @ slopes.astype(np.float32) for slopes in self.slopes_])

    def _design(self, rows: Standardised) -> tuple[np.ndarray, np.ndarray]:
        """The linear terms, and for each row 1 if it has last year's values and else 0."""
        terms = np.nan_to_num(np.column_stack([*rows.history.values(), np.ones(len(rows.level), np.float32)]))
        beyond_gap = np.maximum(column(rows.frame, self.panel.AHEAD) - self.panel.gap - 1, 0)
        nearness = np.nan_to_num(1 / (1 + 8 * beyond_gap / self.panel.horizon) - 0.3)
        regimes = np.isfinite(column(rows.frame, self._pasts.own.year_ago)).astype(int)
        return np.hstack([terms, terms * nearness[:, None]]), regimes

    def _regressed(
        self, design: np.ndarray, target: np.ndarray, weights: np.ndarray, prior: np.ndarray
    ) -> np.ndarray:
        """Ridge regression towards `prior`; for a quantile, by reweighting."""
        if not len(target):
            return prior
        design = design.astype(float)
        errors = target - design @ prior
        ridge = np.eye(len(prior)) * (np.mean(errors**2) + 1e-9) * (PRIOR_ROWS + PRIOR_SHARE * len(target))
        quantile = self.aim.quantile
        counted = weights
        for _ in range(1 if quantile is None else REWEIGHTINGS):
            weighted = design.T * counted
            change = np.linalg.solve(weighted @ design + ridge, weighted @ errors)
            if quantile is not None:
                left = errors - design @ change
                sizes = np.abs(left) / (np.abs(left).mean() or 1)
                counted = weights * 2 * np.where(left > 0, quantile, 1 - quantile) / np.maximum(sizes, 0.3)
        return prior + change
