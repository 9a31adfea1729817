"""What a report is made of. The sections fill these in, and the templates draw them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from typing import Any

import jinja2
import numpy as np

from harness.base.display import printable
from harness.base.errors import HarnessError, listing


@dataclass(frozen=True)
class Bar:
    """A stretch of a cell's width, from 0 to 1."""

    start: float
    length: float
    colour: int = 0


@dataclass(frozen=True)
class Cell:
    text: str = ""
    _: KW_ONLY
    bars: Sequence[Bar] = ()
    shade: float = 0  # of the background, from 0 to 1
    spark: Sequence[float] = ()  # a small histogram's heights, from 0 to 1
    strong: bool = False


Rows = Sequence[Sequence[Cell | str]]


@dataclass(frozen=True)
class Block:
    title: str
    caption: str = ""

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()


@dataclass(frozen=True, kw_only=True)
class Sheet(Block):
    """`layout` has a letter per column: label, prose, number, bar, centred, or a matrix's cell."""

    header: Sequence[str]
    rows: Rows
    layout: str
    legend: Sequence[str] = ()  # the bars' colours, in order


@dataclass(frozen=True, kw_only=True)
class Listing(Block):
    text: str


@dataclass(frozen=True)
class Section:
    """One part of the report. It shows in a notebook."""

    title: str
    rows: list[list[Block]] = field(default_factory=list)  # blocks that stand side by side
    remarks: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)  # what to try next, for the verdict
    left_out: dict[str, list[str]] = field(default_factory=dict)  # by reason

    def add(self, what: str, build: Callable[[], Iterable[Block]], beside: bool = False) -> None:
        """Add blocks, in a row of their own or `beside` the last ones, or say why they are left out."""
        try:
            blocks = list(build())
        except HarnessError as error:
            self.leave_out(what, error)
            return
        if beside and self.rows:
            self.rows[-1] += blocks
        elif blocks:
            self.rows.append(blocks)

    def leave_out(self, what: str, reason: object) -> None:
        self.left_out.setdefault(str(reason), []).append(what)

    @property
    def notes(self) -> list[str]:
        missing = [f"Left out: {'; '.join(parts)}. {reason}" for reason, parts in self.left_out.items()]
        return [*self.remarks, *missing]

    @property
    def blocks(self) -> dict[str, Block]:
        """By title."""
        return {block.title: block for row in self.rows for block in row}

    def _repr_html_(self) -> str:
        return render("parts.html", verdict=None, sections=[self])


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("harness.commands.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str and not value.isprintable() else value,
    )


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


def bar_cells(values: Sequence[float] | np.ndarray, spell: Callable[[float], str]) -> list[Cell]:
    """Bars on one scale, which grow from zero in either direction."""
    finite = np.nan_to_num(np.asarray(values, float))
    low = finite.min(initial=0)
    high = finite.max(initial=0)
    span = high - low or 1
    return [
        Cell(spell(value), bars=[Bar((min(value, 0) - low) / span, abs(value) / span, int(value < 0))])
        for value in finite
    ]


def short(value: float, digits: int = 3) -> str:
    """A number to read at a glance: a few digits, and an exponent only at the extremes."""
    if np.isnan(value):
        return ""
    if 10**digits <= abs(value) < 1e12:
        return f"{value:.0f}" if abs(value) < 10_000 else f"{value:,.0f}"  # a year takes no comma
    return f"{float(f'{value:.{digits}g}') + 0:.{digits + 1}g}"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < abs(share) < 0.095 or 0.995 <= share < 1 else f"{share:.0%}"


def clipped(text: str, length: int = 60) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def in_prose(names: Sequence[str], limit: int = 4) -> str:
    if not 1 < len(names) <= limit:
        return listing(names, limit)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
