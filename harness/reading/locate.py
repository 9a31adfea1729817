"""Find a competition's files. Standard library only: an unchanged re-run comes through here."""

from __future__ import annotations

import re
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from harness.base.errors import InputError, listing, suggest
from harness.base.files import atomic, digest
from harness.reading.dataset import DataFiles
from harness.reading.streams import (
    PACKINGS,
    is_parquet_folder,
    open_member,
    readable,
    table_stem,
    tables_in,
    zipped_tables,
)

if TYPE_CHECKING:
    from harness.project.read_settings import FileNames, ReadSettings

# For each role, the usual name and then looser ones, such as `application_train`.
USUAL_STEMS = {
    "train": ("train", r"(.*[-_ .])?train(ing)?([-_ ]?(data|set))?", r"(.*[-_ .])?train(ing)?[-_ .].*"),
    "test": ("test", r"(.*[-_ .])?test(ing)?([-_ ]?(data|set))?"),
    "sample": (
        r"sample[-_ ]?submission",
        r"gender_submission|.*sample.?submi.*|.*submission.?(sample|format|example|template)|example.?submission",
    ),
}
TRAIN_WORD = r"train(ing)?"
ANSWERS = r"(.*\.)?answers(\..*)?"


@dataclass(frozen=True)
class _Listing:
    """The tables of a folder or a zip, and the way to a real file for each."""

    location: Path
    names: list[str]
    fetch: Callable[[str], Path]

    def named(self, name: str, key: str) -> str:
        """The table that `[files]` names under `key`."""
        if name in self.names or (self.location / name).is_file() or is_parquet_folder(self.location / name):
            return name
        alike = [known for known in self.names if f"/{known}".casefold().endswith(f"/{name}".casefold())]
        if len(alike) != 1:
            raise InputError(
                f"{self.location} has no file {name!r}, which `{key}` under [files] names. "
                + suggest(name, self.names)
            )
        return alike[0]


def locate(location: Path, settings: ReadSettings, unpack_into: Path) -> DataFiles:
    """The files at `location`: a folder, one labelled file, or a zip of a competition's files.

    A zip's tables are unpacked once, into `unpack_into`.
    """
    with readable(location):
        if location.is_dir() and not is_parquet_folder(location):
            folder = _folder(location)
            if len(folder.names) == 1 and _is_bundle(location / folder.names[0]):
                return locate(location / folder.names[0], settings, unpack_into)
            return _choose(folder, settings.files)
        location.stat()
        if _is_bundle(location):
            with zipfile.ZipFile(location) as archive:
                return _choose(_bundle(location, archive, unpack_into), settings.files)
        alone = {"train": location.name, "test": None, "sample": None}
        return _choose(_folder(location.parent), settings.files.model_copy(update=alone), search=False)


def _folder(folder: Path) -> _Listing:
    names = [path.name for path in tables_in(folder)]
    # An archive that lies beside its own unpacked copy is not a second table.
    copies = {name + packing for name in names for packing in PACKINGS}
    return _Listing(folder, [name for name in names if name not in copies], folder.joinpath)


def _is_bundle(path: Path) -> bool:
    if path.suffix.casefold() != ".zip":
        return False
    with readable(path), zipfile.ZipFile(path) as archive:
        return len(zipped_tables(archive)) > 1


def _bundle(location: Path, archive: zipfile.ZipFile, cache: Path) -> _Listing:
    def unpack(name: str) -> Path:
        entry = archive.getinfo(name)
        path = cache / digest(location.resolve(), name, entry.CRC, entry.file_size) / PurePosixPath(name).name
        if not path.exists() or path.stat().st_size != entry.file_size:
            with open_member(archive, name) as packed, atomic(path) as partial, partial.open("wb") as plain:
                shutil.copyfileobj(packed, plain)
        return path

    return _Listing(location, sorted(zipped_tables(archive)), unpack)


def _choose(found: _Listing, files: FileNames, search: bool = True) -> DataFiles:
    extra = [found.named(name, "extra") for name in files.extra]
    tables = {
        table: [found.named(name, f"tables.{table}") for name in names]
        for table, names in files.side_tables.items()
    }
    chosen = {
        role: found.named(name, role) for role in (*USUAL_STEMS, "labels") if (name := getattr(files, role))
    }
    taken = {*extra, *chain(*tables.values()), *chosen.values()}
    free = [name for name in found.names if search and name not in taken and not _matches(ANSWERS, name)]
    for role in USUAL_STEMS:
        twins = [name for name in free if role == "test" and _are_twins(chosen.get("train", ""), name)]
        if role not in chosen and (
            name := twins[0] if len(twins) == 1 else _usual(found.location, role, free)
        ):
            chosen[role] = name
            free.remove(name)
    if "train" not in chosen:
        chosen["train"] = _only_table(found.location, free)
        free.remove(chosen["train"])
    paths = {role: found.fetch(name) for role, name in chosen.items()}
    return DataFiles(
        train=paths["train"],
        test=paths.get("test"),
        sample=paths.get("sample"),
        labels=paths.get("labels"),
        extra=tuple(map(found.fetch, extra)),
        tables={table: tuple(map(found.fetch, names)) for table, names in tables.items()},
        others={table: tuple(map(found.fetch, names)) for table, names in _paired(free).items()},
    )


def _stem(name: str) -> str:
    return table_stem(name) or PurePosixPath(name).name.casefold()


def _matches(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, _stem(name)) is not None


def is_named_like_labels(name: str) -> bool:
    """Whether a file is named like `train_labels.csv` or `y_train.csv`."""
    return _matches(r"(.*[-_ .])?(labels?|targets?|y)([-_ .].*)?", name)


def _are_twins(train: str, test: str) -> bool:
    return _stem(train) != _stem(test) == re.sub(TRAIN_WORD, "test", _stem(train))


def _paired(names: list[str]) -> dict[str, list[str]]:
    """The tables by name. `train_visits` and `test_visits` are the two halves of `visits`."""
    names = [name for name in names if not name.casefold().endswith(".txt")]  # descriptions
    stems = {_stem(name): name for name in names}
    tables = {stem: [name] for stem, name in stems.items()}
    for stem, name in stems.items():
        twin = re.sub(TRAIN_WORD, "test", stem)
        whole = re.sub(TRAIN_WORD, "", stem)
        whole = re.sub(r"[-_ .]{2,}", "_", whole).strip("-_ .")
        if twin != stem and twin in tables and whole and whole not in tables:
            tables[whole] = [name, stems[twin]]
            del tables[stem], tables[twin]
    return tables


def _usual(location: Path, role: str, names: list[str]) -> str | None:
    for pattern in USUAL_STEMS[role]:
        matching = [name for name in names if _matches(pattern, name)]
        matching = [name for name in matching if not is_named_like_labels(name)] or matching
        if len(matching) > 1:
            raise _undecided(location, role, matching)
        if matching:
            return matching[0]
    return None


def _only_table(location: Path, names: list[str]) -> str:
    # A text file beside a table is its description.
    tables = [name for name in names if not name.casefold().endswith(".txt")] or names
    if not tables:
        raise InputError(
            f"{location} has no training file. Put train.csv there (or .tsv, .gz, .zip, .parquet), "
            "or name the file with `train` under [files] in competition.toml."
        )
    if len(tables) > 1:
        raise _undecided(location, "train", tables)
    return tables[0]


def _undecided(location: Path, role: str, names: list[str]) -> InputError:
    return InputError(
        f"{location}: the {role} file could be any of {listing(names)}. "
        f'Name it in competition.toml: [files] {role} = "{names[0]}"'
    )
