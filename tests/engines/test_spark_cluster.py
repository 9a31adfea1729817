"""A standalone master and two workers, each a process on 127.0.0.1."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import statuses
from sparking import (
    QUICK_JVM,
    fewer_inner_fits,
    needs_java,
    predictions_of,
    scores,
    shrink_memory,
    stop_session,
)

import harness

pytestmark = needs_java
SMALL_JVM = f"{QUICK_JVM} -XX:+UseSerialGC"


@dataclass
class Standalone:
    url: str
    directory: Path
    workers: list[psutil.Process]

    def kill_executor_of(self, python_worker):
        executors = [child for worker in self.workers for child in worker.children()]
        next(parent for parent in psutil.Process(python_worker).parents() if parent in executors).kill()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    import pyspark

    stop_session()
    directory, home, started = tmp_path_factory.mktemp("cluster"), Path(pyspark.__file__).parent, []
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    environment = os.environ | {"SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1"}
    environment["SPARK_DAEMON_JAVA_OPTS"] = f"{SMALL_JVM} -Dspark.master.rest.enabled=false"
    environment |= {"SPARK_LOCAL_DIRS": str(directory), "SPARK_SCALA_VERSION": "2.13"}

    def start(name, kind, *arguments):
        command = [home / "bin" / "spark-class", f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1"]
        with (directory / f"{name}.log").open("w") as log:
            command += ["--webui-port", "0", *arguments]
            started.append(
                psutil.Popen(command, env=environment, cwd=directory, stdout=log, stderr=subprocess.STDOUT)
            )

    def logged(text):
        return (directory / "master.log").read_text().count(text)

    try:
        start("master", "master.Master", "--port", str(port))
        wait_for(lambda: logged("ALIVE"))
        for name in ("one", "two"):
            resources = ["--cores", "1", "--memory", "1g", "--work-dir", directory / name]
            start(name, "worker.Worker", *resources, f"spark://127.0.0.1:{port}")
        wait_for(lambda: logged("Registering worker") == 2)
        with pytest.MonkeyPatch.context() as patch:
            settings = f'--conf "spark.executor.extraJavaOptions={SMALL_JVM}" --conf spark.cores.max=2'
            patch.setenv(
                "PYSPARK_SUBMIT_ARGS",
                f"{settings} --conf spark.scheduler.minRegisteredResourcesRatio=1 pyspark-shell",
            )
            yield Standalone(f"spark://127.0.0.1:{port}", directory, started[1:])
    finally:
        stop_session()
        for process in [each for root in started for each in (*root.children(recursive=True), root)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(started)


def test_plugins_are_shipped_and_a_killed_executor_changes_nothing(toy, cluster, tmp_path_factory):
    signals = tmp_path_factory.mktemp("signals")
    toy.create(models=["witness", "spark_linear"], cv={"folds": 2}, ensemble={"method": "blend"})
    (toy.folder / "whereabouts.py").write_text("HERE = __file__\n")
    toy.plugin(f"""
        import os, time
        from sklearn.ensemble import RandomForestClassifier

        class Witness(RandomForestClassifier):
            def fit(self, matrix, y):
                import whereabouts

                with open("{signals}/files", "a") as files:
                    print(whereabouts.HERE, file=files)
                try:
                    os.rename("{signals}/armed", f"{signals}/{{os.getpid()}}.victim")
                    time.sleep(300)
                except FileNotFoundError:
                    return super().fit(matrix, y)

        @hookimpl
        def harness_models():
            return [Model("witness", Witness(10))]
    """)

    def kill():
        wait_for(lambda: list(signals.glob("*.victim")))
        cluster.kill_executor_of(int(next(signals.glob("*.victim")).stem))

    calm = toy.run(master=cluster.url)
    expected = Path(calm.submission).read_bytes()
    (signals / "armed").touch()
    killer = threading.Thread(target=kill)
    killer.start()
    disturbed = toy.run(master=cluster.url, fresh=True)
    killer.join()
    assert (
        set(statuses(disturbed).values()) == {"trained"}
        and Path(disturbed.submission).read_bytes() == expected
    )
    files = [
        Path(line).relative_to(cluster.directory) for line in (signals / "files").read_text().splitlines()
    ]
    assert len(files) == 2 + 3  # the killed fit ran twice
    fanned = predictions_of(disturbed, "witness", toy.workspace).test
    local = toy.run(models=["witness"], fresh=True)
    np.testing.assert_array_equal(predictions_of(local, "witness", toy.workspace).test, fanned)


def test_xgboost_trains_across_the_workers(toy, cluster, monkeypatch):
    shrink_memory(monkeypatch)
    fewer_inner_fits(monkeypatch)
    run = toy.create(models=["spark_xgboost"], cv={"holdout": 0.4}).run(master=cluster.url, preset="quick")
    assert scores(run)["spark_xgboost"] > 0.9


def test_workers_with_another_python_are_refused_before_any_work(toy, cluster):
    from harness.engines.spark.session import open_session

    bare = toy.workspace / "bare-python"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o755)
    open_session(cluster.url).sparkContext.pythonExec = str(bare)
    with pytest.raises(harness.InputError, match=r"(?s)No module named .* set PYSPARK_PYTHON"):
        toy.create().run(master=cluster.url)
