"""PySpark's worker daemon for local mode, with the heavy imports done once, before it forks its workers."""

import gc
import sys
from contextlib import redirect_stdout, suppress


def main() -> None:
    # Spark puts its archives first. The installed copy is the same code, with its bytecode cached.
    sys.path.sort(key=lambda entry: entry.endswith((".zip", ".jar")))
    # The JVM reads the daemon's port from its standard output.
    with redirect_stdout(sys.stderr):
        import pandas  # noqa: F401
        import pyarrow.compute  # noqa: F401
        import pyspark.worker  # noqa: F401
        from pyspark import daemon

        import rulesift.mining.mine
        import rulesift.reading.packing.collecting  # noqa: F401

        # This class is private to numba. Without it, each worker loads numba's tables for itself.
        with suppress(AttributeError, ImportError):
            from numba.core.registry import cpu_target

            cpu_target.target_context.refresh()
    # Workers collect garbage after every task, and need not visit all that was just loaded.
    gc.freeze()
    daemon.manager()


if __name__ == "__main__":
    main()
