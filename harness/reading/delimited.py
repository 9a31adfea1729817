"""Delimited text. DuckDB finds the separator and parses every row."""

import glob
import re
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import cached_property, reduce
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError, describe
from harness.reading.cells import without_nan
from harness.reading.database import connect, literal
from harness.reading.header import (
    QUOTED,
    Expected,
    Record,
    column_names,
    find_start,
    first_records,
    records,
    tabbed,
)
from harness.reading.limits import MAX_LINE_BYTES, check_width
from harness.reading.sources import Batches, Source, batch_rows
from harness.reading.strings import trimmed
from harness.reading.textfile import TextFile

DIALECT = """quote='"', escape='"', comment='', skip=0, hive_partitioning=false, compression='none'"""


class _Unparsed(Exception):
    """The parser gave up."""


class TextSource(Source):
    """Cells come as trimmed strings, null where blank; blank rows are left out."""

    def __init__(self, file: TextFile, expected: Expected) -> None:
        self._file = file
        with closing(file.lines()) as lines:
            head = first_records(lines)
        if not head:
            raise InputError(f"{file.path} is empty.")
        self._row_bytes = sum(len(record.text) for record in head) // len(head)
        self._start = start = find_start(head, expected)
        self.path = file.path
        own_end = start.text[len(start.text.rstrip("\r\n")) :]
        self._line_end = "\n" if start.spaced else own_end or "\n"
        self._mended_file: Path | None = None
        self.has_header = start.is_header
        cells = self._first_cells()
        self.unnamed = self.has_header and not cells[0]
        self.header = column_names(file.path, cells, start, expected)
        super().__init__(file.path, [name for name in self.header if name])

    def batches(self) -> Batches:
        header = self._filled_header
        rows = batch_rows(self._row_bytes + 4 * len(header), len(header))
        parsed = kept = 0
        is_done = False
        while not is_done:  # whenever the way to parse changes, the parser starts again where it was
            decimals = self.decimals
            file = self._mended_file or self._plain_file
            types = ["DOUBLE" if name in decimals else "VARCHAR" for name in header]
            try:
                with closing(self._parsed(file, types, rows, self.has_header, skip=parsed)) as chunks:
                    for chunk in chunks:
                        batch = self._fitted(chunk, kept)
                        parsed += chunk.num_rows
                        kept += batch.num_rows
                        yield batch
                        if decimals != self.decimals:
                            break
                    else:
                        is_done = True
            except _Unparsed as error:
                if decimals:
                    self.decimals = frozenset()  # only the text can show what is wrong
                elif file == self._mended_file:
                    raise InputError(self._explained(error)) from None
                elif not self._mended_file:
                    self._mended_file = self._file.copy(map(self._mended, self._records()))

    def places(self, rows: Sequence[int]) -> list[str]:
        with closing(self._records()) as every:
            below = islice(every, self.has_header, None)
            filled = islice((each.line for each in below if not self._is_blank(each)), max(rows) + 1)
            found = {row: line for row, line in enumerate(filled) if row in rows}
        return [f"line {found[row]}" if row in found else f"row {row + 1}" for row in rows]

    @property
    def _filled_header(self) -> list[str]:
        """Up to the last name. The parser lets blank cells follow."""
        return self.header[: self.header.index(self.names[-1]) + 1]

    @cached_property
    def _plain_file(self) -> Path:
        skip = self._start.line - 1
        if self._start.spaced:
            return self._file.copy(map(tabbed, self._file.lines(skip)))
        return self._file.plain(skip)

    def _records(self) -> Generator[Record, None, None]:
        with closing(self._file.lines()) as lines:
            yield from (record for record in records(lines) if record.line >= self._start.line)

    def _is_blank(self, record: Record) -> bool:
        return bool(re.fullmatch(rf'(\s|""|{re.escape(self.separator)})*+', record.text))

    def _mended(self, record: Record) -> str:
        """The parser refuses mixed line ends, a last cell of spaces, and an empty row of another width."""
        text = (tabbed(record.text) if self._start.spaced else record.text).rstrip("\r\n")
        if text and self._is_blank(record):
            return self.separator * (len(self._filled_header) - 1) + "\n"
        return text.rstrip(" ") + "\n"

    def _first_cells(self) -> list[str]:
        """The cells of the table's first line, whose separator holds for all."""
        text = tabbed(self._start.text) if self._start.spaced else self._start.text
        unquoted = QUOTED.sub("x", text)
        # A comma inside a name or a number must not outvote the separator.
        outline = self._file.copy([re.sub(r", |(?<=\d),(?=\d)", " ", unquoted)])
        with connect() as connection:
            sniffed = connection.sql(f"SELECT Delimiter FROM sniff_csv({_sql_path(outline)}, {DIALECT})")
            self.separator = sniffed.fetchall()[0][0]
        width = unquoted.count(self.separator) + 1
        check_width(self.path, width)
        try:
            (row,) = self._parsed(self._file.copy([text]), ["VARCHAR"] * width, 1, header=False)
        except _Unparsed as error:
            raise InputError(self._explained(error)) from None
        return [(column[0].as_py() or "").strip() for column in row.columns]

    def _parsed(self, file: Path, types: list[str], rows: int, header: bool, skip: int = 0) -> Batches:
        import duckdb

        columns = ", ".join(f"c{position}: '{kind}'" for position, kind in enumerate(types))
        # Left to itself, the parser would take a line break within a name for the file's line end.
        line_end = "\n" if file == self._mended_file else self._line_end
        new_line = line_end.encode("unicode_escape").decode()
        query = f"""FROM read_csv(
            {_sql_path(file)}, {DIALECT}, delim={literal(self.separator)}, header={header}, auto_detect=false,
            columns={{{columns}}}, new_line='{new_line}',
            max_line_size={MAX_LINE_BYTES}, buffer_size={MAX_LINE_BYTES}
        ) OFFSET {skip}"""
        try:
            with connect() as connection:
                relation = connection.sql(query)
                stream = getattr(relation, "to_arrow_reader", None) or relation.fetch_arrow_reader  # < 1.5
                with stream(rows) as reader:
                    yield from reader
        except (
            duckdb.InvalidInputException,
            duckdb.ConversionException,
            OSError,
            pa.ArrowException,
        ) as error:
            raise _Unparsed(error) from None

    def _explained(self, error: Exception) -> str:
        """The parser's complaint in the user's terms. It counts rows, where the user counts lines."""
        row = re.search(r"on Line: (\d+)", str(error))
        if not row:
            return f"{self.path} cannot be read as a table: {describe(error.args[0])}"
        with closing(self._records()) as every:  # raises for a line that is too long or does not decode
            line = next((record.line for record in islice(every, int(row[1]) - 1, None)), row[1])
        cells = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", str(error))
        if cells:
            found = "1 cell" if cells[2] == "1" else f"{cells[2]} cells"
            return (
                f"{self.path}, line {line} has {found} where the table has {cells[1]} columns. "
                f"Correct or remove the line; a cell that holds {self.separator!r} needs quotes around it."
            )
        return (
            f"{self.path}, line {line} opens a quote that is not closed where its cell ends. "
            'Close it; inside a quoted cell, write a quote as "".'
        )

    def _fitted(self, chunk: pa.RecordBatch, start: int) -> pa.RecordBatch:
        """The named columns of the rows that are not blank."""
        cells = [_tidy(column) for column in chunk.columns]
        if all(column.null_count for column in cells):
            filled = reduce(pc.or_, (column.is_valid() for column in cells))
            cells = [column.filter(filled) for column in cells]
        for name, column in zip(self.header, cells, strict=False):
            if not name and column.null_count < len(column):
                place = self.places([start + pc.index(column.is_valid(), True).as_py()])[0]
                raise InputError(
                    f"{self.path}, {place} has a value in a column without a name. Name the column."
                )
        named = [column for name, column in zip(self.header, cells, strict=False) if name]
        return pa.record_batch(named, names=self.names)


def _tidy(column: pa.Array) -> pa.Array:
    return without_nan(column) if pa.types.is_floating(column.type) else trimmed(column)


def _sql_path(file: Path) -> str:
    return literal(glob.escape(str(file.absolute())))
