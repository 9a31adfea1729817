"""One batch of one column. What is parsed to learn its type is kept, so that converting it is free."""

from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from harness.reading import spellings
from harness.reading.spellings import COMMA, ISO, NUMBER_SPELLINGS, POINT, TIMESTAMP, TRUTH

LARGEST_EXACT = 2**53
PROBE_ROWS = 32


class Cells:
    def __init__(self, values: pa.Array) -> None:
        self.values = values
        self.is_text = pa.types.is_string(values.type)
        self._parsed: dict[str, pa.Array] = {}

    @cached_property
    def text(self) -> pa.Array:
        """The values as written. Parquet's whole numbers have no decimal point."""
        values = self.values
        if pa.types.is_boolean(values.type):
            return pc.if_else(values, "True", "False")
        if pa.types.is_timestamp(values.type):
            clock = r"(\.0+)$" if self._has_time_of_day() else " .*"
            return pc.replace_substring_regex(values.cast(pa.string()), clock, "")
        if pa.types.is_floating(values.type):
            wide = values.cast(pa.float64())
            whole = pc.and_(pc.equal(pc.floor(wide), wide), pc.less(pc.abs(wide), float(2**63)))
            integers = pc.if_else(whole, wide, None).cast(pa.int64(), safe=False)
            return pc.coalesce(integers.cast(pa.string()), values.cast(pa.string()))
        return values.cast(pa.string())

    def _has_time_of_day(self) -> bool:
        return bool(pc.not_equal(pc.floor_temporal(self.values, unit="day"), self.values).true_count)

    @cached_property
    def plain_numbers(self) -> pa.Array | None:
        """The values as floats, if a cast is all it takes. Most numeric columns go no further."""
        if not self.is_text:
            is_date = pa.types.is_timestamp(self.values.type)
            return None if is_date else self.values.cast(pa.float64(), safe=False)
        # A cast that fails is slow, so fail on a few values first.
        if _floats(self.values[:PROBE_ROWS]) is not None and (numbers := _floats(self.values)) is not None:
            return without_nan(numbers)
        probe = self.values[:PROBE_ROWS]
        if _floats(probe.filter(pc.invert(spellings.is_marker(probe)))) is None:
            return None
        numbers = _floats(pc.if_else(spellings.is_marker(self.values), None, self.values))
        return None if numbers is None else without_nan(numbers)

    @cached_property
    def plain_dates(self) -> pa.Array | None:
        if pa.types.is_timestamp(self.values.type):
            return self.values
        return spellings.iso_dates(self.values) if self.is_text else None

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self.text.dictionary_encode()

    @cached_property
    def distinct(self) -> pa.Array:
        """The different values, null for those that mean "missing". Slow parsers see only these."""
        values = self._encoded.dictionary
        return pc.if_else(spellings.is_marker(values), None, values)

    def spread(self, per_distinct: pa.Array) -> pa.Array:
        return per_distinct.take(self._encoded.indices)

    def count(self, per_distinct: pa.Array) -> int:
        """The number of rows whose entry in `per_distinct` is not null."""
        if per_distinct.null_count == len(per_distinct):
            return 0
        if not per_distinct.null_count:
            return int(len(self.values) - self.values.null_count)
        return int(self.spread(per_distinct.is_valid()).true_count)

    def parsed_distinct(self, spelling: str) -> pa.Array:
        if spelling not in self._parsed:
            self._parsed[spelling] = spellings.parse(self.distinct, spelling)
        return self._parsed[spelling]

    def read(self, spelling: str) -> pa.Array:
        """Floats or timestamps; null where a value is missing or is not written in that spelling."""
        if self.values.null_count == len(self.values):
            return pa.nulls(len(self.values), pa.float64() if spelling in NUMBER_SPELLINGS else TIMESTAMP)
        plain = spelling == POINT or (spelling in (COMMA, TRUTH) and not self.is_text)
        if plain and self.plain_numbers is not None:
            return self.plain_numbers
        if spelling == ISO and self.plain_dates is not None:
            return self.plain_dates
        return self.spread(self.parsed_distinct(spelling))

    def misfits(self, spelling: str) -> pa.Array:
        """Which rows hold a value that `read` would lose."""
        return pc.and_(self.spread(self.distinct).is_valid(), self.read(spelling).is_null())

    def respelt(self, mark: str) -> pa.Array:
        """The text, with its numbers written as a program would write them."""
        return pc.coalesce(self.spread(spellings.plain_digits(self.distinct, mark)), self.text)


def _floats(values: pa.Array) -> pa.Array | None:
    try:
        return values.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def without_nan(numbers: pa.Array) -> pa.Array:
    """With null for each NaN."""
    is_nan = pc.is_nan(numbers)
    return pc.if_else(is_nan, None, numbers) if is_nan.true_count else numbers
