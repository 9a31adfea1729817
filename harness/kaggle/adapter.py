"""One competition on Kaggle, through the client's process, with a deadline on every call."""

import json
import math
import os
import queue
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self, cast

from harness.base.errors import InputError
from harness.kaggle.failures import TIMEOUT_VARIABLE, Failure, Unanswered, silence
from harness.project.config import load_config
from harness.project.ledger import Entry
from harness.project.workspace import Folder

DEFAULT_TIMEOUT = 60
STARTUP_SECONDS = 20  # for Python and the client's imports, on a busy machine
SLOWEST_UPLOAD = 50_000  # bytes a second: the client does not report an upload's progress
TICK_SECONDS = 0.2


@dataclass(frozen=True)
class Standing:
    """A competition, and the user's place in it."""

    metric: str
    deadline: str | None
    entered: bool
    code_only: bool
    disabled: bool
    rank: int | None
    teams: int | None


@dataclass(frozen=True)
class Quota:
    left: int | None
    lifetime: bool  # whether the limit that binds is the competition's total, not the day's


class _ClientProcess:
    def __init__(self) -> None:
        # -P: a folder of the user's named `kaggle` must not stand in for the package.
        command = [sys.executable, "-P", str(Path(__file__).with_name("client.py"))]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self._calls = cast(IO[bytes], self._process.stdin)
        self._replies: queue.Queue[bytes] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with cast(IO[bytes], self._process.stdout) as lines:
            for line in lines:
                self._replies.put(line)
        self._replies.put(b"")

    def ask(self, call: list[Any], seconds: float, progress: Callable[[], int]) -> dict[str, Any]:
        """The reply, unless `seconds` pass without one and without a change in `progress`."""
        with suppress(BrokenPipeError):
            self._calls.write(json.dumps(call).encode() + b"\n")
            self._calls.flush()
        done = progress()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(queue.Empty):
                line = self._replies.get(timeout=TICK_SECONDS)
                if line:
                    return json.loads(line)
                raise Unanswered("Kaggle's client stopped unexpectedly. Check that `kaggle --version` works.")
            now = progress()
            if now != done:
                done = now
                deadline = time.monotonic() + seconds
        raise silence(seconds)

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        with suppress(BrokenPipeError):
            self._calls.close()


class Kaggle:
    """Signs in at the first call. Use it in a `with`."""

    def __init__(self, slug: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][\w-]*", slug):
            raise InputError(
                f"{slug!r} is not a Kaggle slug. Use the last part of https://www.kaggle.com/competitions/SLUG"
            )
        self.slug = slug
        self.timeout = _timeout()
        self._client: _ClientProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._client is not None:
            self._client.end()
            self._client = None

    def standing(self) -> Standing:
        return Standing(**self._call("competition", self.slug))

    def quota(self) -> Quota:
        return Quota(**self._call("quota", self.slug))

    def submissions(self) -> list[Entry]:
        """The team's submissions, from every page."""
        entries: list[Entry] = []
        page = ""
        seen = set()
        while page not in seen:  # the last page points at "", the first
            seen.add(page)
            rows, following = self._call("submissions", self.slug, page)
            entries += [Entry.from_kaggle(self.slug, row) for row in rows]
            page = following or ""
        return entries

    def submission(self, ref: int) -> Entry:
        return Entry.from_kaggle(self.slug, self._call("submission", ref) | {"ref": ref})

    def upload(self, file: Path) -> str:
        """Put `file` in Kaggle's storage, which spends no quota. Returns what `create_submission` needs."""
        return self._call("upload", self.slug, str(file), extra=file.stat().st_size / SLOWEST_UPLOAD)

    def create_submission(self, blob: str, description: str) -> int:
        """The one call that spends quota. It is never retried."""
        return self._call("create_submission", self.slug, blob, description)

    def save_archive(self, path: Path, report: Callable[[int, int | None], None]) -> None:
        """Download the data, resuming a partial `path`. `report` hears the bytes so far and in all."""
        total = self._call("open_archive", self.slug)

        def progress() -> int:
            size = path.stat().st_size if path.exists() else 0
            report(size, total)
            return size

        self._call("save_archive", str(path.absolute()), progress=progress)

    def _call(self, method: str, *arguments: Any, extra: float = 0, progress: Callable[[], int] = int) -> Any:
        client = self._client
        if client is None:
            client = self._client = _ClientProcess()
            self._call("sign_in", extra=STARTUP_SECONDS)
        try:
            reply = client.ask([method, *arguments], self.timeout + extra, progress)
        except Unanswered:
            self.close()  # so that the request cannot go out after we have given up on it
            raise
        if "failure" not in reply:
            return reply["result"]
        if method == "sign_in":
            self.close()
        raise Failure(**reply["failure"]).explained(method, self.slug)


def _timeout() -> float:
    given = os.environ.get(TIMEOUT_VARIABLE) or DEFAULT_TIMEOUT
    with suppress(ValueError):
        if 0 < float(given) < math.inf:
            return float(given)
    raise InputError(f"{TIMEOUT_VARIABLE} is {given!r}. It must be a positive number of seconds.")


def slug_of(folder: Folder) -> str:
    slug = load_config(folder.config_file).kaggle
    if not slug:
        raise InputError(
            f'{folder.name} is not linked to Kaggle. Add kaggle = "SLUG" at the top of {folder.config_file}'
        )
    return slug


def evaluation_metric(slug: str) -> str:
    """Kaggle's own name for the competition's metric; empty if it gives none."""
    with Kaggle(slug) as kaggle:
        return kaggle.standing().metric
