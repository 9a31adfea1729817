"""Putting the user's files into a data folder."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from harness.base.errors import InputError
from harness.base.files import size_on_disk
from harness.kaggle.unpacking import unpack
from harness.reading.streams import is_parquet_folder, readable, tables_in

LINK_ABOVE_BYTES = 100 * 10**6


def place(source: Path, data: Path, named: Iterable[str] = ()) -> list[str]:
    """Fill `data` from a folder, a zip or one file. Returns the names of the files that are only linked.

    Of a folder it takes the tables, and the files that `named` holds, which may lie deeper.
    """
    data.mkdir(parents=True)
    with readable(source):
        source.stat()
        if source.is_dir() and not is_parquet_folder(source):
            tables = [path.name for path in tables_in(source)]
            files = {name: source / name for name in [*tables, *_inside(source, named)]}
        else:
            files = {source.name: source}
        if len(files) == 1 and (only := next(iter(files.values()))).suffix.casefold() == ".zip":
            unpack(only, data)
            return []
        return [name for name, file in files.items() if not _copied(file, data / name)]


def _inside(folder: Path, names: Iterable[str]) -> list[str]:
    present = [name for name in names if (folder / name).is_file() or is_parquet_folder(folder / name)]
    outside = [name for name in present if Path(name).is_absolute() or ".." in Path(name).parts]
    if outside:
        raise InputError(f"[files] names {outside[0]}, which is not within {folder}. Move it there.")
    return present


def _copied(file: Path, copy: Path) -> bool:
    copy.parent.mkdir(parents=True, exist_ok=True)
    if size_on_disk(file) > LINK_ABOVE_BYTES:
        copy.symlink_to(file.resolve())
        return False
    if file.is_dir():
        shutil.copytree(file, copy, copy_function=shutil.copyfile)
    else:
        shutil.copyfile(file, copy)
    return True
