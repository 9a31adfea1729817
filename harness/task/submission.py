"""The shape that a submission must have: writing a file in it, and checking any file against it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.base.errors import InputError, listing
from harness.base.files import atomic, digest, file_digest, is_whole
from harness.reading import keys
from harness.reading.formats import open_source
from harness.reading.header import Expected
from harness.reading.text import as_text, require_plain_csv
from harness.task.fields import Field

Spelling = list[str | int]  # an id column's cell: fixed text, and the positions of the id's parts
Predicted = Sequence[np.ndarray]  # an array for each target


class Long(NamedTuple):
    """Of a submission with a row for each id and output. The output's name is the last part of its id."""

    column: str  # holds all predictions
    outputs: list[str]  # the fields' names


@dataclass(frozen=True)
class Template:
    header: list[str]
    spellings: dict[str, Spelling]  # of the id columns; without any, rows count by their order
    fields: list[Field]
    ids: pa.ChunkedArray  # the test row of each of the submission's rows
    kept: pa.Table | None = None  # the sample's columns that hold no predictions
    long: Long | None = None
    outputs: np.ndarray | None = None  # in a long one: which output each row holds
    has_header: bool = True
    unnamed: bool = False  # the header leaves the first column blank
    first_number: int = 1  # where the sample starts to count test rows that have no id

    def frame(
        self, ids: pa.ChunkedArray, finished: Predicted, outputs: Predicted | None = None
    ) -> pd.DataFrame:
        """Predictions for any rows `ids`, in the submission's columns."""
        columns = self._cells(finished, outputs)
        if self.long:
            columns = {self.long.column: self._stacked(columns).ravel()}
        return self._framed(self._spelt(ids) | columns)

    def write(
        self, path: Path, ids: pa.ChunkedArray, finished: Predicted, outputs: Predicted | None = None
    ) -> None:
        """The submission, from predictions for the test rows `ids`."""
        order = pc.index_in(self.ids, ids).to_numpy()
        columns = {name: np.asarray(cells)[order] for name, cells in self._cells(finished, outputs).items()}
        if self.long:
            columns = {self.long.column: self._stacked(columns)[np.arange(len(order)), self.outputs]}
        write_csv(self._framed(self._kept() | columns), path)

    def check(self, path: Path, plain: bool = False, encoding: str = "utf-8") -> int:
        """The number of rows in the submission at `path`; an `InputError` names its first fault.

        With `plain`, it must also be a file that a leaderboard's reader takes.
        """
        table = as_text(open_source(path, encoding, Expected(self.header, positions=not self.has_header)))
        if sorted(table.column_names) != sorted(self.header):
            raise InputError(
                f"{path} has the columns {listing(table.column_names, 12)}, not {listing(self.header, 12)}."
            )
        if self.spellings:
            ids = keys.joined(table.select(list(self.spellings)).columns)
            expected = keys.joined([self._kept()[name] for name in self.spellings])
            fault = id_mismatch(ids, expected)
            if fault:
                raise InputError(f"{path} does not match the sample: it {fault}.")
        elif len(table) != len(self.ids):
            raise InputError(f"{path} has {len(table)} rows, and the sample {len(self.ids)}.")
        for field in self.fields:
            name = self.long.column if self.long else field.name
            wrong = field.wrong(table[name])
            if self.long and self.outputs is not None:
                outputs = self.outputs[pc.index_in(ids, expected).to_numpy()]
                wrong = wrong & (outputs == self.long.outputs.index(field.name))
            if wrong.any():
                row = int(wrong.argmax())
                cell = table[name][row].as_py()
                place = f"at id {ids[row].as_py()}" if self.spellings else f"in row {row + 1}"
                shown = "blank" if cell is None else repr(cell)
                raise InputError(f"{path}: {name!r} is {shown} {place}; it must be {field.expected}.")
        if plain:
            require_plain_csv(path, self.header, len(table), self.has_header)
        return len(table)

    def _cells(self, finished: Predicted, outputs: Predicted | None) -> dict[str, np.ndarray | list[str]]:
        return {
            field.name: field.cells(finished[field.target], outputs[field.target] if outputs else None)
            for field in self.fields
        }

    def _stacked(self, columns: dict[str, np.ndarray | list[str]]) -> np.ndarray:
        return np.column_stack([columns[name] for name in self.long.outputs] if self.long else [])

    def _spelt(self, ids: pa.ChunkedArray) -> dict[str, keys.Text]:
        if self.first_number != 1:
            ids = pc.add(ids.cast(pa.int64()), self.first_number - 1).cast(pa.string())
        count = len({piece for each in self.spellings.values() for piece in each if isinstance(piece, int)})
        parts = id_parts(ids, count - bool(self.long), self.long.outputs if self.long else ())
        return {name: spell(spelling, parts) for name, spelling in self.spellings.items()}

    def _kept(self) -> dict[str, keys.Text]:
        if self.kept is None:
            return self._spelt(self.ids)
        return dict(zip(self.kept.column_names, self.kept.columns, strict=True))

    def _framed(self, columns: dict[str, keys.Text]) -> pd.DataFrame:
        cells = {name: columns[name] for name in self.header if name in columns}
        frame = pd.DataFrame(
            {name: each.to_pandas() if isinstance(each, keys.Text) else each for name, each in cells.items()}
        )
        if not self.has_header or self.unnamed:
            frame.attrs["header"] = self.has_header and ["", *frame.columns[1:]]
        return frame

    def save(self, templates: Path, scratch: Path) -> str:
        """Store it under its content's key, which is returned."""
        layout = {
            name: getattr(self, name)
            for name in ("header", "spellings", "long", "has_header", "unnamed", "first_number")
        }
        layout["fields"] = list(map(asdict, self.fields))
        columns = {"id": self.ids} | {f"kept {name}": cells for name, cells in self._kept().items()}
        if self.long:
            columns["output"] = self.outputs
        draft = scratch / "template.parquet"
        pq.write_table(pa.table(columns, metadata={"layout": json.dumps(layout)}), draft)
        key = digest(file_digest(draft))
        with atomic(templates / f"{key}.parquet") as temporary:
            draft.replace(temporary)
        return key

    @classmethod
    def load(cls, templates: Path, key: str) -> "Template":
        """The template that `save` stored under `key`."""
        file = templates / f"{key}.parquet"
        if not is_whole(file):
            raise InputError(f"{file} is damaged or missing. Repeating its run writes it again.")
        table = pq.ParquetFile(file).read()
        layout = json.loads(table.schema.metadata[b"layout"])
        layout["fields"] = [Field(**field) for field in layout["fields"]]
        if "id_name" in layout:  # release 0.1.0 had one id column, spelt as in the test file
            layout["spellings"] = {layout.pop("id_name"): [0]}
            return cls(**layout, ids=table["id"])
        if layout["long"]:
            layout |= {"long": Long(*layout["long"]), "outputs": table["output"].to_numpy()}
        kept = {
            name: table[f"kept {name}"] for name in layout["header"] if f"kept {name}" in table.column_names
        }
        return cls(**layout, ids=table["id"], kept=pa.table(kept))


