"""Stages and notices. The library logs them; a command shows and records them."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rulesift.errors import task_errors

log = logging.getLogger("rulesift")


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Mark a step that a user waits for. Stages follow one another and do not nest."""
    log.info("%s", name, extra={"stage": name, "seconds": None})
    started = time.perf_counter()
    with task_errors():
        yield
    seconds = time.perf_counter() - started
    log.info("%s: %.1f s", name, seconds, extra={"stage": name, "seconds": seconds})
