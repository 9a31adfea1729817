"""`harness.compare`: a paired bootstrap of two runs' out-of-fold predictions."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from harness.base.display import Displayable, Grid, number
from harness.base.errors import InputError
from harness.base.files import is_whole
from harness.commands.runs import changes
from harness.ensemble.finishing import read_finished
from harness.experiment.experiment import Experiment
from harness.experiment.reopening import load_trial, reopened
from harness.project.imports import is_blend
from harness.project.records import Run
from harness.project.store import Store
from harness.project.workspace import find_competition
from harness.training.predictions import DECISIONS

CONFIDENCE = 0.95
FEWEST_RESAMPLES = 200
MOST_RESAMPLES = 1000
SCORED_CELLS = 5_000_000  # over all resamples, while that leaves enough of them
MAX_RESAMPLED_ROWS = 50_000
FEW_UNITS = 20


@dataclass(frozen=True)
class Comparison(Displayable):
    metric: str
    runs: tuple[str, str]
    scores: tuple[float, float]  # on the rows that both validated
    difference: float  # the second run's score less the first's
    interval: tuple[float, float]
    better: str | None  # None if the interval holds zero
    rows: int
    groups: int | None  # how many were resampled, if not single rows
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def grid(self) -> Grid:
        rows = [[run, number(score), ""] for run, score in zip(self.runs, self.scores, strict=True)]
        rows.append(["difference", f"{self.difference:+.5g}", "{:+.5g} to {:+.5g}".format(*self.interval)])
        verdict = (
            f"{self.better} is better, by more than noise."
            if self.better
            else "The difference is within noise: these rows cannot tell the two apart."
        )
        units = f"{self.rows} rows" + (f" in {self.groups} groups" if self.groups else "")
        header = ["run", self.metric, f"{CONFIDENCE:.0%} interval"]
        return Grid(f"Compared on {units}", header, rows, [*self.notes, verdict])


def compare(
    name: str, first: str, second: str | None = None, *, workspace: Path | str | None = None, **options: Any
) -> Comparison:
    """How much the run `second`, by default the latest, differs from `first`, and whether that is noise."""
    store = Store(find_competition(name, workspace))
    a = store.load_run(first)
    b = store.load_run(second)
    for what, of_a, of_b in (
        ("metric", a.metric, b.metric),
        ("weight", *(r.config.get("weight") for r in (a, b))),
    ):
        if of_a != of_b:
            raise InputError(
                f"Run {a.run} has the {what} {of_a} and run {b.run} {of_b}: their scores do not compare."
            )
    # Rows that either run keeps together are not independent.
    with reopened(store, a if _is_grouped(a) and not _is_grouped(b) else b, options) as experiment:
        (rows_a, finished_a), (rows_b, finished_b) = (_scored(experiment, run) for run in (a, b))
        rows, in_a, in_b = np.intersect1d(rows_a, rows_b, assume_unique=True, return_indices=True)
        if not len(rows):
            raise InputError(f"Runs {a.run} and {b.run} have no validated row in common.")
        task = experiment.task
        labels = experiment.labels.take(rows)
        sides = [[part[in_a] for part in finished_a], [part[in_b] for part in finished_b]]

        def score(side: int, drawn: np.ndarray) -> float:
            return task.score(labels.take(drawn), [part[drawn] for part in sides[side]])

        cv = experiment.config.cv
        groups = experiment.plan.scheme.groups if cv.group or cv.group_copies else None
        units = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
        score_a, score_b = (score(side, np.arange(len(rows))) for side in (0, 1))
        low, high = _interval(score, units, len(task.outputs), paired=a.keys["plan"] == b.keys["plan"])
    winner = b if task.loss(score_b) < task.loss(score_a) else a
    count = int(units.max()) + 1
    return Comparison(
        metric=b.metric,
        runs=(a.run, b.run),
        scores=(score_a, score_b),
        difference=score_b - score_a,
        interval=(low, high),
        better=None if low <= 0 <= high else winner.run,
        rows=len(rows),
        groups=None if groups is None else count,
        notes=_notes(a, b, count),
    )


def _interval(
    score: Callable[[int, np.ndarray], float], units: np.ndarray, width: int, paired: bool
) -> tuple[float, float]:
    """Pairing is blind to the luck of the folds: on other folds it would tell a model from itself."""
    if paired:
        return bootstrap(lambda drawn: score(1, drawn) - score(0, drawn), units, width)
    rows = np.arange(len(units))
    reach = np.hypot(*(np.ptp(bootstrap(partial(score, side), units, width)) / 2 for side in (0, 1)))
    difference = score(1, rows) - score(0, rows)
    return float(difference - reach), float(difference + reach)


def _is_grouped(run: Run) -> bool:
    return "group" in run.config.get("cv", {})


def _notes(a: Run, b: Run, units: int) -> list[str]:
    notes = [] if a.run == b.run or is_blend(a) or is_blend(b) else [f"Changed: {'; '.join(changes(a, b))}."]
    if a.keys["plan"] != b.keys["plan"]:
        notes.append("The runs have different folds, so their luck does not cancel and the interval is wide.")
    if units < FEW_UNITS:
        notes.append(f"With only {units} to resample, the interval is rough.")
    return notes


def _scored(experiment: Experiment, run: Run) -> tuple[np.ndarray, list[np.ndarray]]:
    """The rows that `run` validated, and the predictions that its CV score came from."""
    store = experiment.store
    task = experiment.task
    oof = load_trial(store, run.keys["ensemble"]).mean_oof
    rows = np.flatnonzero(np.isfinite(oof[:, 0]))
    if run.keys["plan"] != experiment.plan_key and not _has_same_labels(experiment, run, rows):
        raise InputError("The runs were scored on different data, so their rows cannot be paired.")
    decisions = store.trials / run.keys["ensemble"] / DECISIONS
    if decisions.exists():
        return rows, read_finished(decisions)
    return rows, task.finish_all(oof[rows])


def _has_same_labels(experiment: Experiment, run: Run, rows: np.ndarray) -> bool:
    file = experiment.store.plans / run.keys["plan"] / "rows.parquet"
    if not is_whole(file):
        raise InputError(f"{file} is damaged or missing. Repeat run {run.run}.")
    stored = pq.ParquetFile(file).read()
    y = np.column_stack([stored[name] for name in stored.column_names if name.startswith("target")])
    return (
        rows[-1] < len(experiment.labels.y)
        and stored["id"].take(rows).equals(experiment.ids.take(rows))
        and np.array_equal(y[rows], experiment.labels.y[rows])
    )


def bootstrap(
    statistic: Callable[[np.ndarray], float], units: np.ndarray, width: int = 1
) -> tuple[float, float]:
    """The interval of `statistic`, a function of row positions. Rows of one unit are drawn together.

    A large table is resampled in part, and the spread is scaled down to that of the whole.
    """
    order = np.argsort(units, kind="stable")
    sizes = np.bincount(units)
    starts = np.cumsum(sizes) - sizes
    draws = min(len(sizes), max(FEW_UNITS, len(sizes) * MAX_RESAMPLED_ROWS // len(units)))
    resamples = np.clip(SCORED_CELLS // (draws * sizes.mean() * width), FEWEST_RESAMPLES, MOST_RESAMPLES)
    random = np.random.default_rng(0)
    whole = statistic(order)
    deviations = []
    for _ in range(int(resamples)):
        drawn = random.integers(len(sizes), size=draws)
        ends = np.cumsum(sizes[drawn])
        positions = np.arange(ends[-1]) + np.repeat(starts[drawn] - (ends - sizes[drawn]), sizes[drawn])
        deviations.append(statistic(order[positions]) - whole)
    if np.isfinite(deviations).sum() < FEWEST_RESAMPLES // 2:
        raise InputError(
            "The metric is undefined on most resamples of these rows: they are too few to compare on."
        )
    tails = np.nanquantile(deviations, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    low, high = whole + tails * np.sqrt(draws / len(sizes))
    return float(low), float(high)
