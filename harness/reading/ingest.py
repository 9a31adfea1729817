"""A competition's files into Parquet under one schema, and new rows under that same schema."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pyarrow as pa

from harness.base.errors import InputError
from harness.base.files import atomic
from harness.project.read_settings import ReadSettings
from harness.reading.columns import (
    check_declared,
    declared_kinds,
    make_part,
    open_file,
    require,
)
from harness.reading.conversions import Conversion, Habits, make_conversion, settle_doubts
from harness.reading.dataset import DataFiles, Dataset, Kind
from harness.reading.formats import open_source
from harness.reading.header import Expected, match_names
from harness.reading.ids import RepeatedId, with_ids, with_row_numbers
from harness.reading.parts import Part
from harness.reading.repairs import Inspection, Repairs, last_year
from harness.reading.rows import Rows
from harness.reading.schema import infer_kind
from harness.reading.sources import Source, Stacked
from harness.reading.writing import write_parts


def read_dataset(files: DataFiles, settings: ReadSettings, directory: Path) -> Dataset:
    rows = Rows(files, settings)
    tables = {
        name: _open_table(paths, rows.columns.features, settings) for name, paths in files.tables.items()
    }
    check_declared(settings, [rows.train.source, *tables.values(), *_others(files, rows, settings)])
    table_files = {name: f"table-{position}.parquet" for position, name in enumerate(tables)}

    # No file takes its real name before all are right: another process may be using the directory.
    with ExitStack() as publish:
        names = [*rows.parts, *table_files.values()]
        staged = {name: publish.enter_context(atomic(directory / name)) for name in names}
        parts = {staged[name]: part for name, part in rows.parts.items()}
        try:
            notes = write_parts(parts, rows.conversions, rows.tables, settings)
        except RepeatedId:
            if not rows.columns.id_parts:
                raise
            # The columns that tell the test rows apart need not do so for the training rows.
            rows = Rows(files, settings)
            rows.numbers_train = True
            parts = {staged[name]: part for name, part in rows.parts.items()}
            notes = write_parts(parts, rows.conversions, rows.tables, settings)
        kinds = rows.kinds()
        habits = Habits.of(list(parts.values()))
        declared = match_names(kinds, list(settings.types))
        inspection = Inspection(
            staged["train.parquet"],
            categories=[name for name in kinds if kinds[name] == "category"],
            numbers=[name for name in kinds if kinds[name] == "number" and name not in declared],
        )
        last_years = _repair(parts, rows.conversions(), inspection, rows.test) if settings.repair else {}
        levels = inspection.usual_levels() if settings.repair else {}
        table_kinds = {}
        for name, source in tables.items():
            table_kinds[name], losses = _write_table(
                source, staged[table_files[name]], kinds, settings, habits, inspection
            )
            notes += losses

    if files.sample and not rows.test:
        notes.append(
            f"{files.sample.name} is not used, as there is no test file. If the test rows are the training "
            'file\'s unlabelled rows, set test_rows = "unlabelled"; if only the sample has them, "sample".'
        )
    shared = {rows.columns.id_name, *rows.test.columns} if rows.test else set(kinds)
    dataset = Dataset(
        directory=directory,
        parts=list(rows.parts),
        train_rows=rows.train.rows,
        extra_rows=sum(part.rows for part in rows.extra),
        test_rows=rows.test.rows if rows.test else 0,
        id_name=rows.columns.id_name,
        kinds={name: kind for name, kind in kinds.items() if name in shared},
        aside={name: kind for name, kind in kinds.items() if name not in shared},
        tables=table_files,
        table_kinds=table_kinds,
        id_parts=rows.columns.id_parts,
        notes=notes + inspection.notes + rows.notes(),
        formats={
            "numbered": rows.numbers_train,
            "numbered_test": not rows.columns.own_test_ids,
            "has_id": bool(settings.id) or rows.columns.own_test_ids,
            "decimal": habits.mark,
            "dates": {name: habits.dates.get(name, []) for name in kinds if kinds[name] == "date"},
            "blank": rows.blank_columns(),
            "levels": levels,
            "sentinels": inspection.sentinels,
            "last_years": last_years,
        },
    )
    dataset.save()
    return dataset


def read_rows(path: Path, dataset: Dataset, settings: ReadSettings) -> pa.Table:
    """New rows under the dataset's schema: ID and every column of its `kinds`."""
    id_name = dataset.id_name
    formats = dataset.formats
    source = open_file(path, settings, [*dataset.kinds, *dataset.aside], labelled=False)
    parts = dataset.id_parts
    may_lack_id = formats["numbered"] or parts or (not source.has_header and dataset.kinds[id_name] == "id")
    require(source, [name for name in dataset.kinds if name != id_name or not may_lack_id], "the model")
    # No model learnt anything from a column that was blank throughout, whatever it holds now.
    names = [name for name in dataset.kinds if name not in formats["blank"] or name in parts]
    with closing(make_part(source, names, settings, dataset.kinds)) as part:
        part.look_ahead()
        batches = list(part.batches())
    conversion = make_conversion(
        part, dataset.kinds, (), settings, Habits(formats["decimal"], formats["dates"])
    )
    settle_doubts(part, conversion, settings, retypable=False)
    if parts or (formats["has_id"] and id_name in part.columns):
        tables = with_ids(part, batches, conversion, id_name, parts)
    else:
        tables = with_row_numbers(batches, conversion, id_name)
    last_years = formats["last_years"]
    repairs = Repairs(
        levels=formats["levels"],
        sentinels=formats["sentinels"],
        last_years={name: last_years[name] for name in conversion.short_years if name in last_years},
    )
    return repairs.apply(pa.concat_tables(tables))


