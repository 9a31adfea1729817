"""A scikit-learn tree as text. Unlike `export_text`, it names a category's levels and not their codes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.base.errors import listing
from harness.commands.report.bins import BLANK, OTHER
from harness.commands.report.blocks import clipped, counted, percent, short
from harness.features.views import Dense, View

MAX_DEPTH = 6
SHOWN_LEVELS = 4


def printed_tree(tree: Any, names: list[str], classes: list[str], view: View | None) -> str:
    """`view` made the tree's inputs; None if a pipeline changed them on the way."""

    def outcome(node: int) -> str:
        value = tree.value[node, 0]
        rows = counted(tree.n_node_samples[node], "row")
        if len(value) == 1:
            return f"{short(value[0], 4)} ({rows})"
        return f"{classes[value.argmax()]} ({percent(value.max() / value.sum())} of {rows})"

    def lines(node: int, depth: int) -> Iterator[str]:
        children = tree.children_left[node], tree.children_right[node]
        conditions = _conditions(names[tree.feature[node]], tree.threshold[node], view)
        for child, condition in zip(children, conditions, strict=True):
            line = "│  " * depth + condition
            if tree.children_left[child] < 0:
                yield f"{line} → {outcome(child)}"
            elif depth + 1 == MAX_DEPTH:
                yield f"{line} → {outcome(child)}, split further"
            else:
                yield line
                yield from lines(child, depth + 1)

    return "\n".join(lines(0, 0)) if tree.node_count > 1 else outcome(0)


def _conditions(name: str, threshold: float, view: View | None) -> tuple[str, str]:
    """For the left branch and the right one."""
    if np.isinf(threshold):
        return f"{name} is not blank", f"{name} is blank"
    levels = getattr(view, "levels_", {}).get(name)
    if levels is not None:
        spelt = [*(clipped(level, 24) for level in levels.to_pylist()), OTHER, BLANK]
        left = spelt[: int(threshold) + 1]
        right = spelt[int(threshold) + 1 :]
        right = right[:-2] or right  # unknown and blank values follow the last level
        return f"{name} is {listing(left, SHOWN_LEVELS)}", f"{name} is {listing(right, SHOWN_LEVELS)}"
    if isinstance(view, Dense) and name in view.numbers_:
        name = f"standardised {name}"
    return f"{name} ≤ {short(threshold, 5)}", f"{name} > {short(threshold, 5)}"
