"""Putting the user's files into a data folder."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from harness.base.errors import InputError
from harness.kaggle.unpacking import unpack
from harness.reading.streams import readable, table_stem

LINK_ABOVE_BYTES = 100 * 10**6


def place(source: Path, data: Path, named: Iterable[str] = ()) -> list[str]:
    """Fill `data` from a folder, a zip or one file. Returns the names of the files that are only linked.

    Of a folder it takes the tables, and the files that `named` holds, which may lie deeper.
    """
    data.mkdir(parents=True)
    with readable(source):
        source.stat()
        if source.is_dir():
            tables = [path.name for path in source.iterdir() if table_stem(path.name) and path.is_file()]
            files = {name: source / name for name in [*sorted(tables), *_inside(source, named)]}
        else:
            files = {source.name: source}
        if len(files) == 1 and (only := next(iter(files.values()))).suffix.casefold() == ".zip":
            unpack(only, data)
            return []
        return [name for name, file in files.items() if not _copied(file, data / name)]


def _inside(folder: Path, names: Iterable[str]) -> list[str]:
    present = [name for name in names if (folder / name).is_file()]
    if outside := [name for name in present if Path(name).is_absolute() or ".." in Path(name).parts]:
        raise InputError(f"[files] names {outside[0]}, which is not within {folder}. Move it there.")
    return present


def _copied(file: Path, copy: Path) -> bool:
    copy.parent.mkdir(parents=True, exist_ok=True)
    if file.stat().st_size > LINK_ABOVE_BYTES:
        copy.symlink_to(file.resolve())
        return False
    shutil.copyfile(file, copy)
    return True
