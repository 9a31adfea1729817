"""Small tables whose spelling matters: sample submissions, submissions, answers, imported predictions."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from harness.reading.cells import Cells
from harness.reading.header import Expected
from harness.reading.sources import open_source


def read_text(path: Path, expect: Sequence[str] = (), encoding: str = "utf-8") -> pa.Table:
    """Every column as trimmed strings, null where blank, under the file's own names.

    The header is the line that holds most of `expect`, in any letter case, or else the first that could be.
    """
    source = open_source(path, encoding, Expected(expect))
    schema = pa.schema([(name, pa.string()) for name in source.names])
    batches = [
        pa.record_batch([Cells(column).text for column in batch.columns], schema=schema)
        for batch in source.batches()
    ]
    return pa.Table.from_batches(batches, schema)
