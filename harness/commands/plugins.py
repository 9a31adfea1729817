"""What is registered for a competition, and where it came from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.base.display import Displayable, Grid
from harness.experiment.experiment import open_experiment
from harness.experiment.lineup import chosen_methods, chosen_models
from harness.experiment.request import Request
from harness.project.options import Options
from harness.project.workspace import competition_names, find_workspace


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    on: bool
    rank: str
    origin: str


@dataclass(frozen=True)
class Inventory(Displayable):
    entries: dict[str, list[Entry]]  # by competition

    def to_dict(self) -> dict[str, Any]:
        return {name: list(map(vars, entries)) for name, entries in self.entries.items()}

    def grid(self) -> Grid:
        used_by: dict[tuple[str, ...], list[str]] = {}
        for competition, entries in self.entries.items():
            for entry in entries:
                users = used_by.setdefault((entry.kind, entry.name, entry.rank, entry.origin), [])
                if entry.on:
                    users.append(competition)
        rows = [
            [*key, ", ".join(users)] for key, users in sorted(used_by.items(), key=lambda item: item[0][0])
        ]
        return Grid("Registered plugins", ["kind", "name", "source", "from", "on for"], rows)


def plugins(name: str | None = None, *, workspace: Path | str | None = None, **options: Any) -> Inventory:
    """The plugins of one competition, or of all that have data. `options` are those of `run`."""
    names = [name] if name else competition_names(find_workspace(workspace), with_data=True)
    return Inventory(
        {each: _entries(Request.of(each, Options(workspace=workspace, **options))) for each in names}
    )


def _entries(request: Request) -> list[Entry]:
    with open_experiment(request) as experiment:
        models, stackers = chosen_models(experiment)
        methods = chosen_methods(experiment)
        used = [*experiment.active, *models, *stackers, *methods.ensemblers, *methods.finishes]
        on = {(type(item), item.name) for item in [*used, experiment.task.metric]}
        winners = {(type(item), item.name): source for item, source in experiment.registry.sources.items()}
    return [
        Entry(key[0].__name__, key[1], key in on, each.rank, each.origin) for key, each in winners.items()
    ]
