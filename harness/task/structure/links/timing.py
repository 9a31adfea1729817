"""Giving a link its time: the side rows', the main rows' that it must precede, and the gap between them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.base.errors import InputError
from harness.frames.columns import spelt
from harness.frames.queries import Database, fetch_columns, select
from harness.project.link_settings import LinkSettings
from harness.task.structure.links import times
from harness.task.structure.links.evidence import Match, Sample
from harness.task.structure.links.graph import Link, SideTables
from harness.task.structure.links.notations import INSTANT, NUMBERED, UNIX, as_dates, notation_of

NEARLY_ALL = 0.95
MOST_TEST_ROWS = 0.25  # as a quantile
FEWEST_EARLIER = 0.02  # the share of a key's side rows that precede the month in which it began


@dataclass(frozen=True)
class Timing:
    database: Database
    tables: SideTables
    main: Sample
    samples: Mapping[str, Sample]  # by table
    time: str | None  # the main rows', if the folds follow one

    def of(self, link: Link, settings: LinkSettings, match: Match) -> Link:
        """`link`, with what `settings` say about its time and with what they leave open."""
        given = settings.time is not None or settings.before is not None
        if settings.time is False or not (given or self._needs_time(link)):
            return replace(link, before=settings.before)
        describes_all = self.tables.is_joined(link) and match.covered >= NEARLY_ALL
        time = settings.time or self._side_time(link, describes_all)
        if time is None:
            return replace(link, before=settings.before)
        before = settings.before or self._main_time(link, time)
        timed = self._with_notations(replace(link, time=time, before=before))
        if self.tables.is_joined(link) and (before is None or (not given and self._is_of_old(timed))):
            return link
        return replace(timed, gap=self._gap(timed) if settings.gap is None else settings.gap)

    def _needs_time(self, link: Link) -> bool:
        """A table that is matched by date has none, and nor have the details of rows that have one."""
        rows = self.samples[link.table]
        if any(rows.kinds[key] == "date" or key == self.time for key in link.on.values()):
            return False
        if link.many or self.tables.is_joined(link):
            return True
        return not any(step.time for step in self.tables.route(link))

    def _side_dates(self, link: Link) -> dict[str, pd.Series]:
        values = self.tables.values(link)
        return {name: each for name, each in times.dates(self.samples[link.table]).items() if name in values}

    def _side_time(self, link: Link, describes_all: bool) -> str | None:
        """What describes every key, as a table of customers does, is there from a date of birth on."""
        kinds = self.tables.values(link)
        if self.time in kinds:
            values = self.samples[link.table].frame[self.time]
            if kinds[self.time] in ("date", "number") or notation_of(values, is_time=True):
                return self.time
        candidates = self._side_dates(link)
        if describes_all:
            return next(iter(candidates), None)
        return times.side_time(candidates, self.samples[link.table], list(link.on.values()))

    def _main_time(self, link: Link, time: str) -> str | None:
        earlier = [step.before for step in self.tables.route(link) if step.before]
        if earlier:
            return earlier[0]
        side = self._side_dates(link).get(time)
        if self.time in self.tables.kinds:
            notation = notation_of(self._main_values(self.time), is_time=True)
            is_dated = self.tables.kinds[self.time] == "date" or notation not in (None, NUMBERED)
            is_alike = self.tables.kinds[self.time] == self.tables.file(link).kinds[time]
            if is_dated if side is not None else is_alike:
                return self.time
        if side is None and self.tables.file(link).kinds[time] != "date":
            return time if time in self.tables.main else None
        joined: dict[str, pd.Series] = {}
        if not self.tables.is_joined(link):
            for name, columns in self.tables.joined.items():
                rows = self.samples[self.tables.links[name].table]
                found = {column: values for column, values in times.dates(rows).items() if column in columns}
                joined |= {columns[column]: found[column] for column in found if column not in rows.notations}
        if side is None:
            side = self.samples[link.table].frame[time].dropna()
        own = {name: each for name, each in times.dates(self.main).items() if name not in link.on}
        own = {name: each for name, each in own.items() if not self._is_beginning(link, side, name)}
        return times.main_time(side, self.main, own, joined)

    def _is_beginning(self, link: Link, side: pd.Series, name: str) -> bool:
        """Whether a main row's period only says when its key began, as a member's first month does."""
        notation = self.main.notations.get(name)
        if notation is None or notation in UNIX or link.to is not None or not link.many:
            return False
        ours = self.main.frame[list(link.on)].map(spelt).agg(tuple, axis=1)
        theirs = self.samples[link.table].frame.loc[side.index, list(link.on.values())].map(spelt)
        moments = as_dates(self.main.frame[name], notation).groupby(ours).max().to_dict()
        matched = pd.to_datetime(
            pd.Series(list(map(moments.get, theirs.itertuples(index=False))), side.index)
        )
        return bool((side < matched).sum() < FEWEST_EARLIER * matched.count())

    def _main_values(self, name: str) -> pd.Series:
        """A sample of a main column, which may be a joined one."""
        for link, columns in self.tables.joined.items():
            for column, joined in columns.items():
                if joined == name:
                    return self.samples[self.tables.links[link].table].frame[column]
        return self.main.frame[name]

    def _with_notations(self, link: Link) -> Link:
        """Two columns of plain numbers are compared as they are, and all others as dates."""
        kind = self.tables.file(link).kinds[str(link.time)]
        theirs = notation_of(self.samples[link.table].frame[link.time], is_time=True)
        if kind not in ("date", "number") and theirs is None:
            raise InputError(f"`time` names {link.time!r}, which holds no dates, periods or numbers.")
        if link.before is None:
            return replace(link, time_notation=theirs if kind != "number" else None)
        our_kind = self.tables.kinds[link.before]
        ours = notation_of(self._main_values(link.before), is_time=True)
        are_dated = (kind == "date" or theirs) and (our_kind == "date" or ours)
        if kind == our_kind == "number" and not are_dated:
            return link
        if not are_dated or (theirs == NUMBERED) != (ours == NUMBERED):
            raise InputError(
                f"{link.time!r} and {link.before!r} are not times of one kind, so they cannot be compared."
            )
        return replace(link, time_notation=theirs, before_notation=ours)

    def _is_of_old(self, link: Link) -> bool:
        """Whether all of a table's dates, like those of birth, are from long before the main rows."""
        side = self._side_dates(link)
        moments = as_dates(self._main_values(str(link.before)), link.before_notation).dropna()
        is_dated = bool(side) and moments.dtype.kind == "M"
        return is_dated and all(times.long_before(values, moments) for values in side.values())

    def _gap(self, link: Link) -> float:
        """If a table stops short of the test rows, training rows get no fresher side rows than they do."""
        if not link.many or link.before not in self.main.kinds or not self.main.is_test.any():
            return 0
        end = self._end(link)
        if pd.isna(end):
            return 0
        beyond = as_dates(self.main.frame[link.before], link.before_notation) - end
        if beyond.dtype.kind == "m":
            beyond /= pd.Timedelta(days=1)
        in_test = beyond[self.main.is_test]
        stops_short = beyond[~self.main.is_test].median() < 0 < in_test.quantile(MOST_TEST_ROWS)
        return float(np.ceil(in_test.max())) if stops_short else 0

    def _end(self, link: Link) -> pd.Timestamp | float | None:
        """The table's latest time, or the end of its latest period."""
        file = self.tables.file(link)
        kind = file.kinds[str(link.time)]
        side = self.database.load(file.path, {str(link.time): kind})
        if kind in ("date", "number"):
            query = select({"ends": f"max({side[link.time]})"}, side)
        else:
            query = select({"ends": side[link.time]}, side, group_by=[side[link.time]])
        ends = pd.Series(fetch_columns(self.database, query)["ends"]).dropna()
        if ends.empty:
            return None
        if kind == "date":
            return pd.Timestamp(int(ends.max()), unit="us")
        end = as_dates(ends, link.time_notation, last=True).max()
        return end + INSTANT if link.time_notation else end
