"""Permutation importance of the ensemble, each row scored by the fold models that never saw it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from harness.base.errors import HarnessError
from harness.commands.report.blocks import Block, Section, Sheet, bar_cells, in_prose
from harness.commands.report.insides import Insides
from harness.commands.report.portrait import Portrait
from harness.commands.report.stored import StoredRun
from harness.features.table import replay
from harness.frames.columns import keyed
from harness.frames.sampling import pick
from harness.pipeline.predictor import Predictor
from harness.task.folds import VALID
from harness.training.jobs import load_pickle

MAX_COLUMNS = 30
SHOWN_COLUMNS = 14
MAX_FOLDS = 3
# Predictions to make: in proportion to the run's own work, so that the report stays the quicker of the two.
PREDICTIONS_PER_ROW = 8
MIN_PREDICTIONS = 3000
MAX_PREDICTIONS = 40_000
MAX_CELLS = 20_000_000
MIN_ROWS = 20
MAX_ROWS = 2000


def permutation_importance(portrait: Portrait, insides: Insides, section: Section) -> list[Block]:
    stored = portrait.stored
    if portrait.lacks_derived:
        raise HarnessError(portrait.lacks_derived)
    names, total = _columns(portrait, insides)
    predictions = np.clip(PREDICTIONS_PER_ROW * len(stored.used), MIN_PREDICTIONS, MAX_PREDICTIONS)
    wanted = min(predictions, MAX_CELLS // len(portrait.kinds)) // (len(names) + 1)
    wanted = int(np.clip(wanted, MIN_ROWS, MAX_ROWS))
    losses = np.empty((len(names) + 1, 0))
    # From the last fold back: forward in time, that is the one most like the test set.
    for position in range(len(stored.splits))[::-1][:MAX_FOLDS]:
        held = portrait.train_rows[stored.splits[position].roles[portrait.train_rows] == VALID]
        rows = pick(held, wanted - losses.shape[1])
        if len(rows) > 1:
            losses = np.hstack([losses, _shuffled_losses(portrait, position, rows, names)])
    if not losses.size or not names:
        raise HarnessError("There are too few validated rows, or no columns, to shuffle.")
    rises = pd.Series(losses[1:].mean(axis=1) / (losses[0].mean() or 1) - 1, names)
    top = rises.nlargest(SHOWN_COLUMNS)
    if top.iloc[0] > 0 and len(names) > 3:
        section.advice.append(
            f"The ensemble relies most on {in_prose(list(map(repr, top.index[top > 0][:3])))}. "
            "New features are best made from those first."
        )
    tried = f" The {len(names)} likeliest of {total:,} columns were tried." if len(names) < total else ""
    return [
        Sheet(
            "Permutation importance of the ensemble",
            f"How much its {stored.loss.name} rises when one column is shuffled, on {losses.shape[1]:,} "
            f"held-out rows.{tried}",
            header=["Column", "Rise"],
            rows=list(zip(top.index, bar_cells(top.to_numpy(), _signed), strict=True)),
            layout="lb",
        )
    ]


def _signed(rise: float) -> str:
    return f"{rise:+z.1%}" if abs(rise) < 1 else f"{rise:+,.0%}"


def _columns(portrait: Portrait, insides: Insides) -> tuple[list[str], int]:
    """The columns to shuffle, and how many there are to choose from.

    A hidden column counts if a model reads it. Free text goes first, as nothing else measures it.
    """
    stored = portrait.stored
    shares = insides.shares
    needed = {*portrait.visible, *insides.needed}
    if stored.predictor.parts:  # a hidden column reaches their models through what they derive
        needed |= set(stored.config.drop)
    names = [name for name in portrait.kinds if name in needed and name not in stored.dataset.aside]

    def promise(name: str) -> float:
        return (portrait.explained[name].max() if name in portrait.explained else 1) + 5 * shares.get(name, 0)

    return sorted(names, key=promise, reverse=True)[:MAX_COLUMNS], len(names)


def _shuffled_losses(portrait: Portrait, position: int, rows: np.ndarray, names: list[str]) -> np.ndarray:
    """The rows' losses as they are, and then with each column shuffled. Predicted in one batch."""
    stored = portrait.stored
    frame = portrait.take(rows)
    count = len(rows)
    plain = np.tile(np.arange(count), len(names) + 1)
    copies = keyed(frame.iloc[plain])
    random = np.random.default_rng(position)
    for copy, name in enumerate(names, 1):
        order = plain.copy()
        order[copy * count : (copy + 1) * count] = random.permutation(count)
        copies[name] = frame[name].array.take(order)
    outputs = _fold_outputs(stored, position, copies)
    return stored.loss.of(outputs, stored.y[rows][plain]).reshape(-1, count)


def _fold_outputs(stored: StoredRun, position: int, frame: pd.DataFrame) -> np.ndarray:
    """In a blend of runs `frame` has the files' columns, and each run derives its own from them."""
    if not stored.predictor.parts:
        on_fold = _on_fold(stored, stored.predictor, position)
        return on_fold.combined(on_fold.member_outputs(frame, stored.store))
    outputs: dict[str, np.ndarray] = {}
    for part in stored.predictor.parts:
        if part.dataset.kinds != stored.dataset.kinds:
            raise HarnessError("The blended runs read the files' columns as different types.")
        rows = replay(part.steps, frame[list(part.dataset.kinds)])
        if part.past:
            rows = load_pickle(stored.store, part.past).added_to(rows)
        outputs |= _on_fold(stored, part, position).member_outputs(rows, stored.store)
    return stored.predictor.combined(outputs)


def _on_fold(stored: StoredRun, predictor: Predictor, position: int) -> Predictor:
    """`predictor` with only the models of one fold."""
    weighted = [key for key, weight in predictor.weights.items() if weight]
    stacked = [each for key in weighted for each in predictor.members[key].members]
    members = {}
    for key in [*weighted, *stacked]:
        member = predictor.members[key]
        models = stored.trial(key).fold_models
        if not member.models:
            raise HarnessError(f"{member.name!r} has predictions but no stored model.")
        # A stacker has no fit for the earliest block in time, so its folds are counted from the end.
        at = position - len(stored.splits) if member.members else position
        members[key] = replace(member, models=[{keys[max(at, -len(keys))]: 1.0} for keys in models])
    return replace(predictor, members=members)
