"""A user's file as named columns in batches of bounded size, whatever its format."""

import io
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from harness.base.errors import InputError, describe
from harness.reading.header import Expected, find_layout
from harness.reading.limits import MAX_CELL_CHARACTERS, check_width
from harness.reading.records import Record, read_lines, read_records
from harness.reading.streams import open_bytes
from harness.reading.strings import may_have_spaces, string_bytes, trimmed

BLOCK_BYTES = 1 << 20  # Arrow reads up to 32 blocks ahead
BATCH_BYTES = 8 << 20  # for every 100 columns, up to nine times that
CHUNK_CELLS = 200_000
UNNAMED_INDEX = "Unnamed: 0"  # what pandas calls the index that it writes without a name
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")

Batches = Generator[pa.RecordBatch, None, None]


class _Irregular(Exception):
    """Arrow's parser may have read these rows differently from what their author meant."""


class _Ended:
    """A stream in UTF-8, then `blank_row`. Arrow lets a quote stay open at the end; now it swallows a row."""

    closed = False

    def __init__(self, stream: IO[bytes], encoding: str, blank_row: bytes) -> None:
        self._stream = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
        self._rest = io.BytesIO(blank_row)

    def read(self, size: int) -> pa.Buffer | bytes:
        block = self._stream.read_buffer(size)
        return block if block.size else self._rest.read(size)


class TextSource:
    """Delimited text. Cells come as trimmed strings, null where blank; blank rows are left out."""

    def __init__(self, path: Path, encoding: str, expected: Expected) -> None:
        self.path, self._encoding = path, encoding
        self._layout = find_layout(path, encoding, expected)
        self.separator, self.has_header = self._layout.separator, self._layout.has_header
        first, *others = self._layout.names
        self._header = [first or UNNAMED_INDEX, *others]
        self.names = _distinct(path, [name for name in self._header if name])

    def batches(self) -> Batches:
        with closing(self._chunks()) as chunks:
            yield from _merged(chunks, len(self.names))

    def places(self, rows: Sequence[int]) -> list[str]:
        """Where the user finds each of these rows."""
        wanted = set(rows)
        with closing(self._records()) as records:
            numbered = enumerate(islice(records, max(rows) + 1))
            lines = {row: record.line for row, record in numbered if row in wanted}
        return [f"line {lines[row]}" for row in rows]

    def _chunks(self) -> Batches:
        """Arrow parses while the file is regular. The csv module takes over to cope, or to name the line."""
        done = 0
        if self.separator != " ":
            try:
                with closing(self._arrow_chunks()) as chunks:
                    for chunk in chunks:
                        yield chunk
                        done += chunk.num_rows
                return
            except (pa.ArrowInvalid, UnicodeError, _Irregular):
                pass
        with closing(self._records()) as records:
            yield from self._record_chunks(islice(records, done, None))

    def _arrow_chunks(self) -> Batches:
        with closing(self._records()) as records:
            first = next(records, None)
        # Rows may end with a separator that the header lacks, or the other way round.
        header = self._fitted_header(first) if first else self._header
        options = {
            "read_options": pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(len(header))],
                skip_rows=self._layout.skip,
                block_size=BLOCK_BYTES,
                use_threads=False,
            ),
            "parse_options": pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
            "convert_options": pyarrow.csv.ConvertOptions(
                default_column_type=pa.string(), null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        }
        blank_row = f"\n{self.separator * (len(header) - 1)}\n".encode()
        with (
            open_bytes(self.path) as stream,
            pyarrow.csv.open_csv(_Ended(stream, self._encoding, blank_row), **options) as reader,
        ):
            for batch in _merged(reader, len(header)):
                columns = [self._checked(column) for column in batch.columns]
                named = [column for name, column in zip(header, columns, strict=True) if name]
                if any(c.null_count < len(c) for name, c in zip(header, columns, strict=True) if not name):
                    raise _Irregular
                yield _without_blank_rows(pa.record_batch(named, names=self.names))

    def _checked(self, column: pa.Array) -> pa.Array:
        if column.nbytes > MAX_CELL_CHARACTERS < (pc.max(pc.binary_length(column)).as_py() or 0):
            raise _Irregular
        content = string_bytes(column)
        if not may_have_spaces(content):
            return column
        if content.min() < 0:
            column.validate(full=True)  # UTF-8, which ASCII columns are spared
        if (content == ord('"')).any() and pc.any(pc.match_substring_regex(column, '^ +"')).as_py():
            raise _Irregular  # a quoted cell after a space
        if ((content == ord("\n")) | (content == ord("\r"))).any():
            broken = column.filter(pc.match_substring_regex(column, "[\r\n]"))
            if (pc.max(pc.count_substring(broken, self.separator)).as_py() or 0) >= len(self.names) - 1:
                raise _Irregular  # perhaps whole rows, swallowed by a stray quote
        return trimmed(column)

    def _records(self) -> Generator[Record, None, None]:
        with closing(read_lines(self.path, self._encoding)) as lines:
            skip = self._layout.skip
            yield from read_records(self.path, islice(lines, skip, None), self.separator, skip)

    def _record_chunks(self, records: Iterator[Record]) -> Batches:
        positions = [position for position, name in enumerate(self._header) if name]
        rows: list[list[str]] = []
        size = 0
        for record in records:
            if not len(record.cells) == len(self._header) == len(positions):
                self._fitted_header(record)
                record.cells[:] = [record.cells[position] for position in positions]
            rows.append(record.cells)
            size += len(positions) + sum(map(len, record.cells)) // 64
            if size >= CHUNK_CELLS:
                yield self._from_rows(rows)
                rows, size = [], 0
        if rows:
            yield self._from_rows(rows)

    def _from_rows(self, rows: list[list[str]]) -> pa.RecordBatch:
        columns = [trimmed(pa.array(cells, pa.string())) for cells in zip(*rows, strict=True)]
        return pa.record_batch(columns, names=self.names)

    def _fitted_header(self, record: Record) -> list[str]:
        """The header cut or padded to the record's width, if only blanks are lost or gained by that."""
        width = len(record.cells)
        header = (self._header + [""] * width)[:width]
        nameless = [
            cell for name, cell in zip(header, record.cells, strict=True) if not name and cell.strip()
        ]
        if nameless or any(self._header[width:]):
            found = f"{width} cell{'s' * (width > 1)}"
            if width == len(self._header):
                found = f"the value {nameless[0][:40]!r} in a column without a name,"
            raise InputError(
                f"{self.path}, line {record.line} has {found} where the table has {len(self.names)} columns. "
                f"Correct or remove the line; a cell that holds {self.separator!r} needs quotes around it."
            )
        return header


