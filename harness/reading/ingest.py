"""A competition's files into Parquet under one schema, and new rows under that same schema."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from harness.base.errors import InputError, listing
from harness.base.files import atomic
from harness.project.read_settings import ReadSettings
from harness.reading.arranging import divide, open_train
from harness.reading.columns import (
    check_declared,
    check_test,
    column_notes,
    declared_kinds,
    make_part,
    open_extra,
    open_file,
    require,
    train_columns,
)
from harness.reading.conversions import Conversion, Habits, make_conversion, settle_doubts
from harness.reading.dataset import ROW, DataFiles, Dataset, Kind
from harness.reading.evidence import Evidence
from harness.reading.formats import open_source
from harness.reading.header import Expected, match_names
from harness.reading.identifying import find_id
from harness.reading.ids import RepeatedId, with_ids, with_row_numbers
from harness.reading.parts import Part
from harness.reading.sample import read_sample
from harness.reading.schema import has_units, infer_kind, is_timestamp
from harness.reading.sources import Source, Stacked
from harness.reading.writing import write_parts


def read_dataset(files: DataFiles, settings: ReadSettings, directory: Path) -> Dataset:
    rows = _Rows(files, settings)
    tables = {
        name: _open_table(paths, rows.columns.features, settings) for name, paths in files.tables.items()
    }
    check_declared(settings, [rows.train.source, *tables.values()])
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
            rows = _Rows(files, settings)
            rows.numbers_train = True
            parts = {staged[name]: part for name, part in rows.parts.items()}
            notes = write_parts(parts, rows.conversions, rows.tables, settings)
        kinds, habits = rows.kinds(), Habits.of(list(parts.values()))
        table_kinds = {}
        for name, source in tables.items():
            table_kinds[name], losses = _write_table(
                source, staged[table_files[name]], kinds, settings, habits
            )
            notes += losses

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
        notes=notes + rows.notes(kinds),
        formats={
            "numbered": rows.numbers_train,
            "numbered_test": not rows.columns.own_test_ids,
            "has_id": bool(settings.id) or rows.columns.own_test_ids,
            "decimal": habits.mark,
            "dates": {name: habits.dates.get(name, []) for name in kinds if kinds[name] == "date"},
            "blank": rows.blank_columns(),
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
    if parts or (formats.get("has_id", settings.id) and id_name in part.columns):
        return pa.concat_tables(with_ids(part, batches, conversion, id_name, parts))
    return pa.concat_tables(with_row_numbers(batches, conversion, id_name))


def read_table(
    paths: Sequence[Path], dataset: Dataset, settings: ReadSettings, destination: Path
) -> dict[str, Kind]:
    """Write one more side table to `destination`, as `read_dataset` would. Returns its columns' kinds."""
    main = dataset.kinds | dataset.aside
    habits = Habits(dataset.formats["decimal"], dataset.formats["dates"])
    with atomic(destination) as staged:
        return _write_table(_open_table(paths, list(main), settings), staged, main, settings, habits)[0]


class _Rows:
    """The train, extra and test files, which share one schema and one sequence of row keys."""

    def __init__(self, files: DataFiles, settings: ReadSettings) -> None:
        train = open_train(files, settings)
        _require_labels(train, files, settings)
        sample = None
        if files.sample and (not settings.id if files.test else settings.test_rows):
            sample = read_sample(files.sample, settings)
        train, test = divide(files, settings, train, sample)
        if sample and test and not settings.id:
            settings = settings.model_copy(update={"id": find_id(sample, train, test, settings.targets)})
        self.columns = columns = train_columns(train, test, settings)
        self._settings = settings
        self.numbers_train = columns.numbered
        self._declared = declared = declared_kinds(settings, columns.features)
        if columns.numbered or columns.id_parts or declared.get(columns.id_name, "date") != "date":
            declared[columns.id_name] = "id"

        labelled = [train, *(open_extra(path, settings, columns) for path in files.extra)]
        names = [*columns.features, *columns.targets]
        self.train, *self.extra = [make_part(source, names, settings, declared) for source in labelled]
        self.parts = {"train.parquet": self.train}
        self.parts |= {f"extra-{position}.parquet": part for position, part in enumerate(self.extra)}
        self.test = None
        if test:
            check_test(test, columns)
            self.test = self.parts["test.parquet"] = make_part(test, columns.features, settings, declared)

    def kinds(self) -> dict[str, Kind]:
        return {name: self._declared.get(name) or self._infer(name) for name in self.columns.features}

    def conversions(self) -> list[Conversion]:
        parts = list(self.parts.values())
        kinds, habits = self.kinds(), Habits.of(parts)
        return [make_conversion(part, kinds, self.columns.targets, self._settings, habits) for part in parts]

    def tables(self, part: Part, conversion: Conversion) -> Iterator[pa.Table]:
        id_name = self.columns.id_name
        has_ids = (
            self.columns.own_test_ids if part is self.test else part is self.train and not self.numbers_train
        )
        if has_ids:
            tables = with_ids(part, part.batches(), conversion, id_name, self.columns.id_parts)
        else:
            # A made-up id must not be mistaken for a real one in a join, so beside those it goes in ID alone.
            has_real_ones = self.columns.own_test_ids or not self.columns.numbered
            tables = with_row_numbers(part.batches(), conversion, None if has_real_ones else id_name)
        parts = list(self.parts.values())
        row = sum(earlier.rows for earlier in parts[: parts.index(part)])
        for table in tables:
            yield table.add_column(0, ROW, pa.array(np.arange(row, row + len(table), dtype=np.int64)))
            row += len(table)

    def blank_columns(self) -> list[str]:
        inferred = [name for name in self.columns.features if name not in self._declared]
        return [name for name in inferred if not any(found.filled for found in self._evidence(name))]

    def notes(self, kinds: dict[str, Kind]) -> list[str]:
        inferred = [name for name in kinds if name not in self._declared and kinds[name] == "category"]
        return column_notes(list(self.parts.values()), self.columns) + [
            f"{name!r} holds numbers with a unit and is read as a category. To use the amounts, derive "
            "them in plugin.py or remove the unit from the file."
            for name in inferred
            if has_units(self._evidence(name))
        ]

    def _evidence(self, name: str) -> list[Evidence]:
        return [part.evidence[name] for part in self.parts.values() if name in part.evidence]

    def _infer(self, name: str) -> Kind:
        if name == self.columns.id_name:
            return "date" if is_timestamp(self._evidence(name)) else "id"
        return infer_kind(self._evidence(name))


def _require_labels(train: Source, files: DataFiles, settings: ReadSettings) -> None:
    """If the targets lie in a file of their own, the message says so."""
    if files.labels or match_names(settings.targets, train.names):
        return
    for path, *_ in files.others.values():
        with suppress(InputError):
            names = open_source(path, settings.encoding, Expected(settings.targets)).names
            if len(match_names(settings.targets, names)) == len(settings.targets):
                break
    else:
        return
    raise InputError(
        f"{train.path} has no column {listing(map(repr, settings.targets))}, but {path.name} has. To join them, "
        f'set `labels = "{path.name}"` under [files] in competition.toml.'
    )


def _open_table(paths: Sequence[Path], main: Sequence[str], settings: ReadSettings) -> Source:
    sources = [open_source(path, settings.encoding, Expected(main)) for path in paths]
    return sources[0] if len(sources) == 1 else Stacked(sources)


def _write_table(
    source: Source, path: Path, main: dict[str, Kind], settings: ReadSettings, habits: Habits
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
    return kinds(), notes
