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


_BY_NAME = {kind.__name__: kind for kind in (RulesiftError, InputError, LimitError)}
_IN_TASK_TRACEBACK = re.compile(rf"rulesift\.errors\.({'|'.join(_BY_NAME)}): (.+)")


@contextmanager
def task_errors() -> Iterator[None]:
    """Raise a task's own error, which Spark hands back as text, as itself. Its first line survives."""
    try:
        yield
    except RulesiftError:
        raise
    except Exception as error:
        found = _IN_TASK_TRACEBACK.search(str(error))
        if found is None:
            raise
        raise _BY_NAME[found[1]](found[2]) from None