class ParquetSource:
    """Parquet. Columns come in their own types."""

    separator = ","  # numbers stored as text are spelt as in a comma-separated file
    has_header = True

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as parquet:
            fields = [field for field in parquet.schema_arrow if not field.name.startswith("__index_level_")]
        check_width(path, len(fields))
        if nested := [field for field in fields if pa.types.is_nested(field.type)]:
            raise InputError(
                f"{path}: column {nested[0].name!r} holds {nested[0].type}. Save it as one column per value."
            )
        self._stored = [field.name for field in fields]
        self.names = _distinct(path, [name.strip() or UNNAMED_INDEX for name in self._stored])

    def batches(self) -> Batches:
        with self._open() as parquet:
            rows = min(max(CHUNK_CELLS // max(len(self.names), 1), 1024), 16_384)
            chunks = parquet.iter_batches(rows, columns=self._stored, use_threads=False)
            for batch in _merged(chunks, len(self.names)):
                yield pa.record_batch([_plain(column) for column in batch.columns], names=self.names)

    def places(self, rows: Sequence[int]) -> list[str]:
        return [f"row {row + 1}" for row in rows]

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with open_bytes(self.path) as stream:
                yield pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 16)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.path} is not a readable Parquet file ({describe(error)}).") from None


Source = TextSource | ParquetSource


def open_source(path: Path, encoding: str, expected: Expected) -> Source:
    if path.suffix.casefold() in SPREADSHEETS:
        raise InputError(f"{path} is a spreadsheet. Save it as CSV (UTF-8).")
    with open_bytes(path) as stream:
        start = stream.read(5)
    # The magic word is followed by a page's first byte, which no header starts with.
    if start == b"PAR1\x15" or path.suffix.casefold() == ".parquet":
        return ParquetSource(path)
    return TextSource(path, encoding, expected)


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
    return trimmed(column.cast(pa.string()))


def _distinct(path: Path, names: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has more than one column named {repeated[0]!r}. Rename or remove one.")
    return names


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    if not all(column.null_count for column in batch.columns):
        return batch
    filled = np.zeros(batch.num_rows, bool)
    for column in batch.columns:
        filled |= column.is_valid().to_numpy(zero_copy_only=False)
    return batch if filled.all() else batch.filter(filled)


def _merged(chunks: Iterable[pa.RecordBatch], width: int) -> Batches:
    """Chunks joined into batches large enough for the work per column not to matter."""
    enough = BATCH_BYTES * min(1 + width // 100, 9)
    pending: list[pa.RecordBatch] = []
    size = 0
    for chunk in chunks:
        if chunk.num_rows:
            pending.append(chunk)
            size += chunk.get_total_buffer_size()
        if size >= enough:
            batch, pending, size = _joined(pending), [], 0
            yield batch
    if pending:
        yield _joined(pending)


def _joined(chunks: list[pa.RecordBatch]) -> pa.RecordBatch:
    return chunks[0] if len(chunks) == 1 else pa.concat_batches(chunks)
