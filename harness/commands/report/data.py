"""The Data section: each column, and the target against the most telling ones."""

from itertools import pairwise

import numpy as np

from harness.commands.report.adversary import train_against_test
from harness.commands.report.bins import BLANK, OTHER, spell
from harness.commands.report.blocks import (
    Bar,
    Block,
    Cell,
    Rows,
    Section,
    Sheet,
    bar_cells,
    clipped,
    percent,
    short,
)
from harness.commands.report.portrait import Portrait
from harness.features.sides.steps import SideStep
from harness.frames.columns import numbers

TELLING_COLUMNS = 6
RESTATED = 0.97
SHOWN_BINS = 10
SPARK_BARS = 16
SHOWN_CLASSES = 12


def data_section(portrait: Portrait) -> Section:
    section = Section("Data")
    section.add("the target against the columns", lambda: _telling(portrait))
    section.add("the columns' profile", lambda: [_profile(portrait, section)])
    section.add("the target's distribution", lambda: [_target(portrait)])
    section.add("train against test", lambda: train_against_test(portrait, section), beside=True)
    section.add("the side tables", lambda: _side_tables(portrait))
    return section


def _side_tables(portrait: Portrait) -> list[Block]:
    if not portrait.stored.config.links:
        return []
    predictor = portrait.stored.predictor
    steps = [step for part in predictor.parts or [predictor] for step in part.steps]
    links = {link.name: link for step in steps if isinstance(step, SideStep) for link in step.rows.steps}
    rows = [[Cell(name), Cell(link.words)] for name, link in links.items()]
    if not rows:
        return []
    return [Sheet("Side tables", "How each one links.", header=["Link", "Used"], rows=rows, layout="lp")]


def _telling(portrait: Portrait) -> list[Block]:
    """Without the derived columns that only restate a better one."""
    shown: list[str] = []
    for name in portrait.telling:
        codes = portrait.bins[name].codes[:, None]
        restates = (portrait.bins[other].explained(codes - codes.mean()) > RESTATED for other in shown)
        if len(shown) < TELLING_COLUMNS and not (portrait.role(name) and any(restates)):
            shown.append(name)
    return [_target_against(portrait, name) for name in shown]


def _target_against(portrait: Portrait, name: str) -> Sheet:
    """Of several targets, the one that the column says most about."""
    bins = portrait.bins[name]
    position = int(portrait.explained[name].argmax())
    target = portrait.stored.task.targets[position]
    y = portrait.y[:, position]
    shown = np.flatnonzero(bins.counts)
    left_out = ""
    if portrait.kinds[name] == "category" and len(shown) > SHOWN_BINS:
        shown = shown[:SHOWN_BINS]
        left_out = f" Its {SHOWN_BINS} commonest levels."
    legend: list[str] = []
    if target.kind == "multiclass":
        classes = portrait.common_classes(position)
        heading = "Share of each class"
        legend = [target.classes[each] for each in classes]
        cells = [_stacked(shares) for shares in np.column_stack([bins.means(y == c) for c in classes])[shown]]
    elif target.kind == "binary":
        heading = f"{target.name} = {target.classes[1]}"
        cells = bar_cells(bins.means(y)[shown], percent)
    elif target.kind == "ordinal":
        heading = f"Mean rank of {target.name}"
        cells = bar_cells(bins.means(y + 1)[shown], short)
    else:
        heading = f"{'Typical' if portrait.stored.task.metric.log_scale else 'Mean'} {target.name}"
        cells = bar_cells(portrait.stored.natural(bins.means(y)[shown]), short)
    return Sheet(
        f"{target.name} by {name}",
        f"Alone, it explains {percent(portrait.explained[name].max())} of the variance.{left_out}",
        header=[name, heading, "Rows"],
        rows=[[bins.labels[at], cell, f"{bins.counts[at]:,}"] for at, cell in zip(shown, cells, strict=True)],
        layout="lbn",
        legend=legend,
    )


