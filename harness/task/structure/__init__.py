"""How a competition's rows, files and test set relate, worked out once per run from their values.

Each module answers one question. An answer that `competition.toml` could have given is a `Finding`, and is
laid over the settings, so that later steps, the run's record and `harness new` all read it from one place.
"""

from dataclasses import dataclass

from harness.project.config import Config
from harness.reading.dataset import Dataset
from harness.task.panel import Panel
from harness.task.structure.findings import Finder, Finding, settled
from harness.task.structure.probe import Probe
from harness.task.structure.series import find_series
from harness.task.task import Labels, Task


@dataclass(frozen=True)
class Structure:
    """What is true of a competition beyond its columns. Hooks read it as `competition.structure`."""

    time: str | None = None  # the column by which the test rows are later
    group: str | None = None  # the column whose groups are new in the test rows
    panel: Panel | None = None  # the series whose future the test rows are
    findings: tuple[Finding, ...] = ()  # what was not given, with the reasons


def find_structure(dataset: Dataset, config: Config, task: Task, labels: Labels) -> tuple[Structure, Config]:
    """The structure, and `config` with what it left unset filled in."""
    probe = Probe(dataset, task, labels)
    findings: list[Finding] = []
    for finder in FINDERS:
        found = finder(probe, config)
        config = settled(config, found)
        findings += found
    panel, found = find_series(probe, config)
    config = settled(config, found)
    findings += found
    structure = Structure(
        panel=panel,
        time=config.cv.time,
        group=config.cv.group,
        findings=tuple(findings),
    )
    return structure, config


# In order: each sees the settings that those before it have chosen.
FINDERS: list[Finder] = []
