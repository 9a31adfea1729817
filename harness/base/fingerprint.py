"""Keys for plugin objects that change when their behaviour may have changed.

The user's functions and classes are keyed by their bytecode and by everything that they refer to, so a
comment changes nothing and an edited helper or constant does. Installed code is keyed by name and version.
"""

import copyreg
import dis
import hashlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator
from functools import cache, singledispatch
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from harness.base.environment import is_library, places, versions
from harness.base.files import file_digest

ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes)
CLASS_BOOKKEEPING = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__"),
}


def fingerprint(*objects: Any, salt: str = "") -> str:
    """`salt` covers the files that the user's functions may read; without such a function it is left out."""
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
                members.append(salt)
            hasher.update(f"{type(item).__name__}:{len(members)};".encode())
            pending.extend(members)
    return hasher.hexdigest()[:24]


@singledispatch
def parts(item: Any) -> Iterator[Any]:
    """What identifies `item`. Register a type here if what it pickles is not that."""
    if wrapped := getattr(item, "__dict__", {}).get("__wrapped__"):
        yield wrapped
        return
    reducer = copyreg.dispatch_table.get(type(item))
    try:
        reduced = reducer(item) if reducer else item.__reduce_ex__(4)
    except TypeError:  # a lock or a stream: no state that bears on a result
        yield type(item)
        return
    if isinstance(reduced, str):
        yield reduced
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
    yield from sorted(map(fingerprint, item))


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
    yield file_digest(item) if item.is_file() else item.name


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
    if _is_editable(item):
        yield {name: value for name, value in vars(item).items() if not name.startswith("__")}
    else:
        yield _installed(item.__name__)


@parts.register
def _builtin(item: BuiltinFunctionType) -> Iterator[Any]:
    yield item.__qualname__, item.__self__


@parts.register
def _class(item: type) -> Iterator[Any]:
    module = sys.modules.get(item.__module__)
    if module is not None and not _is_editable(module):
        yield item.__qualname__, _installed(item.__module__)
    else:
        yield item.__qualname__, item.__bases__
        yield {name: value for name, value in vars(item).items() if name not in CLASS_BOOKKEEPING}


@parts.register
def _function(item: FunctionType) -> Iterator[Any]:
    installed = is_library(item.__code__.co_filename)
    if installed and getattr(sys.modules.get(item.__module__), item.__qualname__, None) is item:
        yield item.__qualname__, _installed(item.__module__)
        return
    yield item.__code__, item.__defaults__, item.__kwdefaults__
    codes = list(_nested(item.__code__))
    attributes = dict.fromkeys(name for code in codes for name in code.co_names)
    referents = [cell.cell_contents for cell in item.__closure__ or ()]
    if not installed:
        referents += [value for code in codes for value in _referenced(code, item.__globals__)]
    for value in referents:
        if isinstance(value, ModuleType) and _is_editable(value) and "getattr" not in attributes:
            yield [vars(value)[name] for name in attributes if name in vars(value)]
        else:
            yield value


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _referenced(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The globals that `code` reads, and the modules that it imports when it runs."""
    for instruction in dis.get_instructions(code):
        name = instruction.argval
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in namespace:
            yield namespace[name]
        elif instruction.opname == "IMPORT_NAME" and name:
            package = name.partition(".")[0]
            spec = importlib.util.find_spec(package)
            found = spec and ([spec.origin] if spec.has_location else spec.submodule_search_locations)
            editable = any(not is_library(str(place)) for place in found or ())
            yield importlib.import_module(name) if editable else versions(package)


def _is_editable(module: ModuleType) -> bool:
    return module.__name__ == "__main__" or bool(places(module))


@cache
def _installed(module: str) -> str:
    package = module.partition(".")[0]
    file = getattr(sys.modules.get(module), "__file__", None)
    source = file_digest(Path(file)) if file and file.endswith(".py") else None
    return f"{module} {versions(package)} {getattr(sys.modules.get(package), '__version__', '')} {source}"
