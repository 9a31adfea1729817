"""Lengths of time: 2h 50m, 1 day 3 hours, PT1H30M, 1:05:30."""

import re
from dataclasses import dataclass
from typing import Self

import pandas as pd

DAY = 24 * 60
SPELLINGS = {
    "ms": 1 / 60_000,
    "s sec secs second seconds": 1 / 60,
    "m min mins minute minutes": 1,
    "h hr hrs hour hours": 60,
    "d day days": DAY,
    "w wk wks week weeks": 7 * DAY,
    "mo mos mon month months": 365.25 / 12 * DAY,
    "y yr yrs year years": 365.25 * DAY,
}
MINUTES = {word: minutes for words, minutes in SPELLINGS.items() for word in words.split()}
PIECE = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+)\.?(?:,? ?and |,? ?)")
CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
ISO = re.compile(r"p(\d+[ywd])*(t(\d+(\.\d+)?[hms])+)?")
FITTING_SHARE = 0.9
LEAST_LENGTHS = 4


@dataclass(frozen=True)
class Durations:
    @classmethod
    def of(cls, cells: pd.Series) -> Self | None:
        """None unless nearly all of `cells` are durations. With one unit throughout, they are amounts."""
        pieces = [_pieces(cell) for cell in cells.drop_duplicates()]
        fitting = [each for each in pieces if each]
        units = {unit for each in fitting for _, unit in each}
        is_mostly = len(fitting) >= max(LEAST_LENGTHS, FITTING_SHARE * len(pieces) - 1)
        return cls() if is_mostly and len(units) > 1 else None

    def read(self, cells: pd.Series) -> pd.DataFrame:
        pieces = map(_pieces, cells)
        minutes = [sum(count * unit for count, unit in each) if each else None for each in pieces]
        return pd.DataFrame({"minutes": minutes}, cells.index, dtype=float)


def _pieces(cell: str) -> list[tuple[float, float]]:
    """Each number with its unit in minutes; none unless the whole cell is a duration."""
    text = cell.casefold()
    clock = CLOCK.fullmatch(text)
    if clock:
        units = (DAY, 60, 1, 1 / 60)
        return [(float(count), unit) for count, unit in zip(clock.groups(), units, strict=True) if count]
    if ISO.fullmatch(text):
        text = text[1:].replace("t", "")
    pieces = []
    position = 0
    while position < len(text):
        piece = PIECE.match(text, position)
        if piece is None or piece[2] not in MINUTES:
            return []
        pieces.append((float(piece[1]), MINUTES[piece[2]]))
        position = piece.end()
    return pieces
