"""The bytes of a plain, gzipped or zipped file. Standard library only."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from harness.base.errors import InputError
from harness.reading.limits import check_unpacked_size

PACKINGS = (".gz", ".zip")
WORKBOOKS = (".xlsx", ".xlsm")
FORMATS = (".csv", ".tsv", ".dat", ".data", ".txt", ".parquet", *WORKBOOKS)
SHARD = r"(part|data|[\da-f]{32})[-_.]\d.*\.parquet"
ZIP_ENCRYPTED_FLAG = 1


def table_stem(name: str) -> str | None:
    """`train` for `data/Train.csv.gz`; None for a name that is not a table's."""
    path = PurePosixPath(name.casefold())
    if path.name.startswith((".", "~$")) or path.suffix not in PACKINGS + FORMATS:
        return None
    if path.suffix in PACKINGS:
        path = path.with_suffix("")
    return path.stem if path.suffix in FORMATS else path.name


def is_parquet_folder(path: Path) -> bool:
    """Whether `path` is one table in several files, as Spark writes it."""
    if not path.is_dir() or path.name.startswith("."):
        return False
    if path.suffix.casefold() == ".parquet":
        return True
    entries = (entry for entry in path.iterdir() if entry.name[0] not in "._")
    return all(
        is_parquet_folder(entry) if "=" in entry.name else re.fullmatch(SHARD, entry.name)
        for entry in [next(entries, path / "empty"), *islice(entries, 20)]
    )


def tables_in(folder: Path) -> list[Path]:
    """The tables that lie directly in `folder`."""
    return sorted(
        path
        for path in folder.iterdir()
        if (table_stem(path.name) and path.is_file()) or is_parquet_folder(path)
    )


def zipped_tables(archive: zipfile.ZipFile) -> list[str]:
    return [
        entry.filename for entry in archive.infolist() if not entry.is_dir() and table_stem(entry.filename)
    ]


def open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    entry = archive.getinfo(name)
    check_unpacked_size(archive.filename, entry.file_size, entry.compress_size)
    if entry.flag_bits & ZIP_ENCRYPTED_FLAG:
        raise InputError(f"{archive.filename} needs a password. Unpack it yourself.")
    return archive.open(entry)


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Report a missing file or a damaged archive as the user's to fix."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or path} does not exist.") from None
    except (IsADirectoryError, PermissionError) as error:
        raise InputError(f"{error.filename or path} cannot be opened: {error.strerror}.") from None
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{path} cannot be unpacked ({error}). Download or pack it again.") from None


class _BoundedGzip(gzip.GzipFile):
    """A gzip file does not declare its unpacked size, so it is checked on the way."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._packed_bytes = path.stat().st_size

    def read(self, size: Any = -1) -> bytes:
        check_unpacked_size(self.name, self.tell(), self._packed_bytes)
        return super().read(size)

    def read1(self, size: int = -1) -> bytes:
        check_unpacked_size(self.name, self.tell(), self._packed_bytes)
        return super().read1(size)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    packing = path.suffix.casefold()
    with readable(path):
        if packing == ".zip":
            with zipfile.ZipFile(path) as archive, open_member(archive, _only_table(archive)) as stream:
                yield stream
        else:
            with _BoundedGzip(path) if packing == ".gz" else path.open("rb") as opened:
                yield cast(IO[bytes], opened)


def _only_table(archive: zipfile.ZipFile) -> str:
    tables = zipped_tables(archive)
    if len(tables) != 1:
        raise InputError(f"{archive.filename} holds {len(tables)} tables where one is expected. Unpack it.")
    return tables[0]
