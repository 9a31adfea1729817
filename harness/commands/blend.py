"""`harness.blend`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.base.errors import InputError, suggest
from harness.commands.run import check_destination, copied_to
from harness.experiment.reopening import load_trial, reopened
from harness.pipeline.publish import publish
from harness.project.imports import IMPORT_PREFIX, is_blend, read_imports
from harness.project.records import Run
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.specs import Model, names
from harness.training.trainer import Outcome


@dataclass
class _Member:
    model: str
    runs: list[str] = field(default_factory=list)  # those that hold it, the one that trained it first

    @property
    def qualified(self) -> str:
        return f"{self.model}@{self.runs[0] if self.runs else 'import'}"


def blend(
    name: str,
    *,
    run: str | None = None,
    without: str | Sequence[str] = (),
    out: Path | str | None = None,
    workspace: Path | str | None = None,
    **options: Any,
) -> Run:
    """Ensemble every stored and imported model on one run's folds. The result is a run like any other.

    Args:
        run: The run whose folds and metric to use; by default the latest.
        without: Models to leave out, as `model` or `model@run`.
        out: Where to put a copy of the submission.
        options: Those of `harness.run`, where they must differ from that run's.
    """
    store = Store(find_competition(name, workspace))
    with reopened(store, store.load_run(run), options) as experiment:
        check_destination(experiment.request, out)
        members = _members(store, experiment.plan_key)
        labels = _labels(members)
        outcomes = [
            Outcome(Model(labels[key], None), "cached", replace(load_trial(store, key), name=labels[key]))
            for key in _kept(members, labels, names(without))
        ]
        origins = {o.predictions.key: members[o.predictions.key].runs for o in outcomes if o.predictions}
        return copied_to(out, publish(experiment, outcomes, origins))


def _members(store: Store, plan: str) -> dict[str, _Member]:
    """By trial. A stacker is left out: its inputs are there, and it has seen their rows' labels."""
    members: dict[str, _Member] = {}
    for run in sorted(store.all_runs(), key=is_blend):
        for model in run.models if run.keys["plan"] == plan else ():
            if model.trial and not model.stacker and not model.trial.startswith(IMPORT_PREFIX):
                members.setdefault(model.trial, _Member(model.name)).runs.append(run.run)
    return members | {each.trial: _Member(each.name) for each in read_imports(store) if each.plan == plan}


def _labels(members: dict[str, _Member]) -> dict[str, str]:
    """A name that several trials share gets its run's id."""
    counts = Counter(member.model for member in members.values())
    return {key: each.model if counts[each.model] == 1 else each.qualified for key, each in members.items()}


def _kept(members: dict[str, _Member], labels: dict[str, str], without: list[str]) -> list[str]:
    known = {spelling for member in members.values() for spelling in (member.model, member.qualified)}
    for name in without:
        if name not in known:
            raise InputError(
                f"No stored model on these folds is named {name!r}. {suggest(name, labels.values())}"
            )
    kept = [key for key, member in members.items() if not {member.model, member.qualified} & set(without)]
    if not kept:
        raise InputError("--without leaves no model to blend.")
    return kept
