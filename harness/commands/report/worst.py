"""Where the ensemble errs most: single rows, and ranges or levels of a column."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from harness.base.errors import HarnessError
from harness.commands.report.bins import OTHER, Bins, spell_cell
from harness.commands.report.blocks import Block, Rows, Section, Sheet, bar_cells, clipped, percent, short
from harness.commands.report.portrait import Portrait
from harness.commands.report.stored import StoredRun
from harness.task.task import class_probabilities

SLICES = 8
MIN_SLICE_ROWS = 15
MIN_SLICE_SHARE = 0.01
SAME_ROWS = 0.7  # the overlap at which a slice only repeats another
STANDARD_ERRORS = 4  # for advice: many slices are tried, so some look bad by luck
SHOWN_COLUMNS = 6


@dataclass(frozen=True)
class Slice:
    column: str
    label: str
    rows: np.ndarray  # a mask
    loss: float
    surprise: float  # standard errors above the mean loss


def worst_slices(portrait: Portrait, section: Section) -> list[Block]:
    stored = portrait.stored
    losses = stored.row_losses[portrait.train_rows]
    validated = np.isfinite(losses)
    losses = losses[validated]
    found = (_worst_slice(name, portrait.bins[name], validated, losses) for name in portrait.telling)
    slices = _distinct(sorted(filter(None, found), key=lambda each: -each.surprise))
    if not slices:
        return []
    ratios = [each.loss / losses.mean() for each in slices]
    worst = slices[0]
    if worst.surprise > STANDARD_ERRORS:
        section.advice.append(
            f"Where {worst.column!r} is {worst.label}, the {stored.loss.name} is {ratios[0]:.1f} times the "
            "mean. Look for a feature that tells those rows apart."
        )
    rows: Rows = [
        [
            each.column,
            each.label,
            f"{each.rows.sum():,}",
            percent(losses[each.rows].sum() / losses.sum()),
            bar,
        ]
        for each, bar in zip(slices, bar_cells(ratios, "{:.1f} times".format), strict=True)
    ]
    return [
        Sheet(
            "Worst slices",
            f"Each column's range or level whose {stored.loss.name} most surely exceeds the mean, "
            f"{short(losses.mean())}, among {len(losses):,} validated rows.",
            header=["Column", "Value", "Rows", "Share of the loss", "Loss against the mean"],
            rows=rows,
            layout="llnnb",
        )
    ]


def _worst_slice(name: str, bins: Bins, validated: np.ndarray, losses: np.ndarray) -> Slice | None:
    bins = Bins(bins.codes[validated], bins.labels)
    large = bins.counts >= max(MIN_SLICE_ROWS, MIN_SLICE_SHARE * len(losses))
    usable = large & (bins.counts < len(losses)) & (np.array(bins.labels) != OTHER)
    if not usable.any() or not losses.std():
        return None
    means = bins.means(losses)
    surprises = np.where(usable, (means - losses.mean()) / losses.std() * np.sqrt(bins.counts), 0)
    at = int(surprises.argmax())
    return (
        Slice(name, bins.labels[at], bins.codes == at, means[at], surprises[at])
        if surprises[at] > 0
        else None
    )


def _distinct(slices: list[Slice]) -> list[Slice]:
    kept: list[Slice] = []
    for each in slices:
        overlaps = ((each.rows & other.rows).sum() / (each.rows | other.rows).sum() for other in kept)
        if len(kept) < SLICES and all(overlap < SAME_ROWS for overlap in overlaps):
            kept.append(each)
    return kept


def worst_rows(portrait: Portrait) -> list[Block]:
    stored = portrait.stored
    rows = portrait.worst_rows
    ids = dict(zip(np.sort(rows), stored.ids(np.sort(rows)), strict=True))
    names: list[str] = []
    cells: list[list[str]] = [[] for _ in rows]
    with suppress(HarnessError):  # the ids and predictions outlast the data
        texts = [name for name in portrait.visible if portrait.kinds[name] == "text"]
        names = [*texts[:1], *portrait.telling][:SHOWN_COLUMNS]
        cells = [list(map(spell_cell, values)) for values in portrait.take(rows)[names].to_numpy(object)]
    return [
        Sheet(
            "Worst rows",
            f"The largest {stored.loss.name}, of all {len(stored.validated):,} validated rows. "
            "Look for wrong labels, and for what the columns do not say.",
            header=[" | ".join(stored.config.ids) or "Row", "Actual", "Predicted", *names],
            rows=[
                [clipped(ids[row]), *_outcome(stored, row), *own]
                for row, own in zip(rows, cells, strict=True)
            ],
            layout="l" * (3 + len(names)),
        )
    ]


def _outcome(stored: StoredRun, row: int) -> tuple[str, str]:
    """The actual and the predicted value; of several targets, for the one that is furthest off."""
    task = stored.task
    outputs = list(task.by_target(stored.outputs[row]))
    misses = [
        1 - output[int(y)] if len(output) > 1 else abs(output[0] - y)
        for output, y in zip(outputs, stored.y[row], strict=True)
    ]
    position = int(np.argmax(misses))
    target = task.targets[position]
    output = outputs[position]
    y = stored.y[row, position]
    prefix = f"{target.name}: " if len(task.targets) > 1 else ""
    if not target.classes:
        actual, predicted = stored.natural(np.array([y, output[0]]))
        return prefix + short(actual, 4), short(predicted, 4)
    if target.kind == "ordinal":
        predicted = target.classes[int(np.clip(round(output[0]), 0, len(target.classes) - 1))]
    else:
        shares = class_probabilities(output[None])[0]
        predicted = f"{target.classes[shares.argmax()]} ({percent(shares.max())})"
    return prefix + target.classes[int(y)], predicted
