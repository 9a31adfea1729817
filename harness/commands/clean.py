"""`harness.clean`."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rich import filesize

from harness.base.display import Displayable, Grid
from harness.base.errors import HarnessError, InputError, listing, suggest
from harness.base.files import read_stored_json, size_on_disk
from harness.project.imports import Import, read_imports
from harness.project.ledger import read_ledger
from harness.project.records import Run
from harness.project.store import Store, predictor_key
from harness.project.workspace import competition_names, find_competition, find_workspace
from harness.specs import names


@dataclass(frozen=True)
class Cleaned(Displayable):
    dry_run: bool
    freed: dict[str, dict[str, int]] = field(default_factory=dict)  # competition -> kind -> bytes
    removed_runs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def total(self) -> int:
        return sum(size for kinds in self.freed.values() for size in kinds.values())

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"total": self.total}

    def grid(self) -> Grid:
        rows = [
            [name, kind, filesize.decimal(size)]
            for name, kinds in self.freed.items()
            for kind, size in kinds.items()
        ]
        title = f"{'Would free' if self.dry_run else 'Freed'} {filesize.decimal(self.total)}"
        runs = [f"Runs: {listing(self.removed_runs, 50)}."] if self.removed_runs else []
        return Grid(title, ["competition", "what", "size"], rows, [*runs, *self.notes])


def clean(
    name: str | None = None,
    *,
    runs: str | Sequence[str] = (),
    keep: int | None = None,
    uploaded: bool = False,
    imports: str | Sequence[str] = (),
    dry_run: bool = False,
    workspace: Path | str | None = None,
) -> Cleaned:
    """Remove what can be rebuilt, unless the latest run needs it, and predictions that nothing refers to.

    Args:
        name: By default, every competition.
        runs: Runs to remove too, with their submission files.
        keep: Remove all runs but this many of the newest.
        uploaded: Whether a run that was uploaded may be removed.
        imports: Imported models to remove.
        dry_run: Only say what would go.
    """
    told = bool(runs or imports or keep is not None)
    if told and name is None:
        raise InputError("Name the competition whose runs or imports to remove.")
    if keep is not None and keep < 0:
        raise InputError("--keep is a number of runs, 0 or more.")
    result = Cleaned(dry_run)
    for each in [name] if name else competition_names(find_workspace(workspace)):
        store = Store(find_competition(each, workspace))
        if not store.root.exists() and not told:
            continue
        with store.exclusive() as idle:
            busy = f"{each} is in use by another command, so nothing of it was removed. Try again later."
            if idle:
                doomed = _doomed_runs(store, names(runs), keep, uploaded, result.notes)
                _sweep(store, doomed, _doomed_imports(store, names(imports)), result)
            elif told:
                raise HarnessError(busy)
            else:
                result.notes.append(busy)
    return result


def _newest_first(store: Store) -> list[Run]:
    runs = store.all_runs()[::-1]
    latest = store.latest_id()
    return sorted(runs, key=lambda run: run.run != latest)


def _doomed_runs(
    store: Store, named: list[str], keep: int | None, uploaded: bool, notes: list[str]
) -> set[str]:
    chosen = set(map(store.full_id, named))
    old = set() if keep is None else {run.run for run in _newest_first(store)[keep:]}
    if uploaded or not chosen | old:
        return chosen | old
    protected = {entry.run for entry in read_ledger(store.folder) if entry.run}
    refused = sorted(chosen & protected)
    if refused:
        raise InputError(f"Run {refused[0]} was uploaded. Add --uploaded to remove it all the same.")
    spared = sorted(old & protected)
    if spared:
        notes.append(f"Kept, because they were uploaded: {listing(spared, 20)}. --uploaded removes them too.")
    return chosen | (old - protected)


def _doomed_imports(store: Store, named: list[str]) -> list[Import]:
    known = {each.name: each for each in read_imports(store)}
    for name in named:
        if name not in known:
            raise InputError(f"No imported model is named {name!r}. {suggest(name, known)}")
    return [known[name] for name in dict.fromkeys(named)]


def _sweep(store: Store, runs: set[str], imports: list[Import], result: Cleaned) -> None:
    garbage = _garbage(store, runs, imports)
    sizes = {kind: sum(map(size_on_disk, paths)) for kind, paths in garbage.items() if paths}
    if sizes:
        result.freed[store.folder.name] = sizes
    for file in sorted(store.damaged):
        if file.stem not in runs:
            result.notes.append(f"No predictions were removed, since the damaged {file} may refer to them.")
    result.removed_runs.extend(sorted(runs))
    if result.dry_run:
        return
    for each in imports:
        each.remove(store)
    with tempfile.TemporaryDirectory(dir=store.scratches) as trash:
        for position, path in enumerate(path for paths in garbage.values() for path in paths):
            if path.is_dir():  # moved first: a kill must not leave half a folder that passes for whole
                path.rename(Path(trash, str(position)))
            else:
                path.unlink(missing_ok=True)


def _garbage(store: Store, doomed: set[str], imports: list[Import]) -> dict[str, list[Path]]:
    """In the order of removal: what refers to something goes before it, so a kill leaves a sound store."""
    runs = [run for run in _newest_first(store) if run.run not in doomed]
    needed = {key for run in runs for key in (*run.keys.values(), *(model.trial for model in run.models))}
    needed |= {key for each in read_imports(store) if each not in imports for key in (each.trial, each.plan)}
    in_use = _cached_for(store, runs[0]) if runs else set()
    files = [file for run in doomed for file in store.folder.submissions.glob(f"{run}.*")]
    answers = {file: read_stored_json(file) or {} for file in store.answered.glob("[!.]*")}
    unreferenced = [
        path for each in (store.trials, store.plans, store.templates) for path in _others(each, needed)
    ]
    if any(file.stem not in doomed for file in store.damaged):  # it may refer to any of them
        unreferenced = []
    return {
        "runs": [*(store.runs / f"{run}.json" for run in doomed), *files],
        "unfinished and repeated work": [
            *(file for file, answer in answers.items() if answer.get("run") not in {run.run for run in runs}),
            *store.outputs.glob("*"),
        ],
        "models of earlier runs": _others(store.models, in_use),
        "predictions of no run": unreferenced,
        "parsed files and features": [
            *_others(store.datasets, in_use),
            *store.unpacked.glob("*"),
            *store.features.glob("*"),
        ],
    }


def _others(folder: Path, keys: set[Any]) -> list[Path]:
    return [path for path in folder.glob("*") if path.name.partition(".")[0] not in keys]


def _cached_for(store: Store, run: Run) -> set[str]:
    """The keys of the pickles and parsed files that `predict` and `report` read."""
    references = read_stored_json(store.references(run.run))
    if references is None:  # as in release 0.1.0, whose models are refitted in any case
        return {run.keys["dataset"]}
    return {run.keys["dataset"], predictor_key(run.run), *references}
