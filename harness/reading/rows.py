"""The train, extra and test files, which share one schema and one sequence of row keys."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from harness.base.errors import InputError, listing
from harness.project.read_settings import ReadSettings
from harness.reading.arranging import divide, open_train
from harness.reading.columns import (
    check_test,
    column_notes,
    declared_kinds,
    make_part,
    open_extra,
    train_columns,
)
from harness.reading.conversions import Conversion, Habits, make_conversion
from harness.reading.dataset import ROW, DataFiles, Kind
from harness.reading.evidence import Evidence
from harness.reading.formats import open_source
from harness.reading.header import Expected, match_names
from harness.reading.identifying import find_id
from harness.reading.ids import with_ids, with_row_numbers
from harness.reading.parts import Part
from harness.reading.sample import read_sample
from harness.reading.schema import infer_kind, is_timestamp
from harness.reading.sources import Source


class Rows:
    """Their columns, and their rows as the dataset stores them."""

    def __init__(self, files: DataFiles, settings: ReadSettings) -> None:
        train = open_train(files, settings)
        _require_labels(train, files, settings)
        sample = None
        if files.sample and (settings.id is None if files.test else settings.test_rows):
            sample = read_sample(files.sample, settings)
        train, test = divide(files, settings, train, sample)
        if sample and test and settings.id is None:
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
        kinds = self.kinds()
        habits = Habits.of(parts)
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

    def notes(self) -> list[str]:
        return column_notes(list(self.parts.values()), self.columns)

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
        f"{train.path} has no column {listing(map(repr, settings.targets))}, but {path.name} has. "
        f'To join them, set `labels = "{path.name}"` under [files] in competition.toml.'
    )
