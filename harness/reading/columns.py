"""Match the columns of each file to the competition's, by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.dataset import ID, ROW, Kind
from harness.errors import InputError, listing, suggest
from harness.reading.evidence import Evidence
from harness.reading.header import Expected, fold, match_names
from harness.reading.parts import Part
from harness.reading.settings import ReadSettings
from harness.reading.sources import UNNAMED_INDEX, Source, open_source


@dataclass(frozen=True)
class Columns:
    """The train file's columns, under the names that the dataset gives them."""

    id_name: str
    numbered: bool  # the ids are row numbers
    features: list[str]  # the id among them
    targets: list[str]


def open_file(path: Path, settings: ReadSettings, known: Iterable[str], labelled: bool) -> Source:
    names = [*filter(None, [settings.id]), *settings.targets, *known, *(settings.columns or ())]
    return open_source(path, settings.encoding, Expected(names, settings.columns, settings.targets, labelled))


def train_columns(train: Source, settings: ReadSettings) -> Columns:
    id_name = settings.id or "id"
    if fold(id_name) in map(fold, settings.targets):
        raise InputError(f"{id_name!r} cannot be both the id and a target. Correct competition.toml.")
    require(train, settings.targets, "`target`")
    if settings.id and train.has_header:
        require(train, [settings.id], "`id`")
    configured = match_names(
        [id_name, *settings.targets, *settings.types, *settings.date_formats], train.names
    )
    renamed = {header: name for name, header in configured.items()}
    names = [renamed.get(header, header) for header in train.names]
    if reserved := {ID, ROW}.intersection(names):
        raise InputError(f"{train.path}: the column name {min(reserved)!r} is reserved. Rename the column.")
    # An index saved with the table tells only how the rows happen to be sorted.
    features = [
        name
        for name in names
        if name not in settings.targets and (name != UNNAMED_INDEX or name in configured)
    ]
    numbered = settings.id is None or id_name not in configured
    return Columns(
        id_name, numbered, features if id_name in features else [id_name, *features], settings.targets
    )


def require(source: Source, names: Sequence[str], why: str) -> None:
    found = match_names(names, source.names)
    if missing := [name for name in names if name not in found]:
        spare = [name for name in source.names if name not in found.values()]
        advice = suggest(missing[0], spare) if spare else ""
        if source.has_header and sum(
            name[-1].isdigit() and name[0] in "-0123456789" for name in spare
        ) * 2 > len(spare):
            advice = "If the file has no header, list its `columns` in competition.toml."
        raise InputError(
            f"{source.path} has no column {listing(map(repr, missing))}, which {why} needs. {advice}".strip()
        )


def check_declared(settings: ReadSettings, names: Sequence[str]) -> None:
    """A misspelt name under [types] would otherwise do nothing."""
    known = set(map(fold, names))
    for key, declared in {"types": settings.types, "date_formats": settings.date_formats}.items():
        for name in declared:
            if fold(name) not in known:
                raise InputError(f"[{key}] names {name!r}, which no file has. {suggest(name, names)}")


def declared_kinds(settings: ReadSettings, names: Iterable[str]) -> dict[str, Kind]:
    declared: dict[str, Kind] = {**dict.fromkeys(settings.date_formats, "date"), **settings.types}
    return {name: declared[key] for key, name in match_names(declared, list(names)).items()}


def make_part(
    source: Source, names: Sequence[str], settings: ReadSettings, known: Mapping[str, Kind]
) -> Part:
    """A part with those of `names` that the file has. `known` holds the kinds that are settled already."""
    columns = match_names(names, source.names)
    formats = match_names(settings.date_formats, list(columns))
    date_formats = {name: settings.date_formats[key] for key, name in formats.items()}
    evidence = {
        name: Evidence(date_formats.get(name), declared=name in known)
        for name in columns
        if known.get(name) not in ("category", "text", "id")
    }
    return Part(source, columns, evidence)
