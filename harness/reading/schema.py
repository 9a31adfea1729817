"""From evidence to a decision: one kind per column over all files, and one spelling per column in each."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Literal

from harness.reading.dataset import Kind
from harness.reading.evidence import Evidence
from harness.reading.spellings import COMMA, ISO, NUMBER_SPELLINGS, POINT

FEW_STRAYS = 5
MANY_YEARS = 8
MONTH_ENDS = {1, 28, 29, 30, 31}
STRAY_SHARE = 0.02
FEW_DIFFERENT_WORDS = 3
MANY_DIFFERENT_NUMBERS = 20


@dataclass(frozen=True)
class Choice:
    """How to read a column of a file, and what stands against it."""

    spelling: str
    doubt: Literal["misfits", "ambiguous"] | None = None
    rivals: tuple[str, ...] = ()


def infer_kind(column: Sequence[Evidence]) -> Kind:
    """A column with a few stray words is still a number or a date, so that they are reported."""
    present = sum(evidence.present for evidence in column)
    if not present:
        return "category" if any(evidence.filled for evidence in column) else "number"
    numbers = sum(_most(evidence, NUMBER_SPELLINGS) for evidence in column)
    if _are_dates(column, numbers, present):
        return "date"
    if numbers and _are_numbers(column, numbers, present):
        return "number"
    return "text" if _is_free_text(_sample(column)) else "category"


def is_timestamp(column: Sequence[Evidence]) -> bool:
    """Whether every value is a date. An id that only resembles one stays an id."""
    dated = all(evidence.complete(evidence.date_formats) for evidence in column if evidence.filled)
    return dated and any(evidence.present for evidence in column)


def _most(evidence: Evidence, spellings: Iterable[str]) -> int:
    return max((evidence.fits[spelling] for spelling in spellings), default=0)


def _sample(column: Sequence[Evidence]) -> list[str]:
    return [value for evidence in column for value in evidence.sample]


def _are_dates(column: Sequence[Evidence], numbers: int, present: int) -> bool:
    """Dates in two formats count, as do dates that became numbers in one file: both must be reported."""
    words = sum(evidence.word_count for evidence in column)
    dates = sum(_most(evidence, evidence.date_formats) for evidence in column)
    dated_file = any(evidence.present and evidence.complete(evidence.date_formats) for evidence in column)
    return (dates > numbers or dated_file) and (_are_few(words, present) or words <= present * STRAY_SHARE)


def _are_few(strays: int, present: int) -> bool:
    return strays <= FEW_STRAYS and strays * 5 <= present


def _are_numbers(column: Sequence[Evidence], numbers: int, present: int) -> bool:
    if any(evidence.codes for evidence in column) and not any(evidence.fractions for evidence in column):
        return False
    strays = present - numbers
    if _are_few(strays, present):
        return True
    # 0, 1, 2 and "3+" make a fine category. Measurements and "unknown" do not.
    measured = len(set().union(*(evidence.numbers for evidence in column))) > MANY_DIFFERENT_NUMBERS
    words = set().union(*(evidence.words for evidence in column))
    return measured and (strays <= present * STRAY_SHARE or len(words) <= FEW_DIFFERENT_WORDS)


def _is_free_text(sample: list[str]) -> bool:
    if len(set(sample)) * 2 <= len(sample):
        return False
    joined = " ".join(sample)
    # From Thai to Chinese, scripts have no spaces between words, and about two characters to a word.
    unspaced_words = len(re.findall(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]", joined)) / 2
    return max(len(joined.split()), unspaced_words) >= 3 * len(sample) > 0


def decimal_mark(columns: Iterable[Evidence]) -> str | None:
    """The mark that a file's numeric columns agree on, where their values leave no doubt."""
    possible = [evidence.complete((POINT, COMMA)) for evidence in columns if evidence.marks]
    marks = {complete[0] for complete in possible if len(complete) == 1}
    return marks.pop() if len(marks) == 1 else None


def choose_number(evidence: Evidence, mark: str | None, separator: str) -> Choice:
    """`mark` is the file's decimal mark, if known. It settles values such as 1,234."""
    complete = evidence.complete(NUMBER_SPELLINGS)
    if not complete:
        likeliest = max((mark or POINT, *NUMBER_SPELLINGS), key=lambda spelling: evidence.fits[spelling])
        return Choice(likeliest, "misfits")
    if len(complete) == 1 or not evidence.marks:
        return Choice(complete[0])
    if mark is None and (separator == ";" or COMMA in evidence.marks):
        return Choice(POINT, "ambiguous", (POINT, COMMA))
    return Choice(mark or POINT)


def choose_date(evidence: Evidence, elsewhere: Iterable[Sequence[str]]) -> Choice:
    """`elsewhere` holds the formats that fit this column in each of the other files."""
    if not evidence.present:
        return Choice(ISO)
    formats = evidence.date_formats
    complete = evidence.complete(formats)
    if not complete:
        likeliest = max(formats or [evidence.date_format or ISO], key=lambda name: evidence.fits[name])
        return Choice(likeliest, "misfits")
    if evidence.date_format in complete:
        return Choice(evidence.date_format)
    related = [fitting for fitting in elsewhere if set(fitting) & set(complete)]
    complete = [name for name in complete if all(name in fitting for fitting in related)] or complete
    complete = _with_likely_years(complete, evidence.sample)
    return Choice(complete[0], "ambiguous", tuple(complete)) if len(complete) > 1 else Choice(complete[0])


def _with_likely_years(formats: list[str], sample: list[str]) -> list[str]:
    """21/10/13 and 07/09/13 are from 2013: read the other way, days of the month would scatter the years."""
    years: dict[str, set[int]] = {name: set() for name in formats}
    for name, text in product(formats, set(sample)):
        with suppress(ValueError):
            years[name].add(datetime.strptime(text, name).year % 100)
    fewest = min(years.values(), key=len)
    if fewest <= MONTH_ENDS:  # monthly dates, over many years
        return formats
    return [name for name in formats if len(years[name]) < max(MANY_YEARS, 3 * len(fewest))]
