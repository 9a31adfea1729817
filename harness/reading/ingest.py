"""Stream a competition's files into Parquet under one schema.

The schema depends on every row, yet a large file should be parsed once. So the files are written under
the schema that their first batches suggest while the evidence of all rows is gathered, and are written
again only if that evidence overturns it. Nothing is published before then.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from harness.dataset import ID, ROW, DataFiles, Dataset, Kind
from harness.errors import InputError, listing
from harness.files import atomic
from harness.reading.columns import (
    Columns,
    check_declared,
    declared_kinds,
    make_part,
    open_file,
    require,
    train_columns,
)
from harness.reading.header import Expected, match_names
from harness.reading.ids import IdCheck
from harness.reading.parts import Batch, Part
from harness.reading.plans import Habits, Plan, make_plan, settle_doubts
from harness.reading.schema import infer_kind, is_timestamp
from harness.reading.settings import ReadSettings
from harness.reading.sources import UNNAMED_INDEX, Source, open_source

Kinds = dict[str, Kind]


def read_dataset(files: DataFiles, settings: ReadSettings, directory: Path) -> Dataset:
    train = open_file(files.train, settings, (), labelled=True)
    columns = train_columns(train, settings)
    sources = {"train.parquet": train}
    for position, path in enumerate(files.extra):
        sources[f"extra-{position}.parquet"] = extra = open_file(
            path, settings, columns.features, labelled=True
        )
        require(extra, columns.targets, "an extra training file")
    test = _open_test(files.test, settings, columns) if files.test else None
    expected = Expected([*columns.features, *settings.types])
    tables = {name: open_source(path, settings.encoding, expected) for name, path in files.tables.items()}
    check_declared(settings, [name for source in [train, *tables.values()] for name in source.names])

    declared = declared_kinds(settings, columns.features)
    if columns.numbered or declared.get(columns.id_name, "date") != "date":
        declared[columns.id_name] = "id"
    names = [*columns.features, *columns.targets]
    parts = {name: make_part(source, names, settings, declared) for name, source in sources.items()}
    if test:
        parts["test.parquet"] = make_part(test, columns.features, settings, declared)
    table_files = {name: f"table-{position}.parquet" for position, name in enumerate(tables)}

    with ExitStack() as publish:

        def staged(name: str) -> Path:
            return publish.enter_context(atomic(directory / name))

        kinds, notes = _write_rows(
            {staged(name): part for name, part in parts.items()}, columns, declared, settings, test
        )
        habits = Habits.of(list(parts.values()))
        for name, source in tables.items():
            notes += _write_table(source, staged(table_files[name]), kinds, settings, habits)

    shared = {columns.id_name, *parts["test.parquet"].columns} if test else set(kinds)
    rows = [part.rows for part in parts.values()]
    dataset = Dataset(
        directory=directory,
        parts=list(parts),
        train_rows=rows[0],
        extra_rows=sum(rows[1 : len(sources)]),
        test_rows=rows[-1] if test else 0,
        id_name=columns.id_name,
        kinds={name: kind for name, kind in kinds.items() if name in shared},
        aside={name: kind for name, kind in kinds.items() if name not in shared},
        tables=table_files,
        notes=notes + _column_notes(list(parts.values()), columns),
        formats={
            "numbered": columns.numbered,
            "decimal": habits.mark,
            "dates": {name: habits.dates.get(name, []) for name in kinds if kinds[name] == "date"},
            "blank": [name for name in kinds if name not in declared and _is_blank(parts.values(), name)],
        },
    )
    dataset.save()
    return dataset


def read_rows(path: Path, dataset: Dataset, settings: ReadSettings) -> pa.Table:
    """New rows under the dataset's schema: ID and every column of its `kinds`."""
    source = open_file(path, settings, [*dataset.kinds, *dataset.aside], labelled=False)
    may_number = dataset.formats["numbered"] or (
        not source.has_header and dataset.kinds[dataset.id_name] == "id"
    )
    require(
        source, [name for name in dataset.kinds if name != dataset.id_name or not may_number], "the model"
    )
    # No model learnt anything from a column that was blank throughout, whatever it holds now.
    names = [name for name in dataset.kinds if name not in dataset.formats["blank"]]
    with closing(make_part(source, names, settings, dataset.kinds)) as part:
        part.look_ahead()
        batches = list(part.batches())
    habits = Habits(dataset.formats["decimal"], dataset.formats["dates"])
    plan = make_plan(part, dataset.kinds, (), settings, habits)
    settle_doubts(part, plan, settings, retypable=False)
    numbered = settings.id is None or dataset.id_name not in part.columns
    return pa.concat_tables(_with_ids(part, batches, plan, dataset.id_name, numbered, check=not numbered))


def _open_test(path: Path, settings: ReadSettings, columns: Columns) -> Source:
    test = open_file(path, settings, columns.features, labelled=False)
    if not columns.numbered:
        require(test, [columns.id_name], "`id`")
    features = [name for name in columns.features if name != columns.id_name]
    if features and not match_names(columns.features, test.names).keys() - {columns.id_name}:
        raise InputError(
            f"{path} has none of the training file's columns ({listing(features)}), only {listing(test.names)}. "
            "If it is not the test file, name that with `test` under [files] in competition.toml."
        )
    return test


