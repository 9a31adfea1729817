"""Starting Spark's JVM."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pyspark import SparkConf
from pyspark.find_spark_home import _find_spark_home
from pyspark.java_gateway import launch_gateway

from harness.base.environment import available_memory

LOOPBACK = "127.0.0.1"
HEAP_SHARE = 0.4  # the rest is for the Python workers
SMALLEST_HEAP = 1 << 30
# With these, nothing of the driver listens beyond this machine.
PRIVATE = {"spark.driver.host": LOOPBACK, "spark.driver.bindAddress": LOOPBACK, "spark.ui.enabled": "false"}


def is_local(master: str | None) -> bool:
    return str(master).partition("[")[0] == "local"


def launch(master: str, log: Path | None) -> Any:
    """The gateway to a new JVM. Settings in PYSPARK_SUBMIT_ARGS come later on its command line, and win."""
    heap = max(SMALLEST_HEAP, int(available_memory() * HEAP_SHARE))
    settings = {
        "spark.driver.memory": f"{heap >> 20}m",
        "spark.driver.maxResultSize": "0",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }
    if not names_a_collector():  # the JVM refuses two
        settings["spark.driver.defaultJavaOptions"] = "-XX:+UseParallelGC"
    if is_local(master) and sys.platform == "linux":  # only there is it safe to fork after the imports
        settings["spark.python.daemon.module"] = "harness.engines.spark.daemon"
    variables = {}
    if is_local(master) or urlsplit(master).hostname in (LOOPBACK, "localhost"):
        settings |= PRIVATE
        variables["SPARK_LOCAL_IP"] = LOOPBACK
    conf = SparkConf(loadDefaults=False).setAll(list(settings.items()))
    if log:
        log.parent.mkdir(parents=True, exist_ok=True)
    with (log or Path(os.devnull)).open("wb") as output, _environment(variables):
        return launch_gateway(conf, {"stdout": output, "stderr": output})


def names_a_collector() -> bool:
    """Whether the user has chosen a garbage collector, in the environment or in Spark's own settings."""
    folder = Path(os.environ.get("SPARK_CONF_DIR") or Path(_find_spark_home(), "conf"))
    files = [folder / name for name in ("spark-defaults.conf", "spark-env.sh", "java-opts")]
    texts = [*os.environ.values(), *(file.read_text(errors="replace") for file in files if file.is_file())]
    return any(re.search(r"-XX:\+Use\w+GC\b", text) for text in texts)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """pyspark's launcher takes no environment but this process's."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
