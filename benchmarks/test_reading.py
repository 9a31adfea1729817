"""A large CSV into Parquet, beside `pandas.read_csv` and `to_parquet`, each in a fresh process.

HARNESS_BENCH_CSV_MB sets the file's size (1,000 by default).
"""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

MEGABYTES = int(os.environ.get("HARNESS_BENCH_CSV_MB", "1000"))
CHUNK_ROWS = 100_000

HARNESS = """
from pathlib import Path
from harness.reading.ingest import read_dataset
from harness.reading.locate import locate
from harness.project.read_settings import ReadSettings
settings = ReadSettings(id="id", target="target")
data, out = map(Path, sys.argv[1:3])
rows = read_dataset(locate(data, settings, out), settings, out).train_rows
"""
PANDAS = """
import pandas
frame = pandas.read_csv(sys.argv[1])
frame.to_parquet(sys.argv[2] + "/pandas.parquet")
rows = len(frame)
"""
REPORT = """
import resource
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print([rows, round(peak)])
"""


def chunks():
    """Endless rows like a competition's: measurements, counts, categories, a date and some blanks."""
    random = np.random.default_rng(0)
    columns = {f"measure_{n}": random.normal(size=CHUNK_ROWS).round(4) for n in range(10)}
    columns |= {f"count_{n}": random.integers(0, 10 ** (n + 1), CHUNK_ROWS) for n in range(5)}
    for n in range(4):
        columns[f"category_{n}"] = random.choice([f"level{k}" for k in range(5 ** (n + 1))], CHUNK_ROWS)
    columns["when"] = np.datetime64("2020-01-01T00:00:00") + random.integers(0, 10**8, CHUNK_ROWS)
    columns["target"] = random.integers(0, 2, CHUNK_ROWS)
    columns["measure_0"][random.random(CHUNK_ROWS) < 0.1] = np.nan
    table = pa.Table.from_pandas(pd.DataFrame(columns))
    for start in range(0, sys.maxsize, CHUNK_ROWS):
        yield table.add_column(0, "id", pa.array(np.arange(start, start + CHUNK_ROWS)))


@pytest.fixture(scope="module")
def large_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "train.csv"
    rows = 0
    with path.open("wb") as stream:
        for table in chunks():
            options = pyarrow.csv.WriteOptions(include_header=not rows, quoting_style="none")
            pyarrow.csv.write_csv(table, stream, options)
            rows += len(table)
            if stream.tell() >= MEGABYTES * 10**6:
                break
    yield path, rows
    path.unlink()


def measure(benchmark, code, path, rows, directory):
    command = [sys.executable, "-c", f"import sys{code}{REPORT}", path, directory]
    output = benchmark.pedantic(subprocess.check_output, (command,), rounds=3)
    rows_read, benchmark.extra_info["peak_mb"] = json.loads(output)
    assert rows_read == rows


@pytest.mark.benchmark(group="read a large CSV")
@pytest.mark.parametrize("code", [HARNESS, PANDAS], ids=["harness", "pandas"])
def test_large_csv(benchmark, large_csv, code, tmp_path):
    measure(benchmark, code, *large_csv, tmp_path)


@pytest.mark.benchmark(group="read a large Parquet file")
def test_large_parquet(benchmark, tmp_path):
    path, tables, count = tmp_path / "large.parquet", chunks(), max(MEGABYTES // 100, 1)
    with pq.ParquetWriter(path, next(chunks()).schema) as writer:
        for _ in range(count):
            writer.write_table(pa.concat_tables(next(tables) for _ in range(10)))
    measure(benchmark, HARNESS, path, count * 10 * CHUNK_ROWS, tmp_path / "dataset")
