"""A time in any notation as a date inside a query."""

from typing import Any

import pyarrow as pa

from harness.frames.queries import Database, Query, select
from harness.reading.dataset import Kind
from harness.task.structure.links.notations import UNIX, as_dates


def with_date(
    database: Database, rows: Query, label: Any, kind: Kind, notation: str | None, *, to: Any, last: bool
) -> Query:
    """`rows` with the column `to`: the first moment of the period in `label`, or the `last`."""
    if notation is None:
        return select(rows.columns() | {to: rows[label]}, rows)
    if notation in UNIX:
        return select(rows.columns() | {to: f"{rows[label]} * {UNIX[notation]:e}"}, rows)
    different = select({label: rows[label]}, f"{rows} WHERE {rows[label]} IS NOT NULL", [rows[label]])
    values = database.fetch(different).column(0)
    dates = pa.array(as_dates(values.to_pandas(), notation, last), pa.timestamp("us"))
    table = pa.table({"value": values, "date": dates.cast(pa.int64()).cast(pa.float64(), safe=False)})
    known = database.load(table, {"value": kind, "date": "number"})
    source = f"{rows} LEFT JOIN {known} ON {rows[label]} = {known['value']}"
    return select(rows.columns() | {to: known["date"]}, source)
