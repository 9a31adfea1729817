"""What a local Spark forks its Python workers from, so that the libraries are imported once, not by each."""

import sys

if __name__ == "__main__":
    # Spark puts zipped copies of pyspark first. They hold no bytecode, and are listed anew in every task.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith((".zip", ".jar"))]
    import gc

    from pyspark import daemon

    from harness.engines.spark import engine  # noqa: F401

    gc.freeze()
    daemon.manager()
