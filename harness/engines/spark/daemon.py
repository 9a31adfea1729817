"""What a local Spark forks its Python workers from, so that the libraries are imported once, not by each."""

import sys
from importlib.machinery import PathFinder
from pathlib import Path


def without_needless_archives(path: list[str]) -> list[str]:
    """Spark puts zipped copies of its packages first. They lack bytecode, and each task lists them anew."""
    path = [entry for entry in path if not entry.endswith(".jar")]
    for package in ("pyspark", "py4j"):
        unzipped = [entry for entry in path if not Path(entry).match(f"{package}*.zip")]
        if PathFinder.find_spec(package, unzipped):
            path = unzipped
    return path


if __name__ == "__main__":
    sys.path[:] = without_needless_archives(sys.path)
    import gc

    from pyspark import daemon

    from harness.engines.spark import engine  # noqa: F401

    gc.freeze()
    daemon.manager()
