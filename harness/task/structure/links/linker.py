"""Turning a link's settings into a `Link`: checking its names, and working out what they leave open."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from harness.base.errors import InputError, listing, suggest
from harness.frames.queries import Database
from harness.frames.sampling import pick_each, read_rows_at
from harness.project.link_settings import LinkSettings
from harness.reading.dataset import Dataset
from harness.task.structure.labelled import labels_by_key
from harness.task.structure.links.evidence import (
    SAMPLE_ROWS,
    Match,
    Sample,
    folded,
    measure,
    respelt_keys,
    sample_file,
)
from harness.task.structure.links.graph import Link, SideFile, SideTables
from harness.task.structure.links.timing import Timing
from harness.task.structure.probe import Probe

FALSE_SCORE = (
    "The score would be false. Remove the link, or list the file under `extra` if it has more training rows."
)


@dataclass
class Linker:
    """Adds links to `tables`, one at a time."""

    dataset: Dataset
    database: Database
    tables: SideTables
    targets: list[str]  # and the columns that they are derived from
    time: str | None = None  # the main rows', if the folds follow one
    probe: Probe | None = None  # for telling labels by their values
    _labels: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)
    _samples: dict[str, Sample] = field(default_factory=dict)

    @cached_property
    def main_rows(self) -> np.ndarray:
        dataset = self.dataset
        train = np.arange(dataset.train_rows)
        return pick_each((train, SAMPLE_ROWS), (np.arange(dataset.labelled_rows, dataset.rows), SAMPLE_ROWS))

    @cached_property
    def main(self) -> Sample:
        frame = read_rows_at(self.dataset.paths, self.main_rows, list(self.tables.main))
        is_test = self.main_rows >= self.dataset.labelled_rows
        return Sample(frame, self.tables.main, is_test=is_test, rows=self.dataset.rows)

    def sample(self, table: str) -> Sample:
        if table not in self._samples:
            path = self.dataset.directory / self.dataset.tables[table]
            self._samples[table] = sample_file(path, self.dataset.table_kinds[table])
        return self._samples[table]

    def file(self, table: str) -> SideFile:
        path = self.dataset.directory / self.dataset.tables[table]
        rows = self.sample(table)
        return SideFile(path, dict(rows.kinds), daily=rows.daily, serials=rows.serials, codes=rows.codes)

    def parent(self, to: str | None) -> Sample:
        """The rows that a link with this `to` is matched to."""
        return self.sample(self.tables.links[to].table) if to else self.main

    def measure(self, table: str, to: str | None, on: dict[str, str]) -> Match:
        respelt = respelt_keys(self.parent(to), self.sample(table), on)
        return measure(self.database, self.parent(to), self.file(table), on, respelt)

    def target_in(self, table: str) -> str | None:
        """The table's column that is named as a target is."""
        targets = set(map(folded, self.targets))
        return next((name for name in self.dataset.table_kinds[table] if folded(name) in targets), None)

    def labels_in(self, table: str, on: dict[str, str]) -> tuple[str, ...]:
        """The table's columns that give the training rows their labels, if it is linked to them on `on`."""
        key = (table, *on, *on.values())
        if self.probe is not None and key not in self._labels:
            file = self.file(table)
            padded = respelt_keys(self.main, self.sample(table), on)
            is_number = {ours: self.main.kinds[ours] == "number" for ours in on}
            respelt = [a for a, b in on.items() if b in padded or is_number[a] != (file.kinds[b] == "number")]
            self._labels[key] = labels_by_key(self.probe, file.path, on, respelt)
        return self._labels.get(key, ())

    def main_key(self, to: str | None, on: dict[str, str]) -> dict[str, str] | None:
        """`on` in the main rows' columns, if a link through `to` only passes their key on."""
        if to is None:
            return on
        parent = self.tables.links[to]
        passed = {theirs: ours for ours, theirs in parent.on.items()}
        if not set(on) <= set(passed):
            return None
        return self.main_key(parent.to, {passed[ours]: theirs for ours, theirs in on.items()})

    def add(self, name: str, settings: LinkSettings) -> Link:
        """Check the link, complete it, and add it to `tables`."""
        table = settings.table or name
        self._check_names(table, settings)
        key = self.main_key(settings.to, settings.on)
        if key and (labels := self.labels_in(table, key)):
            raise InputError(f"{table} holds the target, as {labels[0]!r}. {FALSE_SCORE}")
        match = self.measure(table, settings.to, settings.on)
        if settings.many is False and not match.is_unique:
            raise InputError(
                f"{table} has {match.rows_per_key:.1f} rows for each {listing(settings.on.values())}, so a "
                "join would multiply the training rows. Set `many = true` to aggregate them, or add a "
                "column to `on`."
            )
        many = not match.is_unique if settings.many is None else settings.many
        respelt = respelt_keys(self.parent(settings.to), self.sample(table), settings.on)
        link = Link(name=name, table=table, on=settings.on, to=settings.to, many=many, respelt=respelt)
        self.tables = replace(self.tables, files=self.tables.files | {table: self.file(table)})
        samples = {name: self.sample(name) for name in self.tables.files}
        link = Timing(self.database, self.tables, self.main, samples, self.time).of(link, settings, match)
        self.tables = self.tables.with_link(link)
        return link

    def _check_names(self, table: str, settings: LinkSettings) -> None:
        if table not in self.dataset.tables:
            raise InputError(f"there is no side table {table!r}. {suggest(table, self.dataset.tables)}")
        target = self.target_in(table)
        if target:
            raise InputError(f"{table} holds the target, {target!r}. {FALSE_SCORE}")
        if settings.to is not None and settings.to not in self.tables.links:
            hint = suggest(settings.to, self.tables.links)
            raise InputError(f"`to` names no earlier link {settings.to!r}. {hint}")
        ours = self.parent(settings.to).kinds
        theirs = self.dataset.table_kinds[table]
        for our_key, their_key in settings.on.items():
            _require(our_key, list(ours), settings.to or "the test file")
            _require(their_key, list(theirs), table)
            if (ours[our_key] == "date") != (theirs[their_key] == "date"):
                raise InputError(f"of {our_key!r} and {table}'s {their_key!r}, only one holds dates.")
        if settings.time:
            _require(settings.time, list(theirs), table)
        if settings.before:
            _require(settings.before, list(self.tables.kinds), "the test file")


def _require(column: str, known: list[str], owner: str) -> None:
    if column not in known:
        raise InputError(f"{owner} has no column {column!r} to link on. {suggest(column, known)}")
