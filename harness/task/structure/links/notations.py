"""Times that are not stored as dates: 2021-03, Q1 2021, 20210331, week 3, or seconds since 1970."""

import pandas as pd

from harness.frames.columns import spelt
from harness.task.structure import clocks

UNIX = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}  # microseconds to a unit
UNIX_SECONDS = (8e8, 1.95e9)  # 1995 to 2031; ten-digit codes spread further
NUMBERED = "numbered"  # periods without a place in the calendar
MONTHS = {"month": 1, "quarter": 3, "half": 6}
INSTANT = pd.Timedelta(microseconds=1)
EPOCH = pd.Timestamp(0)


def notation_of(values: pd.Series, is_time: bool = False) -> str | None:
    """How a column writes times, if it does. Years and numbered periods count only if it `is_time`."""
    values = values.dropna().drop_duplicates()
    if values.empty or values.dtype.kind == "M":
        return None
    if values.dtype.kind == "f":
        return _of_numbers(values, is_time)
    if clocks.as_times(values) is None:
        return None
    if values.str.contains(clocks.NUMBERED_PERIOD).all():
        return NUMBERED if is_time else None
    parts = _years_and_periods(values)
    if parts["year"].notna().all():
        letters = {"Q": "quarter", "H": "half", "W": "week"}
        marked = (name for letter, name in letters.items() if values.str.contains(letter, case=False).all())
        return next(marked, "month" if parts["period"].max() <= 12 else "week")
    dated = [spelling for spelling in clocks.MONTH_FORMATS if "%y" in spelling.lower()]
    return next((spelling for spelling in dated if _parsed(values, spelling).notna().all()), None)


def _of_numbers(values: pd.Series, is_time: bool) -> str | None:
    for unit, microseconds in UNIX.items():
        if (values * microseconds / 1e6).between(*UNIX_SECONDS).all():
            return unit
    for spelling, scale in {"%Y%m%d": 10_000, "%Y%m": 100, "%Y": 1}.items():
        fits = (is_time or scale > 1) and (values // scale).between(*clocks.YEARS).all()
        if fits and _parsed(values, spelling).notna().all():
            return spelling
    return None


def as_dates(values: pd.Series, notation: str | None, last: bool = False) -> pd.Series:
    """The first moment of each value's period, or the `last`. Without a notation, the values themselves."""
    if notation is None:
        return values
    if notation in UNIX:
        return pd.to_datetime(values * UNIX[notation], unit="us")
    positions, different = pd.factorize(values)
    first, length = _periods(pd.Series(different), notation)
    moments = first + length - INSTANT if last else first
    return moments.astype("datetime64[us]").reindex(positions).set_axis(values.index)


def _periods(values: pd.Series, notation: str) -> tuple[pd.Series, pd.DateOffset]:
    """Their first moments, and their length."""
    if notation == NUMBERED:
        days = values.astype("str").str.extract(r"(\d+)")[0].astype(float)
        return EPOCH + pd.to_timedelta(days, unit="D"), pd.DateOffset(days=1)
    if "%" in notation:
        unit = {"%Y%m%d": "days", "%Y": "years"}.get(notation, "months")
        return _parsed(values, notation), pd.DateOffset(**{unit: 1})
    parts = _years_and_periods(values)
    if notation == "week":
        fourth = _parsed(parts["year"] * 10_000 + 104, "%Y%m%d")  # always in the first ISO week
        days = 7 * (parts["period"] - 1) - fourth.dt.weekday
        return fourth + pd.to_timedelta(days, unit="D"), pd.DateOffset(days=7)
    months = (parts["period"] - 1) * MONTHS[notation] + 1
    return _parsed(parts["year"] * 100 + months, "%Y%m"), pd.DateOffset(months=MONTHS[notation])


def _years_and_periods(labels: pd.Series) -> pd.DataFrame:
    labels = labels.astype("str").str.upper()
    parts = labels.str.extract(clocks.YEAR_THEN_PERIOD).astype(float)
    return parts.fillna(labels.str.extract(clocks.PERIOD_THEN_YEAR).astype(float))


def _parsed(values: pd.Series, spelling: str) -> pd.Series:
    return pd.to_datetime(values.map(spelt).astype("str"), format=spelling, errors="coerce")