def id_parts(ids: pa.ChunkedArray, count: int, outputs: Sequence[str] = ()) -> list[keys.Text]:
    """The ids' `count` parts. With `outputs`, each id has a row for each, whose name is a further part."""
    parts = [ids]
    if count > 1:
        pieces = pc.split_pattern(ids, keys.JOINER, max_splits=count - 1)
        parts = [pc.list_element(pieces, position) for position in range(count)]
    if not outputs:
        return parts
    rows, names = np.divmod(np.arange(len(ids) * len(outputs)), len(outputs))
    return [*(part.take(rows) for part in parts), pa.chunked_array([pa.array(outputs).take(names)])]


def spell(spelling: Spelling, parts: Sequence[keys.Text]) -> keys.Text:
    """An id column's cells."""
    return keys.joined([parts[piece] if isinstance(piece, int) else piece for piece in spelling], "")


def write_csv(frame: pd.DataFrame, path: Path | TextIO) -> None:
    """Predictions as a leaderboard takes them, with a header unless their sample has none."""
    header = frame.attrs.get("header", True)
    frame.to_csv(path, index=False, header=header, lineterminator="\n", float_format="%.12g")


def id_mismatch(ids: pa.ChunkedArray, expected: pa.ChunkedArray) -> str | None:
    """How `ids` differ from the distinct ids `expected`, their order aside."""
    ids = ids.cast(expected.type)
    if ids.equals(expected):
        return None
    for verb, these, those in (("lacks", expected, ids), ("has unknown", ids, expected)):
        odd = these.filter(pc.invert(pc.is_in(these, those)))
        if len(odd):
            return f"{verb} ids ({len(odd)} of them: {listing(odd[:5].to_pylist())})"
    if len(ids) != len(expected):
        series = ids.to_pandas()
        return f"repeats the id {series[series.duplicated()].iloc[0]}"
    return None
