"""What a function refers to, read from its bytecode, and whether the bytecode can tell."""

import dis
import importlib
import importlib.util
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType, ModuleType
from typing import Any

from harness.base.environment import is_editable, is_library, versions

# Ways to reach code or values whose names are only known when the function runs.
INDIRECT_BUILTINS = {"globals", "eval", "exec", "__import__"}
INDIRECT_NAMES = {
    *("import_module", "modules", "resolve_name", "reload", "exec_module", "load_module"),
    *("run_path", "run_module", "_getframe", "currentframe", "__globals__", "__subclasses__"),
    *("eval", "query", "evaluate", "from_formula", "dmatrix"),  # these look up names in their caller
}
ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
NAME_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")


@dataclass
class References:
    values: list[Any] = field(default_factory=list)
    complete: bool = True  # False if the function may reach more than `values`


def references(function: FunctionType) -> References:
    """The globals that `function` reads, and the modules that it imports when it runs."""
    found = References()
    for code in _nested(function.__code__):
        instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
        for position, instruction in enumerate(instructions[:-1]):
            name = instruction.argval
            following = instructions[position + 1]
            if instruction.opname == "IMPORT_NAME":
                _add_import(found, name, code, is_relative=bool(instructions[position - 2].argval))
            elif instruction.opname in NAME_LOADS and name in function.__globals__:
                found.values.append(_used_part(function.__globals__[name], following))
            if _is_indirect(instruction, following):
                found.complete = False
    return found


def globals_named_in_text(function: FunctionType) -> dict[str, Any]:
    """The globals that it may reach by a string, as in `rows.eval("b ** @K")` or `globals()[name]`."""
    codes = list(_nested(function.__code__))
    names = {name for code in codes for name in code.co_names}
    available = {name: value for name, value in function.__globals__.items() if not name.startswith("__")}
    if "globals" in names:
        return available
    if names.isdisjoint(INDIRECT_BUILTINS | INDIRECT_NAMES):
        return {}
    values = [*(value for code in codes for value in code.co_consts), *map(available.get, names)]
    words = {word for value in values if isinstance(value, str) for word in re.findall(r"\w+", value)}
    return {name: value for name, value in available.items() if name in words}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _used_part(value: Any, following: dis.Instruction) -> Any:
    """Of the user's module, only the name after the dot."""
    if isinstance(value, ModuleType) and is_editable(value) and following.opname in ATTRIBUTE_LOADS:
        return vars(value).get(following.argval, value)
    return value


def _is_indirect(instruction: dis.Instruction, following: dis.Instruction) -> bool:
    if instruction.opname in NAME_LOADS and instruction.argval in INDIRECT_BUILTINS:
        return True
    if instruction.opname not in (*NAME_LOADS, *ATTRIBUTE_LOADS, "IMPORT_FROM"):
        return False
    # Without arguments, `eval()` is a network's switch from training to predicting.
    is_switch = instruction.argval == "eval" and following.opname in ("PRECALL", "CALL") and not following.arg
    return instruction.argval in INDIRECT_NAMES and not is_switch


def _add_import(found: References, name: str, code: CodeType, is_relative: bool) -> None:
    package = name.partition(".")[0]
    try:
        spec = None if is_relative else importlib.util.find_spec(package)
        if spec is None:
            found.complete = False
            return
        places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
        if all(is_library(str(place)) for place in places):
            found.values.append(versions(package))
            return
        # As `from name import a, b` would: those of the function's names that are submodules come too.
        found.values.append(importlib.__import__(name, fromlist=code.co_names))
        found.values.append(importlib.import_module(package))
    except Exception:  # it is reported when the function runs, if it gets that far
        found.complete = False
