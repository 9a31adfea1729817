"""Cells with structure: amounts, durations and lists of tags, told by their values."""

from functools import partial

import pandas as pd

from harness import Competition, Derive, Feature, hookimpl
from harness_plugins.features.cells.amounts import Amounts
from harness_plugins.features.cells.durations import Durations
from harness_plugins.features.cells.tags import Tags

SAMPLE_ROWS = 2000
Reader = Durations | Amounts | Tags


@hookimpl
def harness_features(competition: Competition) -> list[Feature]:
    found: list[Feature] = []
    for name, column in competition.columns.items():
        if column.kind not in ("category", "text") or column.distinct < 2:
            continue
        reader = reader_of(competition.head[name])
        if reader is not None:
            found.append(Derive(f"{type(reader).__name__.lower()}_{name}", partial(_columns, name, reader)))
    return found


def reader_of(cells: pd.Series) -> Reader | None:
    """What makes sense of a column of words, if anything does."""
    cells = cells.dropna()
    cells = cells.sample(min(len(cells), SAMPLE_ROWS), random_state=0).str.strip()
    # In order, since "2h" is also an amount and "$1,200" is also a list.
    return Durations.of(cells) or Amounts.of(cells) or Tags.of(cells)


def number_in(reader: Amounts | Durations, cells: pd.Series) -> pd.Series:
    """Each cell's amount or minutes."""
    return reader.read(cells.str.strip()).iloc[:, 0]


def _columns(name: str, reader: Reader, rows: pd.DataFrame) -> pd.DataFrame:
    """Each different cell is read once."""
    positions, cells = pd.factorize(rows[name])
    made = reader.read(pd.Series(cells, dtype="str").str.strip())
    return made.reindex(positions).set_axis(rows.index).add_prefix(f"{name}_")
