"""Importing the user's plugin files.

They never stay in `sys.modules`. So each run sees them as they are on disk, two competitions may each
have a `helpers.py`, and cloudpickle stores their code with a model instead of a reference to it.
"""

import ast
import copyreg
import importlib.util
import io
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import lru_cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from harness.base.environment import is_library, places
from harness.base.errors import HarnessError, InputError, describe
from harness.base.reads import note_named, recorded_in
from harness.base.references import globals_named_in_text

UNPICKLED_CODE = "<dynamic-code>"  # what cloudpickle puts for a function's file


class Importer:
    def __init__(self, directories: list[Path]) -> None:
        self.directories = directories
        self.files: set[Path] = set()  # every editable module seen, and every file that a plugin read

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make the plugins' neighbours importable, and keep what plugins print off standard output."""
        path = sys.path[:]
        no_bytecode = sys.dont_write_bytecode
        sys.path.extend(map(str, self.directories))  # last, so that plugins/catboost.py hides nothing
        sys.dont_write_bytecode = True
        importlib.invalidate_caches()
        self.forget()
        try:
            with redirect_stdout(sys.stderr), recorded_in(self.files):
                yield
        finally:
            self.forget()
            sys.path[:] = path
            sys.dont_write_bytecode = no_bytecode

    def load(self, file: Path) -> ModuleType:
        name = f"harness_plugin_{file.parent.name}_{file.stem}".replace(".", "_")
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None and spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        # Compiled here because a cached .pyc cannot tell apart two edits within one second.
        source = ast.parse(file.read_bytes(), str(file))
        note_named(file, source)
        exec(compile(source, str(file), "exec"), vars(module))
        return module

    def forget(self) -> None:
        for name, module in list(sys.modules.items()):
            found = [] if name == "__main__" else list(map(Path, places(module)))
            self.files.update(found)
            if any(place.is_relative_to(directory) for place in found for directory in self.directories):
                del sys.modules[name]


def _reduce_cached(function: Any) -> Any:
    """A function under `functools.cache` pickles by name, and a plugin's module has none to go by."""
    if function.__module__ in sys.modules:
        return function.__qualname__
    return _cached, (function.__wrapped__, function.cache_parameters())


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


copyreg.pickle(type(lru_cache(print)), _reduce_cached)


class CodePickler(cloudpickle.Pickler):
    """cloudpickle takes along only the globals that a function's bytecode names."""

    def reducer_override(self, item: Any) -> Any:
        reduced = super().reducer_override(item)
        is_by_value = isinstance(item, FunctionType) and reduced is not NotImplemented
        if is_by_value and not is_library(item.__code__.co_filename):
            _, slots = reduced[2]
            for name, value in globals_named_in_text(item).items():
                with suppress(Exception):  # if it is needed after all, the function says so
                    cloudpickle.dumps(value)
                    slots["__globals__"][name] = value
        return reduced


def pickled(item: object) -> bytes:
    """`item` with the user's code that it needs."""
    stream = io.BytesIO()
    try:
        CodePickler(stream).dump(item)
        return stream.getvalue()
    except Exception as error:
        advice = "Open files and locks where they are used."
        raise InputError(f"it cannot be pickled ({describe(error)}). {advice}") from None


def frames_of(error: BaseException) -> list[tuple[str, int]]:
    """The files and lines that `error` passed through, outermost first."""
    frames = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        if file == UNPICKLED_CODE:
            file = frame.f_globals.get("__file__") or file
        frames.append((file, line))
    return frames


def users_line(frames: list[tuple[str, int]]) -> str:
    """The last of `frames` that is in the user's code, to follow a message; empty if none is."""
    own = [(file, line) for file, line in frames if file.endswith(".py") and not is_library(file)]
    return " ({}, line {})".format(*own[-1]) if own else ""


def located(error: BaseException) -> str:
    """`error` on one line, with the deepest line of the user's code that it passed through."""
    place = users_line(frames_of(error))
    functions = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, AssertionError) and functions[-1:] == ["_new_java_obj"]:
        error = InputError("pyspark.ml needs a session. Build its objects in a hook, and use --engine spark.")
    return describe(error) + place


@contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Turn whatever a plugin raises into a plain message that names it."""
    try:
        yield
    except HarnessError as error:
        raise InputError(f"{culprit}: {error}") from error
    except (Exception, SystemExit) as error:
        raise InputError(f"{culprit}: {located(error)}") from error
