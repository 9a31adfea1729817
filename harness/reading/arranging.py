"""The training rows and the test rows as one source each, however the files arrange them."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError, listing
from harness.project.read_settings import ReadSettings
from harness.reading import keys
from harness.reading.cells import Cells
from harness.reading.columns import open_file, require
from harness.reading.dataset import DataFiles
from harness.reading.header import UNNAMED_INDEX, match_names
from harness.reading.identifying import MOSTLY, split_ids
from harness.reading.sample import Sample
from harness.reading.sources import Batches, Source
from harness.reading.text import as_text

NO_LABEL = pa.array(["NA", "N/A", "NaN", "nan", "?"])


def open_train(files: DataFiles, settings: ReadSettings, known: Sequence[str] = ()) -> Source:
    """The training file, with the columns of the labels' file if there is one."""
    train = open_file(files.train, settings, known, labelled=files.labels is None)
    if files.labels is None:
        return train
    unlisted = settings.model_copy(update={"columns": None})
    return _Labelled(
        train, open_file(files.labels, unlisted, [*known, *train.names], labelled=True), settings
    )


def divide(
    files: DataFiles, settings: ReadSettings, train: Source, sample: Sample | None
) -> tuple[Source, Source | None]:
    """The training rows, and the test rows if there are any."""
    if files.test:
        return train, open_file(files.test, settings, train.names, labelled=False)
    if settings.test_rows == "unlabelled":
        is_test = _listed_in(sample, train, settings) or _without_label(train, settings)
        return _Selected(train, lambda batch: pc.invert(is_test(batch))), _Selected(train, is_test)
    if settings.test_rows == "sample" and sample:
        return train, _Given(sample, _sample_rows(sample, train, settings))
    return train, None


def key_of(batch: pa.RecordBatch | pa.Table, names: Sequence[str]) -> keys.Text:
    """The columns `names`, as one string for each row."""
    columns = (batch[name] for name in match_names(names, batch.column_names).values())
    return keys.joined([each if isinstance(each, pa.ChunkedArray) else Cells(each).text for each in columns])


def _listed_in(
    sample: Sample | None, train: Source, settings: ReadSettings
) -> Callable[[pa.RecordBatch], pa.Array] | None:
    """Flags the rows that the sample lists, whatever stands in their target."""
    names = settings.ids
    if (
        not sample
        or not names
        or any(len(match_names(names, each)) < len(names) for each in (sample.names, train.names))
    ):
        return None
    listed = pc.unique(keys.loose(key_of(sample.table, names)))
    return lambda batch: pc.is_in(keys.loose(key_of(batch, names)), listed)


def _without_label(train: Source, settings: ReadSettings) -> Callable[[pa.RecordBatch], pa.Array]:
    require(train, settings.targets, "`target`")
    return lambda batch: is_unlabelled(key_of(batch, settings.targets[:1]))


def is_unlabelled(target: keys.Text) -> keys.Text:
    """Which cells of a target are blank, or say so."""
    return pc.or_(target.is_null(), pc.is_in(target, NO_LABEL))


def _sample_rows(sample: Sample, train: Source, settings: ReadSettings) -> pa.Table:
    """What the sample says of each test row: its columns that train has too, or the parts of its ids."""
    require(train, settings.ids, "`id`")
    targets = match_names(settings.targets, train.names).values()
    named = match_names([name for name in train.names if name not in targets], sample.names)
    columns = {name: sample.table[own] for name, own in named.items()}
    parts = list(match_names(settings.ids, train.names).values())
    if len(parts) == 1 and not columns:
        columns = {parts[0]: sample.table[0]}
    if not set(parts) <= set(columns):
        columns |= split_ids(sample, train, parts, every=True)
    if not parts or not set(parts) <= set(columns):
        raise InputError(
            f"The test rows are to be read from the ids of {sample.path}, such as "
            f"{sample.table[0][0].as_py()!r}, but those are not made of "
            f"{listing(map(repr, parts)) or 'any column'}. "
            "In competition.toml, list the training file's columns that they hold as `id`."
        )
    return pa.table(columns)


