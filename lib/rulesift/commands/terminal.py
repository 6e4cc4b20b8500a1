"""What a command shows: results on stdout, progress and notices on stderr."""

import logging
import numbers
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from rulesift.progress import log
from rulesift.results.redaction import redact

# Control characters move the cursor, and the others reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNWRAPPED_WIDTH = 1000


def printable(text: str) -> str:
    """Text from a user's data, which can no longer give a terminal orders."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def print_text(text: str) -> None:
    _console().print(Text(_encodable(text)), soft_wrap=True)


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Show a result. Numbers, and texts that spell them, stand to the right; None is left blank."""
    cells = [[_encodable(_cell(value)) for value in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, name in enumerate(columns):
        numeric = all(re.fullmatch(r"[-+<>]? ?[\d.,e+-]*[%x×]?|inf|∞", row[at]) for row in cells)
        table.add_column(
            Text(_encodable(name)), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    for row in cells:
        table.add_row(*map(Text, row))
    console = _console()
    console.print(Text(f"\n{_encodable(title)}", style="bold"), soft_wrap=True)
    console.print(table)


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show stages and notices: live on a terminal, and otherwise as plain timestamped lines."""
    handler = _LiveProgress() if sys.stderr.isatty() else _PlainLog()
    with listening(handler):
        yield


@contextmanager
def listening(handler: logging.Handler) -> Iterator[None]:
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        handler.close()


class _PlainLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        time = datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="seconds")
        for line in _message(record).splitlines():
            print(time, record.levelname, line, file=sys.stderr, flush=True)


class _LiveProgress(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True, highlight=False)
        self._running: Progress | None = None

    def emit(self, record: logging.LogRecord) -> None:
        stage, seconds = getattr(record, "stage", None), getattr(record, "seconds", None)
        if stage is None and record.levelno >= logging.WARNING:
            self._console.print(Text(f"Warning: {_message(record)}", style="yellow"), soft_wrap=True)
        elif stage is None:
            self._console.print(Text(f"  {_message(record)}"), soft_wrap=True)
        elif seconds is None:
            self._start(printable(stage))
        else:
            self._stop()
            self._console.print(
                Text.assemble(("✓ ", "green"), printable(stage), (f" {seconds:.1f} s", "dim"))
            )

    def close(self) -> None:
        self._stop()
        super().close()

    def _start(self, stage: str) -> None:
        self._stop()
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
        self._running = Progress(
            *columns, console=self._console, transient=True, redirect_stdout=False, refresh_per_second=5
        )
        self._running.add_task(stage, total=None)
        self._running.start()

    def _stop(self) -> None:
        if self._running is not None:
            self._running.stop()
            self._running = None


def _message(record: logging.LogRecord) -> str:
    return printable(redact(record.getMessage()))


def _console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else _UNWRAPPED_WIDTH)


def _encodable(text: str) -> str:
    """Cron and spark-submit may give Python an ASCII stdout."""
    encoding = sys.stdout.encoding or "utf-8"
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return f"{int(value):,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    return str(value).replace("\n", "\\n")
