"""`harness.runs`. Reads the run records alone, so it imports nothing heavy."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.base.display import Displayable, Grid, number
from harness.base.errors import listing
from harness.project.imports import is_blend, read_imports
from harness.project.ledger import read_ledger
from harness.project.records import Run
from harness.project.store import Store
from harness.project.workspace import find_competition


@dataclass(frozen=True)
class History(Displayable):
    competition: str
    runs: list[Run]  # oldest first
    changes: dict[str, list[str]]  # by run, since the run before it
    public_scores: dict[str, float | None]  # of the uploaded runs
    latest: str | None
    imports: list[str]

    def to_dict(self) -> dict[str, Any]:
        shown = ("run", "created", "data", "engine", "metric", "cv_score", "ensemble", "folds", "submission")
        runs = [
            {name: getattr(run, name) for name in shown}
            | {"changes": self.changes[run.run], "uploaded": run.run in self.public_scores}
            | {"public_score": self.public_scores.get(run.run)}
            for run in self.runs
        ]
        return {"competition": self.competition, "latest": self.latest, "runs": runs, "imports": self.imports}

    @property
    def best(self) -> Run | None:
        """Among the runs with the latest run's metric and folds."""
        latest = next((run for run in self.runs if run.run == self.latest), None)
        if latest is None:
            return None
        alike = [r for r in self.runs if (r.metric, r.keys["plan"]) == (latest.metric, latest.keys["plan"])]
        return (max if latest.greater_is_better else min)(alike, key=lambda run: run.cv_score)

    def _public(self, run: Run) -> str:
        if run.run not in self.public_scores:
            return ""
        return number(self.public_scores[run.run]) or "uploaded"

    def grid(self) -> Grid:
        rows = [
            [
                run.run,
                run.created[:16].replace("T", " "),
                f"{run.metric} {number(run.cv_score)}",
                self._public(run),
                "; ".join(self.changes[run.run]),
            ]
            for run in self.runs
        ]
        best = self.best
        footer = [f"Latest: {self.latest}. Best on its folds: {best.run}."] if best else []
        if not self.runs:
            footer.append(f"None yet. Start with: harness run {self.competition}")
        if self.imports:
            footer.append(f"Imported: {listing(self.imports, 20)}.")
        header = ["run", "time (UTC)", "CV score", "public", "what changed"]
        return Grid(f"Runs of {self.competition}", header, rows, footer)


def runs(name: str, *, workspace: Path | str | None = None) -> History:
    """The runs of the competition `name`, and what changed from each to the next."""
    store = Store(find_competition(name, workspace))
    records = store.all_runs()
    found = {}
    previous = None
    for run in records:
        if is_blend(run):
            found[run.run] = [f"blend of {len(run.models)} stored models"]
        else:
            found[run.run] = changes(previous, run) if previous else [f"models: {listing(_models(run), 8)}"]
            previous = run
    public = {entry.run: entry.public_score for entry in read_ledger(store.folder) if entry.run}
    return History(
        competition=name,
        runs=records,
        changes=found,
        public_scores=public,
        latest=store.latest_id(),
        imports=[each.name for each in read_imports(store)],
    )


def changes(before: Run, after: Run) -> list[str]:
    settings = [_settings(before), _settings(after)]
    found = [
        f"{key} = {json.dumps(settings[1][key], ensure_ascii=False)}"
        if key in settings[1]
        else f"{key} unset"
        for key in settings[0] | settings[1]
        if settings[0].get(key) != settings[1].get(key)
    ]
    if before.data != after.data:
        found.append(f"{after.data} data")
    elif before.keys["plan"] != after.keys["plan"] and not found:
        found.append("other data")
    found += _differences("feature", before.features, after.features)
    # Whatever else changed retrains the models too, which says nothing more.
    return found + _differences("model", _models(before), _models(after), edits=not found) or ["ensemble"]


def _settings(run: Run) -> dict[str, Any]:
    """By dotted key. The choice of models and features shows in the run's own lists."""
    flat = {key: run.options.get(key) for key in ("recipe", "preset", "budget")}
    for key, value in run.config.items():
        flat |= {f"{key}.{k}": each for k, each in value.items()} if isinstance(value, dict) else {key: value}
    return {
        key: value for key, value in flat.items() if value is not None and key not in ("models", "features")
    }


def _models(run: Run) -> dict[str, str]:
    return {model.name: model.trial for model in run.models if model.trial and not model.stacker}


def _differences(kind: str, old: Mapping[str, str], new: Mapping[str, str], edits: bool = True) -> list[str]:
    groups = {
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
        "changed": [name for name in new if edits and name in old and old[name] != new[name]],
    }
    return [
        f"{verb} {kind}{'s' if len(names) > 1 else ''} {listing(names)}"
        for verb, names in groups.items()
        if names
    ]
