"""The one rule for files that the user asks a command to write: they replace nothing that a run needs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import InputError
from harness.base.files import deliver, digest, file_digest, write_bytes
from harness.project.ledger import ledger_file
from harness.project.store import Store
from harness.project.workspace import BUNDLED

SOURCE_SUFFIXES = (".py", ".toml", ".ipynb")


@dataclass(frozen=True)
class Destination:
    """A path that may be written."""

    path: Path
    store: Store

    @classmethod
    def checked(
        cls, store: Store, out: Path | str, inputs: Iterable[Path | str | None] = ()
    ) -> "Destination":
        """`inputs` are the files and data folders that the command reads. Those of earlier runs count too."""
        destination = cls(Path(out), store)
        if destination.path.is_dir():
            raise InputError(f"{out} is a folder. Name the file to write.")
        loss = destination._loss([Path(each) for each in inputs if each is not None])
        if loss is not None:
            raise InputError(f"Writing to {out} would replace {loss}. Choose another file.")
        return destination

    def write(self, content: bytes) -> None:
        deliver(self.path, content)
        if self.path.is_file() and not self._is_within([self.store.folder.submissions]):
            with suppress(OSError):  # a workspace may be read-only
                write_bytes(self._receipt, file_digest(self.path).encode())

    @property
    def _receipt(self) -> Path:
        return self.store.delivered / digest(self.path.resolve())

    def _loss(self, inputs: list[Path]) -> str | None:
        """What would be lost, in words."""
        folder = self.store.folder
        if self._is_within([folder.workspace / ".harness"]):
            return "a part of the store"
        if {self.path.suffix, self.path.resolve().suffix} & set(SOURCE_SUFFIXES):
            return "code or settings"
        if not self.path.is_file():
            return None
        if self._is_among(inputs):
            return "one of the data files"
        runs = self.store.all_runs()
        if self._is_among([ledger_file(folder), *(Path(run.submission) for run in runs)]):
            return "a run's submission or the ledger of uploads"
        if self._is_our_own({run.submission_sha256 for run in runs}):
            return None
        data = [*inputs, *{Path(run.options["data"]) for run in runs if run.options.get("data")}]
        if self._is_among(_with_contents([folder.data, *data])):
            return "one of the data files"
        if self._is_within([folder.workspace / "competitions", folder.workspace / "plugins", BUNDLED]):
            return "one of a competition's files"
        return None

    def _is_our_own(self, submissions: set[str]) -> bool:
        """Whether it is what an earlier command wrote there, unedited."""
        receipt = self._receipt.read_text() if self._receipt.exists() else None
        return file_digest(self.path) in {receipt, *submissions}

    def _is_among(self, files: Iterable[Path]) -> bool:
        return any(file.is_file() and self.path.samefile(file) for file in files)

    def _is_within(self, folders: list[Path]) -> bool:
        """By where it is, or by the links that lead to it."""
        spellings = (self.path.resolve(), self.path.absolute())
        parents = {parent.resolve() for path in spellings for parent in _plain_parents(path)}
        return any(folder.resolve() in parents for folder in folders)


def _plain_parents(path: Path) -> Iterator[Path]:
    """Upward, as far as a `..`, beyond which they are no longer its parents."""
    for parent in path.parents:
        yield parent
        if parent.name == "..":
            return


def _with_contents(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        yield from path.iterdir() if path.is_dir() else [path]
