"""Unpacking a competition's archive, and the archives inside it, without trusting either."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from harness.base.errors import InputError
from harness.reading.limits import check_unpacked_size
from harness.reading.streams import open_member, readable

MAX_FILES = 100_000
MAX_NESTING = 4


def unpack(archive: Path, directory: Path) -> None:
    """Unpack the zip `archive` into `directory`, whose files stay as they are unless all of it is sound."""
    with staged(archive, directory) as files:
        move_into(directory, files)


@contextmanager
def staged(archive: Path, directory: Path) -> Iterator[dict[str, Path]]:
    """The unpacked files by name, in a hidden folder of `directory`, from where a move is instant."""
    staging = directory / ".unpacking"
    shutil.rmtree(staging, ignore_errors=True)  # left by a kill
    try:
        with readable(archive), _consistent(archive):
            _Extraction(archive).extract(archive, staging)
        if not staging.exists():
            raise InputError(f"{archive} holds no files.")
        root = staging
        while len(inside := list(root.iterdir())) == 1 and inside[0].is_dir():
            root = inside[0]  # a folder around everything would hide the files from the reader
        files = {
            file.relative_to(root).as_posix(): file for file in sorted(root.rglob("*")) if file.is_file()
        }
        for name in files:
            if not (directory / name).parent.resolve().is_relative_to(directory.resolve()):
                raise _outside(archive, name)  # through a link that is already there
        yield files
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def move_into(directory: Path, files: dict[str, Path]) -> None:
    for name, file in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        file.replace(directory / name)


class _Extraction:
    """Counts over all levels, so that nesting cannot multiply the limits."""

    def __init__(self, archive: Path) -> None:
        self._archive = archive
        self._files = self._bytes = 0

    def extract(self, path: Path, into: Path, depth: int = 0) -> None:
        if depth > MAX_NESTING:
            raise InputError(f"{self._archive} nests zips more than {MAX_NESTING} deep. Unpack it yourself.")
        with zipfile.ZipFile(path) as archive:
            targets = self._targets(archive, into)
            if any(target.exists() for target in targets):
                return  # an inner zip stays packed rather than overwrite its neighbours
            self._count(list(targets.values()))
            for target, entry in targets.items():
                target.parent.mkdir(parents=True, exist_ok=True)
                with open_member(archive, entry.filename) as packed, target.open("wb") as plain:
                    shutil.copyfileobj(packed, plain)
        if depth:
            path.unlink()
        for target in targets:
            if target.suffix.casefold() == ".zip":
                self.extract(target, target.parent, depth + 1)

    def _targets(self, archive: zipfile.ZipFile, into: Path) -> dict[Path, zipfile.ZipInfo]:
        targets = {}
        for entry in archive.infolist():
            name = PureWindowsPath(entry.filename)  # it knows both separators, and drives
            if name.anchor or ".." in name.parts:
                raise _outside(self._archive, entry.filename)
            hidden = any(part.startswith(".") or part == "__MACOSX" for part in name.parts)
            if name.parts and not hidden and not entry.filename.endswith(("/", "\\")):
                targets[into.joinpath(*name.parts)] = entry
        return targets

    def _count(self, entries: list[zipfile.ZipInfo]) -> None:
        """Declared sizes can be trusted: `zipfile` reads no further."""
        self._files += len(entries)
        self._bytes += sum(entry.file_size for entry in entries)
        check_unpacked_size(self._archive, self._bytes, self._archive.stat().st_size)
        if self._files > MAX_FILES:
            raise InputError(f"{self._archive} holds more than {MAX_FILES:,} files. Unpack it yourself.")


def _outside(archive: Path, name: str) -> InputError:
    return InputError(
        f"{archive} has an entry, {name!r}, that would land outside the folder. It was refused."
    )


@contextmanager
def _consistent(archive: Path) -> Iterator[None]:
    try:
        yield
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise InputError(
            f"{archive} uses one name for both a file and a folder. Unpack it yourself."
        ) from None
