"""Which columns of the data the sample submission's ids are made of, told by names and then by values."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError, listing
from harness.reading import keys
from harness.reading.header import match_names
from harness.reading.sample import Sample
from harness.reading.sources import Source
from harness.reading.text import as_text

OUTPUT = "\0"  # stands for the target's name, where the sample has a row for each id and target
MOST_PARTS_TRIED = 30
MOST_CLASSES = 1000
MOSTLY = 0.8


def find_id(sample: Sample, train: Source, test: Source, targets: Sequence[str]) -> str | list[str] | None:
    """The `id` setting that the sample implies; None if no column of `test` holds its ids."""
    columns = [name for name in test.names if not match_names([name], targets)]
    found = named_in(sample, columns) or _by_values(sample, test, columns, _outputs(train, test, targets))
    spelt = match_names(found, train.names)
    found = [spelt.get(name, name) for name in found]
    if len(found) != 1:
        return found or None
    # The key of a series has many training rows, and is a feature too.
    repeats = bool(spelt) and len(pc.unique(cells := as_text(train, found, head=True)[0])) * 2 < len(cells)
    return found if repeats else found[0]


def named_in(sample: Sample, columns: Sequence[str]) -> list[str]:
    """Of the `columns` that the sample has too, as many as it takes to tell its rows apart."""
    shared = match_names(sample.names, columns) if sample.has_header else {}
    for name in sample.id_like if len(shared) > 1 else ():
        if name in shared:
            return [shared[name]]
    # Where the data has all of the sample's columns, the last at least is to be predicted.
    names = list(shared)[: len(sample.names) - 1]
    for count in range(2, len(names)):
        if len(pc.unique(keys.joined(sample.table.select(names[:count]).columns))) == len(sample.table):
            return [shared[name] for name in names[:count]]
    return [shared[name] for name in names]


def _by_values(sample: Sample, test: Source, columns: Sequence[str], outputs: Sequence[str]) -> list[str]:
    for each in sample.respellings():
        found = _holding(each, test, columns) or _in_columns(each, test, columns)
        found = found or _joined(each, test, columns, outputs)
        if found:
            return found
    return []


def _outputs(train: Source, test: Source, targets: Sequence[str]) -> list[str]:
    """What a long sample may name beside each id: the targets, or their classes."""
    names = [
        name for name in train.names if match_names([name], targets) or not match_names([name], test.names)
    ]
    values = (pc.unique(cells.drop_null()) for cells in as_text(train, names, head=True).columns)
    return [*names, *(value for each in values if len(each) <= MOST_CLASSES for value in each.to_pylist())]


def _in_columns(sample: Sample, test: Source, columns: Sequence[str]) -> list[str]:
    """The test columns with the values of the sample's first columns, of which none tells its rows apart."""
    keyed = sample.table.columns[:-1]
    if sample.id_like or not keyed:
        return []
    whole = _possible_parts(keys.joined(keyed), test, columns)
    found: list[str] = []
    for cells in keyed:
        same = [
            name for name in whole.column_names if name not in found and keys.same_values(cells, whole[name])
        ]
        found += sorted(same, key=lambda name: not whole[name].equals(cells))[:1]
    is_key = found and len(pc.unique(keys.joined(whole.select(found).columns))) == len(whole)
    return found if is_key else []


def _holding(sample: Sample, test: Source, columns: Sequence[str]) -> list[str]:
    """The column whose values are the sample's ids."""
    head = as_text(test, columns, head=True)
    distinct = [name for name in columns if len(pc.unique(head[name])) == len(head)]
    for ids in (
        cells for name in sample.id_like for cells in (sample.table[name], keys.bare(sample.table[name]))
    ):
        among = pc.unique(keys.loose(ids))
        likely = [name for name in distinct if pc.all(pc.is_in(keys.loose(head[name][:1000]), among)).as_py()]
        whole = as_text(test, likely) if likely else head
        found = [name for name in likely if keys.same_values(ids, whole[name])]
        if any(not whole[name].equals(whole[found[0]]) for name in found):
            raise InputError(
                f"The ids of {sample.path} could be any of the columns {listing(map(repr, found))} of "
                f"{test.path.name}. Name the right one as `id` in competition.toml."
            )
        if found:
            return found[:1]
    return []


def _joined(sample: Sample, test: Source, columns: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """The columns that the sample's ids were joined from, in their order."""
    if not sample.id_like or pc.all(pc.ascii_is_decimal(sample.table[sample.id_like[0]])).as_py():
        return []
    ids = sample.table[sample.id_like[0]]
    whole = _possible_parts(ids, test, columns)
    fits = {name: keys.one_of(whole[name]) for name in whole.column_names}
    fits[OUTPUT] = keys.one_of(pa.array(outputs, pa.string()))
    found: list[str] = []
    for cells in (ids, keys.bare(ids)):
        for separator, order in keys.readings(cells, fits):
            parts = [name for name in order if name != OUTPUT]
            spelt = keys.joined(whole.select(parts).columns, separator)
            if OUTPUT in order and len(pc.unique(spelt)) == len(spelt) and len(cells) % len(spelt) == 0:
                return parts
            if spelt.equals(cells):  # the rows' order tells apart two columns with the same values
                return parts
            if not found and keys.same_values(cells, spelt):
                found = parts
    return found


def _possible_parts(ids: pa.ChunkedArray, source: Source, columns: Sequence[str]) -> pa.Table:
    """The columns whose first value occurs in an id, and of those the most varied."""
    head = as_text(source, columns, head=True)
    firsts = {name: head[name][:1] for name in columns if not head[name].null_count}
    written = "\n".join(ids.drop_null().to_pylist())
    loose = "\n".join(keys.loose(ids).drop_null().to_pylist())
    likely = [
        name
        for name, first in firsts.items()
        if first[0].as_py() in written or keys.loose(first)[0].as_py() in loose
    ]
    kept = sorted(likely, key=lambda name: -len(pc.unique(head[name])))[:MOST_PARTS_TRIED]
    return as_text(source, [name for name in likely if name in kept])


def split_ids(sample: Sample, train: Source, columns: Sequence[str], every: bool) -> dict[str, list[str]]:
    """The sample's ids as values of the training file's `columns`: of `every` one, or of those that fit best.

    It is empty if they were not joined from those.
    """
    if not sample.id_like or not 1 < len(columns) <= MOST_PARTS_TRIED:
        return {}
    ids = sample.table[sample.id_like[0]]
    whole = as_text(train, columns)
    fits = {name: keys.shaped_like(whole[name]) for name in columns}
    known = {name: keys.one_of(whole[name]) for name in columns}

    def shares_known(reading: tuple[str, list[str]]) -> list[float]:
        separator, order = reading
        parts = keys.split(keys.spread(ids), separator, [fits[name] for name in order])
        return [sum(map(known[name], part)) / len(part) for name, part in zip(order, parts, strict=True)]

    def is_plausible(reading: tuple[str, list[str]]) -> bool:
        """At most one part, such as the date, is new, and together they tell the training rows apart."""
        if every:
            return len(reading[1]) == len(columns)
        distinct = len(pc.unique(keys.joined(whole.select(reading[1]).columns)))
        return sum(share < MOSTLY for share in shares_known(reading)) <= 1 and distinct >= MOSTLY * len(whole)

    plausible = list(filter(is_plausible, keys.readings(ids, fits)))
    if not plausible:
        return {}
    separator, order = max(plausible, key=lambda each: (sum(shares_known(each)), -len(each[0])))
    return dict(
        zip(order, keys.split(ids.to_pylist(), separator, [fits[name] for name in order]), strict=True)
    )
