"""The Forecast section: the history, the backtests and the forecast, and the error by horizon."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from harness.base.errors import HarnessError
from harness.commands.report.blocks import Block, Section, clipped, percent
from harness.commands.report.plots import Axis, Plot, Series
from harness.commands.report.stored import StoredRun
from harness.frames.columns import spelt, tidy_column
from harness.frames.loading import read_columns
from harness.task.panel import Panel, group_codes

MAX_POINTS = 400
FEW_POINTS = 12
HORIZON_POINTS = 60
SHOWN_HORIZONS = 12  # of history, or two years if those are longer
TIME_TICKS = 3


def forecast_section(stored: StoredRun) -> Section | None:
    """None unless the run is a forecast."""
    if not stored.config.cv.backtested:
        return None
    section = Section("Forecast")
    rows = _Rows(stored)
    section.add("the total", lambda: [rows.total()])
    section.add("the largest and the worst series", rows.notable_series)
    section.add("the error by horizon", lambda: [rows.by_horizon()])
    return section


@dataclass(frozen=True, kw_only=True)
class _TimeAxis(Axis):
    """In steps, labelled as the time column is."""

    panel: Panel

    @cached_property
    def ticks(self) -> list[tuple[float, str]]:
        steps = np.unique(np.linspace(self.low, self.high, 2 * TIME_TICKS + 1)[1::2].round().astype(int))
        return list(zip(self.place(steps).round(2), map(self._label, steps), strict=True))

    def _label(self, step: int) -> str:
        clock = self.panel.clock
        time = clock.times(np.array([step]))[0]
        if clock.unit == "number":
            labels = {number: label for label, number in self.panel.periods.items()}
            return spelt(labels.get(int(time), float(time)))
        unit = "M" if clock.unit == "month" else "D" if clock.days >= 1 else "m"
        return str(time.astype(f"datetime64[{unit}]")).replace("T", " ")


@dataclass(frozen=True)
class _Rows:
    """Every row's series, step and values, by row key. Of several targets, the first."""

    stored: StoredRun

    @cached_property
    def panel(self) -> Panel:
        if self.stored.task.kind == "multiclass":
            raise HarnessError("A target of several classes has no line to draw.")
        return self.stored.past.panel

    def _column(self, name: str) -> pd.Series:
        return tidy_column(read_columns(self.stored.dataset.paths, [name])[name].to_pandas())

    @cached_property
    def steps(self) -> np.ndarray:
        return self.panel.steps(pd.DataFrame({name: self._column(name) for name in self.panel.time_columns}))

    @cached_property
    def series(self) -> np.ndarray:
        return group_codes([self._column(name) for name in self.panel.keys], len(self.steps))

    @cached_property
    def lines(self) -> dict[str, np.ndarray]:
        """Each is blank for the rows that it does not cover."""
        stored = self.stored
        dataset = stored.dataset
        lines = {name: np.full(dataset.rows, np.nan) for name in ("history", "backtests", "forecast")}
        lines["history"][: dataset.train_rows] = stored.y[: dataset.train_rows, 0]
        lines["backtests"][: dataset.labelled_rows] = stored.outputs[:, 0]
        lines["forecast"][dataset.labelled_rows :] = stored.test_outputs[:, 0]
        return {name: stored.natural(values) for name, values in lines.items()}

    def total(self) -> Plot:
        count = self.panel.series
        what = f"The sum over all {count:,} series" if count > 1 else "The series"
        caption = f"{what}. Each backtest was forecast from its own origin, as the test period is."
        return self._plot("History, backtests and forecast", caption, np.ones(len(self.steps), bool))

    def notable_series(self) -> list[Block]:
        if self.panel.series < 2:
            return []
        validated = self.stored.validated
        sizes = np.bincount(self.series, np.abs(np.nan_to_num(self.lines["history"])))
        losses = np.bincount(self.series[validated], self.stored.row_losses[validated], len(sizes))
        largest = int(sizes.argmax())
        worst = int(losses.argmax())
        size = f"It has {percent(sizes[largest] / (sizes.sum() or 1))} of the total."
        loss = f"It has {percent(losses[worst] / (losses.sum() or 1))} of the {self.stored.loss.name}."
        if largest == worst:
            size += f" It is the worst too. {loss}"
            worst = int(np.argsort(-losses, kind="stable")[1])
            loss = f"After the largest, with {percent(losses[worst] / (losses.sum() or 1))} of the loss."
        return [
            self._plot("The largest series", f"{self._name(largest)}. {size}", self.series == largest),
            self._plot("The worst series", f"{self._name(worst)}. {loss}", self.series == worst),
        ]

    def _name(self, series: int) -> str:
        row = int(np.argmax(self.series == series))
        return ", ".join(
            f"{name} {clipped(spelt(self._column(name).iloc[row]), 30)}" for name in self.panel.keys
        )

    def _plot(self, title: str, caption: str, rows: np.ndarray) -> Plot:
        panel = self.panel
        shown = max(SHOWN_HORIZONS * (panel.gap + panel.horizon), 2 * (panel.clock.year or 0))
        shown = min(shown, panel.history)
        width = -(-(shown + panel.gap + panel.horizon) // MAX_POINTS)
        if width > 1:  # whole cycles, so that the means do not beat against them
            cycle = next((each for each in panel.clock.cycles if width <= each <= shown / 50), 1)
            width = max(width, cycle)
            caption += f" Each point is the mean over {panel.clock.spoken(width)}."
        rows = rows & (self.steps > -shown)
        series = []
        for colour, name in zip((6, 0, 1), self.lines, strict=True):
            totals = pd.Series(self.lines[name][rows]).groupby(self.steps[rows]).sum(min_count=1).dropna()
            points = totals.reset_index().groupby((totals.index - 1) // width).mean().to_numpy()
            if len(points):
                line = Series(points[:, 0], points[:, 1], "line", label=name, colour=colour)
                series.append(line if len(points) > FEW_POINTS else replace(line, style="joined"))
        if not series:
            raise HarnessError("The series has no rows in the latest period.")
        span = Axis.over(panel.time, *(each.x for each in series))
        return Plot(
            title,
            caption,
            x=_TimeAxis(span.label, span.low, span.high, panel=panel),
            y=Axis.over(self.stored.task.targets[0].name, *(each.y for each in series)),
            series=series,
        )

    def by_horizon(self) -> Plot:
        stored = self.stored
        steps = self.steps[stored.validated]
        ahead = steps - self.panel.origins(steps)
        width = -(-self.panel.horizon // HORIZON_POINTS)
        table = pd.DataFrame({"ahead": ahead, "loss": stored.row_losses[stored.validated]})
        means = table.groupby((ahead - ahead.min()) // width).mean()
        return Plot(
            "Error by horizon",
            f"The ensemble's mean {stored.loss.name} in the backtests, by the distance from their origins.",
            x=Axis.over(f"steps of {self.panel.clock.spoken(1)} ahead", means.ahead, whole=True),
            y=Axis.over(stored.loss.name, means.loss, [0]),
            series=[Series(means.ahead.to_numpy(), means.loss.to_numpy(), "joined")],
        )