def _stacked(shares: np.ndarray) -> Cell:
    starts = shares.cumsum() - shares
    return Cell(bars=[Bar(starts[colour], shares[colour], colour) for colour in range(len(shares))])


def _profile(portrait: Portrait, section: Section) -> Sheet:
    if portrait.lacks_derived:
        section.leave_out("the derived columns", portrait.lacks_derived)
    explained = {name: shares.max() for name, shares in portrait.explained.items()}
    cells = dict(zip(explained, bar_cells(list(explained.values()), percent), strict=True))
    blank = portrait.train.isna().mean()
    blank_in_test = portrait.test.isna().mean()
    rows: Rows = [
        [
            name,
            ", ".join(filter(None, [kind, portrait.role(name)])),
            percent(blank[name]),
            percent(blank_in_test[name]) if len(portrait.test) else "",
            *_values(portrait, name),
            cells.get(name, ""),
        ]
        for name, kind in portrait.kinds.items()
    ]
    return Sheet(
        "Columns",
        f"From {portrait.in_words}. Numbers and dates show their lowest, middle and highest value.",
        header=["Column", "Kind", "Blank", "Blank in test", "Distinct", "Shape", "Values", "Explains"],
        rows=rows,
        layout="llnnnlpb",
    )


def _values(portrait: Portrait, name: str) -> tuple[str, Cell, str]:
    """The number of distinct values, a small histogram, and some values."""
    values = portrait.train[name].dropna()
    kind = portrait.kinds[name]
    if values.empty:
        return "0", Cell(), ""
    if kind in ("number", "date"):
        array = np.sort(numbers(values))
        low, middle, high = array[[0, len(array) // 2, -1]]
        slots = np.minimum((array - low) / (high - low or 1) * SPARK_BARS, SPARK_BARS - 1).astype(int)
        heights = np.bincount(slots, minlength=SPARK_BARS)
        words = " · ".join(spell(value, kind == "date") for value in (low, middle, high))
    elif kind == "category":
        bins = portrait.bins[name]
        levels = [at for at, label in enumerate(bins.labels) if label not in (BLANK, OTHER)]
        heights = bins.counts[levels[:SPARK_BARS]]
        words = ", ".join(
            f"{bins.labels[at]} ({percent(bins.counts[at] / len(bins.codes))})" for at in levels[:3]
        )
    else:
        heights = np.empty(0, int)
        words = clipped(values.iloc[0])
    return f"{values.nunique():,}", Cell(spark=list(heights / heights.max(initial=1))), words


def _target(portrait: Portrait) -> Sheet:
    stored = portrait.stored
    targets = stored.task.targets
    y = stored.y[stored.used]
    caption = f"In all {len(y):,} training rows."
    target = targets[0]
    if len(targets) > 1 and all(each.kind == "binary" for each in targets):
        heading = "Target"
        labels = [f"{t.name} = {t.classes[1]}" for t in targets]
        counts = y.sum(axis=0)
    elif target.classes:
        counts = np.bincount(y[:, 0].astype(int), minlength=len(target.classes))
        shown = np.sort(np.argsort(-counts, kind="stable")[:SHOWN_CLASSES])
        caption += f" The {len(shown)} commonest of {len(counts)} classes." * (len(shown) < len(counts))
        heading = target.name
        labels = [target.classes[each] for each in shown]
        counts = counts[shown]
    else:
        counts, edges = np.histogram(y[:, 0], SHOWN_BINS)
        ends = list(map(short, stored.natural(edges)))
        heading = target.name
        labels = [f"{low} to {high}" for low, high in pairwise(ends)]
    cells = bar_cells(counts / len(y), percent)
    rows: Rows = [
        [label, cell, f"{count:,.0f}"] for label, cell, count in zip(labels, cells, counts, strict=True)
    ]
    return Sheet("The target", caption, header=[heading, "Share", "Rows"], rows=rows, layout="lbn")
