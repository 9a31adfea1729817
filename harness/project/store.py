"""The layout of `.harness/`.

Everything is named after its content and written atomically, so runs can be killed, or run at once.
`cache` can be rebuilt; the other folders are the user's data.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.base.display import say
from harness.base.errors import InputError, suggest
from harness.base.files import read_stored_json, write_bytes, write_json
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
        found = (read_stored_json(self._marker) or {}).get("format", FORMAT)
        if found > FORMAT:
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
        self.delivered = self.cache / "delivered"  # digests of the files written at the user's request
        self.scratches = self.cache / "scratch"
        self.damaged: set[Path] = set()  # the files that were skipped so far

    def references(self, run_id: str) -> Path:
        """The file that lists the pickles which a run's predictor loads."""
        return self.models / f"{predictor_key(run_id)}.json"

    def skip_damaged(self, file: Path, consequence: str) -> None:
        """Name a file that cannot be read or rebuilt, once."""
        if file not in self.damaged:
            self.damaged.add(file)
            say(f"Warning: {file} is damaged, so {consequence}.")

    def create(self) -> None:
        if read_stored_json(self._marker) is None:
            write_bytes(self._marker.with_name(".gitignore"), b"*\n")
            write_json(self._marker, {"format": FORMAT})

    def save_run(self, run: Run) -> None:
        """Record `run` as the latest. Its submission's path is kept relative, so a workspace can move."""
        submission = Path(run.submission).relative_to(self.folder.workspace).as_posix()
        write_json(self.runs / f"{run.run}.json", replace(run, submission=submission).to_dict())
        self.mark_latest(run.run)

    def mark_latest(self, run_id: str) -> None:
        write_bytes(self.root / "latest", run_id.encode())

    @contextmanager
    def keeping_latest(self) -> Iterator[None]:
        """A run recorded in the block does not take the place of the one that `submit` would upload."""
        latest = self.latest_id()
        try:
            yield
        finally:
            if latest is not None:
                self.mark_latest(latest)

    def latest_id(self) -> str | None:
        """The run that `submit` would upload."""
        pointer = self.root / "latest"
        marked = pointer.read_text(errors="replace") if pointer.exists() else ""
        if marked in self.run_ids():
            return marked
        runs = self.all_runs()
        return runs[-1].run if runs else None

    def run_ids(self) -> list[str]:
        return [file.stem for file in self.runs.glob("*.json")]

    def full_id(self, start: str | None) -> str:
        """The id that starts with `start`, or the latest."""
        known = self.run_ids()
        start = self.latest_id() if start is None else start
        if start is None or not known:
            raise InputError(f"{self.folder.name} has no run yet. Start with: harness run {self.folder.name}")
        matches = [name for name in known if name.startswith(start)]
        if len(matches) != 1:
            raise InputError(
                f"{len(matches)} runs of {self.folder.name} match {start!r}. {suggest(start, known)}"
            )
        return matches[0]

    def load_run(self, run_id: str | None = None) -> Run:
        """The run whose id starts with `run_id`, or the latest."""
        run_id = self.full_id(run_id)
        run = self.read_run(run_id)
        if run is None:
            raise InputError(f"{self.runs / run_id}.json is damaged. Repeat that run, or name another.")
        return run

    def all_runs(self) -> list[Run]:
        """Oldest first."""
        found = []
        for run_id in self.run_ids():
            run = self.read_run(run_id)
            if run is not None:
                found.append(run)
            elif (self.runs / f"{run_id}.json").exists():
                self.skip_damaged(self.runs / f"{run_id}.json", "that run is left out")
        return sorted(found, key=lambda run: run.created)

    def read_run(self, run_id: str) -> Run | None:
        """None if its record is missing or damaged."""
        try:
            run = Run.from_dict(read_stored_json(self.runs / f"{run_id}.json") or {})
        except (KeyError, TypeError):
            return None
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
