"""Ctrl-C as one line, whatever it interrupts. Imports nothing that takes time."""

import os
import signal
import sys
from collections.abc import Callable

EXIT_CODE = 130


def run_interruptibly(command: Callable[[], None]) -> None:
    """Run the program's `command`. The first Ctrl-C lets it tidy up, and a second one does not."""
    process = os.getpid()
    pressed = False

    def on_signal(*_: object) -> None:
        nonlocal pressed
        if os.getpid() != process:  # a worker, just forked
            return
        if pressed:
            _leave()
        pressed = True
        raise KeyboardInterrupt

    def on_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is KeyboardInterrupt:  # in a finaliser, from where it cannot propagate
            _leave()
        sys.__unraisablehook__(unraisable)

    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as it is for a job in the background
        signal.signal(signal.SIGINT, on_signal)
    sys.unraisablehook = on_unraisable
    try:
        command()
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the work is over
        if pressed:  # a library may have turned the interrupt into any error
            _announce()
            sys.exit(EXIT_CODE)


def _announce() -> None:
    os.write(2, b"Interrupted. Finished work is kept.\n")


def _leave() -> None:
    _announce()
    os._exit(EXIT_CODE)
