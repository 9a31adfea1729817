"""The shape that a submission must have: writing a file in it, and checking any file against it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from harness.base.errors import InputError, listing
from harness.base.files import atomic, digest, file_digest
from harness.reading.text import read_text
from harness.task.labels import parse_numbers
from harness.task.task import class_probabilities


@dataclass(frozen=True)
class Field:
    """One column of predictions."""

    name: str
    holds: Literal["value", "probability", "label", "ordinal", "ranking"]
    target: int
    labels: list[str]  # the classes as the submission spells them
    position: int = 0  # the class whose probability it holds

    def cells(self, finished: np.ndarray) -> np.ndarray | list[str]:
        if self.holds == "value":
            return finished
        if self.holds == "probability":
            return class_probabilities(finished.reshape(len(finished), -1))[:, self.position]
        spelt = np.array(self.labels, object)[finished]
        return [" ".join(row) for row in spelt] if self.holds == "ranking" else spelt

    def wrong(self, cells: pa.ChunkedArray) -> np.ndarray:
        if self.holds == "ranking":
            return cells.is_null().to_numpy()
        if self.holds in ("label", "ordinal"):
            return ~pc.is_in(cells, pa.array(self.labels)).to_numpy()
        values = parse_numbers(cells)
        return ~np.isfinite(values) | ((self.holds == "probability") & ((values < 0) | (values > 1)))

    @property
    def expected(self) -> str:
        described = {"value": "a number", "probability": "a probability", "ranking": "a list of classes"}
        return described.get(self.holds, f"one of {listing(self.labels, 10)}")


@dataclass(frozen=True)
class Template:
    header: list[str]
    id_name: str
    fields: list[Field]
    ids: pa.ChunkedArray  # in the sample's order

    def frame(self, ids: pa.ChunkedArray, finished: list[np.ndarray]) -> pd.DataFrame:
        """Predictions for the rows `ids`, in the submission's columns."""
        columns = {field.name: field.cells(finished[field.target]) for field in self.fields}
        return pd.DataFrame({self.id_name: ids.to_pandas(), **columns})[self.header]

    def write(self, path: Path, ids: pa.ChunkedArray, finished: list[np.ndarray]) -> None:
        order = pc.index_in(self.ids, ids).to_numpy()
        write_csv(self.frame(self.ids, [values[order] for values in finished]), path)

    def check(self, path: Path) -> int:
        """The number of rows in the submission at `path`; an `InputError` names its first fault."""
        table = read_text(path, self.header)
        if sorted(table.column_names) != sorted(self.header):
            raise InputError(
                f"{path} has the columns {listing(table.column_names, 12)}, not {listing(self.header, 12)}."
            )
        ids = table[self.id_name]
        if fault := id_mismatch(ids, self.ids):
            raise InputError(f"{path} does not match the sample: it {fault}.")
        for field in self.fields:
            if (wrong := field.wrong(table[field.name])).any():
                row = int(wrong.argmax())
                cell = table[field.name][row].as_py()
                raise InputError(
                    f"{path}: {field.name!r} is {'blank' if cell is None else repr(cell)} "
                    f"at id {ids[row].as_py()}; it must be {field.expected}."
                )
        return len(table)

    def save(self, templates: Path, scratch: Path) -> str:
        """Store it under its content's key, which is returned."""
        layout = {"header": self.header, "id_name": self.id_name, "fields": list(map(asdict, self.fields))}
        draft = scratch / "template.parquet"
        pq.write_table(pa.table({"id": self.ids}, metadata={"layout": json.dumps(layout)}), draft)
        key = digest(file_digest(draft))
        with atomic(templates / f"{key}.parquet") as temporary:
            draft.replace(temporary)
        return key

    @classmethod
    def load(cls, templates: Path, key: str) -> "Template":
        table = pq.ParquetFile(templates / f"{key}.parquet").read()
        layout = json.loads(table.schema.metadata[b"layout"])
        return cls(
            layout["header"], layout["id_name"], [Field(**field) for field in layout["fields"]], table["id"]
        )


def write_csv(frame: pd.DataFrame, path: Path | TextIO) -> None:
    frame.to_csv(path, index=False, lineterminator="\n", float_format="%.12g")


def id_mismatch(ids: pa.ChunkedArray, expected: pa.ChunkedArray) -> str | None:
    """How `ids` differ from the distinct ids `expected`, their order aside."""
    ids = ids.cast(expected.type)
    if ids.equals(expected):
        return None
    for verb, these, those in (("lacks", expected, ids), ("has unknown", ids, expected)):
        if len(odd := these.filter(pc.invert(pc.is_in(these, those)))):
            return f"{verb} ids ({len(odd)} of them: {listing(odd[:5].to_pylist())})"
    if len(ids) != len(expected):
        series = ids.to_pandas()
        return f"repeats the id {series[series.duplicated()].iloc[0]}"
    return None
