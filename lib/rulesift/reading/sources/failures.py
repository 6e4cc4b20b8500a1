"""What is done when reading fails: a second attempt with more knowledge, or a message that names the file."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeVar
from urllib.parse import unquote

from rulesift.errors import InputError, RulesiftError, task_errors
from rulesift.results.locations import shown
from rulesift.results.redaction import redact

Result = TypeVar("Result")


@dataclass(frozen=True)
class Lessons:
    """What an earlier attempt found out about a text input, beyond its sample."""

    # Each file must go to a single task.
    whole_files: bool = False
    # Quotes are escaped with a backslash, as Spark writes them.
    backslashes: bool = False
    encoding: str | None = None


class RereadError(Exception):
    """Raised, on the driver or in a task, with a JSON object of the lessons to apply."""

    @classmethod
    def using(cls, **lessons: object) -> "RereadError":
        return cls(json.dumps(lessons))


_REREAD = re.compile(r"RereadError: (\{.*\})")
_FILE = r"((?:file|[a-z][\w+.-]+):/[^\s,;\]]*[^\s,;.\]])"
_FILE_FAILURES = [
    re.compile(pattern)
    for pattern in (
        rf"(?i)could not read footer for file:? (?:\w*FileStatus\{{path=)?{_FILE}",
        rf"error while reading file {_FILE}",
        rf"cannot be converted in file {_FILE}",
        rf"(?:Malformed ORC file|Invalid postscript\.? in|Not a valid ORC file) {_FILE}",
    )
]
# Spark 3.5 does not say which file.
_BAD_GZIP = re.compile(r"Unexpected end of input stream|not a gzip file|ZipException")
_FAILED_SQL = re.compile(r"\[[A-Z_.]+\] (.+?)(?: SQLSTATE: \w+)?\n== SQL")
_CAUSE = re.compile(r"Caused by: [\w.$]+: (.{1,200})")


def read_with_lessons(read: Callable[[Lessons], Result], source: object) -> Result:
    """Each lesson is learnt at most once, so there are at most four attempts."""
    lessons = Lessons()
    while True:
        try:
            with reading_errors():
                return read(lessons)
        except Exception as error:
            if (
                isinstance(source, str)
                and not isinstance(error, RulesiftError)
                and _BAD_GZIP.search(str(error))
            ):
                name = redact(source)
                place = name if re.fullmatch(r"[^*]+\.(gz|bz2)", name) else f"A compressed file in {name}"
                raise unreadable(place, "") from None
            found = _REREAD.search(f"{type(error).__name__}: {error}")
            if found is None or (learnt := replace(lessons, **json.loads(found[1]))) == lessons:
                raise
            lessons = learnt


@contextmanager
def reading_errors(only_file: str | None = None) -> Iterator[None]:
    """Raise Spark's failure to read a file as an error that names it."""
    try:
        with task_errors():
            yield
    except (RulesiftError, RereadError):
        raise
    except Exception as error:
        text = str(error)
        if _REREAD.search(text) or "OutOfMemoryError" in text:
            raise
        if failed := _FAILED_SQL.search(text):
            raise InputError(f"A SQL expression, as in --where, fails on a row: {failed[1]}") from None
        named = (found[1] for pattern in _FILE_FAILURES if (found := pattern.search(text)))
        if (file := next(named, only_file)) is None:
            raise
        raise unreadable(file_name(file), "".join(_CAUSE.findall(text)[-1:]).strip()) from None


def unreadable(file: str, cause: str) -> InputError:
    return InputError(
        f"{file} cannot be read{f' ({cause})' if cause else ''}. It is damaged, cut off, or unlike the other "
        "files. Export it again, or move it out of the input."
    )


def file_name(uri: str) -> str:
    """One of Spark's file addresses, as a user knows it."""
    return shown(re.sub(r"^file:/+", "/", unquote(uri)))
