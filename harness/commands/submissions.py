"""`harness.submissions`: every upload, and how well CV has predicted the leaderboard."""

from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

from harness.base.display import Displayable, Grid, number
from harness.kaggle.adapter import Kaggle, slug_of
from harness.project.ledger import Entry, locked, read_ledger
from harness.project.workspace import find_competition

FEWEST_TO_CORRELATE = 3


@dataclass(frozen=True)
class Agreement:
    """Between the CV scores of runs and their scores on one leaderboard."""

    runs: int
    mean_gap: float  # leaderboard minus CV
    pairs: int  # pairs of runs that both CV and the leaderboard tell apart
    pairs_in_order: int
    rank_correlation: float | None  # Spearman's

    def sentence(self, board: str) -> str:
        side = "below" if self.mean_gap < 0 else "above"
        runs = "1 run" if self.runs == 1 else f"{self.runs} runs, on average"
        text = f"The {board} score is {number(abs(self.mean_gap))} {side} CV ({runs})."
        if self.pairs:
            text += f" CV put {self.pairs_in_order} of {self.pairs} pairs in the same order."
        if self.rank_correlation is not None:
            text += f" Rank correlation {self.rank_correlation:.2f}."
        return text


@dataclass(frozen=True)
class History(Displayable):
    competition: str
    slug: str
    submissions: list[Entry]  # oldest first
    agreement: dict[str, Agreement]  # for "public" and "private", where there are scores

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def grid(self) -> Grid:
        rows = [
            [
                entry.date[:16].replace("T", " "),
                entry.run or entry.file,
                entry.status,
                *map(number, (entry.cv_score, entry.public_score, entry.private_score)),
                "; ".join(filter(None, (entry.message, entry.error))),
            ]
            for entry in self.submissions
        ]
        footer = [agreement.sentence(board) for board, agreement in self.agreement.items()]
        return Grid(
            title=f"Submissions to {self.slug}: {len(rows)}",
            header=["date (UTC)", "run or file", "status", "CV score", "public", "private", "message"],
            rows=rows,
            footer=footer if rows else [f"Make the first with: harness submit {self.competition}"],
        )


def submissions(name: str, *, offline: bool = False, workspace: Path | str | None = None) -> History:
    """The competition's ledger, brought up to date with Kaggle's list.

    Args:
        offline: Show the ledger as it is, without asking Kaggle.
        workspace: The folder that holds `competitions/`; by default found from the current one.
    """
    folder = find_competition(name, workspace)
    slug = slug_of(folder)
    if not offline:
        with Kaggle(slug) as kaggle:
            kaggle.standing()  # tells a wrong slug from unaccepted rules
            with locked(folder) as ledger:
                ledger.merge(kaggle.submissions())
                ledger.save()
    entries = [entry for entry in read_ledger(folder) if entry.slug == slug]
    boards = {board: agreement(entries, board) for board in ("public", "private")}
    return History(name, slug, entries, {board: found for board, found in boards.items() if found})


def agreement(entries: list[Entry], board: str) -> Agreement | None:
    """Each run counts once, and only under the latest metric: scores under another are not comparable."""
    scored = [e for e in entries if e.cv_score is not None and getattr(e, f"{board}_score") is not None]
    by_run: dict[str | None, Any] = {
        e.run: (e.cv_score, getattr(e, f"{board}_score")) for e in scored if e.metric == scored[-1].metric
    }
    points = list(by_run.values())
    if not points:
        return None
    steps = [(a[0] - b[0]) * (a[1] - b[1]) for a, b in combinations(points, 2)]
    pairs = sum(step != 0 for step in steps)
    in_order = sum(step > 0 for step in steps)
    correlation = None
    if pairs and len(points) >= FEWEST_TO_CORRELATE:
        from scipy.stats import spearmanr

        correlation = float(spearmanr(*zip(*points, strict=True)).statistic)
    return Agreement(len(points), fmean(score - cv for cv, score in points), pairs, in_order, correlation)
