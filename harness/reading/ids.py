"""Give every row an id of its own. Uniqueness is checked in eight bytes a row."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError
from harness.reading.conversions import Conversion
from harness.reading.dataset import ID
from harness.reading.keys import joined
from harness.reading.parts import Batch, Part

MAX_INT64_DIGITS = 18


class RepeatedId(InputError):
    """Two rows of a file have the same id."""


def with_row_numbers(
    batches: Iterable[Batch], conversion: Conversion, id_name: str | None
) -> Iterator[pa.Table]:
    """The converted batches, numbered from 1 in ID, and under `id_name` unless the file has that column."""
    for batch in batches:
        ids = pa.array(np.arange(batch.start + 1, batch.start + batch.rows + 1)).cast(pa.string())
        named = {id_name: ids} if id_name and id_name not in batch.columns else {}
        yield pa.table({ID: ids} | conversion.convert(batch) | named)


def with_ids(
    part: Part, batches: Iterable[Batch], conversion: Conversion, id_name: str, id_parts: Sequence[str]
) -> Iterator[pa.Table]:
    """The converted batches, with the file's own ids in ID. None may be blank or repeated."""
    names = list(id_parts) or [id_name]

    def ids_of(batch: Batch) -> pa.Array:
        return joined([batch.columns[name].text for name in names])

    keys = []
    for batch in batches:
        ids = ids_of(batch)
        if ids.null_count:
            cited = part.cite_rows(ids_of, lambda batch: ids_of(batch).is_null())
            raise InputError(
                f"{part.source.path}: the id {id_name!r} is blank on {cited}. Give every row an id."
            )
        keys.append(_keys(ids))
        yield pa.table({ID: ids} | conversion.convert(batch) | ({id_name: ids} if id_parts else {}))
    ordered = np.concatenate(keys)
    keys.clear()
    ordered.sort()
    suspects = ordered[1:][ordered[1:] == ordered[:-1]]
    if suspects.size and (repeated := _first_repeated(map(ids_of, part.batches()), suspects)) is not None:
        cited = part.cite_rows(ids_of, lambda batch: pc.equal(ids_of(batch), repeated))
        raise RepeatedId(
            f"{part.source.path}: the id {id_name!r} repeats: {cited}. Remove the repeated rows, or set `id` "
            "in competition.toml to a column, or a list of columns, that differs in every row."
        )


def _first_repeated(batches: Iterable[pa.Array], suspects: np.ndarray) -> str | None:
    """Different ids can share a key, so the text decides."""
    seen: set[str] = set()
    for ids in batches:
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
