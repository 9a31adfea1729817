"""The log-linear model's terms: a level, a trend, the seasons and the holidays."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from harness import Panel
from harness_plugins.forecast.calendars import from_easter, has_days, nearby
from harness_plugins.forecast.terms import Curve, Factor, Slope, Term

DAYS_IN_YEAR = 365.25
# How many days before and after a holiday may differ, and the same for Easter with Whitsun.
HOLIDAY_DAYS = (2, 10)
EASTER_DAYS = (21, 60)


def _factor(values: np.ndarray | pd.Index, count: int) -> Factor:
    """`values` count from 0."""
    return Factor(np.asarray(values) + 1, count)


def _waves(years: np.ndarray, harmonics: Sequence[int]) -> Curve:
    angles = 2 * np.pi * np.outer(years, harmonics)
    return Curve(np.hstack([np.sin(angles), np.cos(angles)]))


def seasonal_terms(panel: Panel, steps: np.ndarray, *, span: int, fine: bool) -> dict[str, Term]:
    """The terms at `steps`, for a history of `span` steps. Those that are `fine` need many series to show."""
    clock = panel.clock
    terms: dict[str, Term] = {"level": Factor(np.ones(len(steps), int), 1, shrunk=False)}
    terms["trend"] = Slope(steps / span, clock.year if clock.year and span >= clock.year else 1)
    terms |= {f"cycle of {cycle}": _factor(steps % cycle, cycle) for cycle in clock.cycles if cycle < span}
    if clock.unit == "number":
        return terms
    dates = pd.DatetimeIndex(clock.times(steps))
    if fine and clock.days <= 1:
        terms["day of the month"] = _factor(dates.day - 1, 31)
    if not clock.year or span < clock.year:
        return terms
    years = steps * clock.days / DAYS_IN_YEAR
    if clock.year >= 12:
        terms["slow waves"] = _waves(years, (1, 2))
    if fine or not clock.cycles:
        terms["month"] = _factor(dates.month - 1, 12)
    if 1 < clock.days <= 7:
        terms["week"] = _factor(steps % clock.year, clock.year)
    if fine and clock.days <= 1:
        terms["quick waves"] = _waves(years, range(3, 9))
        terms["day of the year"] = _factor((dates.month - 1) * 31 + dates.day - 1, 12 * 31)
    if fine and has_days(panel):
        before, after = (int(days // max(clock.days, 1)) for days in EASTER_DAYS)
        offsets = from_easter(panel, steps) + before
        terms["Easter"] = _factor(
            np.where(offsets <= before + after, offsets, -1).clip(-1), before + after + 1
        )
    return terms


def holiday_terms(
    panel: Panel, steps: np.ndarray, countries: Sequence[str | None], names: pd.Index
) -> dict[str, Term]:
    """The terms for groups with the given `countries`, or for any groups of one country.

    `names` are the holidays that the training rows have had.
    """
    before, after = (max(1, int(days // max(panel.clock.days, 1))) for days in HOLIDAY_DAYS)
    width = before + after + 1
    offsets = []
    named = []
    for country in countries:
        near = nearby(panel, country, steps)
        coming = (near.until <= before) & (near.until < near.since)
        offset = np.where(coming, before - near.until, before + near.since)
        name = names.get_indexer(np.where(coming, near.next, near.last))
        offsets.append(np.where(offset < width, offset + 1, 0))
        named.append(np.where((offset < width) & (name >= 0), name * width + offset + 1, 0))
    terms: dict[str, Term] = {}
    if len(countries) > 1:
        terms["any holiday anywhere"] = Factor(np.array(offsets), width, shared=True)
        terms["this holiday anywhere"] = Factor(np.array(named), width * len(names), shared=True)
    terms["holiday"] = Factor((np.array(offsets) == before + 1).astype(int), 1)
    terms["near a holiday"] = Factor(np.array(offsets), width)
    terms["this holiday"] = Factor(np.array(named), width * len(names))
    return terms
