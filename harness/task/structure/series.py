"""Whether the test set asks for the future of regular series."""

import json
import math

import numpy as np
import pandas as pd

from harness.base.errors import InputError, listing, suggest
from harness.frames.columns import spelt
from harness.frames.sampling import read_rows_at
from harness.project.config import Config
from harness.task.clock import Clock
from harness.task.panel import Panel, group_codes, joined_times, plan_backtests
from harness.task.structure.clocks import as_times, is_calendar
from harness.task.structure.findings import Finding
from harness.task.structure.probe import Probe
from harness.task.structure.series_keys import MIN_FILLED, best_keys, coarser_keys
from harness.task.structure.unusable import BLANK, left_out

MIN_MOMENTS = 4
SAMPLE_MOMENTS = 8  # the latest, or more while they have under SAMPLE_ROWS rows
SAMPLE_ROWS = 20_000
WRITTEN_DATES = (1900_01, 2100_12_31)
FEW_COLUMNS = 5
MAX_CANDIDATES = 40
FEW_REPEATS = 0.01  # of the rows, as where clocks go back; their targets are averaged in the history
MOSTLY_REPEATS = 0.7  # with more, the rows are events and nobody expects a forecast
MIN_SEEN = 0.3  # of the test rows are of a series that has a history
MOSTLY_LOST = 0.25  # the test rows have under this share of a column's values
MIN_OVERALL_FILLED = 0.01
# Fewer backtests suffice where each has many rows: (training rows from which, backtests).
BACKTESTS = ((2_000_000, 2), (10_000, 3))


class NoPanel(Exception):
    """Why the rows are no forecast. `worth_saying` if they look like one."""

    def __init__(self, reason: str, worth_saying: bool = False) -> None:
        super().__init__(reason)
        self.worth_saying = worth_saying


def find_series(probe: Probe, config: Config) -> tuple[Panel | None, list[Finding]]:
    """The panel, if there is one. Where `[cv] series` names the keys, its absence is an error."""
    cv = config.cv
    given = cv.backtested
    if not given and (cv.series is False or not cv.auto or not cv.time or cv.holdout):
        return None, []
    try:
        panel = _panel(probe, config)
    except NoPanel as reason:
        if given:
            raise InputError(
                f"[cv] series: these rows are no forecast, because {reason}. Name other keys, or set "
                "`series = false` for plain forward folds."
            ) from None
        return None, [Finding("forecast", "none", str(reason))] if reason.worth_saying else []
    spoken_for = {*config.hidden_columns, *config.keep}
    findings = left_out([n for n in panel.past_only if n in probe.kinds and n not in spoken_for], BLANK)
    return panel, findings if given else [_finding(panel, _most_backtests(probe, config)), *findings]


def _finding(panel: Panel, folds: int) -> Finding:
    spoken = panel.clock.spoken
    series = f"{panel.series:,} series by {listing(map(repr, panel.keys))}" if panel.keys else "one series"
    gap = f", after a gap of {spoken(panel.gap)}" if panel.gap else ""
    return Finding(
        subject="forecast",
        choice=f"{series}, in steps of {spoken(1)}",
        reason=f"the test rows are the next {spoken(panel.horizon)}{gap}",
        settings={"cv": {"series": list(panel.keys), "folds": folds}},
        undo="To treat the rows as independent, set `series = false` under [cv].",
    )


def _most_backtests(probe: Probe, config: Config) -> int:
    cv = config.cv
    if cv.backtested or "folds" in cv.model_fields_set:
        return cv.folds
    return next((count for rows, count in BACKTESTS if len(probe.train_rows) >= rows), cv.folds)


def _panel(probe: Probe, config: Config) -> Panel:
    time = str(config.cv.time)
    if not len(probe.test_rows):
        raise NoPanel("there is no test file to give the horizon")
    columns = [time, config.cv.period] if config.cv.period else [time]
    for name in columns:
        if name not in probe.kinds or (config.cv.period and probe.kinds[name] != "number"):
            raise NoPanel(f"{name!r} is not a column of times in both files")
    rows = np.concatenate([probe.train_rows, probe.test_rows])
    trained = len(probe.train_rows)
    times = joined_times(pd.DataFrame({name: probe.column(name) for name in columns}), columns).iloc[rows]
    periods = _periods(times)
    clock, steps = _steps(time, (times.map(periods) if periods else times).to_numpy(), trained)
    latest = _latest(steps[:trained])
    sample = read_rows_at(probe.dataset.paths, rows[latest], _candidates(probe, config))
    keys = config.cv.series if isinstance(config.cv.series, list) else best_keys(sample, steps[latest])
    series = group_codes([probe.column(name).array[rows] for name in keys], len(rows))
    _check_series(probe, [*keys, *columns], rows, series, steps)
    if (
        not keys
        and clock.unit == "number"
        and not periods
        and len(probe.kinds) > FEW_COLUMNS
        and not config.cv.backtested
    ):
        raise NoPanel(f"{time!r} may only number the rows of an ordinary table")
    first = int(steps[trained:].min())
    if first <= 0:
        raise NoPanel(f"the test period overlaps the training period in {time!r}", worth_saying=True)
    gap = first - 1
    horizon = int(steps.max()) - gap
    moments = np.sort(pd.unique(steps[:trained]))
    rehearsed_gap = max(gap, math.floor(config.cv.gap / clock.days))
    return Panel(
        time=time,
        keys=tuple(keys),
        groupings=tuple(name for name in coarser_keys(sample, keys) if name not in config.drop),
        past_only=tuple(name for name in _past_only(probe) if name != config.weight),
        clock=clock,
        series=int(series[:trained].max()) + 1,
        history=1 - int(moments[0]),
        gap=gap,
        period=config.cv.period,
        periods=periods,
        horizon=horizon,
        backtests=plan_backtests(clock, moments, rehearsed_gap, horizon, _most_backtests(probe, config)),
    )


