"""Public holidays: of the countries that a column's values name, or else of the one that fits best."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from dateutil.easter import easter

from harness import Panel

# The large economies, whose data most competitions use. Trying every country would find one by chance.
TRIED = (
    *("US", "GB", "DE", "FR", "JP", "CN", "IN", "BR", "RU", "CA", "AU", "IT"),
    *("ES", "KR", "MX", "ID", "TR", "NL", "PL", "SE", "ZA", "AR", "EC", "CH"),
)
CONVINCING = 4.0  # standard errors by which a country's holidays must stand out
NEIGHBOURS = 15  # days or weeks, against whose median each is measured
FAR = 99  # steps to a holiday, where there is none


@dataclass(frozen=True)
class Nearby:
    """For each step: how long ago the last holiday was, how soon the next is, and their names."""

    since: np.ndarray
    until: np.ndarray
    last: np.ndarray
    next: np.ndarray


def has_days(panel: Panel) -> bool:
    """Whether the steps are dates, and short enough for a holiday to show."""
    return panel.clock.unit == "microsecond" and panel.clock.days <= 7


def _ticks(panel: Panel, times: np.ndarray) -> np.ndarray:
    """Days; or steps, where those are longer."""
    return panel.clock.steps(times) if panel.clock.days > 1 else times.astype("datetime64[D]").astype(int)


def _years(times: np.ndarray) -> range:
    years = times.astype("datetime64[Y]").astype(int) + 1970
    return range(int(years.min()) - 1, int(years.max()) + 2)


@cache
def _holidays(country: str, years: range) -> tuple[np.ndarray, np.ndarray]:
    import holidays

    found = sorted(holidays.country_holidays(country, years=years, language="en_US").items())
    return np.array([day for day, _ in found], "datetime64[us]"), np.array([name for _, name in found], str)


def nearby(panel: Panel, country: str | None, steps: np.ndarray) -> Nearby:
    """The holidays of `country` around `steps`."""
    times = panel.clock.times(steps)
    days, names = _holidays(country, _years(times)) if country else (times[:0], np.array([], str))
    ticks = _ticks(panel, times)
    marks = np.concatenate([[ticks.min() - FAR], _ticks(panel, days), [ticks.max() + FAR]])
    marks = np.minimum(np.maximum.accumulate(marks), marks[-1])
    names = np.concatenate([[""], names, [""]])
    last = np.searchsorted(marks, ticks, "right") - 1
    since = np.minimum(ticks - marks[last], FAR)
    return Nearby(since, np.minimum(marks[last + 1] - ticks, FAR), names[last], names[last + 1])


def from_easter(panel: Panel, steps: np.ndarray) -> np.ndarray:
    """The days, or longer steps, since that year's Easter: a feast that moves by weeks in many lands."""
    times = panel.clock.times(steps)
    years = _years(times)
    sundays = np.array([easter(year) for year in years], "datetime64[us]")
    own = times.astype("datetime64[Y]").astype(int) + 1970 - years.start
    return _ticks(panel, times) - _ticks(panel, sundays)[own]


def _folded(name: object) -> str:
    return "".join(filter(str.isalpha, str(name).casefold()))


def _named_countries(values: pd.Series) -> dict[str, str]:
    """By value, if most are names of countries or all are their codes: a few match by chance."""
    from holidays.registry import COUNTRIES

    levels = values.dropna().unique()
    names = {_folded(entry[0]): entry[1] for entry in COUNTRIES.values()}
    named = {level: names[_folded(level)] for level in levels if _folded(level) in names}
    codes = {code: entry[1] for entry in COUNTRIES.values() for code in entry[1:]}
    found = named | {level: codes[level] for level in levels if level in codes}
    return found if len(found) == len(levels) or 2 * len(named) > len(levels) else {}


@dataclass(frozen=True)
class Countries:
    """Whose holidays each row has: by the value of `column`, or the same for all rows."""

    column: str | None
    by_value: dict[str, str]
    common: str | None = None

    @classmethod
    def of(cls, panel: Panel, series: pd.DataFrame, steps: np.ndarray, surprises: np.ndarray) -> Self:
        """`series` has the keys' values, and `surprises` what a model leaves unexplained at `steps`."""
        if not has_days(panel):
            return cls(None, {})
        for name, values in series.items():
            if values.dtype.kind != "f" and (named := _named_countries(values)):
                return cls(str(name), named)
        times = panel.clock.times(steps)
        day_of_year = (times - times.astype("datetime64[Y]")) // np.timedelta64(1, "D")
        telling = (day_of_year > 8) & (day_of_year < 355)  # the turn of the year is unusual everywhere
        if not telling.any():
            return cls(None, {})
        by_tick = pd.DataFrame({"step": steps, "surprise": surprises})[telling].groupby(
            _ticks(panel, times[telling])
        )
        means = by_tick["surprise"].mean()
        if panel.clock.days <= 1:
            means -= means.groupby(means.index % 7).transform("median")
        means -= means.rolling(NEIGHBOURS, center=True, min_periods=1).median()
        sizes = means.abs().rank().to_numpy()  # a holiday may raise sales or end them
        at = by_tick["step"].first().to_numpy()
        evidence = {country: _standing_out(sizes, nearby(panel, country, at).since == 0) for country in TRIED}
        best = max(evidence, key=evidence.__getitem__)
        return cls(None, {}, best if evidence[best] >= CONVINCING else None)

    def __bool__(self) -> bool:
        return bool(self.column or self.common)

    def of_value(self, value: object) -> str | None:
        return self.by_value.get(str(value), self.common)


def _standing_out(values: np.ndarray, marked: np.ndarray) -> float:
    if not marked.any() or marked.all() or not values.std():
        return 0.0
    return float(np.corrcoef(values, marked)[0, 1] * np.sqrt(len(values)))
