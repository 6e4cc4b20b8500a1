"""The errors that rulesift raises on purpose. Each gives the cause and the way out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class RulesiftError(Exception):
    """An expected failure, shown to command-line users without a traceback."""

    exit_code = 1


class InputError(RulesiftError, ValueError):
    """Wrong usage or input."""

    exit_code = 2


class LimitError(RulesiftError):
    """A stated limit was reached."""

    exit_code = 3


_IN_TASK_TRACEBACK = re.compile(r"rulesift\.[\w.]+\.(\w+Error): (.+)")


def _kinds(kind: type[RulesiftError]) -> list[type[RulesiftError]]:
    return [kind, *(each for child in kind.__subclasses__() for each in _kinds(child))]


def as_task_error(error: RulesiftError) -> str:
    """The text for SQL's `raise_error`, which `task_errors` turns back into the error."""
    return f"rulesift.errors.{type(error).__name__}: {error}\n"


@contextmanager
def task_errors() -> Iterator[None]:
    """Raise a task's own error, which Spark hands back as text, as itself. Its first line survives."""
    try:
        yield
    except RulesiftError:
        raise
    except Exception as error:
        by_name = {kind.__name__: kind for kind in _kinds(RulesiftError)}
        found = _IN_TASK_TRACEBACK.search(str(error))
        if found is None or found[1] not in by_name:
            raise
        raise by_name[found[1]](found[2]) from None
