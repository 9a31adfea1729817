"""The errors that the command line shows as one plain message."""

from collections.abc import Iterable
from difflib import get_close_matches


class HarnessError(Exception):
    """A failure whose message says all that the user needs."""

    exit_code = 1


class InputError(HarnessError):
    """The user's files, settings or plugins are at fault."""

    exit_code = 2


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence offering the known name nearest to `name`, or else the first few of them."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Known: {listing(sorted(by_folded.values()), 30) or 'none'}."


def listing(items: Iterable[object], limit: int = 5) -> str:
    """The first `limit` items, and how many follow."""
    shown = list(items)
    more = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(map(str, shown[:limit])) + more


def describe(error: BaseException) -> str:
    """An exception on one line."""
    text = " ".join(str(error).split())[:600]
    return text if isinstance(error, HarnessError) else f"{type(error).__name__}: {text}"
