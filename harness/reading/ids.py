"""Every row of a file needs an id of its own. Checked in eight bytes a row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.errors import InputError
from harness.reading.parts import Part

MAX_INT64_DIGITS = 18


class IdCheck:
    def __init__(self, part: Part, name: str) -> None:
        self._part, self._name = part, name
        self._keys: list[np.ndarray] = []

    def add(self, ids: pa.Array) -> None:
        if ids.null_count:
            cited = self._part.cite(self._name, lambda cells: cells.text.is_null())
            raise InputError(
                f"{self._part.source.path}: the id {self._name!r} is blank on {cited}. Give every row an id."
            )
        self._keys.append(_keys(ids))

    def finish(self) -> None:
        keys = np.concatenate(self._keys)
        self._keys.clear()
        keys.sort()
        suspects = keys[1:][keys[1:] == keys[:-1]]
        if suspects.size and (repeated := self._first_repeated(np.unique(suspects))) is not None:
            cited = self._part.cite(self._name, lambda cells: pc.equal(cells.text, repeated))
            raise InputError(
                f"{self._part.source.path}: the id {self._name!r} repeats: {cited}. Remove the repeated "
                "rows, or set `id` in competition.toml to a column that differs in every row."
            )

    def _first_repeated(self, suspects: np.ndarray) -> str | None:
        """Different ids can share a key, so the text decides."""
        seen: set[str] = set()
        for batch in self._part.batches():
            ids = batch.columns[self._name].text
            for text in ids.filter(np.isin(_keys(ids), suspects)).to_pylist():
                if text in seen:
                    return str(text)
                seen.add(text)
        return None


def _keys(ids: pa.Array) -> np.ndarray:
    """An integer for each id: its value if it is short digits, or else a hash."""
    digits = pc.and_(pc.ascii_is_decimal(ids), pc.less_equal(pc.binary_length(ids), MAX_INT64_DIGITS))
    is_digits = digits.to_numpy(zero_copy_only=False)
    keys = np.empty(len(ids), np.int64)
    keys[is_digits] = ids.filter(digits).cast(pa.int64()).to_numpy()
    others = ids.filter(pc.invert(digits)).to_numpy(zero_copy_only=False)
    keys[~is_digits] = np.fromiter(map(hash, others), np.int64, len(others))
    return keys
