"""Write files to Parquet under a schema that depends on all of their rows, parsing them once if possible.

Each file is written under the conversion that the first batches suggest while the evidence of the rest is
gathered, and is written again only if that evidence overturns the conversion.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harness.project.read_settings import ReadSettings
from harness.reading.conversions import Conversion, settle_doubts
from harness.reading.dataset import ROW
from harness.reading.parts import Part

SAMPLE_ROWS = 1000
FEW_VALUES = 300


def write_parts(
    parts: dict[Path, Part],
    conversions: Callable[[], list[Conversion]],
    tables: Callable[[Part, Conversion], Iterator[pa.Table]],
    settings: ReadSettings,
) -> list[str]:
    """`conversions` gives each part's conversion on the evidence so far. Returns the notes for the user."""
    with ExitStack() as opened:
        for part in parts.values():
            opened.enter_context(closing(part)).look_ahead()
        guesses = conversions()
        for (path, part), guess in zip(parts.items(), guesses, strict=True):
            part.expect_decimals(guess.spellings.keys() - set(settings.ids))
            write_parquet(path, tables(part, guess))
    settled = list(zip(parts.items(), guesses, conversions(), strict=True))
    notes = [
        note for (_, part), _, conversion in settled for note in settle_doubts(part, conversion, settings)
    ]
    for (path, part), guess, conversion in settled:
        if conversion != guess:
            write_parquet(path, tables(part, conversion))
    return notes


def write_parquet(path: Path, tables: Iterator[pa.Table]) -> None:
    """Each table is written on another core while the next is made."""
    table = next(tables)
    with _open_writer(path, table) as writer, ThreadPoolExecutor(1) as pool:
        written = pool.submit(writer.write_table, table)
        for table in tables:
            written.result()
            written = pool.submit(writer.write_table, table)
        written.result()


def _open_writer(path: Path, sample: pa.Table) -> pq.ParquetWriter:
    """Packing varied numbers would take as long as parsing them, so only what packs well is packed."""
    columns = dict(zip(sample.column_names, sample.slice(0, SAMPLE_ROWS).columns, strict=True))
    repetitive = [name for name, column in columns.items() if len(column.unique()) <= FEW_VALUES]
    packed = {*repetitive, *(name for name, column in columns.items() if column.type == pa.string())}
    return pq.ParquetWriter(
        path,
        sample.schema,
        use_dictionary=repetitive,
        compression={name: "snappy" if name in packed else "none" for name in columns},
        write_statistics=[ROW],
    )
