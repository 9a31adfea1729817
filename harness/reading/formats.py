"""Opening a user's file by its format."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.base.errors import InputError, describe
from harness.reading.delimited import TextSource
from harness.reading.header import UNNAMED_INDEX, Expected
from harness.reading.limits import check_unpacked_size
from harness.reading.sources import Batches, Source, batch_rows
from harness.reading.streams import PACKINGS, WORKBOOKS, open_bytes
from harness.reading.strings import trimmed, without_blanks
from harness.reading.textfile import TextFile


def open_source(path: Path, encoding: str, expected: Expected) -> Source:
    """The table at `path`: delimited text, a workbook's first sheet, or a Parquet file or folder."""
    suffix = path.suffix.casefold()
    if suffix in (".xls", ".ods"):
        raise InputError(f"{path} is in a format that cannot be read. Save it as .xlsx or as CSV (UTF-8).")
    if path.is_dir() or suffix == ".parquet":
        return ParquetSource(path)
    with open_bytes(path) as stream:
        # The magic word is followed by a page's first byte, which no header starts with.
        if stream.read(5) == b"PAR1\x15":
            return ParquetSource(path)
    return TextSource(TextFile(path, encoding, _sheet(path) if suffix in WORKBOOKS else None), expected)


def _sheet(path: Path) -> str:
    """A workbook's first sheet as CSV, so that its header and types are found as any other file's."""
    import pandas as pd

    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(path, sum(each.file_size for each in archive.infolist()), path.stat().st_size)
        cells = pd.read_excel(path, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise InputError(f"{path} is not a readable workbook ({describe(error)}). Save it as CSV.") from None
    text = cells.to_csv(header=False, index=False, lineterminator="\n")
    return re.sub(r"(?m)(?<=\d{4}-\d\d-\d\d) 00:00:00(?=,|$)", "", text)  # a day is stored as its midnight


class ParquetSource(Source):
    """A Parquet file, or a folder of them as Spark writes it. Columns come in their own types."""

    def __init__(self, path: Path) -> None:
        import pyarrow.dataset as ds

        self.path = path
        parquet = ds.ParquetFileFormat()
        with self._reported():
            if path.suffix.casefold() in PACKINGS and not path.is_dir():
                with open_bytes(path) as stream:
                    whole = parquet.make_fragment(pa.py_buffer(stream.read()))
                self._dataset = ds.FileSystemDataset([whole], whole.physical_schema, parquet)
            else:
                self._dataset = ds.dataset(
                    path, format=parquet, partitioning="hive" if path.is_dir() else None
                )
        fields = [field for field in self._dataset.schema if not field.name.startswith("__index_level_")]
        nested = [field for field in fields if pa.types.is_nested(field.type)]
        if nested:
            raise InputError(
                f"{path}: column {nested[0].name!r} holds {nested[0].type}. Save it as one column per value."
            )
        self._stored = [field.name for field in fields]
        super().__init__(path, [name.strip() or UNNAMED_INDEX for name in self._stored])

    def batches(self) -> Batches:
        import pyarrow.dataset as ds

        rows = batch_rows(8 * len(self.names) + 8, len(self.names))
        with self._reported():
            # A scan of the dataset would hold whole row groups, where a file's own reader streams them.
            for shard in self._dataset.get_fragments():
                partition = ds.get_partition_keys(shard.partition_expression)
                with shard.open() as stream:
                    file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
                    for batch in file.iter_batches(rows, use_threads=False):
                        own = dict(zip(batch.column_names, batch.columns, strict=True))
                        columns = [
                            own[name] if name in own else pa.repeat(partition.get(name), batch.num_rows)
                            for name in self._stored
                        ]
                        yield pa.record_batch(list(map(_plain, columns)), names=self.names)

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.path} is not a readable Parquet file ({describe(error)}).") from None


def _plain(column: pa.Array) -> pa.Array:
    """A Parquet column as numbers, booleans, timestamps or trimmed strings."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    return without_blanks(trimmed(column.cast(pa.string())))
