"""Which files plugins open, wherever those are, as Python's audit events tell."""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from harness.base.environment import PACKAGE, is_library

NOT_STORAGE = ("/proc/", "/sys/", "/dev/")
LEVELS_TO_WORKSPACE = 3  # from competitions/NAME/plugin.py

_records: list[set[Path]] = []  # the innermost is the current run's


@contextmanager
def recorded_in(files: set[Path]) -> Iterator[None]:
    """Add to `files` what plugins read during the block."""
    _listen()
    _records.append(files)
    try:
        yield
    finally:
        del _records[next(position for position, each in enumerate(_records) if each is files)]


@cache
def _listen() -> None:
    """A hook cannot be removed, so a process gets only one."""
    sys.addaudithook(_on_event)


def note_read(file: Path) -> None:
    """The current run depends on `file`."""
    for files in _records:
        files.add(file.absolute())


def note_named(plugin: Path, source: ast.Module) -> None:
    """Native code, such as a Parquet reader, opens files unheard. So a file counts if a plugin names it."""
    constants = (node.value for node in ast.walk(source) if isinstance(node, ast.Constant))
    texts = {text for text in constants if isinstance(text, str)}
    texts |= {text.replace("~", str(Path.home()), 1) for text in texts if text.startswith("~/")}
    starts = [Path.cwd(), *plugin.absolute().parents[:LEVELS_TO_WORKSPACE]]
    folders = {*starts, *filter(os.path.isdir, (start / text for start in starts for text in texts))}
    names = [text for text in texts if Path(text).suffix]
    for file in filter(os.path.isfile, (folder / name for folder in folders for name in names)):
        note_read(file)


def read_so_far() -> list[Path]:
    return sorted({file for files in _records for file in files if file.is_file()})


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _records:
        return
    opened, _, flags = arguments
    if isinstance(opened, int) or flags & (os.O_WRONLY | os.O_RDWR) or not _is_plugins(sys._getframe(1)):
        return
    file = str(Path(os.fsdecode(opened)).absolute())
    if file.endswith(".pyc") and "__pycache__" in file:
        file = source_from_cache(file)
    if not is_library(file) and not file.startswith(NOT_STORAGE):
        note_read(Path(file))


def _is_plugins(frame: FrameType | None) -> bool:
    """Whether the user's code is nearer on the stack than the harness's."""
    while frame is not None:
        file = frame.f_code.co_filename
        if not is_library(file):
            return True
        if file.startswith(f"{PACKAGE}{os.sep}"):
            return False
        frame = frame.f_back
    return False
