"""The layout of `.harness/`.

Everything is named after its content and written atomically, so runs can be killed, or run at once,
without a lock. `cache` can be rebuilt; the other folders are the user's data.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.base.errors import InputError, suggest
from harness.base.files import read_json, write_bytes, write_json
from harness.project.records import Run
from harness.project.workspace import Folder

FORMAT = 1


def predictor_key(run_id: str) -> str:
    return f"run-{run_id}"


class Store:
    """One competition's share of the workspace's store."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._marker = folder.workspace / ".harness" / "format.json"
        if self._marker.exists() and (found := read_json(self._marker)["format"]) > FORMAT:
            raise InputError(
                f"{self._marker.parent} has format {found}, from a newer harness. Upgrade this one."
            )
        self.root = self._marker.parent / "competitions" / folder.name
        self.runs = self.root / "runs"
        self.trials = self.root / "trials"
        self.plans = self.root / "plans"
        self.templates = self.root / "templates"
        self.tuned = self.root / "tuned"
        self.imports = self.root / "imports"  # names for the trials that came from elsewhere
        self.cache = self.root / "cache"
        self.digests = self.cache / "digests"
        self.datasets = self.cache / "datasets"
        self.unpacked = self.cache / "unpacked"
        self.features = self.cache / "features"
        self.outputs = self.cache / "outputs"  # one fit's predictions, until and after its trial is whole
        self.models = self.cache / "models"  # pickles: fitted models, their preprocessing, runs' predictors
        self.answered = self.cache / "answered"  # digest of a run's inputs -> the run
        self.scratches = self.cache / "scratch"

    def create(self) -> None:
        if not self._marker.exists():
            write_bytes(self._marker.with_name(".gitignore"), b"*\n")
            write_json(self._marker, {"format": FORMAT})

    def save_run(self, run: Run) -> None:
        """Record `run` as the latest. Its submission's path is kept relative, so a workspace can move."""
        submission = Path(run.submission).relative_to(self.folder.workspace).as_posix()
        write_json(self.runs / f"{run.run}.json", replace(run, submission=submission).to_dict())
        self.mark_latest(run)

    def mark_latest(self, run: Run) -> None:
        write_bytes(self.root / "latest", run.run.encode())

    @contextmanager
    def keeping_latest(self) -> Iterator[None]:
        """A run recorded in the block does not take the place of the one that `submit` would upload."""
        latest = self.load_run() if any(self.runs.glob("*.json")) else None
        try:
            yield
        finally:
            if latest is not None:
                self.mark_latest(latest)

    def load_run(self, run_id: str | None = None) -> Run:
        """The run whose id starts with `run_id`, or the latest."""
        known = [file.stem for file in self.runs.glob("*.json")]
        if not known:
            raise InputError(f"{self.folder.name} has no run yet. Start with: harness run {self.folder.name}")
        if run_id is None:
            pointer = self.root / "latest"
            run_id = pointer.read_text() if pointer.exists() else ""
            if run_id not in known:
                return self.all_runs()[-1]
        matches = [name for name in known if name.startswith(run_id)]
        if len(matches) != 1:
            raise InputError(
                f"{len(matches)} runs of {self.folder.name} match {run_id!r}. {suggest(run_id, known)}"
            )
        return self._read_run(self.runs / f"{matches[0]}.json")

    def all_runs(self) -> list[Run]:
        """Oldest first."""
        return sorted(map(self._read_run, self.runs.glob("*.json")), key=lambda run: run.created)

    def _read_run(self, file: Path) -> Run:
        run = Run.from_dict(read_json(file))
        return replace(run, submission=str(self.folder.workspace / run.submission))

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder that lasts as long as the block, and marks the store as in use until then."""
        from filelock import FileLock

        directory = self.scratches / uuid.uuid4().hex
        lock = FileLock(f"{directory}.lock")
        with self.exclusive():
            lock.acquire()
            directory.mkdir()
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)
            lock.release()
            Path(lock.lock_file).unlink(missing_ok=True)

    @contextmanager
    def exclusive(self) -> Iterator[bool]:
        """Keeps new work from starting, and yields whether no other is under way.

        The scratch folders of killed runs are removed on the way.
        """
        from filelock import FileLock, Timeout

        self.create()
        self.scratches.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / "gate.lock"):
            idle = True
            for other in filter(Path.is_dir, self.scratches.iterdir()):
                try:
                    with FileLock(f"{other}.lock", timeout=0):
                        shutil.rmtree(other, ignore_errors=True)
                except Timeout:
                    idle = False
            yield idle
