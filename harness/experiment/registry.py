"""One run's plugins: who announces what, and who wins when two announce the same name."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import entry_points
from types import ModuleType
from typing import Any, get_args

import pluggy

from harness import hooks
from harness.base.errors import InputError, suggest
from harness.base.importing import Importer, blamed_on
from harness.project.workspace import Folder, workspace_plugins
from harness.specs import Ensembler, Feature, Finish, Library, Metric, Model, Target

ANNOUNCES: dict[str, tuple[type, ...]] = {
    "harness_metrics": (Metric,),
    "harness_target": (Target,),
    "harness_features": get_args(Feature),
    "harness_models": (Model,),
    "harness_ensemblers": (Ensembler,),
    "harness_finishes": (Finish,),
    "harness_libraries": (Library,),
}


@dataclass(frozen=True)
class Source:
    rank: str  # built-in, installed, workspace, competition or argument: a later one wins
    origin: str


class Registry:
    def __init__(self, folder: Folder, importer: Importer, added: Sequence[Any] = ()) -> None:
        self._manager = pluggy.PluginManager("harness")
        self._manager.add_hookspecs(hooks)
        self._importer = importer
        self._plugins: list[tuple[Source, Any]] = []
        self._added = added
        self.sources: dict[Any, Source] = {}  # of each object announced so far
        for item in added:
            if not isinstance(item, sum(ANNOUNCES.values(), ())):
                kinds = "features, models, metrics, ensemblers and finishes"
                raise InputError(f"`add` takes {kinds}, not {type(item).__name__}.")
        for name in import_module("harness_plugins").MODULES:
            self._register(Source("built-in", name), import_module(name))
        for entry in sorted(entry_points(group="harness"), key=lambda entry: entry.name):
            with blamed_on(f"The installed plugin {entry.value}"):
                plugin = entry.load()
                self._register(Source("installed", getattr(plugin, "__file__", entry.value)), plugin)
        files = [("workspace", file) for file in workspace_plugins(folder.workspace)]
        for rank, file in files + ([("competition", folder.plugin_file)] if folder.plugin_file else []):
            with blamed_on(str(file)):
                self._register(Source(rank, str(file)), importer.load(file))

    def _register(self, source: Source, plugin: ModuleType) -> None:
        for name in dir(plugin):
            marked = self._manager.parse_hookimpl_opts(plugin, name)
            if marked is None and name in ANNOUNCES:
                raise InputError(f"{name} needs the @hookimpl decorator.")
            if marked is not None and (marked.get("specname") or name) not in ANNOUNCES:
                raise InputError(f"{name!r} is not a hook. {suggest(name, ANNOUNCES)}")
        self._manager.register(plugin, source.origin)
        self._plugins.append((source, plugin))

    def collect(self, hook: str, **arguments: Any) -> dict[str, Any]:
        """What `hook` announces, by name: the farthest source's first, each in its own order."""
        found: dict[str, Any] = {}
        for source, plugin in self._plugins:
            others = [other for _, other in self._plugins if other is not plugin]
            with blamed_on(source.origin):
                for answer in self._manager.subset_hook_caller(hook, others)(**arguments):
                    for item in [answer] if isinstance(answer, ANNOUNCES[hook]) else answer:
                        self._admit(found, item, source, hook)
        for item in self._added:
            if isinstance(item, ANNOUNCES[hook]):
                self._admit(found, item, Source("argument", "add=[...]"), hook)
        self._importer.forget()
        return found

    def _admit(self, found: dict[str, Any], item: Any, source: Source, hook: str) -> None:
        if not issubclass(type(item), ANNOUNCES[hook]):
            expected = " or ".join(kind.__name__ for kind in ANNOUNCES[hook])
            raise InputError(f"{hook} must return a list of {expected}, not of {type(item).__name__}.")
        if not isinstance(item.name, str) or not item.name:
            raise InputError(f"The first argument of {type(item).__name__} is its name, not {item.name!r}.")
        rival = found.pop(item.name, None)
        if rival is not None and self.sources[rival].rank == source.rank:
            raise InputError(
                f"the name {item.name!r} is already taken in {self.sources[rival].origin}. Rename one."
            )
        found[item.name] = item
        self.sources[item] = source

    def metric(self, name: str, source: str) -> Metric:
        metrics = self.collect("harness_metrics")
        by_alias = {_folded(alias): metric for metric in metrics.values() for alias in metric.aliases}
        by_alias |= {_folded(metric.name): metric for metric in metrics.values()}
        if _folded(name) not in by_alias:
            raise InputError(f"{source}: unknown metric {name!r}. {suggest(name, metrics)}")
        return by_alias[_folded(name)]


def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def chosen(announced: dict[str, Any], wanted: Sequence[str] | None, what: str) -> list[Any]:
    """The objects named in `wanted`, or else those that are on by default."""
    if wanted is None:
        return [item for item in announced.values() if item.default]
    for name in wanted:
        if name not in announced:
            raise InputError(f"No plugin announces the {what} {name!r}. {suggest(name, announced)}")
    return [announced[name] for name in dict.fromkeys(wanted)]
