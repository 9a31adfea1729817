"""How each column of a file becomes a column of the dataset."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError
from harness.project.read_settings import ReadSettings
from harness.reading.cells import Cells
from harness.reading.dataset import Kind
from harness.reading.header import match_names
from harness.reading.parts import Batch, Part
from harness.reading.schema import FEW_STRAYS, Choice, choose_date, choose_number, decimal_mark
from harness.reading.spellings import COMMA, NUMBER_SPELLINGS, POINT, TIMESTAMP

STORED: dict[Kind, pa.DataType] = {"number": pa.float64(), "date": TIMESTAMP}


@dataclass(frozen=True)
class Conversion:
    """Two equal ones write the same Parquet."""

    types: dict[str, pa.DataType]
    spellings: dict[str, str]  # of the number and date columns that the file has
    target_marks: dict[str, str]  # the decimal mark of each numeric target that needs respelling
    doubts: dict[str, Choice] = field(compare=False)

    @property
    def short_years(self) -> list[str]:
        """The columns whose years have two digits."""
        return [name for name, spelling in self.spellings.items() if "%y" in spelling]

    def convert(self, batch: Batch) -> dict[str, pa.Array]:
        return {name: self._column(name, batch) for name in self.types}

    def _column(self, name: str, batch: Batch) -> pa.Array:
        cells = batch.columns.get(name)
        if cells is None:
            return pa.nulls(batch.rows, self.types[name])
        if name in self.target_marks:
            return cells.respelt(self.target_marks[name])
        return cells.read(self.spellings[name]) if name in self.spellings else cells.text


@dataclass(frozen=True)
class Habits:
    """How the competition's other files are written. They settle what one file leaves open."""

    mark: str | None
    dates: Mapping[str, Sequence[Sequence[str]]]  # column -> the formats that fit it, in each file

    @classmethod
    def of(cls, parts: Sequence[Part]) -> "Habits":
        dates: dict[str, list[list[str]]] = {}
        for part in parts:
            for name, evidence in part.evidence.items():
                fitting = evidence.complete(evidence.date_formats)
                if fitting:
                    dates.setdefault(name, []).append(fitting)
        return cls(decimal_mark(evidence for part in parts for evidence in part.evidence.values()), dates)


def make_conversion(
    part: Part, kinds: Mapping[str, Kind], targets: Sequence[str], settings: ReadSettings, habits: Habits
) -> Conversion:
    separator = part.source.separator
    mark = decimal_mark(part.evidence.values()) or settings.decimal
    mark = mark or (POINT if separator == COMMA else habits.mark)
    choices: dict[str, Choice] = {}
    for name, evidence in part.evidence.items():
        if kinds.get(name) == "date":
            choices[name] = choose_date(evidence, habits.dates.get(name, ()))
        elif kinds.get(name) == "number":
            choices[name] = choose_number(evidence, mark, separator)
    spellings = {name: choice.spelling for name, choice in choices.items()}
    target_marks = {}
    for name in targets:
        if name in part.evidence and part.evidence[name].marks:
            choice = choose_number(part.evidence[name], mark, separator)
            # A target that is not all numbers may be classes, whose spelling must stay.
            if choice.doubt != "misfits":
                choices[name] = choice
                if choice.spelling == COMMA or COMMA in part.evidence[name].marks:
                    target_marks[name] = choice.spelling
    types = {name: STORED.get(kind, pa.string()) for name, kind in kinds.items()}
    doubts = {name: choice for name, choice in choices.items() if choice.doubt}
    return Conversion(types | dict.fromkeys(targets, pa.string()), spellings, target_marks, doubts)


def settle_doubts(
    part: Part, conversion: Conversion, settings: ReadSettings, retypable: bool = True
) -> list[str]:
    """Raise for the first column that cannot be read safely. Returns notes on the losses the user allowed."""
    declared = match_names(conversion.doubts, list(settings.types))
    notes = []
    for name, choice in conversion.doubts.items():
        where = f"{part.source.path}: column {name!r}"
        if choice.doubt == "ambiguous":
            ambiguity = _ambiguity(part, name, choice)
            if ambiguity:
                raise InputError(f"{where} {ambiguity}")
            continue
        evidence = part.evidence[name]
        kind = "number" if choice.spelling in NUMBER_SPELLINGS else "date"
        lost = evidence.present - evidence.fits[choice.spelling]
        cited = part.cite(name, partial(Cells.misfits, spelling=choice.spelling))
        expected = "numbers" if kind == "number" else f"dates written as {choice.spelling}"
        problem = f"{where} should hold {expected}, but has {cited}."
        # A declared type turns words into missing values, but never numbers or dates in another spelling.
        only_words = lost <= evidence.word_count and (lost < evidence.present or lost <= FEW_STRAYS)
        if name in declared and only_words:
            notes.append(f"{problem} {lost:,} such value{' is' if lost == 1 else 's are'} read as missing.")
        else:
            raise InputError(f"{problem} {_remedy(name, kind, only_words, retypable)}")
    return notes


def _remedy(name: str, kind: str, only_words: bool, retypable: bool) -> str:
    if not retypable:
        return "Correct those cells or leave them blank."
    key = _toml_key(name)
    options = [f'[types] {key} = "{kind}" to read them as missing'] if only_words else []
    if kind == "date" and not only_words:
        options.append(f"[date_formats] {key} to the format that they all have")
    options.append(f'[types] {key} = "category" to keep every value as written')
    return f"Correct those cells, or in competition.toml set {', or '.join(options)}."


def _ambiguity(part: Part, name: str, choice: Choice) -> str | None:
    """None if the rival spellings agree on every value, as they do on 01/01/2020."""
    first, *others = choice.rivals

    def differs(cells: Cells) -> pa.Array:
        return reduce(pc.or_, (pc.not_equal(cells.read(first), cells.read(other)) for other in others))

    cited = part.cite(name, differs)
    if not cited:
        return None
    if first in NUMBER_SPELLINGS:
        return (
            f"has {cited}, where the mark may stand for decimals or for thousands. "
            'Name the decimal mark in competition.toml: decimal = "." or decimal = ",".'
        )
    return (
        f"has dates that fit {' and '.join(choice.rivals)} alike: {cited}. "
        f'Name the right format in competition.toml, such as [date_formats] {_toml_key(name)} = "{first}".'
    )


def _toml_key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else json.dumps(name, ensure_ascii=False)
