"""`harness.blend`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.base.errors import InputError, listing, suggest
from harness.base.fingerprint import fingerprint
from harness.commands.run import copied_to, destination_of
from harness.experiment.experiment import Experiment
from harness.experiment.reopening import reopened
from harness.pipeline.publish import publish
from harness.project.imports import IMPORT_PREFIX, is_blend, read_imports
from harness.project.records import Run
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.specs import Model, names
from harness.training.predictions import Predictions
from harness.training.trainer import Outcome


@dataclass(eq=False)
class _Member:
    model: str
    trial: str
    runs: list[Run] = field(default_factory=list)  # those that hold it, the one that trained it first

    @property
    def qualified(self) -> str:
        return f"{self.model}@{self.runs[0].run if self.runs else 'import'}"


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
        destination = destination_of(experiment.request, out)
        stored = _members(store, experiment.plan_key)
        wanted = _without(stored, names(without))
        usable, notes = _usable(experiment, wanted)
        kept = _distinct(usable, prefer_refit=experiment.config.refit is not False)
        labels = _labels([member for member in stored if member in kept or member not in wanted])
        outcomes = [
            Outcome(Model(labels[member], None), "cached", replace(predictions, name=labels[member]))
            for member, predictions in kept.items()
        ]
        origins = {member.trial: [each.run for each in member.runs] for member in kept}
        return copied_to(destination, publish(experiment, outcomes, origins, notes))


def _members(store: Store, plan: str) -> list[_Member]:
    """Oldest first. A stacker is left out: its inputs are there, and it has seen their rows' labels."""
    members: dict[str, _Member] = {}
    for run in sorted(store.all_runs(), key=is_blend):
        for model in run.models if run.keys["plan"] == plan else ():
            if model.trial and not model.stacker and not model.trial.startswith(IMPORT_PREFIX):
                members.setdefault(model.trial, _Member(model.name, model.trial)).runs.append(run)
    imported = [_Member(each.name, each.trial) for each in read_imports(store) if each.plan == plan]
    return [*members.values(), *imported]


def _labels(members: list[_Member]) -> dict[_Member, str]:
    """A name that several trials share gets its run's id."""
    counts = Counter(member.model for member in members)
    return {each: each.model if counts[each.model] == 1 else each.qualified for each in members}


def _without(members: list[_Member], unwanted: list[str]) -> list[_Member]:
    known = {spelling for member in members for spelling in (member.model, member.qualified)}
    for name in unwanted:
        if name not in known:
            advice = suggest(name, _labels(members).values())
            raise InputError(f"No stored model on these folds is named {name!r}. {advice}")
    kept = [member for member in members if not {member.model, member.qualified} & set(unwanted)]
    if not kept:
        raise InputError("--without leaves no model to blend.")
    return kept


def _usable(experiment: Experiment, members: list[_Member]) -> tuple[dict[_Member, Predictions], list[str]]:
    """The members' predictions, and notes on those that stay out."""
    usable = {}
    left_out = defaultdict(list)  # by reason
    for member in members:
        predictions = Predictions.load(experiment.store.trials, member.trial)
        if predictions is None:
            left_out["their stored predictions are damaged or missing"].append(member.qualified)
            continue
        dropped = _dropped_since(experiment, member, predictions)
        if dropped:
            left_out[f"they saw {listing(map(repr, dropped))}, which is now dropped"].append(member.qualified)
        else:
            usable[member] = predictions
    notes = [f"Left out, because {reason}: {', '.join(models)}." for reason, models in left_out.items()]
    if not usable:
        advice = f"Train again first: harness run {experiment.competition.name}"
        raise InputError(f"There is no model to blend. {' '.join(notes)} {advice}")
    return usable, notes


def _dropped_since(experiment: Experiment, member: _Member, predictions: Predictions) -> list[str]:
    """The columns that the member saw and that are dropped now, unless it asks for them in spite of that."""
    if not member.runs:
        return []
    seen = predictions.columns
    if seen is None:  # not recorded: any that its run had
        outputs = experiment.table.outputs
        derived = [column for name in member.runs[0].features for column in outputs.get(name, ())]
        seen = [*experiment.dataset.kinds, *derived]
    trained_in = [run for run in member.runs if not is_blend(run)]
    dropped_then = {name.casefold() for run in trained_in for name in run.config.get("drop", ())}
    dropped_now = {name.casefold() for name in experiment.config.drop}
    # A side table's columns are dropped by removing its link, its file or the column in the file.
    links = [link for run in trained_in for link in run.config.get("links") or ()]
    prefixes = tuple(link + separator for link in links for separator in "_.")
    unlinked = {name for name in seen if name.startswith(prefixes) and name not in experiment.table.columns}
    return [name for name in seen if name in unlinked or name.casefold() in dropped_now - dropped_then]


def _distinct(members: dict[_Member, Predictions], prefer_refit: bool) -> dict[_Member, Predictions]:
    """A model with and without a refit looks the same out of fold, so the blend could not choose."""
    chosen: dict[tuple[str, str], _Member] = {}
    for member in sorted(members, key=lambda each: members[each].is_refitted == prefer_refit):
        chosen[member.model, fingerprint(members[member].oof)] = member
    kept = set(chosen.values())
    return {member: predictions for member, predictions in members.items() if member in kept}
