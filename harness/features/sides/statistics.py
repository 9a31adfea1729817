"""The queries behind an `Aggregate`.

Each gives ROW and some columns for every main row. A column's label is its name and its statistic.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.features.sides.periods import Periods
from harness.features.sides.rows import CLOCK, NOW, TIME
from harness.frames.queries import DAY, Query, as_text, equal, select
from harness.reading.dataset import Kind

COUNT = ("count",)
LEVEL = ("level",)
RANK = ("rank",)
SEEN = ("seen",)  # a level's rows so far
NEW = ("new",)
MODE = ("mode",)


def numbers(
    periods: Periods, values: Mapping[str, str], times: Mapping[str, Kind], clock: Kind | None, counted: bool
) -> Query:
    """Statistics of the expressions `values` and of the columns `times`, and the rows' count if `counted`.

    Dates are in days. A time of the same kind as the main rows' `clock` is given as the interval to that.
    """
    rows = periods.rows
    units = {name: DAY if kind == "date" else "1e0" for name, kind in times.items()}
    values = {**values, **{name: f"{rows[name]} / {unit}" for name, unit in units.items()}}
    functions = ("count", "sum", "min", "max", "var_pop")
    parts = {(name, each): f"{each}({value})" for name, value in values.items() for each in functions}
    totals = _totals(periods, periods.complete(periods.grouped(rows, {COUNT: "count(*)"} | parts)), values)
    columns = {("count", "count"): f"coalesce({totals[COUNT]}, 0)"} if counted else {}
    for name in values:
        count, total, least, most, squares = (totals[name, each] for each in functions)
        mean = f"{total} / nullif({count}, 0)"
        others = f"nullif({count} - 1, 0)"
        if name in times:
            found = {"first": least, "mean": mean, "last": most}
            if times[name] == clock:
                now = f"{periods.main[CLOCK]} / {units[name]}"
                found = {f"since_{word}": f"{now} - {moment}" for word, moment in found.items()}
            found |= {"span": f"{most} - {least}", "gap": f"({most} - {least}) / {others}"}
            columns |= {(f"{name}_{word}", "intervals"): value for word, value in found.items()}
        else:
            spread = f"CASE WHEN {least} = {most} THEN 0e0 ELSE abs({squares}) END"
            found = {"mean": mean, "min": least, "max": most, "sum": f"coalesce({total}, 0)"}
            found["std"] = f"sqrt({spread} / {others})"
            columns |= {(f"{name}_{word}", word): value for word, value in found.items()}
    return periods.by_main_row(totals, columns)


def _totals(periods: Periods, parts: Query, names: Mapping[str, str]) -> Query:
    """Running totals. Under "var_pop" they hold the sum of squared distances from the mean."""
    centred = parts
    if periods.is_cut:
        # Distances are taken from a key's first mean, which keeps large numbers from losing their digits.
        firsts = {}
        for name in names:
            when = f"CASE WHEN {parts[name, 'count']} > 0 THEN {parts[NOW]} END"
            firsts[name, "centre"] = periods.so_far(parts, "min_by", _mean(parts, name), when)
        centred = select(parts.columns() | firsts, parts)

    def so_far(function: str, value: str) -> str:
        return periods.so_far(centred, function, value)

    totals = centred.columns(periods.labels) | {COUNT: so_far("sum", centred[COUNT])}
    for name in names:
        count = centred[name, "count"]
        totals[name, "count"] = so_far("sum", count)
        totals |= {(name, each): so_far(each, centred[name, each]) for each in ("sum", "min", "max")}
        totals[name, "var_pop"] = so_far("sum", f"{count} * {centred[name, 'var_pop']}")
        if periods.is_cut:
            distance = f"({_mean(centred, name)} - {centred[name, 'centre']})"
            between = so_far("sum", f"{count} * {distance} * {distance}")
            shift = f"pow({so_far('sum', f'{count} * {distance}')}, 2) / nullif({totals[name, 'count']}, 0)"
            totals[name, "var_pop"] += f" + {between} - {shift}"
    return select(totals, centred)


def _mean(parts: Query, name: str) -> str:
    return f"{parts[name, 'sum']} / nullif({parts[name, 'count']}, 0)"


def levels(
    periods: Periods, name: str, kind: Kind, common: Query, words: Sequence[str], summed: Sequence[str]
) -> Query:
    """How many levels the column `name` has, its commonest, and the counts and sums of those in `common`.

    `common` has each `level` with its `rank`, which is its place in `words`.
    """
    rows = periods.rows
    filled = select(rows.columns() | {LEVEL: rows[name]}, f"{rows} WHERE {rows[name]} IS NOT NULL")
    sums = {column: f"sum({filled[column]})" for column in summed}
    pairs = periods.grouped(filled, {COUNT: "count(*)"} | sums, also=[LEVEL])
    ranks = {RANK: common["rank"], SEEN: periods.so_far(pairs, "sum", pairs[COUNT], also=[LEVEL])}
    ranked = select(
        pairs.columns() | ranks, f"{pairs} LEFT JOIN {common} ON {pairs[LEVEL]} = {common['level']}"
    )
    # Counts only grow, so the level with the highest count so far is the commonest.
    parts: dict[Any, str] = {
        NEW: f"count(CASE WHEN {ranked[SEEN]} = {ranked[COUNT]} THEN 1 END)",
        SEEN: f"max({ranked[SEEN]})",
        MODE: f"max_by({ranked[LEVEL]}, ({ranked[SEEN]}, {ranked[LEVEL]}))",
    }
    tallies = {}
    for rank, word in enumerate(words):
        total = f"sum(CASE WHEN {ranked[RANK]} = {rank} THEN CAST({{}} AS DOUBLE) END)"
        tallies[f"{name}={word}_count", "count"] = total.format(ranked[COUNT])
        tallies |= {(f"{name}={word}_{each}_sum", "sum"): total.format(ranked[each]) for each in summed}
    grouped = periods.complete(periods.grouped(ranked, parts | tallies))
    order = f"CASE WHEN {grouped[SEEN]} IS NOT NULL THEN ({grouped[SEEN]}, {grouped[MODE]}) END"
    running = {label: periods.so_far(grouped, "sum", grouped[label]) for label in [NEW, *tallies]}
    running[MODE] = periods.so_far(grouped, "max_by", grouped[MODE], order)
    totals = select(grouped.columns(periods.labels) | running, grouped)
    columns = {
        (f"{name}_nunique", "nunique"): f"coalesce({totals[NEW]}, 0)",
        (f"{name}_mode", "mode"): as_text(totals[MODE]) if kind == "number" else totals[MODE],
    }
    return periods.by_main_row(
        totals, columns | {label: f"coalesce({totals[label]}, 0)" for label in tallies}
    )


def latest(periods: Periods, kinds: Mapping[str, Kind]) -> Query:
    """The latest row's values. Of rows with the same time: the mean of a number, the last of the words."""
    rows = periods.rows
    ends = periods.complete(periods.grouped(rows, {TIME: f"max({rows[TIME]})"}))
    lasts = select(ends.columns() | {TIME: periods.so_far(ends, "max", ends[TIME])}, ends)
    values = {name: f"{'avg' if kind == 'number' else 'max'}({rows[name]})" for name, kind in kinds.items()}
    moment = [*periods.keys, TIME]
    source = f"{rows} JOIN {ends} ON {equal(rows, ends, moment)}"
    found = select(rows.columns(moment) | values, source, group_by=[rows[label] for label in moment])
    carried = select(
        lasts.columns(periods.labels) | found.columns(list(kinds)),
        f"{lasts} JOIN {found} ON {equal(lasts, found, moment)}",
    )
    return periods.by_main_row(carried, {(f"{name}_latest", "latest"): carried[name] for name in kinds})
