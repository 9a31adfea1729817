"""The Spark engine beside plain PySpark, each as a whole process. Run with nothing else on the machine.

SPARK_BENCHMARK_SCALE multiplies the generated tables' rows. HARNESS_BENCH_TABLES names a folder with Kaggle's
files, laid out as for peers/compare.py.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xgboost
from tables import generated_table, report

HERE = Path(__file__).parent
TABLES = Path(os.environ.get("HARNESS_BENCH_TABLES", HERE.parents[1] / "shared" / "data")).resolve()
SCALE = float(os.environ.get("SPARK_BENCHMARK_SCALE", 1))
CHUNK_ROWS = 125_000
# Prints the run's record, with the peak memory of this process alone: not the JVM's, nor the workers'.
DRIVER = """
import json, resource, sys, harness
run = harness.run(**json.loads(sys.argv[1]))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps(run.to_dict() | {"driver_mb": peak}))
"""
MEMBERS = f"""
import sys
sys.path.append({str(HERE)!r})
from pyspark.ml.classification import LogisticRegression
from spark_rivals import members
from harness import Model, hookimpl

@hookimpl
def harness_models():
    models = [Model(name, each, None if name == "logistic" else "trees") for name, each in members().items()]
    return [*models, Model("final", LogisticRegression(), stacker=True)]
"""
BOOSTER = {"learning_rate": 0.3, "max_depth": 6, "max_bin": 128}  # as `spark_xgboost` has them
FIXED_ROUNDS = """
from xgboost.spark import SparkXGBClassifier
from harness import Model, hookimpl

@hookimpl
def harness_models():
    return [Model("fixed", SparkXGBClassifier(**{settings}), "trees")]
"""
SMALL_PORTFOLIO = """
from pyspark.ml.classification import LogisticRegression
from xgboost.spark import SparkXGBClassifier
from harness import Model, hookimpl

@hookimpl
def harness_models():
    booster = SparkXGBClassifier(n_estimators=20, max_depth=6, max_bin=64, verbose=False)
    return [Model("spark_xgboost", booster, "trees"), Model("spark_linear", LogisticRegression(maxIter=10))]
"""


def write_table(path, rows, columns, first_id):
    writer = None
    for start in range(first_id, first_id + rows, CHUNK_ROWS):
        chunk = generated_table(min(CHUNK_ROWS, first_id + rows - start), columns, seed=start)
        chunk["id"] += start
        table = pa.Table.from_pandas(chunk.drop(columns=["y"] if first_id else []), preserve_index=False)
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()


def write_competition(workspace, rows, columns, plugin="", settings=""):
    """A competition named "bench", with a test file a tenth as long as train."""
    rows = int(rows * SCALE)
    data = workspace / "competitions" / "bench" / "data"
    data.mkdir(parents=True)
    write_table(data / "train.parquet", rows, columns, 0)
    write_table(data / "test.parquet", rows // 10, columns, rows)
    (data.parent / "competition.toml").write_text(f'id = "id"\ntarget = "y"\nmetric = "auc"\n{settings}')
    (data.parent / "plugin.py").write_text(plugin)
    return workspace


def timed(command, workspace, **variables):
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"} | variables
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *command], cwd=workspace, env=environment, stdout=subprocess.PIPE, check=True
    )
    return time.perf_counter() - started, json.loads(done.stdout)


def harness_run(workspace, distributed=False, **options):
    """Telling the harness that it has 1.5 GB, or less for a small table, makes it distribute the table."""
    variables = {}
    if distributed:
        cells = pq.read_metadata(workspace / "competitions" / "bench" / "data" / "train.parquet")
        memory = min(1.5, cells.num_rows * cells.num_columns * 8 * 3 / 2**30)
        variables = {
            "HARNESS_MEMORY_GB": str(memory),
            "PYSPARK_SUBMIT_ARGS": "--conf spark.driver.memory=6g pyspark-shell",
        }
    seconds, run = timed(
        ["-c", DRIVER, json.dumps({"name": "bench", "engine": "spark"} | options)], workspace, **variables
    )
    assert [model["error"] for model in run["models"] if model["error"]] == []
    return run | {"seconds": seconds}


def rival_run(workspace, job):
    """It gets the folds of the harness's run, ready to read."""
    data, folder = workspace / "competitions" / "bench" / "data", workspace / "rival"
    folder.mkdir(exist_ok=True)
    roles = pd.read_parquet(next(workspace.glob(".harness/*/bench/plans/*/rows.parquet"))).filter(
        like="split"
    )
    folds = pa.array(roles.to_numpy().argmax(axis=1), pa.int32())
    pq.write_table(
        pq.read_table(data / "train.parquet").append_column("fold", folds),
        folder / "folds.parquet",
        CHUNK_ROWS,
    )
    shutil.copy(data / "test.parquet", folder)
    return timed([HERE / "spark_rivals.py", job, folder], workspace)


