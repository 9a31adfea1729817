"""`submissions/NAME/ledger.json`: every upload, with its scores. Needs no network.

An upload's description on Kaggle starts with a tag made from the file's digest, then the run and its CV
score. So an upload is recognised there even if its reply, or the whole ledger, was lost.
"""

import math
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import TypeAdapter

from harness.base.errors import InputError, describe
from harness.base.files import read_json, write_json
from harness.project.records import Run
from harness.project.workspace import Folder

FORMAT = 1
DIGEST_CHARACTERS = 16
DESCRIPTION = re.compile(
    r"\[harness (?P<tag>[0-9a-f]+-[0-9a-f]+)\](?: run (?P<run>\w+), (?P<metric>.+?) CV (?P<cv>[-+.\de]+))?"
)


@dataclass(frozen=True)
class Entry:
    slug: str
    date: str  # ISO 8601, UTC
    status: Literal["unconfirmed", "pending", "complete", "error"]
    file: str = ""
    description: str = ""
    ref: int | None = None  # Kaggle's id, once it has confirmed the upload
    tag: str | None = None  # None for an upload made by other means
    run: str | None = None
    metric: str | None = None
    cv_score: float | None = None
    public_score: float | None = None
    private_score: float | None = None
    error: str | None = None
    unreported: bool = False  # the command that sent it has not got as far as telling the user

    @classmethod
    def draft(cls, slug: str, file: Path, sha256: str, run: Run | None, message: str) -> Self:
        """An upload about to be made. The tag comes first, where no shortening can cut it off."""
        tag = f"{sha256[:DIGEST_CHARACTERS]}-{secrets.token_hex(3)}"
        origin = f" run {run.run}, {run.metric} CV {run.cv_score:.6g}" if run else ""
        description = f"[harness {tag}]{origin}" + (f": {message}" if message else "")
        entry = cls(slug, now(), "unconfirmed", file.name, description, tag=tag, unreported=True)
        return replace(entry, run=run.run, metric=run.metric, cv_score=run.cv_score) if run else entry

    @classmethod
    def from_kaggle(cls, slug: str, row: dict[str, Any]) -> Self:
        scores = {name: _score(row[name]) for name in ("public_score", "private_score")}
        fields: dict[str, Any] = row | scores | {"date": row["date"] or ""}
        entry = cls(slug=slug, **fields)
        ours = DESCRIPTION.match(entry.description)
        if not ours:
            return entry
        return replace(
            entry, tag=ours["tag"], run=ours["run"], metric=ours["metric"], cv_score=_score(ours["cv"])
        )

    @property
    def message(self) -> str:
        """The user's own part of the description."""
        ours = DESCRIPTION.match(self.description)
        return self.description[ours.end() :].removeprefix(": ") if ours else self.description

    def holds(self, slug: str, sha256: str) -> bool:
        return self.slug == slug and (self.tag or "").startswith(sha256[:DIGEST_CHARACTERS])

    def updated(self, news: "Entry") -> "Entry":
        """With Kaggle's side of the story. Its description only has a rounded CV score."""
        fields = ("ref", "status", "public_score", "private_score", "error")
        return replace(self, date=news.date or self.date, **{name: getattr(news, name) for name in fields})


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _score(text: str | None) -> float | None:
    with suppress(ValueError):
        if text and math.isfinite(float(text)):
            return float(text)
    return None


def ledger_file(folder: Folder) -> Path:
    return folder.submissions / "ledger.json"


def read_ledger(folder: Folder) -> list[Entry]:
    """Oldest first; empty if there is no ledger."""
    file = ledger_file(folder)
    if not file.exists():
        return []
    try:
        document = read_json(file)
        if document["format"] > FORMAT:
            raise InputError(
                f"{file} has format {document['format']}, from a newer harness. Upgrade this one."
            )
        return TypeAdapter(list[Entry]).validate_python(document["entries"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{file} is damaged ({describe(error)}). Repair it, or move it away and rebuild it from Kaggle "
            f"with: harness submissions {folder.name}"
        ) from None


class Ledger:
    """The entries in memory. `save` writes them, and belongs inside `locked`."""

    def __init__(self, folder: Folder) -> None:
        self._file = ledger_file(folder)
        self.entries = read_ledger(folder)

    def merge(self, news: Iterable[Entry]) -> None:
        """Take in what Kaggle lists. Entries that it does not list are kept."""
        confirmed: dict[tuple, Entry] = {(each.slug, each.ref): each for each in self.entries if each.ref}
        waiting = {(each.slug, each.tag): each for each in self.entries if not each.ref}
        for entry in news:
            known = confirmed.get((entry.slug, entry.ref)) or waiting.pop((entry.slug, entry.tag), None)
            confirmed[entry.slug, entry.ref] = known.updated(entry) if known else entry
        self.entries = sorted([*confirmed.values(), *waiting.values()], key=lambda e: (e.date, e.ref or 0))

    def save(self) -> None:
        if self.entries or self._file.exists():
            write_json(self._file, {"format": FORMAT, "entries": list(map(asdict, self.entries))})


@contextmanager
def locked(folder: Folder) -> Iterator[Ledger]:
    """The ledger, for one command at a time: two at once would each find that nothing was sent yet."""
    from filelock import FileLock

    folder.submissions.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.submissions / "ledger.lock"):
        yield Ledger(folder)
