"""Choosing the columns on which one table links to another."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

from harness.task.structure.links.evidence import KEY_NAME, Match, Sample, folded

# Shares of the rows that must find a side row.
COVERED_BY_NAME = 0.01
COVERED_BY_VALUES = 0.5
LEAST_BALANCE = 0.2  # a table that serves train and not test, or the reverse, would mislead the folds

FEW_KEYS = 3  # fewer are a flag
MANY_KEYS = 20
MAX_MEASURED = 12
MAX_KEY_COLUMNS = 4
SPARSE = 0.2  # the share of their span that numbers may fill and still tell a key by its values
HISTORY_ROWS_PER_KEY = 3

BY_VALUES, SAME_NAME, TABLE_NAME = range(3)  # how well two columns' names agree
GENERIC = ("id", "key", "code", "no", "number", "name")


@dataclass(frozen=True)
class Pairing:
    """The rows linked to, the side table, and the way to try a key on the whole of it."""

    ours: Sample
    our_name: str  # empty for the main rows
    theirs: Sample
    their_name: str
    measure: Callable[[dict[str, str]], Match]
    time: str | None = None  # our time column, which may hold numbers

    def matches(self) -> list[Match]:
        """The keys worth linking on, best first."""
        singles = self._singles()
        dated = [match for match in singles if self._is_dated(match)]
        plain = [match for match in singles if not self._is_dated(match) and match.keys >= FEW_KEYS]
        unique = [match for match in singles if match.is_unique and not self._is_dated(match)]
        if unique and (unique[0] in plain or not plain):
            return self._alike(unique)
        combined = self._combined(singles)
        if combined:
            return [combined]
        dated = [m for m in dated if is_balanced(m) and (not plain or m.covered >= COVERED_BY_VALUES)]
        calendars = [match for match in dated if match.is_unique]
        if calendars:
            return calendars[:1]
        return self._grouping(plain) if plain else dated[:1]

    def _is_dated(self, match: Match) -> bool:
        return any(self.ours.kinds[name] == "date" or name == self.time for name in match.on)

    def _naming(self, ours: str, theirs: str) -> int:
        if _refers(ours, self.their_name, theirs) or _refers(theirs, self.our_name, ours):
            return TABLE_NAME
        return SAME_NAME if folded(ours) == folded(theirs) else BY_VALUES

    def _could_match(self, ours: str, theirs: str) -> bool:
        is_date = self.ours.kinds[ours] == "date"
        if is_date != (self.theirs.kinds[theirs] == "date"):
            return False
        if self._naming(ours, theirs) != BY_VALUES:
            return True
        first = self.ours.plain_keys[ours]
        second = self.theirs.plain_keys[theirs]
        if min(len(first), len(second)) < FEW_KEYS or first.isdisjoint(second):
            return False
        return is_date or _are_telling(first, second) or _share_a_word(ours, theirs)

    def _singles(self) -> list[Match]:
        """Single columns that match, by name first and then by how many keys they have."""
        pairs = [(a, b) for a in self.ours.keys for b in self.theirs.keys if self._could_match(a, b)]
        pairs.sort(key=lambda pair: (-self._naming(*pair), -len(self.ours.keys[pair[0]])))
        found: list[Match] = []
        namings: dict[str, int] = {}  # of each side column's best match
        for ours, theirs in pairs[:MAX_MEASURED]:
            naming = self._naming(ours, theirs)
            if naming < namings.get(theirs, BY_VALUES):
                continue
            match = self.measure({ours: theirs})
            is_weak = naming == BY_VALUES or (naming == SAME_NAME and self._only_counts(theirs))
            least = COVERED_BY_VALUES if is_weak else COVERED_BY_NAME
            if self._is_dated(match) or (match.covered >= least and is_balanced(match)):
                found.append(match)
                namings[theirs] = naming
        found = [match for match in found if match.covered >= COVERED_BY_NAME]
        return [match for match in found if not self._is_coincidence(match, found)]

    def _only_counts(self, theirs: str) -> bool:
        """Whether their column is an `id` that numbers the rows, as any table's might."""
        values = self.theirs.plain_keys[theirs]
        is_counting = values <= set(map(str, range(len(values) + 1)))
        return folded(theirs) in GENERIC and is_counting and self.theirs.is_unique([theirs])

    def _is_coincidence(self, match: Match, others: list[Match]) -> bool:
        """Two tables' own row numbers meet by chance: rows that they pair disagree about a real key."""
        if not match.is_unique or not self.ours.is_unique(list(match.on)) or self._is_dated(match):
            return False
        ((ours, theirs),) = match.on.items()
        if folded(theirs) not in GENERIC:
            return False
        rivals = [m for m in others if m.keys >= MANY_KEYS and self._looks_like_key(m) and ours not in m.on]
        return any(self.measure(match.on | rival.on).covered < match.covered / 2 for rival in rivals[:1])

    def _looks_like_key(self, match: Match) -> bool:
        (name,) = match.on
        return self.ours.kinds[name] in ("category", "id") or bool(KEY_NAME.search(name))

    def _alike(self, matches: list[Match]) -> list[Match]:
        """The first, and other columns that refer to the same one, as a home and an away team do."""
        return [match for match in matches if list(match.on.values()) == list(matches[0].on.values())]

    def _combined(self, singles: list[Match]) -> Match | None:
        """The fewest columns that together give most rows one side row."""
        for size in range(2, MAX_KEY_COLUMNS + 1):
            for parts in combinations(singles[: MAX_KEY_COLUMNS + 1], size):
                on = {ours: theirs for part in parts for ours, theirs in part.on.items()}
                if len(set(on.values())) < size or not self.theirs.is_unique(list(on.values())):
                    continue
                undated = [part for part in parts if not self._is_dated(part)]
                match = self.measure(on)
                least = COVERED_BY_VALUES * min((part.covered for part in undated), default=1)
                if match.is_unique and match.covered >= least and is_balanced(match):
                    is_history = self._is_dated(match) and any(map(_is_history, undated))
                    return None if is_history else match
        return None

    def _grouping(self, singles: list[Match]) -> list[Match]:
        """The key with the most values; and a second one, alone and with the first, as user and item are."""
        first, *others = sorted(singles, key=lambda match: -match.keys)
        for second in others:
            if second.keys >= MANY_KEYS and self._looks_like_key(second):
                on = first.on | second.on
                if len(set(on.values())) < 2:
                    return [first, second]
                both = self.measure(on)
                is_new = both.keys > first.keys and both.covered >= LEAST_BALANCE * first.covered
                return [first, second, both] if is_new and is_balanced(both) else [first, second]
        return [first]


