"""A competition, its settings and the files that a run reads. Imports nothing heavy."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.base.errors import InputError
from harness.base.files import file_digest
from harness.project.config import Config, load_config
from harness.project.options import Options
from harness.project.records import DataSource
from harness.project.store import Store
from harness.project.surroundings import Surroundings, surroundings
from harness.project.workspace import Folder, find_competition
from harness.reading.dataset import DataFiles
from harness.reading.locate import locate


@dataclass(frozen=True)
class Request:
    """A competition, its settings and its files, before anything is parsed or any plugin is loaded."""

    folder: Folder
    options: Options
    config: Config
    store: Store
    files: DataFiles
    surroundings: Surroundings  # as they were at the start, so that an edit during a run counts for the next

    @classmethod
    def of(cls, name: str, options: Options) -> "Request":
        folder = find_competition(name, options.workspace)
        config = load_config(folder.config_file, options.recipe, options.overrides)
        store = Store(folder)
        files = locate(data_location(folder, options.data), config, store.unpacked)
        return cls.on(files, folder=folder, options=options, config=config, store=store)

    @classmethod
    def on(
        cls, files: DataFiles, *, folder: Folder, options: Options, config: Config, store: Store
    ) -> "Request":
        """For files that are already located."""
        around = surroundings(folder, files.by_role.values())
        return cls(
            folder=folder, options=options, config=config, store=store, files=files, surroundings=around
        )

    @cached_property
    def file_digests(self) -> dict[str, str]:
        return {role: file_digest(path, self.store.digests) for role, path in self.files.by_role.items()}

    @cached_property
    def other_digests(self) -> dict[str, list[str]]:
        """Of the tables beside train that no role took, any of which may be a side table."""
        digests = {}
        for table, paths in self.files.others.items():
            with suppress(OSError):
                digests[table] = [file_digest(path, self.store.digests) for path in paths]
        return digests

    @cached_property
    def source(self) -> DataSource:
        """Told by content, so that a copy of the practice set is still practice."""
        if self.folder.practice.is_dir():
            practice = {file_digest(file) for file in self.folder.practice.glob("t*")}
            if practice & {self.file_digests["train"], self.file_digests.get("test")}:
                return "practice"
        return "kaggle" if self.options.data is None and self.config.kaggle else "custom"


def data_location(folder: Folder, data: Path | str | None) -> Path:
    """`data` if it is given, else the competition's own files, else its practice set."""
    if data is not None:
        return Path(data)
    if folder.data.is_dir() and any(entry.name[0] != "." for entry in folder.data.iterdir()):
        return folder.data
    if folder.practice.is_dir():
        return folder.practice
    raise InputError(
        f"{folder.name} has no data. Put its files in {folder.data}, pass --data, "
        f"or run: harness download {folder.name}"
    )
