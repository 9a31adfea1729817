"""The side tables of a run: reading those that no setting lists, linking them, and making steps of them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from harness.base.errors import InputError
from harness.base.files import digest, file_digest, is_whole, read_stored_json, write_json
from harness.base.importing import blamed_on
from harness.experiment.competition import Competition
from harness.experiment.request import Request
from harness.features.sides.aggregation import Aggregation
from harness.features.sides.rows import SideRows
from harness.features.sides.steps import joins
from harness.features.table import LabelFree
from harness.frames.queries import local_database
from harness.project.link_settings import LinkSettings
from harness.reading.dataset import Dataset, Kind
from harness.reading.ingest import read_table
from harness.specs import Aggregate, Feature
from harness.task.structure.findings import Finding
from harness.task.structure.labelled import USE_FITTED
from harness.task.structure.links import Link, SideTables
from harness.task.structure.links.linker import Linker
from harness.task.structure.links.search import search
from harness.task.structure.probe import Probe
from harness.task.task import Labels


def with_side_tables(request: Request, competition: Competition, labels: Labels) -> Competition:
    """`competition` with its side tables read and linked, and the links that were found in its settings."""
    config = competition.config
    dataset, unused = _with_unlisted(request, competition.dataset)
    competition = replace(competition, dataset=dataset)
    if not config.links and not (config.links is None and (dataset.tables or unused)):
        return competition
    files = {**request.files.others, **request.files.tables}
    sources = {table: _digests(request, files[table]) for table in dataset.tables}
    findings = []
    with _linker(competition, SideTables(sources=sources)) as linker:
        linker.probe = Probe(dataset, competition.task, labels)
        if config.links is None:
            unused |= search(linker, list(dataset.tables))
            findings = [_finding(linker.tables, link) for link in linker.tables.links.values()]
        for name, settings in (config.links or {}).items():
            try:
                linker.add(name, settings)
            except InputError as error:
                raise InputError(f"{request.folder.config_file}: [links.{name}]: {error}") from None
    # A listed table may be there for a plugin, and a text file is usually a description.
    unlisted = {table: files[table][0] for table in unused if table not in request.files.tables}
    notes = [f"Not used: {file.name} ({unused[n]})." for n, file in unlisted.items() if file.suffix != ".txt"]
    usable = {table: file for table, file in dataset.tables.items() if table not in unlisted}
    found = {name: LinkSettings(**each) for f in findings for name, each in f.settings["links"].items()}
    structure = competition.structure
    return replace(
        competition,
        dataset=replace(dataset, tables=usable, notes=[*dataset.notes, *notes]),
        config=config.model_copy(update={"links": found}) if found else config,
        known_structure=replace(
            structure, side_tables=linker.tables, findings=(*structure.findings, *findings)
        ),
    )


def label_free(
    competition: Competition, active: Sequence[Feature], origins: Mapping[str, str]
) -> list[LabelFree]:
    """What the table is built from: the joins, and then the `active` features that see no label."""
    features: list[LabelFree] = [*joins(competition.structure.side_tables)]
    for feature in active:
        if isinstance(feature, Aggregate):
            with blamed_on(f"The feature {feature.name!r} of {origins[feature.name]}"):
                features.append(_aggregation(competition, feature))
        elif isinstance(feature, LabelFree):
            features.append(feature)
    return features


def _aggregation(competition: Competition, feature: Aggregate) -> Aggregation:
    tables = competition.structure.side_tables
    link = tables.links.get(feature.table)
    if feature.table in competition.structure.labelled_tables:
        raise InputError(f"the table {feature.table!r} holds the training rows' labels. {USE_FITTED}")
    if not isinstance(feature.levels, int) or feature.levels < 0:
        raise InputError(f"`levels` is a number of levels, not {feature.levels!r}.")
    if feature.on is None and link is None:
        raise InputError(f"no link is named {feature.table!r}. Give `on`, or add it under [links].")
    if link and feature.on is None and feature.time is None and feature.before is None and link.many:
        return Aggregation(feature.name, SideRows(tables, link), feature)
    given = {"on": feature.on, "time": feature.time, "before": feature.before, "many": True}
    known = {"table": link.table if link else feature.table}
    if link and feature.on is None:
        known |= link.settings(dated=False)
    try:
        settings = LinkSettings.model_validate(known | {k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        raise InputError(f"`{error.errors()[0]['loc'][0]}` must name columns.") from None
    with _linker(competition, tables) as linker:
        link = linker.add(link.name if link and feature.on is None else f"{feature.name} rows", settings)
    return Aggregation(feature.name, SideRows(linker.tables, link), feature)


@contextmanager
def _linker(competition: Competition, tables: SideTables) -> Iterator[Linker]:
    dataset = competition.dataset
    main = {name: kind for name, kind in dataset.kinds.items() if name not in competition.task.sources}
    if dataset.formats["numbered"]:  # no other table can know an id that we made up
        main.pop(dataset.id_name, None)
    with local_database() as database:
        yield Linker(
            dataset=dataset,
            database=database,
            tables=replace(tables, main=main),
            targets=[*competition.config.targets, *competition.task.sources],
            time=competition.structure.time,
        )


def _finding(tables: SideTables, link: Link) -> Finding:
    dated = link.many and "date" in tables.values(link).values()
    return Finding(
        subject="side table",
        choice=f"{link.table}, {link.words}",
        reason=f"a key has {'many rows' if link.many else 'one row'} there",
        settings={"links": {link.name: link.settings(dated)}},
    )


def _digests(request: Request, paths: Sequence[Path]) -> dict[str, str]:
    return {path.name: file_digest(path, request.store.digests) for path in paths}


def _with_unlisted(request: Request, dataset: Dataset) -> tuple[Dataset, dict[str, str]]:
    """`dataset` with the folder's other tables that may be linked, and why some of them cannot be read."""
    links = request.config.links
    named = {settings.table or name for name, settings in (links or {}).items()}
    is_open = links is None and not request.files.tables
    tables = dict(dataset.tables)
    kinds = dict(dataset.table_kinds)
    unreadable = {}
    for table, paths in request.files.others.items():
        if table not in tables and (is_open or table in named):
            try:
                tables[table], kinds[table] = _parsed(request, dataset, paths)
            except (InputError, OSError) as error:
                if table in named:
                    raise
                unreadable[table] = str(error).replace(f"{paths[0].parent}/", "").removesuffix(".")
    return replace(dataset, tables=tables, table_kinds=kinds), unreadable


def _parsed(request: Request, dataset: Dataset, paths: Sequence[Path]) -> tuple[str, dict[str, Kind]]:
    """Each has a key of its own, so that a new file beside train leaves the rest as it is stored."""
    file = dataset.directory / f"table-{digest(_digests(request, paths))}.parquet"
    described = file.with_suffix(".json")
    kinds = None if request.options.fresh or not is_whole(file) else read_stored_json(described)
    if kinds is None:
        kinds = read_table(paths, dataset, request.config, file)
        write_json(described, kinds)
    return file.name, kinds
