"""Which test row each row of the sample stands for, and how the sample spells its id."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError, listing
from harness.reading import keys
from harness.reading.header import match_names
from harness.reading.sample import Sample
from harness.task.submission import Spelling, id_mismatch, id_parts, spell


@dataclass(frozen=True)
class TestIds:
    """The ids of the rows to predict."""

    __test__ = False  # for pytest

    names: list[str]  # of the id's parts
    values: pa.ChunkedArray
    numbered: bool  # the test file has none, and these count its rows from 1


@dataclass(frozen=True)
class Match:
    spellings: dict[str, Spelling]  # of the sample's id columns
    rows: np.ndarray  # by sample row: the position of its test row
    outputs: np.ndarray | None = None  # by sample row, in a long sample: which output it holds
    first_number: int = 1


def match_rows(sample: Sample, ids: TestIds, outputs: Sequence[str], in_order: bool) -> Match:
    """A long sample has a row for each id and each of `outputs`."""
    count = len(ids.values)
    is_long = len(outputs) > 1 and len(sample.table) == count * len(outputs)
    parts = id_parts(ids.values, len(ids.names), outputs if is_long else ())
    for each in sample.respellings():
        for spellings in _spellings(each, ids.names, parts):
            ours = keys.joined([spell(spelling, parts) for spelling in spellings.values()])
            found = keys.positions(keys.joined(each.table.select(list(spellings)).columns), ours)
            if not found.null_count and len(pc.unique(found)) == len(found) == len(ours):
                if is_long:
                    return Match(spellings, *np.divmod(found.to_numpy(), len(outputs)))
                return Match(spellings, found.to_numpy())
    if len(sample.table) == count and (counted := _by_count(sample, ids, in_order)):
        return counted
    raise InputError(f"{sample.path} does not match the test rows: {_cause(sample, ids, parts)}")


def _spellings(sample: Sample, names: list[str], parts: list[keys.Text]) -> Iterator[dict[str, Spelling]]:
    """The ways in which the sample's columns may hold all the `parts`, the likeliest first."""
    named = match_names(names, sample.names)
    by_name: dict[str, Spelling] = {column: [names.index(name)] for name, column in named.items()}
    if len(by_name) == len(parts):
        yield by_name
    for known in (by_name, {}) if by_name else ({},):
        found = dict(known)
        left = {
            str(position): part for position, part in enumerate(parts) if [position] not in known.values()
        }
        for column in sample.names:
            same = (
                key
                for key in left
                if column not in found and keys.same_values(sample.table[column], left[key])
            )
            key = next(same, None)
            if key:
                found[column] = [int(key)]
                del left[key]
        if not left:
            yield found
        for column in sample.names if left else ():
            if column not in found:
                yield from (found | {column: each} for each in _in_one_cell(sample.table[column], left))


def _in_one_cell(cells: pa.ChunkedArray, parts: dict[str, keys.Text]) -> Iterator[Spelling]:
    """The ways of joining all `parts` that may give `cells`. Each is named by its position."""
    prefix, suffix = keys.affixes(cells)
    if len(parts) == 1 and (prefix or suffix):
        yield [prefix, int(*parts), suffix]
    if len(parts) > 1:
        fits = {position: keys.one_of(part) for position, part in parts.items()}
        for text, before, after in ((cells, "", ""), (keys.bare(cells), prefix, suffix)):
            for separator, order in keys.readings(text, fits):
                if len(order) == len(parts):
                    between = [piece for position in order for piece in (separator, int(position))]
                    yield [before, *between[1:], after]


def _by_count(sample: Sample, ids: TestIds, in_order: bool) -> Match | None:
    """For a sample without ids, or with ids that only count the test rows."""
    rows = np.arange(len(ids.values))
    if not sample.id_like:
        return None if match_names(ids.names, sample.names) else Match({}, rows)
    column = sample.id_like[0]
    digits = keys.bare(sample.table[column])
    if ids.numbered and pc.all(pc.match_substring_regex(digits, r"^\d{1,18}$")).as_py():
        numbers = digits.cast(pa.int64()).to_numpy()
        if numbers.max() - numbers.min() == len(rows) - 1 and len(np.unique(numbers)) == len(rows):
            prefix, suffix = keys.affixes(sample.table[column])
            return Match(
                {column: [prefix, 0, suffix]}, numbers - numbers.min(), first_number=int(numbers.min())
            )
    return Match({column: [0]}, rows) if in_order else None


def _cause(sample: Sample, ids: TestIds, parts: list[keys.Text]) -> str:
    spellings = next(_spellings(sample, ids.names, parts), None)
    if spellings and not ids.numbered:
        theirs = keys.joined(sample.table.select(list(spellings)).columns)
        ours = keys.joined([spell(each, parts) for each in spellings.values()])
        if pc.any(pc.is_in(theirs, ours)).as_py():
            return f"it {id_mismatch(theirs, ours)}."
    column = (sample.id_like or sample.names)[0]
    ours = f"where the test rows' id {listing(map(repr, ids.names))} has {ids.values[0].as_py()!r}"
    cause = (
        f"its column {column!r} has values such as {sample.table[column][0].as_py()!r}, "
        f"{'which no column of the test file has' if ids.numbered else ours}. "
        "In competition.toml, name the column or columns that the sample's ids are made of as `id`"
    )
    if len(sample.table) == len(ids.values):
        return f"{cause}, or set `[submission] in_order = true` if it lists the test rows in their order."
    return (
        f"it has {len(sample.table)} rows for {len(ids.values)} test rows, and {cause}. If it has a row for "
        "each id and target, list them all as `target`."
    )
