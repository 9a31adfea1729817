"""Finding the links that `competition.toml` does not give."""

from functools import partial

from harness.project.link_settings import LinkSettings
from harness.task.structure.links.evidence import Match, folded
from harness.task.structure.links.keys import COVERED_BY_VALUES, MANY_KEYS, Pairing, is_balanced
from harness.task.structure.links.linker import Linker

COPY_SHARE = 0.9  # of the main files' columns
COPY_LEAST_COLUMNS = 5


def search(linker: Linker, tables: list[str]) -> dict[str, str]:
    """Link as many of `tables` as can be, the strongest link first. Returns why each other one is not."""
    unused = {table: reason for table in tables if (reason := _unfit(linker, table))}
    waiting = [table for table in tables if table not in unused]
    offers: dict[tuple[str, str | None], list[Match]] = {}
    while waiting:
        for table in waiting:
            for to in (None, *linker.tables.links):
                if (table, to) not in offers:
                    offers[table, to] = _matches(linker, table, to)
        possible = [(table, to) for (table, to), matches in offers.items() if matches and table in waiting]
        if not possible:
            break
        table, to = max(possible, key=lambda pair: _strength(offers[pair][0], is_direct=pair[1] is None))
        waiting.remove(table)
        matches = offers[table, to]
        keys = [linker.main_key(to, match.on) for match in matches]
        labels = [name for key in keys if key for name in linker.labels_in(table, key)]
        if labels:
            unused[table] = f"it holds the target, as {labels[0]!r}"
            continue
        for match in matches:
            name = table if len(matches) == 1 else f"{table}_by_{'_'.join(match.on)}"
            linker.add(name, LinkSettings(table=table, to=to, on=match.on))
    return unused | dict.fromkeys(waiting, "no key links it to both the training and the test rows")


def _strength(match: Match, is_direct: bool) -> tuple[bool, bool, int]:
    """Joins go first, since the dates that they bring can be the main rows' time."""
    is_sure = is_direct and (match.is_unique or match.keys >= MANY_KEYS)
    return is_sure, is_sure and match.is_unique, match.keys


def _matches(linker: Linker, table: str, to: str | None) -> list[Match]:
    parent = linker.tables.links[to] if to else None
    if parent and parent.name != next(n for n, e in linker.tables.links.items() if e.table == parent.table):
        return []  # a table with several links is gone through once
    pairing = Pairing(
        ours=linker.parent(to),
        our_name=parent.table if parent else "",
        theirs=linker.sample(table),
        their_name=table,
        measure=partial(linker.measure, table, to),
        time=linker.time,
    )
    matches = pairing.matches()
    if parent is None:
        return matches
    # Through a table of many rows, a key must not lead back to many: their product has no bound.
    is_joined = linker.tables.is_joined(parent)
    return [
        match
        for match in matches
        if match.is_unique or is_joined or (parent.many and pairing.ours.is_unique(list(match.on)))
        if _serves_both(linker, table, linker.main_key(to, match.on))
    ]


def _serves_both(linker: Linker, table: str, main_key: dict[str, str] | None) -> bool:
    """A table that lacks the test rows' keys is no better for being reached through another."""
    return main_key is None or is_balanced(linker.measure(table, None, main_key))


def _unfit(linker: Linker, table: str) -> str | None:
    target = linker.target_in(table)
    if target:
        return f"it holds the target, {target!r}"
    dataset = linker.dataset
    theirs = set(map(folded, dataset.table_kinds[table]))
    ours = {folded(name) for name, kind in linker.tables.main.items() if kind != "id"}
    adds_nothing = theirs <= set(map(folded, [*dataset.kinds, *dataset.aside]))
    shared = len(ours & theirs)
    is_wide_copy = shared >= max(COPY_LEAST_COLUMNS, COPY_SHARE * len(ours))
    if is_wide_copy or (adds_nothing and shared == len(ours) > 0):
        return "it has the columns of the main files"
    return "it repeats the training rows" if _repeats_train(linker, table) else None


def _repeats_train(linker: Linker, table: str) -> bool:
    """Whether it has training rows and no test rows, told by a column that names them and by another."""
    ours = linker.main
    theirs = linker.sample(table)
    names = {folded(name): name for name in theirs.kinds}
    shared = {
        name: names[folded(name)]
        for name, kind in ours.kinds.items()
        if folded(name) in names and ours.frame[name].notna().all()
        if (kind == "date") == (theirs.kinds[names[folded(name)]] == "date")
    }
    naming = [name for name in shared if ours.kinds[name] != "date" and ours.is_unique([name])]
    if not naming or len(shared) < 2:
        return False
    compared = list(dict.fromkeys([naming[0], *shared]))[:COPY_LEAST_COLUMNS]
    match = linker.measure(table, None, {name: shared[name] for name in compared})
    return match.is_unique and match.covered >= COVERED_BY_VALUES and not is_balanced(match)
