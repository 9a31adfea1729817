"""Which of a side table's columns is its time, and which of the main rows' it must precede."""

import pandas as pd

from harness.task.structure.links.evidence import Sample
from harness.task.structure.links.notations import as_dates

MOSTLY_FILLED = 0.9
LEAST_EARLIER = 0.1  # the share of side rows that precede a date, for it to be the main rows' time
ANOTHER_ERA = pd.Timedelta(days=5 * 365)  # such as a date of birth beside purchases


def dates(rows: Sample) -> dict[str, pd.Series]:
    """The times in any notation that most rows have, earliest first."""
    found = {name: rows.frame[name] for name, kind in rows.kinds.items() if kind == "date"}
    found |= {name: as_dates(rows.frame[name], notation) for name, notation in rows.notations.items()}
    shares = {name: values.notna().mean() for name, values in found.items()}
    filled = [name for name in found if shares[name] >= MOSTLY_FILLED * max(shares.values()) > 0]
    return {name: found[name].dropna() for name in sorted(filled, key=lambda name: found[name].median())}


def side_time(candidates: dict[str, pd.Series], rows: Sample, key: list[str]) -> str | None:
    """A row is there from its earliest date on. One that all rows of a key share is the key's own."""
    by_key = rows.frame.groupby(key)
    varying = [name for name in candidates if (by_key[name].nunique() > 1).any()]
    names = varying or list(candidates)
    recent = {name: candidates[name] for name in names}
    recent = {name: values for name, values in recent.items() if not long_before(values, recent[names[-1]])}
    return next(iter(_plainest(recent, rows)), None)


def _plainest(candidates: dict[str, pd.Series], rows: Sample) -> dict[str, pd.Series]:
    """Dates go before times in other notations."""
    return {name: values for name, values in candidates.items() if name not in rows.notations} or candidates


def main_time(
    side: pd.Series, main: Sample, own: dict[str, pd.Series], joined: dict[str, pd.Series]
) -> str | None:
    """The earliest date with side rows before it, from the rows' `own` columns if possible."""
    own = _plainest({name: values for name, values in own.items() if not long_before(values, side)}, main)
    for name, values in (own or joined).items():
        if (side < values.median()).mean() >= LEAST_EARLIER:
            return name
    return next(reversed(own), None)


def long_before(first: pd.Series, second: pd.Series) -> bool:
    """Whether the dates `first` are of another era."""
    return bool(first.quantile(0.9) + ANOTHER_ERA < second.quantile(0.1))
