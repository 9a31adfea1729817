"""Trees that correct the smoother, on all series at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from harness import Panel, Trees, profile
from harness_plugins.forecast.aims import Aim
from harness_plugins.forecast.calendars import Countries, from_easter, has_days, nearby
from harness_plugins.forecast.features import Pasts
from harness_plugins.forecast.smoother import Smoother, Standardised, column, relative_to

# Farther from a holiday than this, the distance is only another way to name the date.
DAYS_AFTER = 10
DAYS_BEFORE = 4
DAYS_BEFORE_EASTER = 15


class HistoryBooster(Smoother):
    """`booster` learns what the smoother gets wrong, from the history, the calendar and the other columns."""

    def __init__(
        self, panel: Panel, pasts: Mapping[str, Pasts], aim: Aim, booster: Any, target_name: str | None = None
    ) -> None:
        super().__init__(panel, pasts, aim, target_name)
        self.booster = booster

    def _fit_relative(self, rows: Standardised, target: np.ndarray, weights: np.ndarray) -> None:
        super()._fit_relative(rows, target, weights)
        smooth = super()._relative(rows)
        panel = self.panel
        frame = rows.frame
        static = frame[list(dict.fromkeys([*panel.keys, *panel.groupings]))]
        self.countries_ = Countries.of(panel, static, panel.steps(frame), target)
        self.view_ = Trees().fit(frame[self.others_], profile(frame[self.others_], {}))
        self.booster_ = clone(self.booster).fit(self._matrix(rows, smooth), target - smooth, weights)

    def _relative(self, rows: Standardised) -> np.ndarray:
        smooth = super()._relative(rows)
        return smooth + self.booster_.predict(self._matrix(rows, smooth))

    def _matrix(self, rows: Standardised, smooth: np.ndarray) -> np.ndarray:
        frame = rows.frame
        own = self._pasts.own
        columns = [*rows.history.values(), smooth, rows.level, column(frame, own.spread) / rows.scale]
        columns += [column(frame, feature.name) for feature in own.features if feature.stat == "age"]
        for past in self._pasts.covariates:
            usual = column(frame, past.level)
            columns += relative_to(frame, past, usual, np.where(usual == 0, 1, np.abs(usual))).values()
        if has_days(self.panel):
            columns += self._holidays(frame)
        return np.column_stack([np.array(columns, np.float32).T, self.view_.transform(frame)])

    def _holidays(self, frame: pd.DataFrame) -> list[np.ndarray]:
        panel = self.panel
        steps, places = np.unique(panel.steps(frame), return_inverse=True)
        after, before, before_easter = np.ceil(
            np.array([DAYS_AFTER, DAYS_BEFORE, DAYS_BEFORE_EASTER]) / max(panel.clock.days, 1)
        )
        found = [from_easter(panel, steps).clip(-before_easter - 1, after + 1)[places]]
        countries = self.countries_
        if countries:
            codes = 0
            values = [None]
            if countries.column:
                codes, values = pd.factorize(frame[countries.column], use_na_sentinel=False)
            near = [nearby(panel, countries.of_value(value), steps) for value in values]
            found.append(np.array([each.since for each in near]).clip(0, after)[codes, places])
            found.append(np.array([each.until for each in near]).clip(0, before)[codes, places])
        return found
