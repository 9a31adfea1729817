"""Lines and dots on two axes, placed in per cent of the plot so that it fits any width.

A template draws them as SVG. Importing a plotting library would take as long as all the rest of a report.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from harness.commands.report.blocks import Block, short

TICKS = 5


@dataclass(frozen=True)
class Series:
    """A cloud is many faint dots, and a guide is a dashed line that does not widen the axes."""

    x: Sequence[float] | np.ndarray
    y: Sequence[float] | np.ndarray
    style: Literal["line", "dots", "joined", "cloud", "guide"]
    label: str = ""
    colour: int = 0


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    whole: bool = False  # whether only whole numbers get a tick

    @classmethod
    def over(cls, label: str, *values: Sequence[float] | np.ndarray, whole: bool = False) -> Self:
        """Wide enough for `values`, with a margin."""
        joined = np.concatenate(values)
        low = float(joined.min())
        high = float(joined.max())
        flat = high - low <= 1e-9 * abs(high)
        margin = (abs(high) * 0.02 or 1) if flat else (high - low) * 0.05
        return cls(label, low - margin, high + margin, whole)

    def place(self, values: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.clip((np.asarray(values, float) - self.low) / (self.high - self.low) * 100, 0, 100)

    @cached_property
    def ticks(self) -> list[tuple[float, str]]:
        """Round values, each with its place."""
        rough = (self.high - self.low) / (TICKS + 1)
        steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
        step = max(steps[steps >= rough][0], self.whole)
        values = np.arange(np.ceil(self.low / step), np.floor(self.high / step + 1e-9) + 1) * step
        return list(zip(self.place(values).round(2), (_tick(value, step) for value in values), strict=True))


def _tick(value: float, step: float) -> str:
    for unit, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if step >= unit and value:
            return f"{value / unit:g}{suffix}"
    return short(value, 7)


@dataclass(frozen=True, kw_only=True)
class Plot(Block):
    x: Axis
    y: Axis
    series: Sequence[Series]

    def path(self, series: Series, dots: bool) -> str:
        """SVG path data. A dot is a stroke of no length, whose round cap keeps its size at any width."""
        places = zip(self.x.place(series.x), 100 - self.y.place(series.y), strict=True)
        points = [f"{x:.1f} {y:.1f}" for x, y in places]
        return "".join(f"M{point}h0" for point in points) if dots else "M" + "L".join(points)


def diagonal(axis: Axis) -> Series:
    return Series([axis.low, axis.high], [axis.low, axis.high], "guide")


def level(axis: Axis, height: float) -> Series:
    return Series([axis.low, axis.high], [height, height], "guide")
