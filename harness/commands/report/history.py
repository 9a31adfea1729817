"""The History section: every run's CV score, and how the leaderboard agreed."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

import numpy as np

from harness.base.display import number
from harness.base.errors import listing
from harness.commands.report.blocks import Block, Cell, Section, Sheet, counted
from harness.commands.report.plots import Axis, Plot, Series
from harness.commands.report.stored import StoredRun
from harness.project.ledger import read_ledger
from harness.project.records import Run

BOARDS = ("public", "private")
Scores = dict[str, dict[str, float]]  # board -> run -> its score there


def leaderboard_scores(stored: StoredRun) -> Scores:
    entries = read_ledger(stored.store.folder)
    return {
        board: {
            entry.run: score
            for entry in entries
            if entry.run and (score := getattr(entry, f"{board}_score")) is not None
        }
        for board in BOARDS
    }


def history_section(stored: StoredRun, scores: Scores) -> Section:
    section = Section("History")
    runs = stored.store.all_runs()
    section.add("the scores over time", partial(_charts, stored.run, runs, scores))
    section.add("the runs", lambda: [_runs(stored.run, runs, scores)])
    return section


def when(run: Run) -> str:
    return f"{datetime.fromisoformat(run.created):%Y-%m-%d %H:%M} UTC"


def _charts(own: Run, runs: Sequence[Run], scores: Scores) -> Iterator[Block]:
    """Only of the runs whose scores mean the same as this one's."""
    alike = {at: run for at, run in enumerate(runs, 1) if (run.metric, run.data) == (own.metric, own.data)}
    if len(alike) > 1:
        yield _over_time(own, alike)
    series = []
    for colour, (board, by_run) in zip((0, 2), scores.items(), strict=True):
        pairs = [(run.cv_score, by_run[run.run]) for run in alike.values() if run.run in by_run]
        if pairs:
            x, y = np.array(pairs).T
            series.append(Series(x, y, "dots", board, colour))
    if series:
        yield Plot(
            "CV against the leaderboard",
            "Each dot is an upload. If they rise together, the CV score is a guide to trust.",
            x=Axis.over(f"CV {own.metric}", *(each.x for each in series)),
            y=Axis.over("Leaderboard", *(each.y for each in series)),
            series=series,
        )


def _over_time(own: Run, runs: dict[int, Run]) -> Plot:
    places = list(runs)
    values = [run.cv_score for run in runs.values()]
    here = [at for at, run in runs.items() if run.run == own.run]
    return Plot(
        "CV score over time",
        f"{counted(len(runs), 'run')} scored by {own.metric} on {own.data} data, "
        f"from {when(runs[places[0]])} to {when(runs[places[-1]])}.",
        x=Axis.over("Run, oldest first", places, whole=True),
        y=Axis.over(own.metric, values),
        series=[Series(places, values, "joined"), Series(here, [own.cv_score], "dots", "this run", 1)],
    )


def _runs(own: Run, runs: Sequence[Run], scores: Scores) -> Sheet:
    boards = [board for board in BOARDS if scores[board]]
    rows = []
    for at, run in enumerate(runs, 1):
        texts = [str(at), run.run, when(run), run.data, run.metric, number(run.cv_score)]
        texts += [number(scores[board].get(run.run)) for board in boards]
        texts += [run.folds, listing(model.name for model in run.models if model.weight)]
        rows.append([Cell(text, strong=run.run == own.run) for text in texts])
    return Sheet(
        "Runs",
        "Newest first, with this one in bold.",
        header=["", "Run", "When", "Data", "Metric", "CV", *map(str.title, boards), "Folds", "Ensemble of"],
        rows=rows[::-1],
        layout="nlllln" + "n" * len(boards) + "lp",
    )
