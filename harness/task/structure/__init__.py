"""How a competition's rows, files and test set relate, worked out once per run from their values.

Each module answers one question. An answer that `competition.toml` could have given is a `Finding`, and is
laid over the settings, so that later steps, the run's record and `harness new` all read it from one place.
"""

from dataclasses import dataclass, field

from harness.project.config import Config
from harness.reading.dataset import Dataset
from harness.task.panel import Panel
from harness.task.structure.copies import find_copies, find_extra_copies
from harness.task.structure.findings import Finder, Finding, settled
from harness.task.structure.groups import find_groups
from harness.task.structure.labelled import labelled_tables
from harness.task.structure.links import SideTables
from harness.task.structure.probe import Probe
from harness.task.structure.series import find_series
from harness.task.structure.time import find_time
from harness.task.structure.unusable import find_unusable
from harness.task.task import Labels, Task


@dataclass(frozen=True)
class Structure:
    """What is true of a competition beyond its columns. Hooks read it as `competition.structure`."""

    time: str | None = None  # the column by which the test rows are later
    group: str | None = None  # the column whose groups are new in the test rows
    panel: Panel | None = None  # the series whose future the test rows are
    has_copies: bool = False  # whether training rows have copies more often than test rows do
    # The side tables that hold the training rows' labels, and in which columns.
    labelled_tables: dict[str, tuple[str, ...]] = field(default_factory=dict)
    side_tables: SideTables = field(default_factory=SideTables)  # with their links; settled last
    findings: tuple[Finding, ...] = ()  # what was not given, with the reasons


def settle(finders: list[Finder], probe: Probe, config: Config) -> tuple[list[Finding], Config]:
    """Each finder sees the settings that those before it have chosen."""
    findings: list[Finding] = []
    for finder in finders:
        found = finder(probe, config)
        config = settled(config, found)
        findings += found
    return findings, config


def find_structure(dataset: Dataset, config: Config, task: Task, labels: Labels) -> tuple[Structure, Config]:
    """The structure, and `config` with what it left unset filled in."""
    probe = Probe(dataset, task, labels)
    findings, config = settle(FINDERS, probe, config)
    panel, found = find_series(probe, config)
    config = settled(config, found)
    findings += found
    structure = Structure(
        panel=panel,
        time=config.cv.time,
        group=config.cv.group,
        has_copies=bool(config.cv.group_copies),
        labelled_tables=labelled_tables(probe),
        findings=tuple(findings),
    )
    return structure, config


FINDERS: list[Finder] = [find_time, find_copies, find_extra_copies, find_groups, find_unusable]
