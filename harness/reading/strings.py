"""Quick looks at a column of strings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def string_bytes(column: pa.Array) -> np.ndarray:
    """All of a string column's bytes, as signed numbers: one scan of them often saves a slower kernel."""
    _, offsets, content = column.buffers()
    if content is None or not len(column):
        return np.empty(0, np.int8)
    bounds = np.frombuffer(offsets, np.int32, len(column) + 1, column.offset * 4)
    return np.frombuffer(content, np.int8)[bounds[0] : bounds[-1]]


def trimmed(column: pa.Array) -> pa.Array:
    """Without the spaces around each value, and null where nothing is left."""
    content = string_bytes(column)
    if content.size and content.min() <= ord(" "):  # bytes beyond ASCII are negative
        return without_blanks(pc.utf8_trim_whitespace(column))
    return column


def without_blanks(column: pa.Array) -> pa.Array:
    """With null for each empty string."""
    blank = pc.equal(column, "")
    return pc.if_else(blank, None, column) if blank.true_count else column
