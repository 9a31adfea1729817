"""Cells with structure: amounts, durations and lists of tags, told by their values."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from harness import Competition, Derive, Feature, hookimpl
from harness_plugins.features.cells.amounts import Amounts
from harness_plugins.features.cells.durations import Durations
from harness_plugins.features.cells.tags import Tags

SAMPLE_ROWS = 2000
# In order, since "2h" is also an amount and "$1,200" is also a list.
READERS = {"duration": Durations, "amount": Amounts, "tags": Tags}


@hookimpl
def harness_features(competition: Competition) -> list[Feature]:
    found: list[Feature] = []
    for name, column in competition.columns.items():
        if column.kind not in ("category", "text") or column.distinct < 2:
            continue
        cells = competition.head[name].dropna()
        cells = cells.sample(min(len(cells), SAMPLE_ROWS), random_state=0).str.strip()
        for kind, reader in READERS.items():
            if (fitted := reader.of(cells)) is not None:  # type: ignore[attr-defined]
                found.append(Derive(f"{kind}_{name}", partial(_columns, name, fitted.read)))
                break
    return found


def _columns(name: str, read: Callable[[pd.Series], pd.DataFrame], rows: pd.DataFrame) -> pd.DataFrame:
    """Each different cell is read once."""
    positions, cells = pd.factorize(rows[name])
    made = read(pd.Series(cells, dtype="str").str.strip())
    return made.reindex(positions).set_axis(rows.index).add_prefix(f"{name}_")
