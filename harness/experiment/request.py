"""A competition, its settings and the files that a run reads. Imports nothing heavy."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.base.errors import InputError
from harness.base.files import digest, file_digest
from harness.project.config import Config, load_config
from harness.project.options import Options
from harness.project.records import DataSource
from harness.project.store import Store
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

    @classmethod
    def of(cls, name: str, options: Options) -> "Request":
        folder = find_competition(name, options.workspace)
        config = load_config(folder.config_file, options.recipe, options.overrides)
        store = Store(folder)
        return cls(folder, options, config, store, locate(_location(folder, options), config, store.unpacked))

    @cached_property
    def file_digests(self) -> dict[str, str]:
        return {role: file_digest(path, self.store.digests) for role, path in self.files.by_role.items()}

    @cached_property
    def source(self) -> DataSource:
        """Told by content, so that a copy of the practice set is still practice."""
        if self.folder.practice.is_dir():
            practice = {file_digest(file) for file in self.folder.practice.glob("t*")}
            if practice & {self.file_digests["train"], self.file_digests.get("test")}:
                return "practice"
        return "kaggle" if self.options.data is None and self.config.kaggle else "custom"

    @cached_property
    def side_files(self) -> str:
        """Covers the files beside the plugins that are neither code nor settings: a plugin may read them."""
        data = {file for file in self.folder.data.rglob("[!.]*") if file.is_file()}
        data -= set(self.files.by_role.values())  # what is left may be many images: they are not read
        others = sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in data)
        files: set[Path] = set()
        for root in {self.folder.definition, self.folder.home}:
            for directory, children, names in os.walk(root):
                children[:] = [c for c in children if c[0] not in "._" and c not in ("data", "practice")]
                files.update(Path(directory, name) for name in names if name[0] != ".")
        files = {file for file in files if file.is_file() and file.suffix not in (".py", ".ipynb", ".md")}
        files.discard(self.folder.config_file)
        return digest(sorted((file.name, file_digest(file, self.store.digests)) for file in files), others)


def _location(folder: Folder, options: Options) -> Path:
    if options.data is not None:
        return Path(options.data)
    if folder.data.is_dir() and any(entry.name[0] != "." for entry in folder.data.iterdir()):
        return folder.data
    if folder.practice.is_dir():
        return folder.practice
    raise InputError(
        f"{folder.name} has no data. Put its files in {folder.data}, pass --data, "
        f"or run: harness download {folder.name}"
    )
