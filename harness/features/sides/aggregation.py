"""An `Aggregate` as a step: which columns get which statistics, and which levels are counted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, zip_longest
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from harness.base.errors import InputError, suggest
from harness.base.files import digest
from harness.base.fingerprint import Salt, fingerprint
from harness.features.sides import statistics
from harness.features.sides.periods import Periods
from harness.features.sides.steps import SideStep
from harness.frames.columns import spelt
from harness.frames.queries import DAY, Database, Query, fetch_columns, select
from harness.reading.dataset import ROW, Kind
from harness.specs import Aggregate, names

GRADES = 30  # whole numbers within such a span are levels as well
GLANCED_ROWS = 2000
MAX_SUMMED = 2  # numbers that are summed by level
MAX_PAIRED_DATES = 4
MAX_LEVEL_LETTERS = 60
PARSED = "_number"
STATISTICS = ("count", "mean", "min", "max", "sum", "std", "nunique", "mode", "latest", "intervals")


@dataclass(frozen=True)
class Roles:
    """What the rows that count turned out to hold."""

    numbers: list[str]
    times: list[str]  # dates, and a number that is the rows' time
    summed: list[str]
    levels: dict[str, list[Any]]  # each category's counted levels; perhaps none


@dataclass(frozen=True)
class Aggregation(SideStep):
    feature: Aggregate
    roles: Roles | None = None

    @property
    def stats(self) -> list[str]:
        stats = list(STATISTICS) if self.feature.stats is None else names(self.feature.stats)
        for name in stats:
            if name not in STATISTICS:
                raise InputError(f"there is no statistic {name!r}. {suggest(name, STATISTICS)}")
        return stats

    @property
    def kinds(self) -> dict[str, Kind]:
        """The columns to aggregate. Unless they are named, a table's own row numbers are left out."""
        kinds = self.rows.kinds
        if self.feature.columns is None:
            origins = self.rows.origins
            serials = [
                name for name, (link, own) in origins.items() if own in self.rows.tables.file(link).serials
            ]
            return {name: kind for name, kind in kinds.items() if name not in serials}
        for name in names(self.feature.columns):
            if name not in kinds:
                table = self.rows.link.table
                raise InputError(f"{table} has no column {name!r} beside its key. {suggest(name, kinds)}")
        return {name: kinds[name] for name in names(self.feature.columns)}

    @property
    def parse(self) -> dict[str, Callable[[pd.Series], Any]]:
        """The rows' time needs no parser, even if it looks like an amount, as `week 3` does."""
        return {name: each for name, each in self.feature.parse.items() if name != self.rows.link.time}

    def key(self, digests: Mapping[str, str], salt: Salt) -> str:
        return digest(super().key(digests, salt), fingerprint(self.feature, salt=salt))

    def prepared(self, database: Database, main: Query) -> Self:
        if self.roles is not None:
            return self
        # Only the rows that count are looked at, so that later ones change nothing.
        rows = Periods.of(database, self.rows, main).rows
        kinds = self.kinds
        times = [name for name, kind in kinds.items() if kind == "date" or name == self.rows.link.time]
        numbers = [name for name, kind in kinds.items() if kind == "number" and name not in times]
        codes = self._codes(database, rows, numbers)
        categories = [name for name, kind in kinds.items() if kind not in ("number", "date")]
        own = self.rows.tables.values(self.rows.link)
        amounts = [name for name in numbers if name in own and not self._is_code(name)]
        parsed = [f"{name}{PARSED}" for name in self.parse]
        roles = Roles(
            numbers=[*numbers, *parsed],
            times=times,
            summed=[*amounts, *parsed][:MAX_SUMMED] if "sum" in self.stats else [],
            levels=self._commonest(database, rows, [*categories, *codes]),
        )
        return replace(self, roles=roles)

    def _codes(self, database: Database, rows: Query, numbers: list[str]) -> list[str]:
        """The numbers that also name things: grades, and whole numbers that the file uses as codes."""
        if not numbers or not (self.feature.levels or {"nunique", "mode"} & set(self.stats)):
            return []
        # A few rows rule out most columns.
        head = select(rows.columns(numbers), f"{rows} LIMIT {GLANCED_ROWS}")
        spans = _whole_spans(database, rows, list(_whole_spans(database, head, numbers)))
        return [name for name, span in spans.items() if self._is_code(name) or 1 < span <= GRADES]

    def _is_code(self, name: str) -> bool:
        link, column = self.rows.origins[name]
        tables = self.rows.tables
        is_key = any(each.to == link.name and column in each.on for each in tables.links.values())
        return is_key or column in tables.file(link).codes

    def _commonest(self, database: Database, rows: Query, categories: list[str]) -> dict[str, list[Any]]:
        """The columns take turns, so that each gets its share of the levels."""
        ranked = []
        for name in categories if self.feature.levels else ():
            counts = select(
                {"level": rows[name], "n": "count(*)"},
                f"{rows} WHERE {rows[name]} IS NOT NULL",
                group_by=[rows[name]],
            )
            top = f"{counts} ORDER BY {counts['n']} DESC, {counts['level']} LIMIT {self.feature.levels:d}"
            found = fetch_columns(database, select(counts.columns(), top))
            order = sorted(zip(found["n"], found["level"], strict=True), key=lambda pair: (-pair[0], pair[1]))
            ranked.append([(name, level) for _, level in order])
        turns = [pair for turn in zip_longest(*ranked) for pair in turn if pair][: self.feature.levels]
        return {name: [level for column, level in turns if column == name] for name in categories}

    def queries(self, database: Database, main: Query) -> list[Query]:
        roles = self.roles
        assert roles is not None
        stats = self.stats
        kinds = self.kinds
        periods = Periods.of(database, self.rows, main)
        rows = self._with_parsed(database, periods.rows)
        periods = replace(periods, rows=rows)
        times = {name: kinds[name] for name in roles.times if "intervals" in stats}
        queries = self._numbers(database, main, periods, roles.numbers, times)
        for name, levels in roles.levels.items():
            common = _ranks(database, levels, kinds[name])
            summed = [each for each in roles.summed if each not in (name, f"{name}{PARSED}")]
            queries.append(statistics.levels(periods, name, kinds[name], common, _words(levels), summed))
        current = {name: kind for name, kind in kinds.items() if name not in roles.times}
        if self.rows.timed and current:
            queries.append(statistics.latest(periods, current))
        wanted = [self._wanted(query) for query in queries]
        return [query for query in wanted if len(query.labels) > 1]

    def _numbers(
        self, database: Database, main: Query, periods: Periods, numbers: list[str], times: dict[str, Kind]
    ) -> list[Query]:
        """A row's later dates, such as that of its delivery, count only once they have passed too."""

        def later(*dates: str) -> tuple[str, ...]:
            return tuple(name for name in dates if name in self.rows.later)

        dates = [name for name in times if times[name] == "date"]
        pairs = list(combinations(dates[:MAX_PAIRED_DATES], 2))
        queries = []
        for awaited in dict.fromkeys([(), *map(later, dates), *(later(*pair) for pair in pairs)]):
            known = Periods.of(database, self.rows, main, awaited) if awaited else periods
            rows = known.rows
            values = {} if awaited else {name: rows[name] for name in numbers}
            for first, second in pairs:
                if later(first, second) == awaited:
                    values[f"{first}_to_{second}"] = f"({rows[second]} - {rows[first]}) / {DAY}"
            own = {name: kind for name, kind in times.items() if later(name) == awaited}
            queries.append(statistics.numbers(known, values, own, self.rows.clock, counted=not awaited))
        return queries

    def _with_parsed(self, database: Database, rows: Query) -> Query:
        """Each different cell is parsed once, in this process."""
        for name, parse in self.parse.items():
            if self.rows.kinds.get(name, "number") in ("number", "date"):
                raise InputError(f"`parse` names {name!r}, which is no side column of words.")
            different = select({name: rows[name]}, f"{rows} WHERE {rows[name]} IS NOT NULL", [rows[name]])
            cells = database.fetch(different).column(0).cast(pa.string())
            numbers = pa.array(np.asarray(parse(cells.to_pandas()), float), from_pandas=True)
            known = database.load(
                pa.table({"cell": cells, "n": numbers}), {"cell": "category", "n": "number"}
            )
            source = f"{rows} LEFT JOIN {known} ON {rows[name]} = {known['cell']}"
            rows = select(rows.columns() | {f"{name}{PARSED}": known["n"]}, source)
        return rows

    def _wanted(self, query: Query) -> Query:
        """The columns that `stats` asks for, under their final names."""
        columns = {ROW: query[ROW]}
        for name, statistic in query.labels[1:]:
            if statistic in self.stats:
                columns[f"{self.feature.prefix or self.name}.{name}"] = query[name, statistic]
        return select(columns, query)

    def finished(self, name: str, values: pa.ChunkedArray) -> pd.Series:
        """Numbers are rounded to the models' precision, which hides the order in which they were added."""
        column = super().finished(
            name, values if pa.types.is_string(values.type) else values.cast(pa.float64())
        )
        return column.astype("float32").astype(float) if column.dtype.kind == "f" else column


def _whole_spans(database: Database, rows: Query, numbers: list[str]) -> dict[str, float]:
    """From least to greatest, for those of `numbers` that hold no fraction."""
    facts = {}
    for name in numbers:
        facts[name, "span"] = f"coalesce(max({rows[name]}) - min({rows[name]}), 0)"
        facts[name, "fraction"] = f"max(abs({rows[name]} - round({rows[name]})))"
    found = fetch_columns(database, select(facts, rows)) if numbers else {}
    return {name: found[name, "span"][0] for name in numbers if not found[name, "fraction"][0]}


def _ranks(database: Database, levels: list[Any], kind: Kind) -> Query:
    table = pa.table(
        {
            "level": pa.array(levels, pa.float64() if kind == "number" else pa.string()),
            "rank": pa.array(range(len(levels)), pa.float64()),
        }
    )
    return database.load(table, {"level": kind, "rank": "number"})


def _words(levels: list[Any]) -> list[str]:
    """Levels as they appear in column names. A long one is cut, and numbered to stay distinct."""
    words = map(spelt, levels)
    return [w if len(w) <= MAX_LEVEL_LETTERS else f"{w[:MAX_LEVEL_LETTERS]}#{n}" for n, w in enumerate(words)]