def _write_rows(
    parts: dict[Path, Part], columns: Columns, declared: Kinds, settings: ReadSettings, test: Source | None
) -> tuple[Kinds, list[str]]:
    """Write the train, extra and test files. Returns the columns' kinds and the notes."""
    everything = list(parts.values())

    def kind_of(name: str) -> Kind:
        evidence = [part.evidence[name] for part in everything if name in part.evidence]
        if name == columns.id_name:
            return "date" if is_timestamp(evidence) else "id"
        return infer_kind(evidence)

    def kinds() -> Kinds:
        return {name: declared.get(name) or kind_of(name) for name in columns.features}

    def plans() -> list[Plan]:
        decided, habits = kinds(), Habits.of(everything)
        return [make_plan(part, decided, columns.targets, settings, habits) for part in everything]

    def tables(part: Part, plan: Plan) -> Iterator[pa.Table]:
        position = everything.index(part)
        row = sum(earlier.rows for earlier in everything[:position])
        is_extra = position > 0 and part.source is not test
        numbered = columns.numbered or is_extra
        for table in _with_ids(part, part.batches(), plan, columns.id_name, numbered, not numbered, is_extra):
            yield table.add_column(0, ROW, pa.array(np.arange(row, row + len(table), dtype=np.int64)))
            row += len(table)

    notes = _write(parts, plans, tables, settings)
    return kinds(), notes


def _write_table(
    source: Source, path: Path, main: Kinds, settings: ReadSettings, habits: Habits
) -> list[str]:
    """Write a side table. A column named like a main one takes its name and kind, so that joins match."""
    renamed = {header: name for name, header in match_names(main, source.names).items()}
    names = [renamed.get(header, header) for header in source.names]
    known = declared_kinds(settings, names) | {name: main[name] for name in renamed.values()}
    part = make_part(source, names, settings, known)

    def plans() -> list[Plan]:
        kinds = {name: known.get(name) or infer_kind([part.evidence[name]]) for name in names}
        return [make_plan(part, kinds, (), settings, habits)]

    def tables(part: Part, plan: Plan) -> Iterator[pa.Table]:
        return (pa.table(plan.convert(batch)) for batch in part.batches())

    return _write({path: part}, plans, tables, settings)


def _write(
    parts: dict[Path, Part],
    plans: Callable[[], list[Plan]],
    tables: Callable[[Part, Plan], Iterator[pa.Table]],
    settings: ReadSettings,
) -> list[str]:
    """Write each part under a guessed plan, and again if all the evidence asks for another."""
    with ExitStack() as opened:
        for part in parts.values():
            opened.enter_context(closing(part)).look_ahead()
        guesses = plans()
        for (path, part), guess in zip(parts.items(), guesses, strict=True):
            _write_parquet(path, tables(part, guess))
    settled = list(zip(parts.items(), guesses, plans(), strict=True))
    notes = [note for (_, part), _, plan in settled for note in settle_doubts(part, plan, settings)]
    for (path, part), guess, plan in settled:
        if plan != guess:
            _write_parquet(path, tables(part, plan))
    return notes


def _write_parquet(path: Path, tables: Iterator[pa.Table]) -> None:
    with ExitStack() as stack:
        writer = None
        for table in tables:
            if writer is None:
                # Dictionaries and statistics for floats cost more time than they save.
                strings = [
                    field.name for field in table.schema if field.type == pa.string() and field.name != ID
                ]
                writer = stack.enter_context(
                    pq.ParquetWriter(path, table.schema, use_dictionary=strings, write_statistics=[ROW])
                )
            writer.write_table(table)


def _with_ids(
    part: Part,
    batches: Iterable[Batch],
    plan: Plan,
    id_name: str,
    numbered: bool,
    check: bool,
    is_extra: bool = False,
) -> Iterator[pa.Table]:
    unique = IdCheck(part, id_name)
    for batch in batches:
        arrays = plan.convert(batch)
        if numbered:
            ids = pa.array(np.arange(batch.start + 1, batch.start + batch.rows + 1)).cast(pa.string())
            if id_name not in part.columns and not is_extra:
                arrays[id_name] = ids
        else:
            ids = batch.columns[id_name].text
        if check:
            unique.add(ids)
        yield pa.table({ID: ids} | arrays)
    if check:
        unique.finish()


def _is_blank(parts: Iterable[Part], name: str) -> bool:
    return not any(part.evidence[name].filled for part in parts if name in part.evidence)


def _column_notes(parts: Sequence[Part], columns: Columns) -> list[str]:
    notes = []
    if columns.numbered and columns.id_name in parts[0].columns:
        notes.append(
            f"Rows are numbered from 1, and the column {columns.id_name!r} is not given to models. "
            f'If it is the id, set id = "{columns.id_name}" in competition.toml.'
        )
    for part in parts:
        used = {*part.columns.values(), *match_names(columns.targets, part.source.names).values()}
        unused = [name for name in part.source.names if name not in used]
        if UNNAMED_INDEX in unused:
            unused.remove(UNNAMED_INDEX)
            notes.append(f"{part.source.path.name}: the first column has no name and is left out.")
        if unused:
            notes.append(
                f"{part.source.path.name}: left out, as the training file lacks them: {listing(unused)}."
            )
    return notes
