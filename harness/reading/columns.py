"""Match the columns of each file to the competition's, by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import InputError, listing, suggest
from harness.project.read_settings import ReadSettings
from harness.reading.dataset import ID, ROW, Kind
from harness.reading.evidence import Evidence
from harness.reading.formats import open_source
from harness.reading.header import UNNAMED_INDEX, Expected, fold, match_names
from harness.reading.keys import JOINER
from harness.reading.parts import Part
from harness.reading.sources import Source


@dataclass(frozen=True)
class Columns:
    """The train file's columns, under the names that the dataset gives them."""

    id_name: str
    id_parts: list[str]  # the feature columns that the id is made of, if it is
    numbered: bool  # the training rows have no ids, and get row numbers
    own_test_ids: bool
    features: list[str]  # the id among them
    targets: list[str]


def open_file(path: Path, settings: ReadSettings, known: Iterable[str], labelled: bool) -> Source:
    names = [*settings.ids, *settings.targets, *known, *(settings.columns or ())]
    return open_source(path, settings.encoding, Expected(names, settings.columns, settings.targets, labelled))


def open_extra(path: Path, settings: ReadSettings, columns: Columns) -> Source:
    extra = open_file(path, settings, columns.features, labelled=True)
    require(extra, columns.targets, "`target`")
    return extra


def check_test(test: Source, columns: Columns) -> None:
    """The test rows must have the id, and some feature."""
    if columns.id_parts or not columns.numbered:
        require(test, columns.id_parts or [columns.id_name], "`id`")
    features = [name for name in columns.features if name != columns.id_name]
    if features and not match_names([*features, *columns.id_parts], test.names):
        raise InputError(
            f"{test.path} has none of the training file's columns ({listing(features)}), only "
            f"{listing(test.names)}. If it is not the test file, name that with `test` under [files]."
        )


def train_columns(train: Source, test: Source | None, settings: ReadSettings) -> Columns:
    """The roles of the training file's columns."""
    targets = settings.targets
    parts = settings.id if isinstance(settings.id, list) else []
    id_name = _name_of(parts) if parts else str(settings.id or "id")
    if len({fold(name) for name in [id_name, *parts, *targets]}) <= len(parts) + len(targets) or not targets:
        raise InputError("`id` and `target` in competition.toml must name different columns, each once.")
    require(train, targets, "`target`")
    in_test = bool(settings.id and test and (parts or match_names([id_name], test.names)))
    if parts or (train.has_header and not in_test):
        require(train, settings.ids, "`id`")
    configured = match_names(
        [id_name, *parts, *targets, *settings.types, *settings.date_formats], train.names
    )
    renamed = {header: name for name, header in configured.items()}
    names = [renamed.get(header, header) for header in train.names]
    reserved = {ID, ROW}.intersection(names)
    if reserved:
        raise InputError(f"{train.path}: the column name {min(reserved)!r} is reserved. Rename the column.")
    # An index saved with the table tells only how the rows happen to be sorted.
    unwanted = {*targets, *({UNNAMED_INDEX} - configured.keys())}
    features = [name for name in names if name not in unwanted]
    return Columns(
        id_name=id_name,
        id_parts=parts,
        numbered=not parts and (not settings.id or id_name not in configured),
        own_test_ids=in_test,
        features=features if id_name in features else [id_name, *features],
        targets=targets,
    )


def _name_of(parts: list[str]) -> str:
    return JOINER.join(parts) if len(parts) > 1 else f"{parts[0]} (id)"


def require(source: Source, names: Sequence[str], why: str) -> None:
    found = match_names(names, source.names)
    missing = [name for name in names if name not in found]
    if missing:
        spare = [name for name in source.names if name not in found.values()]
        advice = suggest(missing[0], spare) if spare else ""
        raise InputError(
            f"{source.path} has no column {listing(map(repr, missing))}, which {why} needs. {advice}".strip()
        )


def check_declared(settings: ReadSettings, sources: Iterable[Source]) -> None:
    """A misspelt name under [types] would otherwise do nothing."""
    names = {fold(name): name for source in sources for name in source.names}
    for key in ("types", "date_formats"):
        for name in getattr(settings, key):
            if fold(name) not in names:
                raise InputError(
                    f"[{key}] names {name!r}, which no file has. {suggest(name, names.values())}"
                )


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


def column_notes(parts: Sequence[Part], columns: Columns) -> list[str]:
    """What became of the columns that are not in the dataset as the user might expect. Train comes first."""
    notes = []
    if columns.numbered and columns.id_name in parts[0].columns:
        notes.append(
            f"Rows are numbered from 1, and the column {columns.id_name!r} is not given to models. "
            f'If it is the id, set id = "{columns.id_name}" in competition.toml.'
        )
    for part in parts:
        file = part.source.path.name
        used = {*part.columns.values(), *match_names(columns.targets, part.source.names).values()}
        unused = [name for name in part.source.names if name not in used]
        if UNNAMED_INDEX in unused:
            unused.remove(UNNAMED_INDEX)
            notes.append(f"{file}: the first column has no name and is left out.")
        if unused:
            notes.append(f"{file}: left out, as the training file lacks them: {listing(unused)}.")
    return notes
