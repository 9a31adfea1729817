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
from urllib.parse import urlsplit

import joblib
from pyspark import SparkConf, SparkContext
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from harness.base.errors import HarnessError, InputError
from harness.engines.spark.failures import cause
from harness.engines.spark.launching import PRIVATE, is_local, launch
from harness.engines.spark.requirements import require_java

CONNECT_SECONDS = 10
# Set on a session of our own beside the user's, whose settings stay as they are.
SQL_SETTINGS = {
    "spark.sql.caseSensitive": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_NTZ",
    "spark.sql.execution.arrow.localRelationThreshold": "0",  # or the optimiser interprets every row
    "spark.sql.execution.arrow.maxRecordsPerBatch": "50000",
    # One partition per file that we wrote: a library that wants one per worker would shuffle.
    "spark.sql.files.maxPartitionBytes": "1t",
    "spark.sql.files.openCostInBytes": "1t",
    "spark.sql.parquet.compression.codec": "uncompressed",
}
CHATTY_LOGGERS = ("DataFrameQueryContextLogger", "SQLQueryContextLogger")


@dataclass
class _State:
    session: SparkSession | None = None
    own: SparkContext | None = None  # the context that was started here, if any


_state = _State()
_lock = threading.RLock()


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
        if given is not None:
            _require_usable(given)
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
        session = (given or SparkSession(context)).newSession()
        _state.session = session
        for key, value in SQL_SETTINGS.items():
            session.conf.set(key, value)
        session.conf.set("spark.sql.shuffle.partitions", str(2 * context.defaultParallelism))
        return session


def _require_usable(given: Any) -> None:
    if type(given).__module__.startswith("pyspark.sql.connect."):  # no subclass of the classic one
        raise InputError("`spark` is a Spark Connect session. The harness needs a classic one.")
    if not isinstance(given, SparkSession):
        raise InputError(f"`spark` takes a SparkSession, not {type(given).__name__}.")
    if given.sparkContext is not _running():
        raise InputError("The SparkSession given as `spark` has been stopped.")


def _serves(context: SparkContext, master: str | None) -> bool:
    return context is _running() and (context.master == master if master else is_local(context.master))


def _start(master: str | None, log: Path | None) -> SparkContext:
    if "PYSPARK_GATEWAY_PORT" in os.environ:  # spark-submit has started the JVM and chosen its settings
        return _attach(master)
    require_java()
    master = master or f"local[{joblib.cpu_count()}]"  # unlike `*`, this obeys a container's quota
    _require_reachable(master)
    interrupt = signal.getsignal(signal.SIGINT)
    try:
        gateway = SparkContext._gateway or launch(master, log)
        context = SparkContext(master, "harness", gateway=gateway)
    except Exception as error:
        see = f" Its log is {log}." if log else ""
        raise HarnessError(f"Spark could not start on {master}: {cause(error)}{see}") from error
    _state.own = context
    if interrupt is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, interrupt)  # Spark's handler would outlive the context
    context.pythonExec = os.environ.get("PYSPARK_PYTHON", sys.executable)
    atexit.register(stop)
    return context


def _attach(master: str | None) -> SparkContext:
    SparkContext._ensure_initialized()
    conf = SparkConf()
    if is_local(master or conf.get("spark.master", "local")):
        for key, value in PRIVATE.items():
            conf.setIfMissing(key, value)
    return SparkContext(master, conf=conf)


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
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)


def stop() -> None:
    """End the context and the JVM that were started here. The user's own are left running."""
    with _lock:
        context = _state.own
        _state.own = None
        _state.session = None
        if context is None or context is not _running():
            return
        gateway: Any = SparkContext._gateway
        SparkSession(context).stop()
        gateway.shutdown()
        gateway.proc.stdin.close()  # the JVM exits when its input ends
        gateway.proc.wait()
        SparkContext._gateway = SparkContext._jvm = None
