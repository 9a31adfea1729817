"""On the path of every process that the Kaggle tests start: it can reach the stand-in and nothing else."""

import os
import sys

ALLOWED = ("127.0.0.1", int(os.environ["STAND_IN_PORT"]))


def guard(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments[:2]
    else:
        return
    if address != ALLOWED:
        raise PermissionError(f"blocked: {address}")


sys.addaudithook(guard)
