"""The process's Spark session: the user's if there is one, else our own, kept for later runs."""

import atexit
import logging
import os
import signal
import socket
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import joblib
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from harness.base.environment import available_memory
from harness.base.errors import HarnessError, InputError
from harness.engines.spark.failures import cause
from harness.engines.spark.requirements import require_java

LOOPBACK = "127.0.0.1"
HEAP_SHARE, SMALLEST_HEAP = 0.4, 1 << 30  # the rest is for the Python workers
CONNECT_SECONDS = 10
# Set on a session of our own beside the user's, whose settings stay as they are.
SQL_SETTINGS = {
    "spark.sql.caseSensitive": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_NTZ",
    "spark.sql.execution.arrow.localRelationThreshold": "0",  # or the optimiser interprets every row
    "spark.sql.execution.arrow.maxRecordsPerBatch": "50000",
    # One partition per file that we wrote: XGBoost needs exactly one per worker, or it shuffles.
    "spark.sql.files.maxPartitionBytes": "1t",
    "spark.sql.files.openCostInBytes": "1t",
    "spark.sql.parquet.compression.codec": "uncompressed",
}
CHATTY_LOGGERS = ("XGBoost-PySpark", "XGBoostPySpark", "DataFrameQueryContextLogger", "SQLQueryContextLogger")


@dataclass
class _State:
    session: SparkSession | None = None
    own: SparkContext | None = None  # the context that was started here, if any


_state, _lock = _State(), threading.RLock()


def is_local(master: str | None) -> bool:
    return str(master).partition("[")[0] == "local"


def current() -> SparkSession:
    """The session in use. A stored model that is asked to predict starts a local one."""
    with _lock:
        session = _state.session
        return session if session and session.sparkContext is _running() else open_session()


def _running() -> SparkContext | None:
    return SparkContext._active_spark_context


def open_session(master: str | None = None, given: Any = None, log: Path | None = None) -> SparkSession:
    """A session on `given`'s cluster, on `master`, or else on what is running or on this machine."""
    with _lock:
        if given is not None and not isinstance(given, SparkSession):
            raise InputError(f"`spark` takes a SparkSession, not {type(given).__name__}.")
        if given is not None and getattr(given, "_jsparkSession", None) is None:
            raise InputError("`spark` is a Spark Connect session. The harness needs a classic one.")
        if given is not None and given.sparkContext is not _running():
            raise InputError("The SparkSession given as `spark` has been stopped.")
        if given is None and _state.own and not _serves(_state.own, master):
            stop()
        context = _running() or _start(master, log)
        if master and master != context.master:
            raise InputError(
                f"This process already has a Spark session on {context.master}. Stop it to use {master}."
            )
        if is_local(context.master):
            context.pythonExec = sys.executable
        _quieten()
        _state.session = session = (given or SparkSession(context)).newSession()
        for key, value in SQL_SETTINGS.items():
            session.conf.set(key, value)
        session.conf.set("spark.sql.shuffle.partitions", str(2 * context.defaultParallelism))
        return session


def _serves(context: SparkContext, master: str | None) -> bool:
    return context is _running() and (context.master == master if master else is_local(context.master))


def _start(master: str | None, log: Path | None) -> SparkContext:
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has started the JVM and chosen its settings
        return SparkContext(master)
    require_java()
    master = master or f"local[{joblib.cpu_count()}]"  # unlike `*`, this obeys a container's quota
    _require_reachable(master)
    interrupt = signal.getsignal(signal.SIGINT)
    try:
        gateway = SparkContext._gateway or _launch(master, log)
        context = _state.own = SparkContext(master, "harness", gateway=gateway)
    except Exception as error:
        see = f" Its log is {log}." if log else ""
        raise HarnessError(f"Spark could not start on {master}: {cause(error)}{see}") from error
    if interrupt is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, interrupt)  # Spark's handler would outlive the context
    context.pythonExec = os.environ.get("PYSPARK_PYTHON", sys.executable)
    atexit.register(stop)
    return context


def _launch(master: str, log: Path | None) -> Any:
    """Start the JVM. Settings in PYSPARK_SUBMIT_ARGS come later on its command line, and so win."""
    heap = max(SMALLEST_HEAP, int(available_memory() * HEAP_SHARE))
    settings = {
        "spark.driver.memory": f"{heap >> 20}m",
        "spark.driver.defaultJavaOptions": "-XX:+UseParallelGC",
        "spark.driver.maxResultSize": "0",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }
    if is_local(master) and sys.platform == "linux":  # only there is it safe to fork after the imports
        settings["spark.python.daemon.module"] = "harness.engines.spark.daemon"
    environment = {}
    if is_local(master) or urlsplit(master).hostname in (LOOPBACK, "localhost"):
        settings |= {"spark.driver.host": LOOPBACK, "spark.driver.bindAddress": LOOPBACK}
        environment["SPARK_LOCAL_IP"] = LOOPBACK
    conf = SparkConf(loadDefaults=False).setAll(list(settings.items()))
    if log:
        log.parent.mkdir(parents=True, exist_ok=True)
    with (log or Path(os.devnull)).open("wb") as output, patch.dict(os.environ, environment):
        return launch_gateway(conf, {"stdout": output, "stderr": output})


def _require_reachable(master: str) -> None:
    """Spark itself tries an absent standalone master for a minute."""
    if not master.startswith("spark://") or "," in master:
        return
    try:
        address = urlsplit(master)
        if not (address.hostname and address.port):
            raise ValueError("it needs a host and a port")
        socket.create_connection((address.hostname, address.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise InputError(f"No Spark master answers at {master}: {error}. Check --master.") from None


def _quieten() -> None:
    for name in CHATTY_LOGGERS:
        (PySparkLogger.getLogger if "Query" in name else logging.getLogger)(name).setLevel(logging.CRITICAL)


def stop() -> None:
    """End the context and the JVM that were started here. The user's own are left running."""
    with _lock:
        context, _state.own, _state.session = _state.own, None, None
        if context is None or context is not _running():
            return
        gateway: Any = SparkContext._gateway
        SparkSession(context).stop()
        gateway.shutdown()
        gateway.proc.stdin.close()  # the JVM exits when its input ends
        gateway.proc.wait()
        SparkContext._gateway = SparkContext._jvm = None
