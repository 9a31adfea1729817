"""The structure step once more, on the joined columns: a row's time or group may stand in another file."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from harness.experiment.competition import Competition
from harness.features.sides.steps import Join, computed, joins
from harness.frames.sampling import read_rows_at
from harness.reading.dataset import Kind
from harness.task.structure import settle
from harness.task.structure.groups import find_groups
from harness.task.structure.links import SideTables
from harness.task.structure.probe import Probe
from harness.task.structure.time import find_time
from harness.task.structure.unusable import find_unusable
from harness.task.task import Labels


@dataclass(frozen=True)
class JoinedProbe(Probe):
    """Sees the joined columns as if the main files held them."""

    tables: SideTables = field(default_factory=SideTables)

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return self._own_kinds | self.tables.joined_kinds

    @cached_property
    def sample(self) -> pd.DataFrame:
        rows = self.sampled_rows
        frame = read_rows_at(self.dataset.paths, rows, list(self._own_kinds)).set_axis(rows)
        for join in joins(self.tables):
            frame = pd.concat([frame, computed(join, frame)[1]], axis=1)
        return frame

    def column(self, name: str) -> pd.Series:
        if name not in self.tables.joined_kinds or len(self.sample) == self.dataset.rows:
            return super().column(name)
        join = self._join_of(name)
        keys = pd.DataFrame({key: self.column(key) for key in join.rows.reads})
        return computed(join, keys)[1][name]

    def _join_of(self, column: str) -> Join:
        """The join that gives `column`, narrowed to it."""
        names = self.tables.joined
        join = next(each for each in joins(self.tables) if column in names[each.rows.link.name].values())
        return replace(join, only=column)


def with_joined_structure(competition: Competition, labels: Labels) -> Competition:
    """`competition` with what its joined columns show about the test rows."""
    structure = competition.structure
    probe = JoinedProbe(competition.dataset, competition.task, labels, tables=structure.side_tables)
    if not probe.has_test or not structure.side_tables.joined_kinds:
        return competition
    findings, config = settle([find_time, find_groups, find_unusable], probe, competition.config)
    structure = replace(
        structure, time=config.cv.time, group=config.cv.group, findings=(*structure.findings, *findings)
    )
    return replace(competition, config=config, known_structure=structure)
