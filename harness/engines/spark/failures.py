"""Spark's errors, without their stack traces but with the user's line that they came from."""

import re

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException, PythonException

from harness.base.errors import HarnessError
from harness.base.importing import frames_of, located, users_line

MAX_CHARACTERS = 500
FRAME = re.compile(r'^\s*File "(.+)", line (\d+)', re.MULTILINE)


def cause(error: BaseException) -> str:
    """Why a Spark job failed, on one line."""
    if isinstance(error, HarnessError) and isinstance(error.__cause__, Py4JJavaError | PySparkException):
        blamed = str(error).partition(f": {type(error.__cause__).__name__}")[0]
        return f"{blamed}: {cause(error.__cause__)}"
    if isinstance(error, PythonException):
        return _from_worker(str(error).partition("JVM stacktrace")[0], error)
    if isinstance(error, PySparkException):
        return _first_line(f"{type(error).__name__}: {error}", error)
    if not isinstance(error, Py4JJavaError):
        return located(error)
    deepest = error.java_exception
    if "Python worker exited unexpectedly" in deepest.toString():
        return "its process crashed, perhaps for lack of memory."
    while deepest.getCause() is not None:
        deepest = deepest.getCause()
    kind = deepest.getClass().getSimpleName()
    message = deepest.getMessage() or ""
    return (
        _from_worker(message, error)
        if kind == "PythonException"
        else _first_line(f"{kind}: {message}", error)
    )


def _first_line(text: str, error: BaseException) -> str:
    return text.partition("\n")[0][:MAX_CHARACTERS] + users_line(frames_of(error))


def _from_worker(traceback: str, error: BaseException) -> str:
    """The exception that ends a worker's printed `traceback`, which the driver raised as `error`."""
    frames = list(FRAME.finditer(traceback))
    lines = traceback[frames[-1].start() if frames else 0 :].strip("\n").splitlines()
    message = [line for line in lines if line and not line.startswith(" ")] or lines[-1:]
    passed = [*frames_of(error), *((frame[1], int(frame[2])) for frame in frames)]
    return " ".join(message).strip()[:MAX_CHARACTERS] + users_line(passed)
