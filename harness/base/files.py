"""Atomic writes and content digests. Imports nothing heavy: an unchanged re-run uses it."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Below this size hashing is as quick as remembering the hash, and cannot be fooled by a coarse clock.
REMEMBER_ABOVE_BYTES = 16 << 20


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


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, json.dumps(content, indent=1).encode() + b"\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def size_on_disk(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def digest(*parts: Any) -> str:
    """A short key for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def file_digest(path: Path, memo: Path | None = None) -> str:
    """A file's SHA-256. A large file's is kept in the `memo` folder until the file changes."""
    status = path.stat()
    if memo is None or status.st_size < REMEMBER_ABOVE_BYTES:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    entry = memo / digest(
        path.resolve(), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )
    if not entry.exists():
        write_bytes(entry, file_digest(path).encode())
    return entry.read_text()
