"""The links of one competition, and the columns that they add to the main rows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from harness.base.errors import listing
from harness.reading.dataset import Kind


@dataclass(frozen=True)
class SideFile:
    """A parsed side table."""

    path: Path
    kinds: dict[str, Kind]
    daily: tuple[str, ...] = ()  # its date columns that hold no time of day
    serials: tuple[str, ...] = ()  # its columns that only number or name its rows
    codes: tuple[str, ...] = ()  # its whole numbers that name things


@dataclass(frozen=True)
class Link:
    """A side table's rows, matched to the main rows or to those of the link `to`."""

    name: str
    table: str
    on: dict[str, str]  # a key column of the rows linked to -> the table's
    to: str | None = None
    many: bool = False  # whether a key has many rows, which are aggregated and not joined
    time: str | None = None  # the table's column that says when a row came to be
    before: str | None = None  # the main rows' time; later side rows do not count
    gap: float = 0  # by how much more they must precede it: days, if it is a date
    respelt: tuple[str, ...] = ()  # the table's key columns that write 007 or 7.0 for the others' 7
    # How `time` and `before` are read as dates, where they are stored as labels or numbers.
    time_notation: str | None = None
    before_notation: str | None = None

    @property
    def words(self) -> str:
        """What is done with the table, for people."""
        keys = (theirs if ours == theirs else f"{theirs} = {ours}" for ours, theirs in self.on.items())
        words = f"{'aggregated by' if self.many else 'joined on'} {listing(keys)}"
        if self.to:
            words += f" of {self.to}"
        if self.time and self.before:
            by = f"more than {self.gap:g} " if self.gap else ""
            words += f", where {self.time} is {by}before {self.before}"
        return words

    def settings(self, dated: bool) -> dict[str, Any]:
        """As in `competition.toml`. `dated` says whether the table has a date that could be its time."""
        on: Any = list(self.on) if all(ours == theirs for ours, theirs in self.on.items()) else self.on
        settings = {
            "table": self.table if self.table != self.name else None,
            "to": self.to,
            "on": on[0] if isinstance(on, list) and len(on) == 1 else on,
            "many": self.many,
            "time": self.time or (False if dated else None),
            "before": self.before,
            "gap": self.gap or None,
        }
        return {key: value for key, value in settings.items() if value is not None}


@dataclass(frozen=True)
class SideTables:
    """A competition's side tables and their links. A link comes after the one that it goes through."""

    main: dict[str, Kind] = field(default_factory=dict)  # the main files' columns
    files: dict[str, SideFile] = field(default_factory=dict)
    links: dict[str, Link] = field(default_factory=dict)
    sources: dict[str, dict[str, str]] = field(default_factory=dict)  # by table: its files' names and digests

    def with_link(self, link: Link) -> Self:
        return replace(self, links=self.links | {link.name: link})

    def file(self, link: Link) -> SideFile:
        return self.files[link.table]

    def route(self, link: Link) -> list[Link]:
        """The links from the main rows to `link`, itself included."""
        return [*self.route(self.links[link.to]), link] if link.to else [link]

    def is_joined(self, link: Link) -> bool:
        """Whether a main row has at most one row of the link's table."""
        return not any(step.many for step in self.route(link))

    def details(self, link: Link) -> list[Link]:
        """The links that give each row of `link` further columns."""
        children = [each for each in self.links.values() if each.to == link.name and not each.many]
        return [each for child in children for each in (child, *self.details(child))]

    def values(self, link: Link) -> dict[str, Kind]:
        """The table's columns beside its key."""
        return {name: kind for name, kind in self.file(link).kinds.items() if name not in link.on.values()}

    @cached_property
    def joined(self) -> dict[str, dict[str, str]]:
        """For each link that is joined: its table's columns, and their names among the main rows."""
        taken = set(self.main)
        joined: dict[str, dict[str, str]] = {}
        for link in filter(self.is_joined, self.links.values()):
            joined[link.name] = {}
            for column in self.values(link):
                name = f"{link.name}_{column}"
                while name in taken:
                    name += "_"
                taken.add(name)
                joined[link.name][column] = name
        return joined

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        """The main rows' columns, the joined ones included."""
        return self.main | self.joined_kinds

    @cached_property
    def joined_kinds(self) -> dict[str, Kind]:
        kinds: dict[str, Kind] = {}
        for link, names in self.joined.items():
            stored = self.file(self.links[link]).kinds
            for column, name in names.items():
                kinds[name] = "category" if stored[column] == "id" else stored[column]
        return kinds

    def main_keys(self, link: Link) -> list[str]:
        """The main rows' columns that hold the key of a link to them, or to a table joined to them."""
        if link.to is None:
            return list(link.on)
        parent = self.links[link.to]
        names = self.joined[link.to] | dict(zip(parent.on.values(), self.main_keys(parent), strict=True))
        return [names[column] for column in link.on]
