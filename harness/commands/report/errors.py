"""The Errors section: the shape of the ensemble's out-of-fold errors."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.calibration import calibration_curve
from sklearn.metrics import auc, roc_curve

from harness.commands.report.blocks import Block, Cell, Rows, Section, Sheet, clipped, percent, short
from harness.commands.report.plots import Axis, Plot, Series, diagonal, level
from harness.commands.report.portrait import Portrait
from harness.commands.report.stored import StoredRun, rows_in_words
from harness.commands.report.worst import worst_rows, worst_slices
from harness.frames.sampling import pick

MAX_TARGETS = 8
MAX_CURVES = 7
MAX_CLASSES = 10
CURVE_POINTS = 200
CALIBRATION_BINS = 10
DOTS = 1500


def errors_section(portrait: Portrait) -> Section:
    stored = portrait.stored
    section = Section("Errors")
    if stored.config.weight:
        section.remarks.append("Every row counts once here, whatever its sample weight.")
    section.add("the errors' charts", partial(_charts, stored, section))
    section.add("the worst slices", partial(worst_slices, portrait, section))
    section.add("the worst rows", partial(worst_rows, portrait))
    return section


def _charts(stored: StoredRun, section: Section) -> Iterator[Block]:
    targets = stored.task.targets
    if len(targets) > MAX_TARGETS:
        section.remarks.append(f"The charts show the first {MAX_TARGETS} of {len(targets)} targets.")
    for position, output in enumerate(list(stored.task.by_target(stored.outputs))[:MAX_TARGETS]):
        if targets[position].classes:
            yield _confusion(stored, position, output[stored.validated])
        if not targets[position].classifies:
            yield from _residuals(stored, position, output[:, 0])
    if stored.task.classifies:
        events = list(_events(stored))[:MAX_CURVES]
        where = rows_in_words(len(stored.scored), len(stored.validated), "validated rows")
        yield _roc(events, where)
        yield _calibration(events)


def _confusion(stored: StoredRun, position: int, output: np.ndarray) -> Sheet:
    task = stored.task
    target = task.targets[position]
    truth = stored.y[stored.validated, position].astype(int)
    estimates = stored.finishing.estimates(task, position, output)
    decided = replace(task, metric=replace(task.metric, needs="label")).decide(position, estimates)
    sizes = np.bincount(truth, minlength=len(target.classes))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MAX_CLASSES])
    labels = [clipped(target.classes[each], 24) for each in shown] + ["(other)"] * (len(shown) < len(sizes))
    slots = np.full(len(sizes), len(shown))
    slots[shown] = np.arange(len(shown))
    counts = np.bincount(slots[truth] * len(labels) + slots[decided], minlength=len(labels) ** 2)
    rows: Rows = [
        [label, *(Cell(f"{count:,}", shade=count / (row.sum() or 1)) for count in row)]
        for label, row in zip(labels, counts.reshape(len(labels), -1), strict=True)
    ]
    threshold = ""
    if target.kind == "binary":
        lowest_positive = output[decided == 1, 0].min(initial=1) if stored.finishing.steps else 0.5
        threshold = f" at a threshold of {short(lowest_positive)}"
    return Sheet(
        "Confusion counts" + f": {target.name}" * (len(task.targets) > 1),
        f"{percent(np.mean(truth == decided))} of {len(truth):,} validated rows are right{threshold}. "
        "Each column is a predicted class.",
        header=["Actual", *labels],
        rows=rows,
        layout="l" + "m" * len(labels),
    )


Event = tuple[str, np.ndarray, np.ndarray]  # a class, whether each row is of it, and its probability


def _events(stored: StoredRun) -> Iterator[Event]:
    """Each positive class; of several classes, each against the rest, the commonest ones if they are many."""
    task = stored.task
    rows = stored.scored
    outputs = task.by_target(stored.outputs[rows])
    for target, y, output in zip(task.targets, stored.y[rows].T, outputs, strict=True):
        prefix = f"{target.name} = " if len(task.targets) > 1 or target.kind == "binary" else ""
        sizes = np.bincount(y.astype(int))
        for each in (
            [1] if target.kind == "binary" else np.sort(np.argsort(-sizes, kind="stable")[:MAX_CURVES])
        ):
            if 0 < np.sum(y == each) < len(y):
                yield prefix + target.classes[each], y == each, output[:, each % output.shape[1]]


def _roc(events: list[Event], where: str) -> Plot:
    x = Axis("False positive rate", 0, 1)
    y = Axis("True positive rate", 0, 1)
    series = [diagonal(x)]
    for colour, (label, truth, probability) in enumerate(events):
        false, true, _ = roc_curve(truth, probability)
        kept = np.unique(np.linspace(0, len(false) - 1, CURVE_POINTS).astype(int))
        series.append(Series(false[kept], true[kept], "line", f"{label}: AUC {auc(false, true):.3f}", colour))
    return Plot("ROC", f"On {where}. The dashed line is chance.", x=x, y=y, series=series)


def _calibration(events: list[Event]) -> Plot:
    x = Axis("Predicted probability", 0, 1)
    y = Axis("Observed share", 0, 1)
    series = [diagonal(x)]
    for colour, (label, truth, probability) in enumerate(events):
        observed, predicted = calibration_curve(
            truth, probability.clip(0, 1), n_bins=CALIBRATION_BINS, strategy="quantile"
        )
        series.append(Series(predicted, observed, "joined", label, colour))
    caption = "Each dot is a tenth of the rows. On the dashed line, a probability means what it says."
    return Plot("Calibration", caption, x=x, y=y, series=series)


def _residuals(stored: StoredRun, position: int, output: np.ndarray) -> Iterator[Plot]:
    target = stored.task.targets[position]
    rows = pick(stored.validated, DOTS)
    unit = f"log(1 + {target.name})" if stored.task.metric.log_scale else target.name
    unit = f"rank of {unit}, from 0" if target.classes else unit
    suffix = f": {target.name}" * (len(stored.task.targets) > 1)
    actual = stored.y[rows, position]
    predicted = output[rows]
    where = rows_in_words(len(rows), len(stored.validated), "validated rows")
    both = Axis.over(f"Actual {unit}", actual, predicted)
    yield Plot(
        f"Predicted against actual{suffix}",
        f"On {where}. The dashed line is a perfect prediction.",
        x=both,
        y=replace(both, label="Predicted"),
        series=[diagonal(both), Series(actual, predicted, "cloud")],
    )
    x = Axis.over(f"Predicted {unit}", predicted)
    yield Plot(
        f"Residuals{suffix}",
        "Above the dashed line the prediction is too low. A bend or a funnel is structure left to learn.",
        x=x,
        y=Axis.over("Actual minus predicted", actual - predicted, [0]),
        series=[level(x, 0), Series(predicted, actual - predicted, "cloud")],
    )
