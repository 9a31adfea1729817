"""Aggregating up to each main row's time, at a cost that does not grow with the number of such times.

The times of a key's main rows cut its side rows into periods. Each period is aggregated once, and running
totals carry the results forward. Without a time, a key has one period.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from harness.features.sides.rows import NOW, TIME, SideRows
from harness.frames.queries import DAY, Database, Query, equal, fetch_columns, select
from harness.reading.dataset import ROW

MAX_COMPARED_PERIODS = 32  # per key: up to here, comparing a row with each is quicker than sorting
START = ("start",)
IS_END = ("is end",)


@dataclass(frozen=True)
class Periods:
    """A period is known by the key and NOW, its end."""

    main: Query
    keys: Sequence[Any]
    is_cut: bool
    all: Query  # one row for each period
    rows: Query  # the side rows that count, each with its period

    @classmethod
    def of(cls, database: Database, side: SideRows, main_rows: Query, awaited: Sequence[str] = ()) -> Self:
        """A side row counts only once its dates `awaited` have passed as well."""
        main = side.main(database, main_rows)
        period = main.columns([*side.keys, NOW])
        filled = " AND ".join(f"{column} IS NOT NULL" for column in period.values())
        periods = select(period, f"{main} WHERE {filled}", group_by=list(period.values()))
        rows = side.query(database)
        if awaited:
            # A date that has only its day may be from that day's last microsecond.
            moments = [f"{rows[name]} + {DAY} - 1" if side.is_daily(name) else rows[name] for name in awaited]
            known = f"greatest({rows[TIME]}, {', '.join(moments)})"
            rows = select(rows.columns() | {TIME: known}, f"{rows} WHERE {rows[TIME]} IS NOT NULL")
        if not side.is_cut:
            source = f"{rows} JOIN {periods} ON {equal(rows, periods, side.keys)}"
            placed = select(rows.columns() | {NOW: periods[NOW]}, source)
        elif _most_per_key(database, periods, side.keys) <= MAX_COMPARED_PERIODS:
            placed = _placed_by_comparing(rows, periods, side.keys)
        else:
            placed = _placed_by_sorting(rows, periods, side.keys)
        return cls(main=main, keys=side.keys, is_cut=side.is_cut, all=periods, rows=placed)

    @property
    def labels(self) -> list[Any]:
        return [*self.keys, NOW]

    def grouped(self, rows: Query, values: Mapping[Any, str], also: Sequence[Any] = ()) -> Query:
        """`values`, which aggregate `rows`, by period and by the columns `also`."""
        groups = rows.columns([*self.labels, *also])
        return select(groups | dict(values), rows, group_by=list(groups.values()))

    def complete(self, grouped: Query) -> Query:
        """`grouped`, with a row of blanks for each period that it lacks: totals must reach those too."""
        if not self.is_cut:
            return grouped
        source = f"{self.all} LEFT JOIN {grouped} ON {equal(self.all, grouped, self.labels)}"
        return select(grouped.columns() | self.all.columns(), source)

    def so_far(self, rows: Query, function: str, *values: str, also: Sequence[Any] = ()) -> str:
        """The aggregate `function` of `values` over a row's period and those before it."""
        if not self.is_cut:
            return values[0]
        partition = ", ".join(rows[label] for label in [*self.keys, *also])
        window = f"PARTITION BY {partition} ORDER BY {rows[NOW]} ROWS UNBOUNDED PRECEDING"
        return f"{function}({', '.join(values)}) OVER ({window})"

    def by_main_row(self, totals: Query, values: Mapping[Any, str]) -> Query:
        """ROW and `values`, which may read `main` and `totals`, for every main row."""
        source = f"{self.main} LEFT JOIN {totals} ON {equal(self.main, totals, self.labels)}"
        return select({ROW: self.main[ROW], **values}, source)


def _most_per_key(database: Database, periods: Query, keys: Sequence[Any]) -> int:
    counts = select({"n": "count(*)"}, periods, group_by=[periods[key] for key in keys])
    return fetch_columns(database, select({"most": f"max({counts['n']})"}, counts))["most"][0] or 0


def _placed_by_comparing(rows: Query, periods: Query, keys: Sequence[Any]) -> Query:
    window = f"PARTITION BY {', '.join(periods[key] for key in keys)} ORDER BY {periods[NOW]}"
    spans = select(periods.columns() | {START: f"lag({periods[NOW]}, 1, -1e300) OVER ({window})"}, periods)
    within = f"{rows[TIME]} >= {spans[START]} AND {rows[TIME]} < {spans[NOW]}"
    source = f"{rows} JOIN {spans} ON {equal(rows, spans, keys)} AND {within}"
    return select(rows.columns() | {NOW: spans[NOW]}, source)


def _placed_by_sorting(rows: Query, periods: Query, keys: Sequence[Any]) -> Query:
    """Side rows and periods' ends in one list, latest first: a row takes the end last seen above it."""
    side = select(rows.columns() | {NOW: "CAST(NULL AS DOUBLE)"}, f"{rows} WHERE {rows[TIME]} IS NOT NULL")
    # Spark's optimiser fails on a union that selects one column twice, hence the sum.
    end = periods.columns() | {TIME: f"{periods[NOW]} + 0"}
    ends = select(dict.fromkeys(side.labels, "NULL") | end, periods)
    both = Query(f"{side.sql} UNION ALL {ends.sql}", side.labels)
    order = f"{both[TIME]} DESC, {both[NOW]} NULLS FIRST"
    window = f"PARTITION BY {', '.join(both[key] for key in keys)} ORDER BY {order} ROWS UNBOUNDED PRECEDING"
    marked = select(
        both.columns() | {NOW: f"min({both[NOW]}) OVER ({window})", IS_END: f"{both[NOW]} IS NOT NULL"}, both
    )
    counting = f"NOT {marked[IS_END]} AND {marked[NOW]} IS NOT NULL"
    return select(marked.columns(side.labels), f"{marked} WHERE {counting}")
