"""A text file record by record, with line numbers: exact, but slower than Arrow's parser."""

import csv
import io
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from harness.base.errors import InputError
from harness.reading.limits import MAX_CELL_CHARACTERS, MAX_LINE_CHARACTERS
from harness.reading.streams import open_bytes


class Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]


def read_lines(path: Path, encoding: str) -> Generator[str, None, None]:
    with open_bytes(path) as stream:
        try:
            # Bytes that do not decode are let through, so that the message can name their line.
            text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
        except LookupError:
            raise InputError(
                f'`encoding` is {encoding!r}, which is unknown. Try "utf-8" or "cp1252".'
            ) from None
        number = 1
        try:
            while line := text.readline(MAX_LINE_CHARACTERS + 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{path}, line {number} is over the limit of {MAX_LINE_CHARACTERS:,} characters."
                    )
                if not line.isascii():
                    line.encode()
                if number == 1 and "\0" in line:
                    raise UnicodeError
                yield line.removeprefix("\ufeff") if number == 1 else line
                number += 1
        except UnicodeError:
            raise InputError(
                f"{path}, line {number} is not {encoding} text. Save the file as UTF-8, or set `encoding` in "
                'competition.toml, such as encoding = "cp1252" or "utf-16".'
            ) from None


def read_records(path: Path, lines: Iterable[str], separator: str, skip: int = 0) -> Iterator[Record]:
    """The records that are not blank, in `lines`, which follow the file's first `skip` lines."""
    consumed: list[str] = []
    ended = False  # the reader asks for a line past the last before giving a record only inside a quote

    def remembered() -> Iterator[str]:
        nonlocal ended
        for line in lines:
            consumed.append(line)
            yield line
        ended = True

    csv.field_size_limit(MAX_CELL_CHARACTERS)
    start = skip + 1
    try:
        for cells in csv.reader(remembered(), delimiter=separator, skipinitialspace=True):
            if ended or (len(consumed) > 1 and _swallows_rows(consumed, separator)):
                raise InputError(
                    f"{path}, line {start} opens a quote that is not closed where its cell ends. "
                    'Close it; inside a quoted cell, write a quote as "".'
                )
            if any(map(str.strip, cells)):
                yield Record(start, start + len(consumed) - 1, cells)
            start += len(consumed)
            consumed.clear()
    except csv.Error:
        raise InputError(
            f"{path}, line {start} has a cell over the limit of {MAX_CELL_CHARACTERS:,} characters, "
            "or opens a quote that is never closed."
        ) from None


def _swallows_rows(lines: list[str], separator: str) -> bool:
    """Whether a record of several lines is one only because of a stray quote."""
    unpadded = [line.rstrip().replace(f'" {separator}', f'"{separator}') + "\n" for line in lines]
    try:
        next(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return False
