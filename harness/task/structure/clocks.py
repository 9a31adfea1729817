"""The ways in which a column can tell the time: as dates, as numbers, or as labels such as 2021-03."""

import numpy as np
import pandas as pd

from harness.frames.columns import numbers

YEARS = (1900, 2040)
UNIX_SECONDS = (3e8, 4e9)  # 1979 to 2096
UNIX_SECONDS_IN_2000 = 946_684_800
SPREADSHEET_DAYS = (25_000, 60_000)  # 1968 to 2064
YEAR = r"(?:19|20)\d\d"
YEAR_THEN_PERIOD = rf"^(?:FY)?(?P<year>{YEAR})[-_/. ]?[-_/. MQWH](?P<period>\d\d?)$"
PERIOD_THEN_YEAR = rf"^[MQWH]?(?P<period>\d\d?)[-_/. ](?P<year>{YEAR})$"
NUMBERED_PERIOD = r"(?i)^(?:day|week|wk|month|quarter|year|season|period)[-_ ]?\d+$"
MONTH_FORMATS = (
    *("%b %Y", "%B %Y", "%b-%Y", "%B-%Y", "%b-%y", "%b %y", "%b%Y", "%b%y", "%Y-%b", "%Y %b", "%Y %B"),
    *("%b", "%B"),
)
MONTH_NAME = r"(?i)^(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
LONG_CYCLES = (23, 24, 31, 52, 53, 365, 366)  # where hours, days and weeks end


def as_times(values: pd.Series) -> np.ndarray | None:
    """Numbers in the order of time, NaN for a blank. None for words that name no periods."""
    if values.dtype.kind in "fM":
        return numbers(values)
    first = values.dropna().iloc[:1]
    if first.empty or _months(first) is None:  # spares the work on any other category
        return None
    positions, labels = pd.factorize(values)
    months = _months(pd.Series(labels))
    return None if months is None else np.append(months, np.nan)[positions]


def _months(labels: pd.Series) -> np.ndarray | None:
    """Periods counted from year 0. They are months, unless the labels count quarters or weeks."""
    if labels.str.contains(NUMBERED_PERIOD).all():
        return labels.str.extract(r"(\d+)")[0].to_numpy(float)
    if not labels.str.contains(rf"{MONTH_NAME}|\d\d").all():
        return None
    for pattern in (YEAR_THEN_PERIOD, PERIOD_THEN_YEAR):
        parts = labels.str.upper().str.extract(pattern).astype(float)
        if parts["year"].notna().all():
            return (parts["year"] * max(parts["period"].max(), 1) + parts["period"]).to_numpy()
    for spelling in MONTH_FORMATS:
        dates = pd.to_datetime(labels, format=spelling, errors="coerce")
        if dates.notna().all():
            years = dates.dt.year if "%y" in spelling.lower() else 0
            return (years * 12 + dates.dt.month).to_numpy(float)
    return None


def within_years(years: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """One count of periods, from a column of years and a column of months, weeks or days."""
    return years * (np.fmax.reduce(periods) - np.fmin.reduce(periods) + 1) + periods


def as_days(values: pd.Series) -> np.ndarray | None:
    """Days since 2000, of dates or of Unix times. None for any other column."""
    if values.dtype.kind == "M":
        return numbers(values)
    seconds = _unix_seconds(values.to_numpy()) if values.dtype.kind == "f" else None
    return None if seconds is None else (seconds - UNIX_SECONDS_IN_2000) / 86_400


def _unix_seconds(values: np.ndarray) -> np.ndarray | None:
    for per_second in (1, 1e3, 1e6, 1e9):
        if _lie_within(values, per_second * UNIX_SECONDS[0], per_second * UNIX_SECONDS[1]):
            return values / per_second
    return None


def _lie_within(values: np.ndarray, lowest: float, highest: float) -> bool:
    return bool(lowest <= np.fmin.reduce(values) and np.fmax.reduce(values) <= highest)


def is_calendar(values: np.ndarray) -> bool:
    """Whether numbers can hardly be anything but times: years, 202103, 20210331, or Unix minutes."""
    moments = np.unique(values)
    if (moments % 1).any():
        return False
    if _lie_within(moments, *YEARS):
        return 2 * len(moments) <= len(values)
    seconds = _unix_seconds(moments)
    if seconds is not None:
        return not (seconds % 60).any()
    if _lie_within(moments, 1900_01_01, 2100_12_31) and _lie_within(moments % 100, 1, 31):
        moments = moments // 100
    most = 53 if np.ptp(moments // 100) else 12  # within one year, weeks could as well be ids
    return _lie_within(moments // 100, *YEARS) and _lie_within(moments % 100, 1, most)


def goes_round(values: np.ndarray) -> bool:
    """Whether numbers start over, as months and hours do."""
    steps = np.diff(values)
    has_range = values.min() >= 0 and (values.max() <= 12 or values.max() in LONG_CYCLES)
    return bool(has_range and (steps > 0).any() and (steps < 0).any())


def could_be_clock(values: np.ndarray) -> bool:
    """Whether numbers have the size of Unix or spreadsheet times, or count off steps from the start."""
    if _unix_seconds(values) is not None or _lie_within(values, *SPREADSHEET_DAYS):
        return True
    moments = np.unique(values)
    return not (moments % 1).any() and moments[0] <= moments[-1] / 10
