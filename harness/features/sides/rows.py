"""The side rows that belong to a main row's key, with the columns that further tables add to them."""

from dataclasses import dataclass
from functools import cached_property

from harness.features.sides.moments import with_date
from harness.frames.queries import DAY, Database, Query, comparable, midnight, select
from harness.reading.dataset import ROW, Kind
from harness.task.structure.links import Link, SideTables
from harness.task.structure.links.evidence import our_key

# Labels that no user's column can have.
TIME = ("time",)  # a side row's
NOW = ("now",)  # a main row's time; side rows count if they are earlier
CLOCK = ("clock",)  # a main row's time, for intervals
PLACE = ("place",)


@dataclass(frozen=True)
class SideRows:
    """The rows of the table of `link`."""

    tables: SideTables
    link: Link

    @cached_property
    def route(self) -> list[Link]:
        """From the first link whose key the main rows hold."""
        route = self.tables.route(self.link)
        first = next((place for place, step in enumerate(route) if step.many), len(route) - 1)
        return route[first:]

    @cached_property
    def details(self) -> list[Link]:
        """The links that add columns. A joined table's details are joined by themselves."""
        return [] if self.tables.is_joined(self.link) else self.tables.details(self.link)

    @cached_property
    def steps(self) -> list[Link]:
        """Every table that is read: those on the way, their details that hold a time, and its own details."""
        timed = [each for step in self.route[:-1] for each in self.tables.details(step) if each.time]
        timed = [
            step for each in timed for step in self.tables.route(each) if not self.tables.is_joined(step)
        ]
        return list({step.name: step for step in [*self.route, *timed, *self.details]}.values())

    @cached_property
    def keys(self) -> list[tuple[str, int]]:
        """The labels of the key's columns."""
        return [("key", position) for position in range(len(self.route[0].on))]

    @cached_property
    def origins(self) -> dict[str, tuple[Link, str]]:
        """Each column's link, and its name in that link's table."""
        origins = {name: (self.link, name) for name in self.tables.values(self.link)}
        for link in self.details:
            for column in self.tables.values(link):
                origins[column if column not in origins else f"{link.name}_{column}"] = (link, column)
        return origins

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {
            name: "date" if self._is_converted(link, column) else self.tables.file(link).kinds[column]
            for name, (link, column) in self.origins.items()
        }

    def _is_converted(self, link: Link, column: str) -> bool:
        """A time in another notation is aggregated as a date, and joined as it is."""
        return column == link.time and bool(link.time_notation) and not self.tables.is_joined(link)

    @cached_property
    def later(self) -> list[str]:
        """The columns with other dates than the rows' time. A main row sees them once they have passed."""
        dates = {name: origin for name, origin in self.origins.items() if self.kinds[name] == "date"}
        return [name for name, (link, column) in dates.items() if self.is_cut and column != link.time]

    def is_daily(self, name: str) -> bool:
        link, column = self.origins[name]
        return column in self.tables.file(link).daily

    @cached_property
    def timed(self) -> list[Link]:
        return [step for step in self.steps if step.time]

    @cached_property
    def before(self) -> str | None:
        """The main rows' time column."""
        return next((step.before for step in self.steps if step.before), None)

    @property
    def before_notation(self) -> str | None:
        steps = [step for step in self.steps if step.before == self.before]
        return next((step.before_notation for step in steps if step.before_notation), None)

    @property
    def clock(self) -> Kind | None:
        """The kind of the main rows' time, as it is compared."""
        if self.before is None:
            return None
        return "date" if self.before_notation else self.tables.kinds[self.before]

    @property
    def is_cut(self) -> bool:
        """Whether only the rows from before a main row's time count for it."""
        return bool(self.timed and self.before)

    @property
    def reads(self) -> dict[str, Kind]:
        """The main rows' columns that are needed."""
        names = [*self.tables.main_keys(self.route[0]), *filter(None, [self.before])]
        return {name: self.tables.kinds[name] for name in names}

    def main(self, database: Database, rows: Query) -> Query:
        """ROW, the key, NOW and CLOCK of the main `rows`."""
        first = self.route[0]
        file = self.tables.file(first)
        if self.before:
            kind = self.tables.kinds[self.before]
            rows = with_date(database, rows, self.before, kind, self.before_notation, to=CLOCK, last=False)
        columns: dict[object, str] = {ROW: rows[ROW], NOW: "0e0"}
        columns[CLOCK] = rows[CLOCK] if self.before else "0e0"
        for label, ours, theirs in zip(
            self.keys, self.tables.main_keys(first), first.on.values(), strict=True
        ):
            columns[label] = our_key(rows[ours], self.tables.kinds[ours], file, theirs, first.respelt)
        if self.is_cut:
            # A side row that has only its day may be from later on the main row's day.
            is_daily = any(step.time in self.tables.file(step).daily for step in self.timed)
            now = midnight(rows[CLOCK]) if is_daily else rows[CLOCK]
            unit = DAY if self.clock == "date" else "1e0"
            columns[NOW] = f"{now} - {max(step.gap for step in self.timed):.15e} * {unit}"
        return select(columns, rows)

    def query(self, database: Database) -> Query:
        """The key, TIME and the columns `kinds`."""
        first, *others = self.steps
        loaded = {first.name: self._loaded(database, first)}
        source = str(loaded[first.name])
        for link in others:
            assert link.to is not None
            table = self._loaded(database, link)
            if not link.many:
                table = one_per_key(table, list(link.on.values()))
            loaded[link.name] = table
            join = "JOIN" if link in self.route else "LEFT JOIN"
            source += f" {join} {table} ON {self._matching(link, loaded[link.to], table)}"
        own = self.tables.file(first).kinds
        columns: dict[object, str] = {
            label: comparable(
                loaded[first.name][theirs], own[theirs], self.tables.kinds[ours], theirs in first.respelt
            )
            for label, ours, theirs in zip(
                self.keys, self.tables.main_keys(first), first.on.values(), strict=True
            )
        }
        times = [loaded[step.name][TIME] for step in self.timed] or ["0e0"]
        columns[TIME] = f"greatest({', '.join(times)})" if len(times) > 1 else times[0]
        for name, (link, column) in self.origins.items():
            columns[name] = loaded[link.name][TIME if self._is_converted(link, column) else column]
        return select(columns, source)

    def _loaded(self, database: Database, link: Link) -> Query:
        file = self.tables.file(link)
        table = database.load(file.path, file.kinds)
        if link.time:
            # A period's rows are aggregated once it is over.
            last = not self.tables.is_joined(link)
            kind = file.kinds[link.time]
            table = with_date(database, table, link.time, kind, link.time_notation, to=TIME, last=last)
        # A table that is read twice needs two names.
        return select(table.columns() | {PLACE: str(self.steps.index(link))}, table)

    def _matching(self, link: Link, parent: Query, table: Query) -> str:
        assert link.to is not None
        ours = self.tables.file(self.tables.links[link.to]).kinds
        file = self.tables.file(link)
        return " AND ".join(
            f"{our_key(parent[a], ours[a], file, b, link.respelt)} = "
            f"{comparable(table[b], file.kinds[b], ours[a], b in link.respelt)}"
            for a, b in link.on.items()
        )


def one_per_key(rows: Query, keys: list[object], latest: object = None) -> Query:
    """Of a key's rows the `latest`, and then the first by value: the same one on any engine."""
    order = [f"{column} NULLS LAST" for column in rows.columns().values()]
    if latest is not None:
        order.insert(0, f"{rows[latest]} DESC NULLS LAST")
    window = f"PARTITION BY {', '.join(rows[key] for key in keys)} ORDER BY {', '.join(order)}"
    ranked = select(rows.columns() | {("rank",): f"row_number() OVER ({window})"}, rows)
    return select(ranked.columns(rows.labels), f"{ranked} WHERE {ranked['rank',]} = 1")