def _periods(times: pd.Series) -> dict[str | float, int]:
    """Labels such as "2021Q3", and numbers such as 202107 that jump at the new year, are counted in order."""
    labels = pd.Series(times.dropna().unique())
    if labels.dtype.kind == "M":
        return {}
    order = as_times(labels)
    if order is None:
        raise NoPanel(f"{times.name!r} holds neither dates nor numbers")
    if labels.dtype.kind == "f" and not (labels.between(*WRITTEN_DATES).all() and is_calendar(order)):
        return {}
    return {label: number for number, label in enumerate(labels.iloc[np.argsort(order)])}


def _steps(time: str, times: np.ndarray, trained: int) -> tuple[Clock, np.ndarray]:
    if pd.isna(times).any():
        raise NoPanel(f"{time!r} has blanks")
    if len(pd.unique(times[:trained])) < MIN_MOMENTS:
        raise NoPanel(f"{time!r} has fewer than {MIN_MOMENTS} values in the training rows")
    clock = Clock.of(np.sort(pd.unique(times)), times[:trained].max())
    if clock is None:
        raise NoPanel(f"{time!r} has no regular step")
    return clock, clock.steps(times)


def _latest(steps: np.ndarray) -> np.ndarray:
    """The positions of all rows of the latest moments."""
    counts = pd.Series(steps).value_counts().sort_index(ascending=False)
    moments = max(SAMPLE_MOMENTS, int((counts.cumsum() <= SAMPLE_ROWS).sum()))
    return np.flatnonzero(steps >= counts.index[:moments][-1])


def _candidates(probe: Probe, config: Config) -> list[str]:
    """The keys that were given, and the columns of names or whole numbers."""
    given = config.cv.series or []
    for name in given:
        if name not in probe.kinds:
            raise InputError(f"[cv] series names no column {name!r}. {suggest(name, probe.kinds)}")
    found = [
        name
        for name, kind in probe.kinds.items()
        if name not in (config.cv.time, config.cv.period, config.weight)
        and kind != "date"
        and probe.test[name].notna().any()
        and (kind != "number" or not (probe.train[name] % 1 > 0).any())
    ]
    return list(dict.fromkeys([*given, *found[:MAX_CANDIDATES]]))


def _past_only(probe: Probe) -> list[str]:
    lacking = [name for name, kind in probe.dataset.aside.items() if kind == "number"]
    blank = [
        name
        for name, kind in probe.kinds.items()
        if kind == "number"
        and probe.test[name].notna().mean() < MOSTLY_LOST * probe.train[name].notna().mean()
    ]
    return [name for name in [*lacking, *blank] if name not in probe.task.sources]


def _check_series(
    probe: Probe, columns: list[str], rows: np.ndarray, series: np.ndarray, steps: np.ndarray
) -> None:
    trained = len(probe.train_rows)
    count = int(series[:trained].max()) + 1  # series are numbered as they appear
    cells = series[:trained] * (1 - steps.min()) + steps[:trained]
    ordered = np.sort(cells)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    share = len(repeated) / trained
    if share > FEW_REPEATS:
        row = rows[np.argmax(cells == repeated[0])]
        example = json.dumps(
            {name: spelt(probe.column(name).iloc[row]) for name in columns}, ensure_ascii=False
        )
        raise NoPanel(
            f"{share:.0%} of the training rows repeat a moment of their series, as at {example}",
            worth_saying=share < MOSTLY_REPEATS,
        )
    if np.mean(series[trained:] < count) < MIN_SEEN:
        raise NoPanel("most test rows are of series that have no history")
    spans = pd.Series(steps[:trained]).groupby(series[:trained]).agg(["min", "max"])
    filled = trained / (spans["max"] - spans["min"] + 1).sum()
    if filled < MIN_FILLED or trained < count * max(2, MIN_OVERALL_FILLED * (1 - steps.min())):
        raise NoPanel("the series have rows at too few of their steps")
