"""Digests of the code and the other files around a competition's plugins. Imports nothing heavy."""

import ast
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.base.environment import installed_names, is_library
from harness.base.files import digest, file_digest, stamp
from harness.project.workspace import Folder

# What tools leave behind, and prose.
IGNORED_FOLDERS = {
    *("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
    *(".git", ".harness", ".ipynb_checkpoints", ".idea", ".vscode"),
}
IGNORED_SUFFIXES = (".ipynb", ".md", ".swp", ".swo", "~", ".DS_Store")
# Beyond either, as with a folder of images, files are told apart by their stamps.
MOST_FILES_READ = 1000
MOST_BYTES_READ = 64 << 20
DEFINITIONS = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


@dataclass(frozen=True)
class Surroundings:
    side_files: str  # all that is neither code, settings nor the run's data: a plugin may read it
    code: str  # all the Python files, whatever their comments and layout
    effects: dict[Path, list[str]]  # per Python file, what importing it does besides defining names


def surroundings(folder: Folder, data_files: Collection[Path]) -> Surroundings:
    """`data_files` have digests of their own."""
    modules = {}
    code = []
    side_files: list[tuple[str, str]] = []
    bytes_left = MOST_BYTES_READ
    for name, file in _files(folder, skipped={folder.config_file, *data_files}):
        if name.endswith(".py"):
            modules[file] = _parsed(file)
            code.append((name, ast.dump(modules[file])))
        elif (
            len(side_files) < MOST_FILES_READ
            and file.stat().st_size <= bytes_left
            and os.access(file, os.R_OK)
        ):
            bytes_left -= file.stat().st_size
            side_files.append((name, file_digest(file)))
        else:
            side_files.append((name, str(stamp(file))))
    return Surroundings(
        side_files=digest(side_files),
        code=digest(code),
        effects={file: list(map(ast.dump, filter(_has_effect, each.body))) for file, each in modules.items()},
    )


def _files(folder: Folder, skipped: set[Path]) -> Iterator[tuple[str, Path]]:
    """Each with a name that stays when the workspace moves. Links are followed, each folder once."""
    outside = [folder.practice, folder.submissions, folder.submissions.parent, *skipped]
    visited = {path.resolve() for path in outside}
    for position, root in enumerate(folder.code_directories):
        for directory, children, names in os.walk(root, followlinks=True):
            here = Path(directory)
            if here.resolve() in visited or "pyvenv.cfg" in names or is_library(f"{here}{os.sep}"):
                children.clear()
                continue
            visited.add(here.resolve())
            ignored = IGNORED_FOLDERS | installed_names(directory)
            ignored |= {path.name for path in skipped if path.parent == here}
            children[:] = sorted(set(children) - ignored)
            prefix = f"{position}/{here.relative_to(root)}"
            for name in sorted(set(names) - ignored):
                file = here / name
                if not name.endswith(IGNORED_SUFFIXES) and file.is_file():
                    yield f"{prefix}/{name}", file


def _parsed(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, OSError):  # whatever imports it will say so
        return ast.Module([], [])


def _has_effect(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return not all(isinstance(target, ast.Name) for target in statement.targets)
    if isinstance(statement, ast.AnnAssign):
        return not isinstance(statement.target, ast.Name)
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return not is_docstring and not isinstance(statement, DEFINITIONS)