def read_table(
    paths: Sequence[Path], dataset: Dataset, settings: ReadSettings, destination: Path
) -> dict[str, Kind]:
    """Write one more side table to `destination`, as `read_dataset` would. Returns its columns' kinds."""
    main = dataset.kinds | dataset.aside
    habits = Habits(dataset.formats["decimal"], dataset.formats["dates"])
    inspection = Inspection(dataset.paths[0], categories=[name for name in main if main[name] == "category"])
    source = _open_table(paths, list(main), settings)
    with atomic(destination) as staged:
        return _write_table(source, staged, main, settings, habits, inspection)[0]


def _repair(
    parts: dict[Path, Part], conversions: list[Conversion], inspection: Inspection, test: Part | None = None
) -> dict[str, int]:
    """Repair files that share their columns. Returns the last year of each column with two-digit years."""
    short_years = {path: conversion.short_years for path, conversion in zip(parts, conversions, strict=True)}
    last_years = {}
    for name in sorted(set().union(*short_years.values())):
        last_years[name], note = last_year([path for path in parts if name in short_years[path]], name)
        inspection.notes.append(note)
    for path, part in parts.items():
        own = {name: last_years[name] for name in short_years[path]}
        inspection.repair(path, part.source.path.name, own, is_test=part is test)
    return last_years


def _others(files: DataFiles, rows: Rows, settings: ReadSettings) -> Iterator[Source]:
    """The unlisted tables that open, if a setting could be meant for one of their columns."""
    for paths in files.others.values() if settings.types or settings.date_formats else ():
        with suppress(InputError):
            yield _open_table(paths, rows.columns.features, settings)


def _open_table(paths: Sequence[Path], main: Sequence[str], settings: ReadSettings) -> Source:
    sources = [open_source(path, settings.encoding, Expected(main)) for path in paths]
    return sources[0] if len(sources) == 1 else Stacked(sources)


def _write_table(
    source: Source,
    path: Path,
    main: dict[str, Kind],
    settings: ReadSettings,
    habits: Habits,
    inspection: Inspection,
) -> tuple[dict[str, Kind], list[str]]:
    """Write a side table, and return its kinds and notes.

    A column named like a main one takes its name and kind, so that joins match.
    """
    renamed = {header: name for name, header in match_names(main, source.names).items()}
    names = [renamed.get(header, header) for header in source.names]
    known = declared_kinds(settings, names) | {name: main[name] for name in renamed.values()}
    part = make_part(source, names, settings, known)

    def kinds() -> dict[str, Kind]:
        return {name: known.get(name) or infer_kind([part.evidence[name]]) for name in names}

    def conversions() -> list[Conversion]:
        return [make_conversion(part, kinds(), (), settings, habits)]

    def tables(part: Part, conversion: Conversion) -> Iterator[pa.Table]:
        return (pa.table(conversion.convert(batch)) for batch in part.batches())

    notes = write_parts({path: part}, conversions, tables, settings)
    if settings.repair:
        _repair({path: part}, conversions(), inspection)
    return kinds(), notes
