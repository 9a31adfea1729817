"""A command's wall time and peak memory, its child processes included."""

import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.base.errors import HarnessError

SAMPLE_SECONDS = 0.25


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int
    output: str


def measure(command: Sequence[object], directory: Path | None = None) -> Measurement:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        peak = 0
        with subprocess.Popen(
            list(map(str, command)), cwd=directory, stdout=output, stderr=errors
        ) as process:
            while process.poll() is None:
                peak = max(peak, _tree_bytes(process.pid))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(SAMPLE_SECONDS)
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise HarnessError(
                (errors.read().strip().splitlines() or [f"exit code {process.returncode}"])[-1]
            )
        return Measurement(seconds, peak, output.read())


def _tree_bytes(root: int) -> int:
    """Where the system can tell, a page that forked workers share is counted once."""
    total = 0
    with suppress(psutil.Error):
        for process in [psutil.Process(root), *psutil.Process(root).children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
    return total
