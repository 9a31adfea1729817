"""Spark's errors, without their stack traces."""

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException, PythonException

from harness.base.errors import HarnessError
from harness.base.importing import located

MAX_CHARACTERS = 500


def cause(error: BaseException) -> str:
    """Why a Spark job failed, on one line."""
    if isinstance(error, HarnessError) and isinstance(error.__cause__, Py4JJavaError | PySparkException):
        blamed = str(error).partition(f": {type(error.__cause__).__name__}")[0]
        return f"{blamed}: {cause(error.__cause__)}"
    if isinstance(error, PythonException):
        return _last_line(str(error).partition("JVM stacktrace")[0])
    if isinstance(error, PySparkException):
        return _first_line(f"{type(error).__name__}: {error}")
    if not isinstance(error, Py4JJavaError):
        return located(error)
    deepest = error.java_exception
    if "Python worker exited unexpectedly" in deepest.toString():
        return "its process crashed, perhaps for lack of memory."
    while (inner := deepest.getCause()) is not None:
        deepest = inner
    kind, message = deepest.getClass().getSimpleName(), deepest.getMessage() or ""
    return _last_line(message) if kind == "PythonException" else _first_line(f"{kind}: {message}")


def _first_line(text: str) -> str:
    return text.partition("\n")[0][:MAX_CHARACTERS]


def _last_line(traceback: str) -> str:
    """The exception that ends a Python traceback."""
    lines = traceback.strip().splitlines()
    frames = [position for position, line in enumerate(lines) if line.lstrip().startswith('File "')]
    message = [line for line in lines[frames[-1] if frames else 0 :] if not line.startswith(" ")]
    return " ".join(message or lines[-1:])[:MAX_CHARACTERS]
