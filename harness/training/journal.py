"""The file in which a search is kept, open to one `tune` at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from harness.base.display import say
from harness.base.files import write_bytes


class _AlreadyHeld(JournalFileOpenLock):
    """Optuna's own lock is a file that outlives a killed process. Ours ends with it."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


@contextmanager
def opened_journal(file: Path) -> Iterator[JournalStorage]:
    """Waits for another search in `file`, so that the trials which that one has begun are its own."""
    file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(file.with_suffix(".lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say("Waiting for another `harness tune` of this model; this one carries on from its trials.")
        lock.acquire()
    try:
        _drop_damaged_end(file)
        yield JournalStorage(JournalFileBackend(str(file), lock_obj=_AlreadyHeld(str(file))))
    finally:
        lock.release()


def _drop_damaged_end(file: Path) -> None:
    lines = file.read_bytes().splitlines() if file.exists() else []
    whole = []
    for line in lines:
        try:
            json.loads(line)
        except ValueError:
            break
        whole.append(line + b"\n")
    write_bytes(file, b"".join(whole))
