"""Atomic writes and content digests. Imports nothing heavy: an unchanged re-run uses it."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Below this size hashing is as quick as remembering the hash, and cannot be fooled by a coarse clock.
REMEMBER_ABOVE_BYTES = 16 << 20
PARQUET_MARK = b"PAR1"  # at both ends of the file
SHA256_CHARACTERS = 64


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content)


def deliver(path: Path, content: bytes) -> None:
    """Write where the user asked: through a link, a pipe or a device, and else atomically."""
    is_plain = path.is_file() and path.stat().st_nlink == 1
    if path.is_symlink() or (path.exists() and not is_plain):
        path.write_bytes(content)
        return
    with atomic(path) as temporary:
        temporary.write_bytes(content)
        if is_plain:
            shutil.copymode(path, temporary)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=1).encode() + b"\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_stored_json(path: Path) -> Any | None:
    """None if the file is missing or damaged."""
    try:
        return read_json(path)
    except (FileNotFoundError, ValueError):
        return None


def is_whole(path: Path) -> bool:
    """Whether a JSON or Parquet file of the store is there, and not cut short."""
    if path.suffix == ".json":
        return read_stored_json(path) is not None
    if not path.is_file() or path.stat().st_size <= 2 * len(PARQUET_MARK):
        return False
    with path.open("rb") as stream:
        stream.seek(-len(PARQUET_MARK), os.SEEK_END)
        return stream.read() == PARQUET_MARK


def stamp(path: Path) -> list[int]:
    """Changes whenever the file does: no program can set the last of these."""
    status = path.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def size_on_disk(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def digest(*parts: Any) -> str:
    """A short key for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def file_digest(path: Path, memo: Path | None = None) -> str:
    """A file's SHA-256. A large file's is kept in the `memo` folder until the file changes."""
    if path.is_dir():  # a table in parts, as Spark writes it
        parts = [file for file in sorted(path.rglob("[!._]*")) if file.is_file()]
        return digest([(file.relative_to(path).as_posix(), file_digest(file, memo)) for file in parts])
    if memo is None or path.stat().st_size < REMEMBER_ABOVE_BYTES:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    entry = memo / digest(path.resolve(), *stamp(path))
    if not entry.exists() or entry.stat().st_size != SHA256_CHARACTERS:
        write_bytes(entry, file_digest(path).encode())
    return entry.read_text()