def is_balanced(match: Match) -> bool:
    """Whether training and test rows find side rows about as often."""
    low, high = sorted([match.covered, match.covered_in_test])
    return low >= LEAST_BALANCE * high


def _is_history(match: Match) -> bool:
    """Whether a main row or two face many dated rows of their key: their past, not a calendar of facts."""
    return match.own_rows_per_key < HISTORY_ROWS_PER_KEY <= match.rows_per_key / match.own_rows_per_key


def _refers(column: str, table: str, key: str) -> bool:
    """As `store_id` or `store` refers to the `id` of `stores`."""
    thing = folded(column).removesuffix(folded(key))
    return folded(key) in GENERIC and len(thing) > 2 and folded(table).startswith(thing.removesuffix("y"))


def _share_a_word(first: str, second: str) -> bool:
    """As `home_team_id` and `team_id` do, or `customer` and `customer_id`."""
    short, long = sorted([folded(first), folded(second)], key=len)
    if len(short) < 3 or short in GENERIC:
        return False
    return long.endswith(short) or long.removeprefix(short) in GENERIC


def _are_telling(first: frozenset[str], second: frozenset[str]) -> bool:
    """Whether shared values are no accident. Any two columns that count from 1 share theirs."""
    shared = first & second
    numbers = [int(value) for value in shared if value.isascii() and value.isdecimal() and len(value) < 30]
    if len(numbers) * 2 < len(shared):
        return not all(value.removeprefix("-").isdecimal() for value in shared)
    span = max(numbers) - min(numbers) + 1
    is_sparse = max(len(first), len(second)) < SPARSE * span
    return len(numbers) >= MANY_KEYS and is_sparse and 2 * len(shared) > min(len(first), len(second))
