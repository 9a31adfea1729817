"""Keys for plugin objects that change when their behaviour may have changed.

The user's functions and classes are keyed by their bytecode and by everything that they refer to, so a
comment changes nothing and an edited helper or constant does. Where the bytecode cannot tell what that is,
any edit counts. Installed code is keyed by name and version.
"""

import copyreg
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache, singledispatch
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from harness.base.environment import holding_file, is_editable, is_library, versions
from harness.base.files import file_digest
from harness.base.reads import note_read
from harness.base.references import references

ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes)
CLASS_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__"),
}


@dataclass(frozen=True)
class Salt:
    """What the user's functions may depend on without referring to it."""

    files: str = ""  # the files that they may read, and what importing their modules does
    code: str = ""  # all of the user's code
    once: str = field(default="", repr=False)  # new for each run that is given code which is in no file


UNSALTED = Salt()


def fingerprint(*objects: Any, salt: Salt = UNSALTED) -> str:
    """A key for `objects`. The `salt` counts only if one of the user's functions is among their parts."""
    hasher = hashlib.sha256()
    seen: dict[int, tuple[int, Any]] = {}  # holds each object, so that its id is not reused
    pending = list(objects)
    while pending:
        item = pending.pop()
        if type(item) in ATOMS:
            hasher.update(item if isinstance(item, bytes) else f"{item!r};".encode())
        elif id(item) in seen:
            hasher.update(f"@{seen[id(item)][0]};".encode())
        else:
            if not isinstance(item, tuple):
                seen[id(item)] = len(seen), item
            members = list(parts(item))
            if isinstance(item, FunctionType) and not is_library(item.__code__.co_filename):
                members += _surrounding(item, salt)
            hasher.update(f"{type(item).__name__}:{len(members)};".encode())
            pending.extend(members)
    return hasher.hexdigest()[:24]


def _surrounding(function: FunctionType, salt: Salt) -> list[Any]:
    found = references(function)
    return [*found.values, salt.files, None if found.complete else (salt.code, salt.once)]


@singledispatch
def parts(item: Any) -> Iterator[Any]:
    """What identifies `item`. Register a type here if what it pickles is not that."""
    wrapped = getattr(item, "__dict__", {}).get("__wrapped__")
    reducer = copyreg.dispatch_table.get(type(item))
    try:
        reduced = reducer(item) if reducer else item.__reduce_ex__(4)
    except Exception:  # a lock, a stream or a session
        yield type(item), wrapped
        return
    if isinstance(reduced, str):
        yield reduced, wrapped
    else:
        yield from (list(part) if isinstance(part, Iterator) else part for part in reduced)


@parts.register(list)
@parts.register(tuple)
def _sequence(item: list[Any] | tuple[Any, ...]) -> Iterator[Any]:
    yield from item


@parts.register(dict)
@parts.register(MappingProxyType)
def _mapping(item: dict[Any, Any]) -> Iterator[Any]:
    yield from item.items()
    if type(item) not in (dict, MappingProxyType):
        yield type(item), getattr(item, "default_factory", None), getattr(item, "__dict__", None)


@parts.register(set)
@parts.register(frozenset)
def _set(item: set[Any]) -> Iterator[Any]:
    yield from sorted(item, key=fingerprint)


@parts.register
def _array(item: np.ndarray) -> Iterator[Any]:
    yield str(item.dtype), item.shape
    yield item.tolist() if item.dtype == object else hashlib.sha256(item.tobytes()).digest()


@parts.register
def _series(item: pd.Series) -> Iterator[Any]:
    yield item.name, str(item.dtype), pd.util.hash_pandas_object(item.index).to_numpy()
    yield item.tolist() if item.dtype == object else pd.util.hash_pandas_object(item).to_numpy()


@parts.register
def _frame(item: pd.DataFrame) -> Iterator[Any]:
    yield from (column for _, column in item.items())


@parts.register
def _path(item: Path) -> Iterator[Any]:
    if item.is_file():
        note_read(item)
        yield file_digest(item)
    else:
        yield item.name


@parts.register(type(lru_cache(print)))
def _cached(item: Any) -> Iterator[Any]:
    yield _attributes(item)


@parts.register(staticmethod)
@parts.register(classmethod)
def _method(item: Any) -> Iterator[Any]:
    yield item.__func__


@parts.register
def _property(item: property) -> Iterator[Any]:
    yield item.fget, item.fset


@parts.register
def _code(item: CodeType) -> Iterator[Any]:
    yield item.co_code, item.co_consts, item.co_names, item.co_varnames


@parts.register
def _module(item: ModuleType) -> Iterator[Any]:
    if is_editable(item):
        yield _attributes(item), vars(item).get("__getattr__")
    else:
        yield _installed(item.__name__)


@parts.register
def _builtin(item: BuiltinFunctionType) -> Iterator[Any]:
    yield item.__qualname__, item.__self__


@parts.register
def _class(item: type) -> Iterator[Any]:
    module = sys.modules.get(item.__module__)
    if module is not None and not is_editable(module):
        yield item.__qualname__, _installed(item.__module__)
    else:
        yield item.__qualname__, item.__bases__
        yield {name: value for name, value in vars(item).items() if name not in CLASS_BOOKKEEPING}


@parts.register
def _function(item: FunctionType) -> Iterator[Any]:
    module = sys.modules.get(item.__module__)
    is_importable = module is not None and getattr(module, item.__qualname__, None) is item
    if is_library(item.__code__.co_filename) and module and is_importable and not is_editable(module):
        yield item.__qualname__, _installed(item.__module__)
        return
    yield item.__code__, item.__defaults__, item.__kwdefaults__, _attributes(item)
    for cell in item.__closure__ or ():
        with suppress(ValueError):  # not assigned yet
            yield cell.cell_contents


def _attributes(item: Any) -> dict[str, Any]:
    """Those that Python did not put there for its own use."""
    return {name: value for name, value in vars(item).items() if name[:2] != "__" or name == "__wrapped__"}


@cache
def _installed(module: str) -> str:
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(module), "__file__", None)
    holder = holding_file(Path(file)) if isinstance(file, str) and file.endswith(".py") else None
    source = holder and file_digest(holder)
    return f"{module} {versions(package)} {getattr(sys.modules.get(package), '__version__', '')} {source}"
