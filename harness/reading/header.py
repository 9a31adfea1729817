"""Where a text file's table starts: the header is the line that holds the names we expect."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import InputError, listing
from harness.reading.limits import MAX_LINE_BYTES

# A quoted cell, to its closing quote or else to the end of the text.
QUOTED = re.compile(r'(?<![^,;|\t\n]) *"(?:[^"]|"")*+("|\Z)')
PHRASES = re.compile(r' *"[^"]*"|[^,;|\t]+')
WORDS = re.compile(r'"[^"]*"|\S+')
HEAD_RECORDS = 60
FEWEST_RECORDS = 8
HEAD_CHARACTERS = 50_000
COMMENTS = ("# ", "sep=")
NUMBER = r"-?[\d.,]+"
UNNAMED_INDEX = "Unnamed: 0"  # what pandas calls the index that it writes without a name


@dataclass(frozen=True)
class Expected:
    """What is known of a file's columns before it is opened."""

    names: Sequence[str] = ()  # the header holds some of these
    columns: Sequence[str] | None = None  # the columns, in order, if the file has no header
    targets: Sequence[str] = ()
    labelled: bool = False
    positions: bool = False  # name the columns 0, 1, ... and give the header, if there is one, as a row


class Record(NamedTuple):
    """A row's text, which takes several lines if a quoted cell does."""

    line: int
    text: str

    def phrases(self, spaced: bool = False) -> list[str]:
        """What stands between the marks that could be separators."""
        found = (WORDS if spaced else PHRASES).findall(self.text)
        return [phrase for each in found if (phrase := fold(each.strip().strip('"')))]


class Start(NamedTuple):
    """A table's first record."""

    line: int
    text: str
    is_header: bool
    spaced: bool  # only spaces part the cells


def fold(name: str) -> str:
    """Equal for names that differ only in letter case or in the spaces around them."""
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


def records(lines: Iterable[str]) -> Iterator[Record]:
    """The lines, joined where they break inside quotes."""
    pending: list[str] = []
    for number, line in enumerate(lines, 1):
        is_open = "" in QUOTED.findall('"' + line if pending else line) if '"' in line else bool(pending)
        pending.append(line)
        if not is_open:
            yield Record(number + 1 - len(pending), "".join(pending))
            pending.clear()
        elif len(pending) > MAX_LINE_BYTES // 100:
            break
    if pending:
        yield Record(number + 1 - len(pending), "".join(pending))


def first_records(lines: Iterable[str]) -> list[Record]:
    """The first records that are not blank: fewer, if they are long."""
    head: list[Record] = []
    for record in records(lines):
        if re.search(r'[^\s,;|"]', record.text):
            head.append(record)
            is_long = len(head) > FEWEST_RECORDS and sum(len(each.text) for each in head) > HEAD_CHARACTERS
            if is_long or len(head) == HEAD_RECORDS:
                break
    return head


def find_start(head: Sequence[Record], expected: Expected) -> Start:
    """The header is the record with most of the expected names: the first such that is no title."""
    spaced = all(_has_only_spaces(record) for record in head[len(head) // 2 :])
    usual_width = Counter(len(record.phrases(spaced)) for record in head).most_common(1)[0][0]
    known = set(map(fold, expected.names))

    def likeness(record: Record) -> tuple[int, bool]:
        phrases = record.phrases(spaced)
        filled = len(phrases) + bool(re.match(r'("")?[,;|\t]', record.text))  # a saved index has no name
        is_title = record.text.startswith(COMMENTS) or filled * 2 <= usual_width
        return len(telling.intersection(phrases)), not is_title

    # An expected name may be a class, which also stands in rows: in many, or beside numbers.
    occurrences = Counter(phrase for record in head for phrase in known.intersection(record.phrases(spaced)))
    telling = {name for name in known if occurrences[name] <= 2}
    top = next((at for at, record in enumerate(head) if likeness(record)[1]), 0)
    most_numbers = _numbers(head[top], spaced)
    below = [each for each in head[top:] if _numbers(each, spaced) <= most_numbers or likeness(each)[0] > 1]
    first = max([*head[:top], *below], key=likeness)
    phrases = set(first.phrases(spaced))
    has_targets = expected.labelled and phrases.issuperset(map(fold, expected.targets))
    is_header = not expected.columns or has_targets or len(phrases & known) * 2 >= len(phrases)
    if not is_header:
        first = next((record for record in head if not record.text.startswith(COMMENTS)), first)
    return Start(
        first.line, first.text, is_header and not expected.positions, spaced and _has_only_spaces(first)
    )


def _numbers(record: Record, spaced: bool) -> int:
    return sum(bool(re.fullmatch(NUMBER, phrase)) for phrase in record.phrases(spaced))


def _has_only_spaces(record: Record) -> bool:
    return len(record.phrases(spaced=True)) > 1 and not re.search(
        r"[,;|\t]", re.sub('"[^"]*"', "", record.text)
    )


def tabbed(line: str) -> str:
    """A line whose cells are parted by runs of spaces, with a tab for each run."""
    return "\t".join(WORDS.findall(line)) + "\n"


def column_names(path: Path, cells: list[str], start: Start, expected: Expected) -> list[str]:
    """The name of each cell of a row, blank where it has none. `cells` are those of the first line."""
    if expected.positions:
        return [str(position) for position in range(len(cells))]
    if start.is_header:
        numeric = sum(bool(re.fullmatch(NUMBER, cell)) for cell in cells) * 2 > len(cells)
        if expected.labelled and numeric and not match_names(expected.names, cells):
            raise InputError(
                f"{path} has no header that holds {listing(map(repr, expected.targets))}. "
                "If it has no header at all, list its `columns` in competition.toml."
            )
        return [cells[0] or UNNAMED_INDEX, *cells[1:]]
    columns = list(expected.columns or ())
    targets = match_names(expected.targets, columns).values()
    features = [name for name in columns if name not in targets]
    for names in [columns] if expected.labelled else [columns, features]:
        if len(names) in (len(cells), len(cells) - (not cells[-1])):
            return names
    raise InputError(
        f"{path} has no header with the expected names, and line {start.line} has {len(cells)} cells "
        f"where `columns` in competition.toml names {len(columns)}."
    )
