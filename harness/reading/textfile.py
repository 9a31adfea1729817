"""A text file's lines, and a copy of them in the one form that the parser takes."""

import io
import re
import tempfile
import weakref
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from harness.base.errors import InputError
from harness.reading.limits import MAX_LINE_BYTES
from harness.reading.streams import PACKINGS, open_bytes

BLOCK = 1 << 20


class TextFile:
    def __init__(self, path: Path, encoding: str, content: str | None = None) -> None:
        """`content` takes the place of the file's own text."""
        self.path = path
        self._is_utf8 = bool(re.fullmatch("(?i)utf[-_]?8", encoding))
        self._encoding = encoding
        self._content = content

    def lines(self, skip: int = 0) -> Generator[str, None, None]:
        """Each line after the first `skip`, with its own line end."""
        number = 1
        with self._open() as text:
            try:
                for line in iter(partial(text.readline, MAX_LINE_BYTES + 1), ""):
                    if len(line.encode()) > MAX_LINE_BYTES:
                        raise InputError(
                            f"{self.path}, line {number} is over the limit of {MAX_LINE_BYTES:,} bytes."
                        )
                    if number == 1 and "\0" in line:
                        raise UnicodeError
                    if number > skip:
                        yield line.removeprefix("\ufeff") if number == 1 else line
                    number += 1
            except UnicodeError:
                raise InputError(
                    f"{self.path}, line {number} is not {self._encoding} text. Save the file as UTF-8, or "
                    'set `encoding` in competition.toml, such as encoding = "cp1252" or "utf-16".'
                ) from None

    def plain(self, skip: int) -> Path:
        """The lines after the first `skip`, unpacked and in UTF-8: the file itself, if it is that."""
        as_stored = self._content is None and self.path.suffix.casefold() not in PACKINGS
        if as_stored and self._is_utf8 and not skip:
            return self.path
        try:
            with self._open() as text:
                for _ in range(skip):
                    text.readline()
                return self.copy(iter(partial(text.read, BLOCK), ""))
        except UnicodeError:
            deque(self.lines(), maxlen=0)  # raises, with the line
            raise

    def copy(self, texts: Iterable[str]) -> Path:
        """`texts` in a temporary file that lasts as long as this object."""
        with tempfile.NamedTemporaryFile("wb", prefix="harness-", delete=False) as file:
            weakref.finalize(self, Path(file.name).unlink, missing_ok=True)
            file.writelines(map(str.encode, texts))
        return Path(file.name)

    @contextmanager
    def _open(self) -> Iterator[IO[str]]:
        if self._content is not None:
            yield io.StringIO(self._content, newline="")
            return
        with open_bytes(self.path) as stream:
            try:
                # Bytes that do not decode are let through, so that a message can name their line.
                text = io.TextIOWrapper(stream, self._encoding, errors="surrogateescape", newline="")
            except LookupError:
                raise InputError(
                    f'`encoding` is {self._encoding!r}, which is unknown. Try "utf-8" or "cp1252".'
                ) from None
            with text:
                yield text
