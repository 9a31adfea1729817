"""Which columns name a series: those that tell apart the rows of one moment, and recur at the next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from harness.task.panel import group_codes

MAX_KEYS = 6
BEAM = 8  # sets of columns that are extended at each depth
MIN_FILLED = 0.15  # of a series' moments have a row; a cross of unrelated columns is far emptier
MAX_GROUPINGS = 4


@dataclass(frozen=True)
class Keys:
    """A set of columns, tried on a sample. `codes` and `moments` number each row's series and moment."""

    names: frozenset[str]
    codes: np.ndarray
    moments: np.ndarray

    @cached_property
    def series(self) -> int:
        return int(self.codes.max()) + 1

    @cached_property
    def cells(self) -> int:
        """How many distinct pairs of a series and a moment the rows have."""
        return len(pd.unique(self.moments * self.series + self.codes))

    @cached_property
    def filled(self) -> float:
        return self.cells / (self.series * (int(self.moments.max()) + 1))

    def extended(self, name: str, codes: np.ndarray) -> "Keys":
        return Keys(self.names | {name}, group_codes([self.codes, codes], len(codes)), self.moments)


def best_keys(sample: pd.DataFrame, steps: np.ndarray) -> list[str]:
    """The columns of `sample` that tell most rows of a moment apart, with the fewest series."""
    columns = {str(name): group_codes([values], len(sample)) for name, values in sample.items()}
    none = Keys(frozenset(), np.zeros(len(sample), np.int64), pd.factorize(steps)[0])
    best = none
    beam = [none]
    for _ in range(MAX_KEYS):
        longer: dict[frozenset[str], Keys] = {}
        for keys in beam:
            for name in list(columns) if keys.cells < len(sample) else ():
                if name in keys.names or keys.names | {name} in longer:
                    continue
                tried = keys.extended(name, columns[name])
                if tried.cells > keys.cells and tried.filled >= MIN_FILLED:
                    longer[tried.names] = tried
        best = min([best, *longer.values()], key=lambda keys: (-keys.cells, keys.series))
        beam = sorted(longer.values(), key=lambda keys: -keys.cells * keys.filled**2)[:BEAM]
    return [name for name in columns if name in best.names]


def coarser_keys(sample: pd.DataFrame, keys: list[str]) -> list[str]:
    """The columns that never change within a series and that several series share, keys first."""
    series = group_codes([sample[name] for name in keys], len(sample))
    first = np.unique(series, return_index=True)[1]
    found: dict[bytes, str] = {}  # by how it divides the series, so that a code and its name count once
    for name in dict.fromkeys([*keys, *sample]):
        codes = group_codes([sample[name]], len(sample))
        if 0 < codes.max() < series.max() and (codes == codes[first][series]).all():
            found.setdefault(codes[first].tobytes(), name)
    return list(found.values())[:MAX_GROUPINGS]
