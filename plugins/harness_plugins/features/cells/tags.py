"""Lists in a cell: {wifi,pool}, ['red', 'green'], Action|Drama."""

from collections import Counter, defaultdict

# ruff: noqa: RUF001
from dataclasses import dataclass
from typing import Self

import pandas as pd
from sklearn.preprocessing import MultiLabelBinarizer

SEPARATORS = "|;,、，"
WRAPPING = " \t\"'[]{}()"
MOST_TAGS = 60
LEAST_ROWS = 3  # that have a tag, for it to get a column
LIST_SHARE = 0.1  # of the cells have several members
COMMON_SHARE = 0.4  # of all mentions are of the tags that get a column
MOVING_SHARE = 0.3  # of those tags stand at different places in their lists


@dataclass(frozen=True)
class Tags:
    separator: str
    tags: tuple[str, ...]

    @classmethod
    def of(cls, cells: pd.Series) -> Self | None:
        """None unless `cells` list members of one vocabulary, which prose and "town, country" do not."""
        for separator in SEPARATORS:
            if cells.str.contains(separator, regex=False).mean() < LIST_SHARE:
                continue
            lists = [_members(cell, separator) for cell in cells]
            mentions = Counter(member for members in lists for member in members)
            ranked = sorted(mentions, key=lambda member: (-mentions[member], member))[:MOST_TAGS]
            tags = [tag for tag in ranked if mentions[tag] >= LEAST_ROWS]
            is_shared = sum(mentions[tag] for tag in tags) >= COMMON_SHARE * mentions.total()
            if len(tags) > 1 and is_shared and _moving(lists, tags) >= MOVING_SHARE * len(tags):
                return cls(separator, tuple(tags))
        return None

    def read(self, cells: pd.Series) -> pd.DataFrame:
        lists = [_members(cell, self.separator) for cell in cells]
        known = set(self.tags)
        flags = MultiLabelBinarizer(classes=self.tags).fit_transform(map(known.intersection, lists))
        made = pd.DataFrame(flags, cells.index, [f"has_{tag}" for tag in self.tags])
        return made.assign(tags=list(map(len, lists))).astype(float)


def _members(cell: str, separator: str) -> list[str]:
    members = (piece.strip(WRAPPING) for piece in cell.split(separator))
    return list(dict.fromkeys(filter(None, members)))


def _moving(lists: list[list[str]], tags: list[str]) -> int:
    places = defaultdict(set)
    for members in lists:
        for place, member in enumerate(members):
            places[member].add(place)
    return sum(len(places[tag]) > 1 for tag in tags)
