"""What the report opens with: the score, how sure it is, and what to do about it."""

from contextlib import suppress
from dataclasses import dataclass
from math import floor, log10, sqrt

from harness.base.errors import HarnessError
from harness.commands.report.blocks import in_prose, percent, render, short
from harness.commands.report.history import Scores, when
from harness.commands.report.stored import StoredRun
from harness.project.records import Run
from harness.task.folds import INNER_FOLDS


@dataclass(frozen=True)
class Figure:
    label: str
    value: str
    remark: str


@dataclass(frozen=True)
class Verdict:
    title: str
    subtitle: str
    summary: str
    figures: list[Figure]
    warnings: list[str]
    advice: list[str]
    notes: list[str]

    def _repr_html_(self) -> str:
        return render("parts.html", verdict=self, sections=[])


def verdict_of(stored: StoredRun, scores: Scores, advice: list[str]) -> Verdict:
    run = stored.run
    error = _standard_error(stored)
    gain = (run.cv_score - run.constant_score) * (1 if run.greater_is_better else -1)
    score, constant, margin = (
        _rounded(value, error) for value in (run.cv_score, run.constant_score, abs(gain))
    )
    give_or_take = f", give or take {_rounded(error, error)}" if error else ""
    compared = f"{margin} {'better' if gain > 0 else 'worse'} than" if gain else "the same as"
    summary = (
        f"{_subject(run)} scores {score} {run.metric} in cross-validation{give_or_take}. "
        f"That is {compared} predicting a constant, which scores {constant}."
    )
    if run.naive_score is not None:
        summary += (
            f" The seasonal naive forecast, the one to beat, scores {_rounded(run.naive_score, error)}."
        )
    direction = f"{'higher' if run.greater_is_better else 'lower'} is better"
    relative = not run.greater_is_better and gain > 0 and run.constant_score > 0
    figures = [
        Figure(f"CV {run.metric}", score, direction),
        Figure("Uncertainty", f"± {_rounded(error, error)}" if error else "unknown", "one standard error"),
        Figure(
            "Gain over the constant",
            _rounded(gain, error),
            f"{percent(gain / run.constant_score)} less than its {constant}"
            if relative
            else f"from {constant}",
        ),
    ]
    outside = {"Practice score": run.practice_score, "Holdout score": run.holdout_score}
    outside |= {f"{board.title()} leaderboard": by_run.get(run.run) for board, by_run in scores.items()}
    figures += [
        Figure(label, _rounded(value, error), "on rows outside the folds")
        for label, value in outside.items()
        if value is not None
    ]
    subtitle = f"Run {run.run} · {when(run)} · {run.data} data · {run.engine} engine · {run.folds}"
    return Verdict(run.competition, subtitle, summary, figures, run.warnings, advice, run.notes)


def _subject(run: Run) -> str:
    names = [model.name for model in sorted(run.models, key=lambda model: -model.weight) if model.weight]
    if run.ensemble.startswith("stack"):
        return f"A stack of {in_prose([m.name for m in run.models if m.trial and not m.stacker])}"
    if len(names) == 1:
        return f"The model {names[0]}"
    return f"A blend of {in_prose(names)}"


def _standard_error(stored: StoredRun) -> float | None:
    """A holdout's spread comes from inner folds of its rows."""
    folds = stored.config.cv.folds
    with suppress(HarnessError):
        folds = stored.fold_count if stored.fold_count > 1 else INNER_FOLDS
    return stored.run.cv_spread / sqrt(folds) if stored.run.cv_spread else None


def _rounded(value: float, error: float | None) -> str:
    """To the second digit of `error`: further digits are noise."""
    if not error or not 1e-7 < error < 1e9:
        return short(value, 4)
    return f"{value:z,.{max(0, 1 - floor(log10(error)))}f}"
