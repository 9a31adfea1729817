"""Progress on standard error: bars on a terminal, a line per model elsewhere."""

import sys
from typing import Any

from harness.base.display import printable, say


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._bars: Any = None
        self._tasks: dict[str, Any] = {}

    def begin(self, name: str, fits: int) -> None:
        if self._quiet or not sys.stderr.isatty():
            return
        if self._bars is None:
            from rich import console, progress

            self._bars = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                console=console.Console(stderr=True),
                transient=True,
                auto_refresh=False,  # no drawing thread, which could hold a lock while a worker is forked
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._bars.start()
        self._tasks[name] = self._bars.add_task(printable(name), total=fits)

    def advance(self, name: str) -> None:
        if name in self._tasks:
            self._bars.update(self._tasks[name], advance=1, refresh=True)

    def end(self, name: str, status: str) -> None:
        if name in self._tasks:
            self._bars.remove_task(self._tasks.pop(name))
        elif not self._quiet:
            say(f"{name}: {status}")

    def close(self) -> None:
        if self._bars is not None:
            self._bars.stop()
