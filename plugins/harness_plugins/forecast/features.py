"""The `History` features that every forecast gets, chosen from its step and its length."""

from dataclasses import dataclass, field
from typing import Any

from harness import Competition, Feature, History, Panel, hookimpl

WINDOWS_WITHOUT_CYCLE = (2, 4, 13, 26)
MAX_COVARIATES = 6
MAX_GROUPINGS = 2
MAX_TARGETS = 10


@dataclass
class Past:
    """One column's features, with the part that each plays for the built-in models.

    Attributes:
        level: The mean over a long window.
        estimates: Other features in the column's own unit.
        recent: The mean over a few weeks, or the like.
        last: The latest value.
        spread: The standard deviation.
        seasonal: The value a whole season ago, the longest season first.
        year_ago: The mean around the same time last year.
        changes: Pairs of estimates whose difference tells how the series moves.
    """

    column: str
    by: tuple[str, ...] | None = None
    features: list[History] = field(default_factory=list)
    level: str = ""
    estimates: list[str] = field(default_factory=list)
    recent: str = ""
    last: str = ""
    spread: str | None = None
    seasonal: list[str] = field(default_factory=list)
    year_ago: str | None = None
    changes: list[tuple[str, str]] = field(default_factory=list)

    def add(self, label: str, **settings: Any) -> str:
        """Announce a feature, and return its name."""
        scope = [] if self.by is None else ["by", *self.by] if self.by else ["overall"]
        name = "_".join(["past", self.column, *scope, label])
        self.features.append(History(name, column=self.column, by=self.by, **settings))
        return name

    def estimate(self, label: str, **settings: Any) -> str:
        """Announce a feature that is itself a plain forecast."""
        self.estimates.append(self.add(label, **settings))
        return self.estimates[-1]


@dataclass(frozen=True)
class Pasts:
    """The history of one target: in its series, in groups of series, and of other columns."""

    own: Past
    coarser: list[Past]
    covariates: list[Past]

    @property
    def features(self) -> list[History]:
        return [feature for past in (self.own, *self.coarser, *self.covariates) for feature in past.features]


def _windows(panel: Panel) -> list[int]:
    cycles = panel.clock.cycles
    if not cycles or panel.clock.unit == "number":
        return [window for window in WINDOWS_WITHOUT_CYCLE if window < (panel.clock.year or 52)] or [1]
    return [*cycles, 4 * cycles[-1], 13 * cycles[-1]]


def _outline(panel: Panel, column: str, by: tuple[str, ...] | None = None) -> Past:
    """The level, the recent mean, and the same time last year."""
    year = panel.clock.year
    windows = _windows(panel)
    recent = windows[max(len(windows) - 2, 0)]
    past = Past(column, by)
    past.level = past.add("level", window=year or 4 * windows[-1])
    past.recent = past.estimate(f"mean_{recent}", window=recent)
    if year and panel.history >= year:
        past.seasonal.append(past.estimate("year_ago", season=year))
        around = panel.clock.cycles[-1] // 2 if panel.clock.cycles else 1
        past.year_ago = past.estimate("around_year_ago", season=year, around=around)
        earlier = past.add(f"mean_{recent}_year_ago", window=recent, lag=year)
        past.changes += [(past.recent, earlier), (past.year_ago, earlier)]
    return past


def series_past(panel: Panel, target: str) -> Past:
    """The target's history within each series."""
    past = _outline(panel, target)
    past.spread = past.add("std", stat="std", window=past.features[0].window)
    past.last = past.estimate("last", stat="last", window=None)
    past.add("age", stat="age", window=None)
    windows = _windows(panel)
    for window in windows:
        if not past.recent.endswith(f"_mean_{window}"):
            past.estimate(f"mean_{window}", window=window)
    past.estimate("nonzero_mean", window=windows[-1], skip_zeros=True)
    for cycle in reversed([cycle for cycle in panel.clock.cycles if cycle < panel.history]):
        past.seasonal.append(past.estimate(f"every_{cycle}_last", season=cycle, stat="last", window=None))
        for window in (4,) if panel.clock.unit == "number" else (4, 13, 52):
            past.estimate(f"every_{cycle}_mean_{window}", season=cycle, window=window)
    year = panel.clock.year
    if year and past.year_ago:
        past.estimate("year_ago_before", season=year, shift=-1)
        past.estimate("year_ago_after", season=year, shift=1)
        if panel.history >= 2 * year:
            around = 3 * panel.clock.cycles[-1] // 2 if panel.clock.cycles else 0
            past.estimate("around_years_ago", season=year, around=around, window=4)
    return past


def covariate_pasts(competition: Competition, panel: Panel) -> list[Past]:
    """The usual and the recent value of other columns: a price, or a count known only for the past."""
    skipped = {*panel.time_columns, *panel.keys, *panel.groupings, competition.config.weight}
    pasts = []
    known = [name for name, column in competition.columns.items() if column.kind == "number"]
    for name in dict.fromkeys([*panel.past_only, *known]):
        if name not in skipped:
            past = Past(name)
            past.level = past.add("level", window=_windows(panel)[-1])
            if name in panel.past_only:
                past.estimate("recent", window=_windows(panel)[0])
            else:
                past.estimates.append(name)
            pasts.append(past)
    return pasts[:MAX_COVARIATES]


def target_pasts(competition: Competition, panel: Panel) -> dict[str, Pasts]:
    """By the target's name."""
    groupings: list[tuple[str, ...]] = [(name,) for name in panel.groupings[:MAX_GROUPINGS]]
    if not groupings and panel.series > 1:
        groupings = [()]
    covariates = covariate_pasts(competition, panel)
    return {
        target.name: Pasts(
            own=series_past(panel, target.name),
            coarser=[_outline(panel, target.name, by) for by in groupings],
            covariates=covariates,
        )
        for target in competition.task.targets
    }


def forecast_panel(competition: Competition) -> Panel | None:
    """The panel, if the built-in forecasters can predict its targets."""
    task = competition.task
    suits = task.kind == "regression" and len(task.targets) <= MAX_TARGETS
    return competition.structure.panel if suits else None


@hookimpl
def harness_features(competition: Competition) -> list[Feature]:
    """The history of each target and of the other numbers."""
    panel = competition.structure.panel
    if panel is None or competition.task.kind == "multiclass" or len(competition.task.targets) > MAX_TARGETS:
        return []
    pasts = target_pasts(competition, panel).values()
    return list({feature.name: feature for each in pasts for feature in each.features}.values())
