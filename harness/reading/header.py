"""Where a text file's table starts: the header is the line that holds the names we expect."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import InputError, listing
from harness.reading.limits import check_width
from harness.reading.records import Record, read_lines, read_records

# In order of preference. Decimal commas can make a comma look as regular as the real separator.
SEPARATORS = ("\t", ";", ",", "|", " ")
NUMBER = r"-?[\d.,]+"
HEAD_LINES = 60
HEAD_CHARACTERS = 1 << 20


@dataclass(frozen=True)
class Expected:
    """What is known of a file's columns before it is opened."""

    names: Sequence[str] = ()  # the header holds some of these
    columns: Sequence[str] | None = None  # the columns, in order, if the file has no header
    targets: Sequence[str] = ()
    labelled: bool = False


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # blank for a column without a name
    skip: int  # the lines before the first row
    has_header: bool


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


def match_names(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """Each wanted name's spelling among those present. Letter case counts only to tell two apart."""
    wanted = list(wanted)
    exact = set(wanted) & set(present)
    others = {fold(name): name for name in reversed(present) if name not in exact}
    matches = {
        name: name if name in exact else others.pop(fold(name), None) for name in dict.fromkeys(wanted)
    }
    return {name: match for name, match in matches.items() if match is not None}


def find_layout(path: Path, encoding: str, expected: Expected) -> Layout:
    lines = _head(path, encoding)
    readings = {separator: _records(path, lines, separator) for separator in SEPARATORS}
    if not any(readings.values()):
        next(read_records(path, lines, ","), None)  # raises the cause, if there is one
        raise InputError(f"{path} is empty.")
    separators = sorted(filter(readings.get, SEPARATORS), key=lambda mark: -_regularity(mark, readings[mark]))
    known = {fold(name) for name in expected.names}
    candidates = [
        (mark, record) for mark in separators for record in _candidates(mark, readings, separators[0])
    ]
    separator, header = max(candidates, key=lambda found: len(known.intersection(map(fold, found[1].cells))))
    if expected.columns and not _is_header(header, expected):
        return _headerless(path, separators[0], readings[separators[0]], expected)
    names = [cell.strip() for cell in header.cells]
    check_width(path, len(names))
    if expected.labelled and sum(bool(re.fullmatch(NUMBER, name)) for name in names) * 2 > len(names):
        _refuse_without_names(path, names, expected)
    return Layout(separator if len(names) > 1 else ",", names, header.last_line, has_header=True)


def _refuse_without_names(path: Path, names: list[str], expected: Expected) -> None:
    if not match_names(expected.names, names):
        raise InputError(
            f"{path} has no header that holds {listing(map(repr, expected.targets))}. "
            "If it has no header at all, list its `columns` in competition.toml."
        )


def _head(path: Path, encoding: str) -> list[str]:
    head: list[str] = []
    characters = filled = 0
    with closing(read_lines(path, encoding)) as lines:
        for line in lines:
            head.append(line)
            characters += len(line)
            filled += not line.isspace()
            if filled == HEAD_LINES or characters > HEAD_CHARACTERS:
                break
    return head


def _records(path: Path, lines: list[str], separator: str) -> list[Record]:
    records: list[Record] = []
    # The head may end inside a cell, and the separator may be the wrong one. Real faults show up later.
    with suppress(InputError):
        records.extend(read_records(path, lines, separator))
    return records


def _filled(record: Record) -> int:
    return sum(1 for cell in record.cells if cell.strip())


def _regularity(separator: str, records: list[Record]) -> float:
    """The share of records that `separator` cuts into the same number of cells."""
    width, count = Counter(len(record.cells) for record in reversed(records)).most_common(1)[0]
    if width == 1:
        return 0.1 if separator == "," else 0
    # Spaces also occur inside values, so any other separator that half fits comes first.
    return count / len(records) * (0.4 if separator == " " else 1)


def _candidates(separator: str, readings: dict[str, list[Record]], likeliest: str) -> list[Record]:
    """The records that could be the header. Titles and comments, which fill few cells, come last."""
    if separator == " " != likeliest:
        return []  # any title or sentence would hold "names"
    records = readings[separator]
    widest = Counter(map(_filled, records)).most_common(1)[0][0]
    return sorted(records, key=lambda record: _is_comment(record) or _filled(record) * 2 <= widest)


def _is_comment(record: Record) -> bool:
    return record.cells[0].startswith(("# ", "sep="))


def _is_header(record: Record, expected: Expected) -> bool:
    cells = set(map(fold, record.cells))
    has_targets = expected.labelled and cells.issuperset(map(fold, expected.targets))
    return has_targets or len(cells.intersection(map(fold, expected.names))) * 2 >= len(cells)


def _headerless(path: Path, separator: str, records: list[Record], expected: Expected) -> Layout:
    first = next((record for record in records if not _is_comment(record)), records[0])
    columns = list(expected.columns or ())
    features = [name for name in columns if fold(name) not in map(fold, expected.targets)]
    widths = {len(first.cells), len(first.cells) - (not first.cells[-1].strip())}
    for names in [columns] if expected.labelled else [columns, features]:
        if len(names) in widths:
            return Layout(separator, names, first.line - 1, has_header=False)
    raise InputError(
        f"{path} has no header with the expected names, and line {first.line} has {len(first.cells)} cells "
        f"where `columns` in competition.toml names {len(columns)}."
    )
