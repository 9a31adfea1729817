"""Ids as values: of several columns, spelt in another way, or joined into one cell."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, product, takewhile
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

JOINER = " | "  # between the parts of an id of several columns
PROBE_IDS = 200
LONGEST_SEPARATOR = 5
MOST_READINGS = 50
PADDING = r"(^|[^\d.])0+(\d)"
# A date within an id, between its neighbours. The groups 2 to 4 are its fields, in one of the given orders.
DATES = {
    r"(^|\D)(\d{4})[-/.](\d\d?)[-/.](\d\d?)(\D|$)": ["ymd"],
    r"(^|\D)(\d\d?)[-/.](\d\d?)[-/.](\d{4})(\D|$)": ["dmy", "mdy"],
    r"(^|\D)([12]\d{3})_?([01]\d)_?([0-3]\d)(\D|$)": ["ymd"],
}
DATE_SPELLINGS = ["y-m-d", "m/d/y", "d/m/y", "d.m.y", "d-m-y", "m-d-y", "y/m/d", "y.m.d", "ymd"]

Fits = Callable[[str], bool]
Text: TypeAlias = pa.Array | pa.ChunkedArray


def joined(parts: Sequence[Text], separator: str = JOINER) -> Text:
    """One string for each row."""
    if len(parts) == 1:
        return parts[0]
    return pc.binary_join_element_wise(*parts, separator, null_handling="replace")


def loose(ids: Text) -> Text:
    """Equal for the spellings of one value, such as 7, 007 and 7.0, or a day and its midnight."""
    ids = pc.replace_substring_regex(ids, r"(\d)(?:\.0+|[ T]00:00:00)(\D|$)", r"\1\2")
    return pc.utf8_lower(pc.replace_substring_regex(ids, PADDING, r"\1\2"))


def with_other_dates(ids: Text) -> Iterator[Text]:
    """If all the ids hold a date, the ids in each usual spelling of it."""
    probe = spread(ids)
    for pattern, orders in DATES.items():
        if all(re.search(pattern, each) for each in probe):
            for order, spelling in product(orders, DATE_SPELLINGS):
                groups = str.maketrans({field: rf"\{group}" for group, field in enumerate(order, 2)})
                yield pc.replace_substring_regex(ids, pattern, rf"\1{spelling.translate(groups)}\5")


def positions(wanted: Text, among: Text) -> pa.ChunkedArray:
    """Where each of `wanted` is, or null. Ids are compared as written, and failing that as values."""
    found = pc.index_in(wanted, among)
    if found.null_count and len(pc.unique(values := loose(among))) == len(pc.unique(among)):
        return pc.index_in(loose(wanted), values)
    return found


def same_values(first: Text, second: Text) -> bool:
    """Whether each holds all the values of the other."""
    first = pc.unique(first)
    second = pc.unique(second)
    return len(first) == len(second) and not positions(first, second).null_count


def affixes(ids: Text) -> tuple[str, str]:
    """The letters and marks that all ids start and end with, such as `test_` and `.jpg`."""
    probe = spread(ids)
    prefix = _common_start(probe).rstrip("0123456789")
    suffix = _common_start([each[len(prefix) :][::-1] for each in probe]).rstrip("0123456789")
    return prefix, suffix[::-1]


def _common_start(texts: list[str]) -> str:
    return "".join(
        letters[0] for letters in takewhile(lambda each: len(set(each)) == 1, zip(*texts, strict=False))
    )


def bare(ids: Text) -> Text:
    """The ids without their affixes."""
    prefix, suffix = affixes(ids)
    return (
        pc.replace_substring_regex(ids, f"^{re.escape(prefix)}|{re.escape(suffix)}$", "")
        if prefix or suffix
        else ids
    )


def spread(ids: Text) -> list[str]:
    """A few of the ids, from all over."""
    picked = np.random.default_rng(0).permutation(len(ids))[:PROBE_IDS]
    return [each or "" for each in ids.take(picked).to_pylist()]


def one_of(values: Text) -> Fits:
    """Accepts the `values`."""
    values = pc.unique(values)
    known = {*values.to_pylist(), *loose(values).to_pylist()}
    return lambda piece: piece in known or re.sub(PADDING, r"\1\2", piece) in known


def shaped_like(values: Text) -> Fits:
    """Accepts the `values` and new ones of their shape, such as later dates."""
    known = set(pc.unique(values.drop_null()).to_pylist())
    run = re.compile(r"[^\W_]+" if re.search(r"[^\W\d_]", "".join(islice(known, 1000))) else r"\d+")
    shapes = {run.sub("0", value) for value in known}
    return lambda piece: piece in known or run.sub("0", piece) in shapes


def readings(ids: Text, columns: Mapping[str, Fits]) -> Iterator[tuple[str, list[str]]]:
    """Each separator and order of some of `columns` that the ids may have been joined from."""
    probe = spread(ids)
    first = probe[0][:200]
    marks = (
        first[at : at + size]
        for size in range(LONGEST_SEPARATOR, 0, -1)
        for at in range(1, len(first) - size)
    )
    for separator in dict.fromkeys(marks):
        if not re.search(r"\d", separator) and all(separator in each for each in probe):
            orders = (order for order in _orders(probe, separator, columns) if len(order) > 1)
            yield from ((separator, order) for order in islice(orders, MOST_READINGS))


def _orders(ids: list[str], separator: str, columns: Mapping[str, Fits]) -> Iterator[list[str]]:
    for name, fits in columns.items():
        if all(map(fits, ids)):
            yield [name]
        elif all(cut(each, separator, fits) for each in ids):
            rests = [each[len(cut(each, separator, fits)) + len(separator) :] for each in ids]
            others = {other: columns[other] for other in columns if other != name}
            yield from ([name, *order] for order in _orders(rests, separator, others))


def cut(text: str, separator: str, fits: Fits) -> str:
    """The longest start of `text` that fits and that the separator follows; empty if there is none."""
    end = len(text)
    while (end := text.rfind(separator, 0, end)) > 0:
        if fits(text[:end]):
            return text[:end]
    return ""


def split(ids: Sequence[str], separator: str, columns: Sequence[Fits]) -> list[list[str]]:
    """The ids' parts, as a list for each of `columns`."""
    parts = []
    for fits in columns[:-1]:
        parts.append([cut(each, separator, fits) for each in ids])
        ids = [each[len(part) + len(separator) :] for each, part in zip(ids, parts[-1], strict=True)]
    return [*parts, list(ids)]
