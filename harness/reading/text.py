"""Small tables whose spelling matters: sample submissions, submissions, answers, imported predictions."""

from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from harness.base.errors import InputError
from harness.reading.cells import Cells
from harness.reading.formats import ParquetSource, open_source
from harness.reading.header import Expected
from harness.reading.sources import Source
from harness.reading.streams import open_bytes


def read_text(path: Path, expect: Sequence[str] = (), encoding: str = "utf-8") -> pa.Table:
    """Every column as trimmed strings, null where blank, under the file's own names.

    The header is the line that holds most of `expect`, in any letter case, or else the first that could be.
    """
    return as_text(open_source(path, encoding, Expected(expect)))


def as_text(source: Source, names: Sequence[str] | None = None, head: bool = False) -> pa.Table:
    """The columns `names`, or all, as strings. With `head`, only the first batch of rows."""
    schema = pa.schema([(name, pa.string()) for name in (source.names if names is None else names)])
    with closing(source.batches()) as batches:
        filled = islice((batch for batch in batches if batch.num_rows), 1 if head else None)
        texts = [
            pa.record_batch([Cells(batch[name]).text for name in schema.names], schema=schema)
            for batch in filled
        ]
    return pa.Table.from_batches(texts, schema)


def require_plain_csv(path: Path, header: Sequence[str], rows: int, has_header: bool = True) -> None:
    """Our reader forgives what a leaderboard's does not. A plain one must find a table of the same shape."""
    if isinstance(open_source(path, "utf-8", Expected(header, positions=True)), ParquetSource):
        return
    with suppress(pa.ArrowInvalid), open_bytes(path) as stream:
        plain = pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(use_threads=False, autogenerate_column_names=not has_header),
            pyarrow.csv.ParseOptions(newlines_in_values=True),
        )
        if plain.shape == (rows, len(header)):
            return
    raise InputError(
        f"{path} has the right rows but is no plain CSV file. Write it with commas, "
        "the header on its first line, and no empty rows or columns."
    )
