"""One file on its way through the reader: its batches, its evidence and the messages that cite it."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from harness.base.errors import InputError
from harness.reading.cells import Cells
from harness.reading.evidence import Evidence
from harness.reading.sources import Source

SHOWN = 5
TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class Batch:
    start: int
    rows: int
    columns: dict[str, Cells]


class Part:
    """`columns` maps the dataset's names to the file's; `evidence` has those whose type is in question."""

    def __init__(self, source: Source, columns: dict[str, str], evidence: dict[str, Evidence]) -> None:
        self.source = source
        self.columns = columns
        self.evidence = evidence
        self.rows = 0
        self._survey = self._surveyed()
        self._head: list[Batch] | None = None

    def look_ahead(self) -> None:
        """Gather the evidence of the first batch, which for most files is the only one."""
        first = next(self._survey, None)
        if first is None:
            raise InputError(f"{self.source.path} has no rows below its header.")
        self._head = [first]

    def batches(self) -> Iterator[Batch]:
        """Every batch. The first time through, the evidence is completed on the way."""
        if self._head is None:
            return self._read()
        head = self._head
        self._head = None
        return chain((head.pop() for _ in range(1)), self._survey)

    def expect_decimals(self, names: Iterable[str]) -> None:
        """Until it is closed, let the parser convert those of `names` whose spelling no longer matters."""
        self.source.decimals = frozenset(
            self.columns[name] for name in names if self.evidence[name].is_decimal
        )

    def close(self) -> None:
        self._survey.close()
        self.source.decimals = frozenset()

    def cite(self, name: str, pick: Callable[[Cells], pa.Array]) -> str:
        """The first few cells of a column that `pick` flags, each with its line."""
        return self.cite_rows(lambda batch: batch.columns[name].text, lambda batch: pick(batch.columns[name]))

    def cite_rows(self, shown: Callable[[Batch], pa.Array], pick: Callable[[Batch], pa.Array]) -> str:
        """The first few rows that `pick` flags, each with its value of `shown` and its line."""
        found: list[tuple[int, str | None]] = []
        with closing(self._read()) as batches:
            for batch in batches:
                rows = pc.indices_nonzero(pick(batch))[: SHOWN + 1].to_pylist()
                found += [(batch.start + row, shown(batch)[row].as_py()) for row in rows]
                if len(found) > SHOWN:
                    break
        places = self.source.places([row for row, _ in found[:SHOWN]]) if found else []
        cited = [
            place if value is None else f"{value[:40]!r} on {place}"
            for place, (_, value) in zip(places, found, strict=False)
        ]
        return ", ".join(cited) + (" and more" if len(found) > SHOWN else "")

    def _read(self) -> Generator[Batch, None, None]:
        start = 0
        totals = _TotalsWatch()
        with closing(_read_ahead(self.source.batches())) as batches:
            for batch in batches:
                if not batch.num_rows:
                    continue
                columns = {name: Cells(batch.column(header)) for name, header in self.columns.items()}
                totals.add(batch.column(0))
                yield Batch(start, batch.num_rows, columns)
                start += batch.num_rows
        if totals.found and start > 2:
            raise InputError(
                f"{self.source.path}, {self.source.places([start - 1])[0]} is a row of totals. Remove it."
            )

    def _surveyed(self) -> Generator[Batch, None, None]:
        with closing(self._read()) as batches:
            for batch in batches:
                for name, evidence in self.evidence.items():
                    evidence.add(batch.columns[name])
                self.rows += batch.rows
                yield batch


class _TotalsWatch:
    """Notices a last row that starts with "Total" when no other row does."""

    def __init__(self) -> None:
        self._count = 0
        self._last = False

    def add(self, first_column: pa.Array) -> None:
        if pa.types.is_string(first_column.type):
            is_total = pc.is_in(pc.ascii_lower(first_column), pa.array(TOTALS))
            self._count += is_total.true_count
            self._last = is_total[-1].as_py()

    @property
    def found(self) -> bool:
        return self._last and self._count == 1


def _read_ahead(batches: Generator[pa.RecordBatch, None, None]) -> Generator[pa.RecordBatch, None, None]:
    """Parse the next batch on another core while this one is converted."""
    with closing(batches), ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch
