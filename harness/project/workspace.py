"""Where a competition's files are."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness.base.environment import PACKAGE
from harness.base.errors import InputError, suggest

# A wheel carries the competitions inside the package; a checkout has them beside it.
BUNDLED = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent / "competitions"
CONFIG_FILE = "competition.toml"


@dataclass(frozen=True)
class Folder:
    """One competition in one workspace."""

    name: str
    workspace: Path
    definition: Path

    @property
    def config_file(self) -> Path:
        return self.definition / CONFIG_FILE

    @property
    def home(self) -> Path:
        """The workspace's folder for it, which differs from `definition` for a bundled competition."""
        return self.workspace / "competitions" / self.name

    @property
    def data(self) -> Path:
        return self.home / "data"

    @property
    def practice(self) -> Path:
        return self.definition / "practice"

    @property
    def submissions(self) -> Path:
        return self.workspace / "submissions" / self.name

    @property
    def code_directories(self) -> list[Path]:
        """Where plugins, and the modules that they import, may be."""
        return [self.home, self.definition, self.workspace / "plugins"]

    @property
    def plugin_file(self) -> Path | None:
        files = (directory / "plugin.py" for directory in (self.home, self.definition))
        return next((file for file in files if file.is_file()), None)


def find_workspace(start: Path | str | None = None) -> Path:
    """`start` if given, else the nearest directory upward with `competitions/`, else the current one."""
    if start is not None:
        return Path(start).resolve()
    here = Path.cwd()
    return next((path for path in (here, *here.parents) if (path / "competitions").is_dir()), here)


def workspace_plugins(workspace: Path) -> list[Path]:
    return sorted(file for file in (workspace / "plugins").glob("*.py") if file.name[0] not in "._")


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{name!r} is not a competition name. Use letters, digits, '_', '-' and '.'.")


def find_competition(name: str, workspace: Path | str | None = None) -> Folder:
    check_name(name)
    root = find_workspace(workspace)
    parents = (root / "competitions", BUNDLED)
    for parent in parents:
        if (parent / name / CONFIG_FILE).is_file():
            return Folder(name, root, parent / name)
    known = competition_names(root)
    raise InputError(
        f"No competition {name!r}: {parents[0] / name / CONFIG_FILE} does not exist. {suggest(name, known)}"
    )


def competition_names(workspace: Path, with_data: bool = False) -> list[str]:
    files = (
        file for parent in (workspace / "competitions", BUNDLED) for file in parent.glob(f"*/{CONFIG_FILE}")
    )
    folders = [Folder(file.parent.name, workspace, file.parent) for file in files]
    return sorted({f.name for f in folders if not with_data or f.data.is_dir() or f.practice.is_dir()})
