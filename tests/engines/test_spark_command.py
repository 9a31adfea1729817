"""Spark from the command line: each of these is a process of its own."""

import io
import json
import os
import socket
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sparking import needs_java, store_of

DESCRIBE = """
import pickle, sys
from pyspark import SparkContext
print(*pickle.loads(open(sys.argv[1], "rb").read()).summary, SparkContext._gateway)
"""


@needs_java
def test_a_run_is_quiet_and_another_process_predicts_with_its_models(toy):
    toy.create(models=["spark_xgboost", "spark_tree"], cv={"holdout": 0.4}, ensemble={"method": "stack"})
    done = toy.cli("run", "toy", "--engine", "spark", "--preset", "quick", "--json")
    assert sorted(done.stderr.splitlines())[:2] == ["spark_tree: trained", "spark_xgboost: trained"]
    assert all(line.endswith(": trained") for line in done.stderr.splitlines())
    run = json.loads(done.stdout)
    assert {entry.name for entry in toy.workspace.iterdir()} == {".harness", "competitions", "submissions"}
    predicted = toy.cli("predict", "toy", toy.data / "test.csv")
    assert predicted.stderr == ""
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(predicted.stdout)), pd.read_csv(run["submission"]), atol=1e-6
    )
    store = store_of(toy.workspace)
    key = json.loads((store.trials / run["models"][1]["trial"] / "trial.json").read_text())["fold_models"][0][
        0
    ]
    described = subprocess.run(
        [sys.executable, "-c", DESCRIBE, store.models / key], capture_output=True, text=True
    )
    assert described.stdout.split() == ["importances", "tree", "None"]


@pytest.mark.parametrize("banner", [None, 'openjdk version "11.0.2"', 'java version "1.8.0_202"'])
def test_without_a_recent_java_the_message_says_how_to_install_it(toy, banner):
    java = toy.workspace / "jdk" / "bin" / "java"
    java.parent.mkdir(parents=True)
    if banner:
        java.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
        java.chmod(0o755)
    done = toy.create().cli(
        "run", "toy", "--engine", "spark", env=os.environ | {"JAVA_HOME": str(java.parent.parent)}
    )
    assert done.returncode == 2 and "Java 17" in done.stderr and "install" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_the_local_engine_needs_neither_java_nor_pyspark(toy):
    script = "import harness, sys; harness.run('toy'); assert not {'pyspark', 'py4j'} & set(sys.modules)"
    environment = os.environ | {"JAVA_HOME": str(toy.workspace)}
    subprocess.run([sys.executable, "-c", script], cwd=toy.create().workspace, env=environment, check=True)


@needs_java
def test_an_absent_master_is_refused_at_once(toy):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        done = toy.create().cli("run", "toy", "--master", f"spark://127.0.0.1:{unanswered.getsockname()[1]}")
    assert done.returncode == 2 and "No Spark master answers" in done.stderr


def test_a_recipe_on_the_local_engine_points_to_spark(toy):
    done = toy.cli("run", "heart", "--recipe", "mllib", "--engine", "local")
    assert done.returncode == 2 and "--engine spark" in done.stderr and "mllib_recipe.py, line" in done.stderr
