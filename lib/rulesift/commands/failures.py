"""Failures that come from outside rulesift, put into a few lines with a way out."""

import os
import re
import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from rulesift.errors import RulesiftError, task_errors

# Spark hands these back as text, inside a few hundred lines of stack.
_EXPLANATIONS = {
    r"java\.lang\.OutOfMemoryError": (
        "Spark ran out of memory. Give it more, as with --driver-memory 8g (on a cluster, "
        "--conf spark.executor.memory=8g), or ask for less."
    ),
    r"No space left on device|Disk quota exceeded|File too large": (
        "A write failed: {0}. Make room under --out and in Spark's scratch folder, "
        "or move that folder with TMPDIR (on a cluster, spark.local.dir)."
    ),
    r"Python worker exited unexpectedly \(crashed\)(?![\s\S]*Traceback)": (
        "A Python worker died, which most often means that the system ended it for want of memory. Leave "
        "more memory outside Spark's heap: a smaller --driver-memory or fewer cores (--master 'local[2]'), "
        "or on a cluster a larger spark.executor.memoryOverhead."
    ),
    r'No FileSystem for scheme:? "?\w+"?|Class org\.apache\.hadoop\.fs\.\S+ not found': (
        "Spark has no connector for that store ({0}). Add it, as with "
        "--conf spark.jars.packages=org.apache.hadoop:hadoop-aws:VERSION for s3a://."
    ),
    r"Mkdirs failed to create \S+": "{0}. Every executor must be able to write under --out.",
    r"Python in worker has different version[^\n]*?driver:? [\d.]*\d": (
        "{0}. Set PYSPARK_PYTHON to the same minor version, or ship one with scripts/bundle --with-python."
    ),
    r'Cannot run program "[^"]*python[^"]*"': (
        "An executor has no such Python ({0}). Set PYSPARK_PYTHON to one that every executor has, "
        "or ship one with scripts/bundle --with-python."
    ),
}
_RETRY_SECONDS = 0.05
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Cancelled(BaseException):
    """A signal to stop. It is no Exception, so that no library mistakes it for an error and retries."""


@contextmanager
def explained_failures() -> Iterator[None]:
    try:
        with task_errors():
            yield
    except RulesiftError:
        raise
    except Exception as error:
        text = str(error)
        for pattern, explanation in _EXPLANATIONS.items():
            if found := re.search(pattern, text):
                raise RulesiftError(explanation.format(found[0])) from error
        if isinstance(error, OSError):
            raise RulesiftError(f"{type(error).__name__}: {text}") from error
        raise


@contextmanager
def cancellable() -> Iterator[None]:
    """Turn Ctrl-C and a scheduler's SIGTERM into Cancelled, so that the job clears up after itself."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[str] = []
    job = os.getpid()

    def cancel(number: int, frame: FrameType | None) -> None:
        if os.getpid() != job:
            # A fork that was about to become the JVM.
            os._exit(1)
        received.append(signal.Signals(number).name)
        if len(received) > 1 or not _would_lose_an_exception(frame):
            raise Cancelled(received[-1])
        threading.Timer(_RETRY_SECONDS, signal.pthread_kill, (threading.get_ident(), number)).start()

    earlier = {number: signal.signal(number, cancel) for number in _STOP_SIGNALS}
    try:
        yield
    except Exception:
        # Cancelled is lost if a library's clean-up fails on the dying JVM.
        if received:
            raise Cancelled(received[-1]) from None
        raise
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _would_lose_an_exception(frame: FrameType | None) -> bool:
    """Python ignores one in a finaliser, and in logging's hooks around a fork, which then keep their lock."""
    return any(
        each.f_code.co_name == "__del__" or each.f_globals.get("__name__") == "logging"
        for each, _ in traceback.walk_stack(frame)
    )
