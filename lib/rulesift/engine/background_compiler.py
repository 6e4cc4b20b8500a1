"""On a first run, compiling kernels in another process, while Spark starts and the log is read."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_running: list[subprocess.Popen] = []


@contextmanager
def compiling(module: str) -> Iterator[None]:
    """Run a module that calls the kernels, which puts them into the cache.

    It prints a line once those that are needed first are there, and may go on to others.
    """
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    silence = subprocess.DEVNULL
    command = [sys.executable, "-m", module]
    with subprocess.Popen(
        command, env=environment, stdin=silence, stdout=subprocess.PIPE, stderr=silence
    ) as compiler:
        _running.append(compiler)
        try:
            yield
        finally:
            _running.remove(compiler)
            compiler.kill()


def await_kernels() -> None:
    """Wait until tasks will find them in the cache, so that no task compiles them again."""
    for compiler in _running:
        assert compiler.stdout is not None
        compiler.stdout.readline()
