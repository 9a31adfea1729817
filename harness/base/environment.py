"""The code and the machine that a run depends on."""

import os
import re
import site
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from harness.base.errors import InputError
from harness.base.files import digest, file_digest

PACKAGE = Path(__file__).parents[1]
MEMORY_VARIABLE = "HARNESS_MEMORY_GB"
INSTALLED = re.compile(r"[/\\]((site|dist)-packages|(pyspark|py4j-.+)\.zip)[/\\]")
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def own_packages() -> tuple[Path, ...]:
    builtins = find_spec("harness_plugins")
    assert builtins is not None and builtins.origin is not None
    return PACKAGE, Path(builtins.origin).parent


@cache
def _library_folders() -> tuple[str, ...]:
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    for package in filter(None, map(find_spec, ("pyspark", "py4j"))):  # a cluster keeps them in Spark's home
        if package.origin:
            installed.append(str(Path(package.origin).parent))
    return tuple(f"{folder}{os.sep}" for folder in (*installed, *map(str, own_packages())))


@cache
def is_library(file: str) -> bool:
    """Whether `file` is installed code or the harness's own, as opposed to code that the user edits."""
    if file.startswith("<"):
        return file.startswith("<frozen")
    # By the folder's name too: a .pth file or PYTHONPATH may add another environment's packages.
    installed = file.startswith(_library_folders()) or INSTALLED.search(file)
    if installed:
        return not file.startswith(f"{PACKAGE}{os.sep}bundled{os.sep}")
    return any(part.name in installed_names(str(part.parent)) for part in (Path(file), *Path(file).parents))


@cache
def installed_names(directory: str) -> frozenset[str]:
    """What `pip install --target` has put in `directory`, which may hold the user's own files too."""
    names: set[str] = set()
    with suppress(OSError):
        for record in Path(directory).glob("*.dist-info/RECORD"):
            lines = record.read_text(errors="replace").splitlines()
            names.update(re.split("[/,]", line)[0] for line in lines)
    return frozenset(names)


def is_editable(module: ModuleType) -> bool:
    """Whether `module` is the user's."""
    return module.__name__ == "__main__" or bool(places(module))


def holding_file(path: Path) -> Path | None:
    """The file at `path`, or the zip that it was imported from."""
    return next((each for each in (path, *path.parents) if each.is_file()), None)


def places(module: object) -> list[str]:
    """A module's file, or the folders of a package without `__init__.py`, that are the user's."""
    attributes = getattr(module, "__dict__", {})
    file = attributes.get("__file__")
    # Iterating a folder's `__path__` would look up its parent, which may be forgotten already.
    found = [file] if isinstance(file, str) else getattr(attributes.get("__path__"), "_path", [])
    # PyTorch gives the modules that it makes up a bare file name.
    return [place for place in found if os.sep in place and not is_library(place)]


def distributions() -> list[str]:
    """Each installed distribution as `name-version`, without importing any."""
    found = (entry for directory in sys.path for entry in Path(directory).glob("*.dist-info"))
    return sorted({entry.stem.lower() for entry in found})


@cache
def versions(module: str) -> list[str]:
    """The distributions named after a top-level module."""
    return [name for name in distributions() if name.startswith((f"{module}-", f"{module}_cpu-"))]


@cache
def harness_digest() -> str:
    """Covers the harness's source and the libraries that every result depends on."""
    sources = [
        file for root in own_packages() for file in sorted(root.rglob("*.py")) if is_library(str(file))
    ]
    libraries = [
        versions(name) for name in ("narwhals", "numpy", "pandas", "pyarrow", "scikit_learn", "scipy")
    ]
    return digest([file_digest(file) for file in sources], libraries, sys.version_info[:2])


def available_memory() -> int:
    """The bytes that a run may use: what is free, within the container's limit and the user's."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for file in CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # no container, or "max"
            limits.append(int(Path(file).read_text()))
    stated = os.environ.get(MEMORY_VARIABLE)
    if stated:
        try:
            limits.append(int(float(stated) * 2**30))
        except ValueError:
            raise InputError(f"{MEMORY_VARIABLE} must be a number of gigabytes, not {stated!r}.") from None
    return min(limits)