def rounds_to_reach(workspace, auc):
    """The fewest rounds at which BOOSTER passes `auc` on these folds. Found outside the timed run."""
    table = pd.read_parquet(workspace / "rival" / "folds.parquet")
    columns = table.drop(columns=["id", "y", "fold"])
    codes = {
        name: pd.factorize(columns[name], sort=True)[0] for name in columns.select_dtypes(exclude="number")
    }
    folds = [(np.flatnonzero(table.fold != fold), np.flatnonzero(table.fold == fold)) for fold in range(5)]
    matrix = xgboost.DMatrix(columns.assign(**codes), table.y)
    curve = xgboost.cv(BOOSTER | {"objective": "binary:logistic"}, matrix, 50, folds=folds, metrics="auc")
    return int(np.flatnonzero(curve["test-auc-mean"] > auc + 0.001)[0]) + 1


def test_a_stack_beside_plain_pyspark(benchmark, tmp_path):
    settings = 'models = ["logistic", "tree", "forest"]\nensemble = { method = "stack", stacker = "final" }'
    write_competition(tmp_path, rows=20_000, columns=20, plugin=MEMBERS, settings=settings)
    ours = benchmark.pedantic(harness_run, (tmp_path,), rounds=1)
    seconds, auc = rival_run(tmp_path, "stack")
    report(
        benchmark,
        ours=ours["seconds"],
        theirs=seconds,
        speed_up=seconds / ours["seconds"],
        ours_auc=ours["cv_score"],
        theirs_auc=auc,
    )
    assert ours["cv_score"] > auc - 0.01


def test_the_time_to_reach_gbts_score(benchmark, tmp_path):
    write_competition(tmp_path, rows=250_000, columns=20)
    default = harness_run(tmp_path, distributed=True)
    seconds, auc = rival_run(tmp_path, "gbt")
    rounds = rounds_to_reach(tmp_path, auc)
    shutil.rmtree(tmp_path / ".harness")
    plugin = FIXED_ROUNDS.format(settings=BOOSTER | {"n_estimators": rounds})
    (tmp_path / "competitions" / "bench" / "plugin.py").write_text(plugin)
    ours = benchmark.pedantic(harness_run, (tmp_path,), {"distributed": True, "models": ["fixed"]}, rounds=1)
    report(
        benchmark,
        gbt=seconds,
        gbt_auc=auc,
        rounds=rounds,
        ours=ours["seconds"],
        ours_auc=ours["cv_score"],
        speed_up=seconds / ours["seconds"],
        default=default["seconds"],
        default_auc=default["cv_score"],
    )
    assert min(ours["cv_score"], default["cv_score"]) > auc - 0.001


def test_ten_times_the_rows_on_spark(benchmark, tmp_path):
    common = {"columns": 40, "plugin": SMALL_PORTFOLIO, "settings": "cv = { holdout = 0.2 }"}
    small = write_competition(tmp_path / "small", rows=300_000, **common)
    large = write_competition(tmp_path / "large", rows=3_000_000, **common)
    try:
        one = harness_run(small, distributed=True)
        ten = benchmark.pedantic(harness_run, (large,), {"distributed": True}, rounds=1)
    finally:
        shutil.rmtree(large)
    report(
        benchmark,
        one=one["seconds"],
        ten=ten["seconds"],
        ratio=ten["seconds"] / one["seconds"],
        one_driver_mb=one["driver_mb"],
        ten_driver_mb=ten["driver_mb"],
    )
    assert ten["cv_score"] > one["cv_score"] - 0.01


@pytest.mark.skipif(not TABLES.is_dir(), reason="HARNESS_BENCH_TABLES names no folder with Kaggle's files")
def test_the_house_prices_recipe_in_full(benchmark, tmp_path):
    options = {"name": "house_prices", "recipe": "mllib", "data": str(TABLES / "house_prices")}
    run = benchmark.pedantic(harness_run, (tmp_path,), options, rounds=1)
    truth = pd.read_csv(TABLES / "house_prices.answers.csv").SalePrice
    rmsle = np.sqrt(np.mean((np.log1p(pd.read_csv(run["submission"]).SalePrice) - np.log1p(truth)) ** 2))
    scores = {model["name"]: model["cv_score"] for model in run["models"]}
    report(benchmark, seconds=run["seconds"], test_rmsle=rmsle, **scores)
    assert rmsle < 0.145
