"""What the rows of one column of one file say about its type, gathered batch by batch."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from harness.reading.cells import LARGEST_EXACT, PROBE_ROWS, Cells
from harness.reading.spellings import COMMA, ISO, NUMBER_SPELLINGS, POINT, TRUTH, date_formats_like, parse
from harness.reading.strings import string_bytes

SAMPLE_ROWS = 500
ENOUGH_DISTINCT = 50
ENOUGH_WORDS = 1000


@dataclass
class Evidence:
    date_format: str | None = None  # the user's, from [date_formats]
    declared: bool = False
    filled: int = 0  # cells that are not blank
    present: int = 0  # of those, the ones that do not say "missing"
    fits: Counter[str] = field(default_factory=Counter)  # spelling -> values written that way
    marks: set[str] = field(default_factory=set)  # decimal or grouping marks among the numbers
    fractions: bool = False
    codes: bool = False  # digits that a float would change: a leading zero, or too many
    numbers: set[float] = field(default_factory=set)  # the first few different ones
    words: set[str] = field(default_factory=set)  # likewise, of what is neither a number nor a date
    word_count: int = 0
    sample: list[str] = field(default_factory=list)

    def add(self, cells: Cells) -> None:
        filled = len(cells.values) - cells.values.null_count
        self.filled += filled
        if not filled:
            return
        if self._is_surely_words():
            self.present += filled
        elif self.date_format is None and cells.plain_numbers is not None:
            self._add_plain_numbers(cells, cells.plain_numbers)
        elif (self.date_format is None or not cells.is_text) and cells.plain_dates is not None:
            self.present += filled
            self.fits[ISO] += filled
        else:
            self._add_any(cells)

    def complete(self, spellings: list[str] | tuple[str, ...]) -> list[str]:
        """Those of `spellings` in which every value is written."""
        return [spelling for spelling in spellings if self.fits[spelling] == self.present]

    @property
    def is_decimal(self) -> bool:
        """Whether all cells so far are numbers, with a point that can only be the decimal mark."""
        plain = self.filled == self.fits[POINT] > self.fits[COMMA] and self.marks == {POINT}
        return plain and self.fractions

    @property
    def date_formats(self) -> list[str]:
        return [spelling for spelling in self.fits if spelling not in NUMBER_SPELLINGS]

    def _is_surely_words(self) -> bool:
        many = len(self.words) >= ENOUGH_DISTINCT and self.word_count >= max(ENOUGH_WORDS, self.present / 2)
        return many and not self.declared

    def _add_plain_numbers(self, cells: Cells, numbers: pa.Array) -> None:
        present = len(numbers) - numbers.null_count
        self.present += present
        self.fits[POINT] += present
        self._note_numbers(cells, numbers)
        if not cells.is_text:
            return
        if not (string_bytes(cells.values) == ord(POINT)).any():
            self.fits[COMMA] += present
            return
        self.marks.add(POINT)
        # 1.234 may be a thousand and more, but only if every point in the column has three digits after it.
        if not pc.match_substring_regex(cells.values[:PROBE_ROWS], r"\.(\d\d?|\d{4,})$|^-?0\.").true_count:
            self.fits[COMMA] += cells.count(cells.parsed_distinct(COMMA))

    def _add_any(self, cells: Cells) -> None:
        distinct = cells.distinct
        self.present += cells.count(distinct)
        words = distinct
        for spelling in self._spellings_to_try(distinct):
            parsed = cells.parsed_distinct(spelling)
            count = cells.count(parsed)
            if count:
                self.fits[spelling] += count
                words = pc.if_else(parsed.is_valid(), None, words)
                if spelling in (POINT, COMMA):
                    self._note_numbers(Cells(distinct), parsed)
                    content = string_bytes(distinct.filter(parsed.is_valid()))
                    self.marks |= {mark for mark in (POINT, COMMA) if (content == ord(mark)).any()}
        self.word_count += cells.count(words)
        if len(self.words) < ENOUGH_DISTINCT:
            self.words.update(words.drop_null()[:ENOUGH_DISTINCT].to_pylist())
        if len(self.sample) < SAMPLE_ROWS:
            self.sample += cells.text.drop_null()[: SAMPLE_ROWS - len(self.sample)].to_pylist()

    def _spellings_to_try(self, distinct: pa.Array) -> list[str]:
        if self.date_format:
            return [self.date_format, ISO]
        truths = [TRUTH] if parse(distinct, TRUTH).null_count < len(distinct) else []
        content = string_bytes(distinct)
        if not ((content >= ord("0")) & (content <= ord("9"))).any():
            return truths
        could_be_numbers = pc.match_substring_regex(distinct, r"^[^A-DF-Za-df-z/:_]+$").true_count
        return truths + ([POINT, COMMA] if could_be_numbers else []) + date_formats_like(distinct)

    def _note_numbers(self, cells: Cells, numbers: pa.Array) -> None:
        if len(self.numbers) < ENOUGH_DISTINCT:
            self.numbers.update(numbers.drop_null()[:ENOUGH_WORDS].unique()[:ENOUGH_DISTINCT].to_pylist())
        if not self.fractions:
            self.fractions = bool(pc.not_equal(pc.floor(numbers), numbers).true_count)
        if not self.fractions and not self.codes:
            self.codes = _has_codes(cells, numbers)


def _has_codes(cells: Cells, numbers: pa.Array) -> bool:
    is_long = any(abs(bound or 0) >= LARGEST_EXACT for bound in pc.min_max(numbers).as_py().values())
    if not cells.is_text:
        return is_long and pa.types.is_integer(cells.values.type)
    if is_long and pc.match_substring_regex(cells.values, r"^[-+]?\d{16,}$").true_count:
        return True
    if len(string_bytes(cells.values)) == len(cells.values) - cells.values.null_count:
        return False  # single digits
    padded = pc.and_(pc.starts_with(cells.values, "0"), pc.greater(pc.binary_length(cells.values), 1))
    return bool(padded.true_count and pc.ascii_is_decimal(cells.values.filter(padded)).true_count)
