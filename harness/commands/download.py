"""`harness.download`."""

import filecmp
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from rich import console, filesize, progress

from harness.base.display import Displayable, Grid, say
from harness.base.errors import HarnessError, InputError, listing
from harness.base.files import read_json, size_on_disk, write_json
from harness.kaggle.adapter import Kaggle, slug_of
from harness.kaggle.unpacking import move_into, staged
from harness.project.config import load_config
from harness.project.store import Store
from harness.project.workspace import Folder, find_competition
from harness.reading.locate import locate

# Hidden names, which a run does not take for data.
MANIFEST = ".download.json"
ARCHIVE = ".download.zip"
LOCK = ".download.lock"


@dataclass(frozen=True)
class Download(Displayable):
    competition: str
    slug: str
    directory: str
    fetched: bool  # False if the data was already there
    files: dict[str, int]  # name -> bytes

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def grid(self) -> Grid:
        state = "was downloaded to" if self.fetched else "is already in"
        hint = [] if self.fetched else ["Pass --force to fetch it again."]
        return Grid(
            title=f"The data of {self.slug} {state} {self.directory}",
            header=["file", "size"],
            rows=[[name, filesize.decimal(size)] for name, size in self.files.items()],
            footer=[*hint, f"Next: harness run {self.competition}"],
        )


def download(
    name: str, *, force: bool = False, quiet: bool = False, workspace: Path | str | None = None
) -> Download:
    """Fetch the competition's files from Kaggle into its `data/`, unless they are there.

    Args:
        force: Fetch them anyway, and replace files of the same names.
        quiet: Show no progress.
        workspace: The folder that holds `competitions/`; by default found from the current one.
    """
    folder = find_competition(name, workspace)
    slug = slug_of(folder)
    fetched = force or not _is_there(folder, slug)
    if fetched:
        _fetch(slug, folder.data, force, quiet)
    visible = sorted(file for file in folder.data.iterdir() if file.name[0] != "." and file.exists())
    return Download(
        name, slug, str(folder.data), fetched, {file.name: size_on_disk(file) for file in visible}
    )


def fetch_into(slug: str, directory: Path) -> None:
    """Download the competition's files and unpack them into `directory`."""
    _fetch(slug, directory, force=False, quiet=False)


def _is_there(folder: Folder, slug: str) -> bool:
    if (folder.data / MANIFEST).exists():
        manifest = read_json(folder.data / MANIFEST)
        return manifest["slug"] == slug and all((folder.data / name).exists() for name in manifest["files"])
    with suppress(InputError):  # the user may have fetched them by hand
        return locate(folder.data, load_config(folder.config_file), Store(folder).unpacked).test is not None
    return False


def _fetch(slug: str, directory: Path, force: bool, quiet: bool) -> None:
    with Kaggle(slug) as kaggle:
        kaggle.standing()  # tells a wrong slug from unaccepted rules, before anything is created
        directory.mkdir(parents=True, exist_ok=True)
        with FileLock(directory / LOCK):
            archive = directory / ARCHIVE
            _save(kaggle, archive, quiet)  # a part of it is kept, to resume from
            try:
                _install(slug, archive, directory, force)
            except InputError as error:
                message = str(error).replace(str(archive), f"Kaggle's archive of {slug}")
                raise InputError(f"{message} The files in {directory} are unchanged.") from None
            finally:
                archive.unlink()


def _save(kaggle: Kaggle, archive: Path, quiet: bool) -> None:
    if not quiet:
        say(f"Downloading {kaggle.slug}")
    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()
    hidden = quiet or not sys.stderr.isatty()
    with progress.Progress(*columns, console=console.Console(stderr=True), disable=hidden) as bar:
        task = bar.add_task("", total=None)
        try:
            kaggle.save_archive(archive, lambda done, total: bar.update(task, completed=done, total=total))
        except HarnessError as error:
            if not archive.exists():
                raise
            raise HarnessError(f"The download was interrupted, and your data is unchanged. {error}") from None
        bar.update(task, completed=archive.stat().st_size)


def _install(slug: str, archive: Path, directory: Path, force: bool) -> None:
    with staged(archive, directory) as files:
        present = [] if force else [name for name in files if (directory / name).exists()]
        edited = [name for name in present if not filecmp.cmp(files[name], directory / name, False)]
        if edited:
            raise InputError(
                f"Kaggle's files differ from yours of the same name: {listing(edited)}. "
                "Move yours away, or replace them with `harness download --force`."
            )
        # First, so that a kill among the moves leaves a list with files missing.
        write_json(directory / MANIFEST, {"format": 1, "slug": slug, "files": list(files)})
        move_into(directory, files)
