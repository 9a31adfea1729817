"""What a run was asked to do, and the files that it reads. Imports nothing heavy."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.config import Config, load_config
from harness.dataset import DataFiles
from harness.errors import InputError, suggest
from harness.files import digest, file_digest
from harness.reading.locate import locate
from harness.records import DataSource
from harness.store import Store
from harness.workspace import Folder, find_competition

PRESETS = ("quick", "default")


@dataclass(frozen=True)
class Options:
    """The arguments of `harness.run`, which documents them."""

    data: Path | str | None = None
    recipe: str | None = None
    models: Sequence[str] | None = None
    preset: str = "default"
    budget: float | None = None
    seed: int | None = None
    refit: bool | None = None
    engine: str | None = None
    master: str | None = None
    spark: Any = None
    add: Sequence[Any] = ()
    fresh: bool = False
    quiet: bool = False
    workspace: Path | str | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise InputError(f"Unknown preset {self.preset!r}. {suggest(self.preset, PRESETS)}")
        if self.budget is not None and not 0 < self.budget < float("inf"):
            raise InputError("The budget is a positive number of seconds.")

    @property
    def overrides(self) -> dict[str, Any]:
        """The options that take the place of keys in `competition.toml`."""
        engine = self.engine or ("spark" if self.master or self.spark else None)
        models = self.models.split(",") if isinstance(self.models, str) else self.models
        given = {
            "models": models and [name.strip() for name in models],
            "refit": self.refit,
            "engine": engine,
        }
        seed = {} if self.seed is None else {"cv": {"seed": self.seed}}
        return {key: value for key, value in given.items() if value is not None} | seed

    @property
    def recorded(self) -> dict[str, Any]:
        """Enough to open the same experiment again."""
        data = None if self.data is None else str(Path(self.data).resolve())
        kept = ("recipe", "preset", "budget", "seed", "refit")
        return {"data": data, "models": self.overrides.get("models")} | {
            name: getattr(self, name) for name in kept
        }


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
