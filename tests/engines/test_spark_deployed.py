"""Spark as others have set it up."""

import subprocess
import sys
from pathlib import Path

import pytest

import harness
from harness.base.environment import is_library


@pytest.mark.parametrize("place", ["PYSPARK_SUBMIT_ARGS", "JAVA_TOOL_OPTIONS", "spark-defaults.conf", None])
def test_the_jvm_is_given_a_collector_only_if_the_user_names_none(tmp_path, monkeypatch, place):
    from harness.engines.spark import launching

    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    monkeypatch.setattr(launching, "launch_gateway", lambda conf, _: dict(conf.getAll()))
    monkeypatch.setattr("pyspark.SparkContext._jvm", None)  # as before the first launch
    if place == "spark-defaults.conf":
        (tmp_path / place).write_text("spark.driver.extraJavaOptions -XX:+UseG1GC\n")
    elif place:
        monkeypatch.setenv(place, "--conf spark.driver.extraJavaOptions=-XX:+UseG1GC pyspark-shell")
    settings = launching.launch("local[1]", None)
    assert ("spark.driver.defaultJavaOptions" in settings) == (place is None)


def test_a_connect_session_is_named_as_such():
    from harness.engines.spark.session import open_session

    connect = type(
        "SparkSession", (), {"__module__": "pyspark.sql.connect.session"}
    )  # the real one needs gRPC
    with pytest.raises(harness.InputError, match="Spark Connect"):
        open_session(given=connect())


@pytest.mark.parametrize(
    "archive", ["pyspark.zip/pyspark/ml/base.py", "py4j-0.10.9-src.zip/py4j/protocol.py"]
)
def test_sparks_own_archives_are_not_the_users_code(archive):
    assert is_library(f"/opt/spark/python/lib/{archive}")
    assert not is_library("/home/someone/pyspark/competitions/toy/plugin.py")


def test_spark_outside_site_packages_is_not_the_users_code(tmp_path):
    (tmp_path / "pyspark").mkdir()
    (tmp_path / "pyspark" / "__init__.py").touch()
    script = (
        "import pyspark; from harness.base.environment import is_library as f; assert f(pyspark.__file__)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_daemon_keeps_an_archive_that_holds_the_only_copy(tmp_path, monkeypatch):
    from harness.engines.spark.daemon import without_needless_archives

    (tmp_path / "installed" / "pyspark").mkdir(parents=True)
    (tmp_path / "installed" / "pyspark" / "__init__.py").touch()
    path = [
        str(tmp_path / name)
        for name in ("pyspark.zip", "py4j-0.10-src.zip", "core.jar", "mine.zip", "installed")
    ]
    kept = without_needless_archives(path)
    assert [Path(entry).name for entry in kept] == ["py4j-0.10-src.zip", "mine.zip", "installed"]
