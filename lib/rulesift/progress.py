"""Stages and notices. The library logs them, a command shows them, and a result records them."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rulesift.errors import LimitError, task_errors
from rulesift.records import Record

log = logging.getLogger("rulesift")
_records: ContextVar[tuple[Record, ...]] = ContextVar("records", default=())

_is_announced: ContextVar[bool] = ContextVar("is_announced", default=True)


@contextmanager
def unannounced() -> Iterator[None]:
    """Inside a stage, for work that elsewhere has stages of its own."""
    token = _is_announced.set(False)
    try:
        yield
    finally:
        _is_announced.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Mark a step that a user waits for. Stages follow one another and do not nest."""
    if not _is_announced.get():
        yield
        return
    log.info("%s", name, extra={"stage": name, "seconds": None})
    started = time.perf_counter()
    with task_errors():
        yield
    seconds = time.perf_counter() - started
    log.info("%s: %.1f s", name, seconds, extra={"stage": name, "seconds": seconds})
    for record in _records.get():
        record["stages"].append({"name": name, "seconds": round(seconds, 3)})


@contextmanager
def at_level(column: str) -> Iterator[None]:
    """Say which category the stages in the block are for, and any limit that they reach."""
    log.info("At the level of %s:", column)
    try:
        yield
    except LimitError as error:
        raise LimitError(f"At the level of {column}: {error}") from None


@contextmanager
def noted_in(record: Record) -> Iterator[None]:
    """Add the block's `stages`, `warnings` and `seconds` to a record."""
    record.setdefault("stages", [])
    record.setdefault("warnings", [])
    started = time.perf_counter()
    token = _records.set((*_records.get(), record))
    try:
        yield
    finally:
        _records.reset(token)
    record["seconds"] = round(record.get("seconds", 0) + time.perf_counter() - started, 3)


def _note_warning(entry: logging.LogRecord) -> bool:
    if entry.levelno >= logging.WARNING:
        for record in _records.get():
            record["warnings"].append(entry.getMessage())
    return True


# A filter, since a handler would switch off Python's own printing of warnings.
log.addFilter(_note_warning)
