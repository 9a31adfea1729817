"""One description of a result, shown as a table in the terminal and in notebooks."""

import html
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Grid:
    title: str
    header: list[str]
    rows: list[list[str]]
    footer: list[str] = field(default_factory=list)


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.5f}" if 1e-3 <= abs(value) < 100 or value == 0 else f"{value:.6g}"


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a cell cannot steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def say(text: str) -> None:
    """Tell the user something on standard error."""
    print(printable(text), file=sys.stderr)


class Displayable(ABC):
    """A result that prints, and shows in a notebook, as its grid."""

    @abstractmethod
    def grid(self) -> Grid: ...

    def show(self) -> None:
        from rich import box
        from rich.console import Console
        from rich.table import Column, Table
        from rich.text import Text

        grid = self.grid()
        columns = (Column(Text(printable(name)), overflow="fold") for name in grid.header)
        table = Table(*columns, box=box.SIMPLE_HEAD)
        for row in grid.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        print(printable(grid.title))
        if grid.rows:
            Console(width=None if sys.stdout.isatty() else 200).print(table)
        for line in grid.footer:
            print(printable(line))

    def table(self) -> "pd.DataFrame":
        """The rows as shown."""
        import pandas as pd

        grid = self.grid()
        return pd.DataFrame(grid.rows, columns=grid.header)

    def _repr_html_(self) -> str:
        grid = self.grid()
        footer = "".join(f"<div>{html.escape(line)}</div>" for line in grid.footer)
        return f"<b>{html.escape(grid.title)}</b>{self.table().to_html(index=False)}{footer}"