class _Given(Source):
    def __init__(self, sample: Sample, table: pa.Table) -> None:
        super().__init__(sample.path, table.column_names)
        self._table = table

    def batches(self) -> Batches:
        yield from self._table.combine_chunks().to_batches(100_000)


class _Derived(Source):
    """Rows of another source."""

    def __init__(self, source: Source, names: list[str]) -> None:
        super().__init__(source.path, names)
        self.separator = source.separator
        self.has_header = source.has_header
        self._source = source

    def places(self, rows: Sequence[int]) -> list[str]:
        return self._source.places(rows)


class _Selected(_Derived):
    def __init__(self, source: Source, pick: Callable[[pa.RecordBatch], pa.Array]) -> None:
        super().__init__(source, source.names)
        self._pick = pick

    def batches(self) -> Batches:
        rows = 0
        for batch in self._source.batches():
            picked = batch.filter(self._pick(batch))
            rows += picked.num_rows
            yield picked
        if not rows:
            raise InputError(
                f'`test_rows` is "unlabelled", but {self.path} does not have both kinds of rows: those with '
                "a label, and those that lack it or that the sample lists."
            )

    def places(self, rows: Sequence[int]) -> list[str]:
        flags = [self._pick(batch).to_numpy(zero_copy_only=False) for batch in self._source.batches()]
        return super().places(np.flatnonzero(np.concatenate(flags))[list(rows)].tolist())


class _Labelled(_Derived):
    """Labels are joined by the id under any name, else by the columns that both have, else row by row."""

    def __init__(self, train: Source, labels: Source, settings: ReadSettings) -> None:
        table = as_text(labels)
        shared = match_names(labels.names, train.names) or _renamed_id(table, train, settings)
        self._labels = table.drop_columns(list(shared))
        super().__init__(train, [*train.names, *self._labels.column_names])
        ids = match_names(settings.ids, list(shared))
        own_key = list(ids.values() if ids and len(ids) == len(settings.ids) else shared)
        self._key = [shared[name] for name in own_key]
        self._path = labels.path
        self._index = None
        if own_key:
            written = key_of(table, own_key)
            self._is_loose = len(pc.unique(keys.loose(written))) == len(written)
            self._index = self._indexed(written)
            if not self._index.is_unique:
                raise InputError(
                    f"{labels.path} has more than one row for {listing(own_key)} = "
                    f"{self._index[self._index.duplicated()][0]}. The labels' file needs one row for each id."
                )

    def _indexed(self, ids: keys.Text) -> pd.Index:
        return pd.Index((keys.loose(ids) if self._is_loose else ids).to_pandas())

    def batches(self) -> Batches:
        rows = matched = 0
        for batch in self._source.batches():
            found = np.arange(rows, rows + batch.num_rows)
            if self._index is not None:
                found = self._index.get_indexer(self._indexed(key_of(batch, self._key)))
            lacking = (found < 0) | (found >= len(self._labels))
            rows += batch.num_rows
            matched += int((~lacking).sum())
            labels = self._labels.take(pa.array(found, mask=lacking))
            yield pa.record_batch(
                [*batch.columns, *(each.combine_chunks() for each in labels.columns)], names=self.names
            )
        if self._index is None and rows != len(self._labels):
            raise InputError(
                f"{self._path} has {len(self._labels)} rows and {self.path.name} has {rows}, and they share "
                "no column to join them by. Give both the id column."
            )
        if not matched:
            raise InputError(f"{self._path} and {self.path.name} share no value of {listing(self._key)}.")


def _renamed_id(labels: pa.Table, train: Source, settings: ReadSettings) -> dict[str, str]:
    """The labels' column that holds the training rows' ids, and the training file's name for it."""
    head = as_text(train, head=True)
    ids = list(match_names(settings.ids, train.names).values()) or train.names
    others = [
        name for name in labels.column_names if not match_names([name], [UNNAMED_INDEX, *settings.targets])
    ]
    for own in others if labels.num_columns > 1 else ():
        among = pc.unique(keys.loose(labels[own]))
        for name in ids if len(among) == len(labels) else ():
            is_id = len(pc.unique(head[name])) == len(head)
            if is_id and pc.is_in(keys.loose(head[name]), among).to_numpy().sum() > MOSTLY * min(
                len(head), len(among)
            ):
                return {own: name}
    return {}
