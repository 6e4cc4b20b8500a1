"""What is done when reading fails: a second attempt with more knowledge, or a message that names the file."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar
from urllib.parse import unquote

from pyspark import errors as spark_errors

from rulesift.errors import InputError, RulesiftError, task_errors
from rulesift.results.locations import from_spark, shown

Result = TypeVar("Result")

# What a SQL expression raises on a row that it cannot take.
_FAILURES_OF_SQL = (
    spark_errors.ArithmeticException,
    spark_errors.ArrayIndexOutOfBoundsException,
    spark_errors.DateTimeException,
    spark_errors.NumberFormatException,
)
_ADDRESS = re.compile(r"[a-z][\w+.-]+:/[^\s,;\]]*[^\s,;.\]]")
# The Java classes that say that the machine is at fault, whichever file was being read.
_NOT_THE_FILES_FAULT = ("java.lang.OutOfMemoryError", "org.apache.spark.api.python.PythonException")
_UNPACKERS = "org.apache.hadoop.io.compress."


@dataclass(frozen=True)
class ReadHints:
    """What an earlier attempt found out about an input, beyond its sample."""

    # Each file must go to a single task.
    whole_files: bool = False
    # Quotes are escaped with a backslash, as Spark writes them.
    backslashes: bool = False
    # A column that matters is only in some files, and not in the sampled one.
    lists_columns: bool = False
    # The log spells one number with leading zeros and without, so a join must tell them apart.
    keeps_zeros: bool = False
    # Arrow failed on a Parquet file, so Spark reads them all.
    without_arrow: bool = False


class RereadError(InputError):
    """Raised on the driver or in a task, for another attempt with one more of the hints."""

    hint: ClassVar[str]

    def __str__(self) -> str:
        return super().__str__() or str(self.__doc__)


class SplitFileError(RereadError):
    """A file cannot be read in parts."""

    hint = "whole_files"


class BackslashError(RereadError):
    """A quote follows a backslash."""

    hint = "backslashes"


class UnsampledColumnError(RereadError):
    """A file has a column of quantities that the sampled file lacks."""

    hint = "lists_columns"


class LeadingZerosError(RereadError):
    """Two items differ only in their leading zeros."""

    hint = "keeps_zeros"


class ArrowReadError(RereadError):
    """A task could not read a Parquet file by itself. Spark may still be able to."""

    hint = "without_arrow"


def read_with_retries(read: Callable[[ReadHints], Result]) -> Result:
    """Each hint is taken at most once, so the attempts are few."""
    hints = ReadHints()
    while True:
        try:
            with task_errors():
                return read(hints)
        except RereadError as error:
            if getattr(hints, error.hint):
                raise
            hints = replace(hints, **{error.hint: True})


@contextmanager
def reading_errors(files: Sequence[str]) -> Iterator[None]:
    """Raise Spark's failure on one of these files as an error that names it."""
    try:
        with task_errors():
            yield
    except RulesiftError:
        raise
    except _FAILURES_OF_SQL as error:
        raise InputError(f"A SQL expression, as in --where, fails on a row: {root_cause(error)}") from None
    except Exception as error:
        text = str(error)
        if isinstance(error, spark_errors.PythonException) or any(
            each in text for each in _NOT_THE_FILES_FAULT
        ):
            raise
        mentioned = {file_name(address) for address in _ADDRESS.findall(text)}
        at_fault = [name for name in map(file_name, files) if name in mentioned]
        packed = [file_name(file) for file in files if file.lower().endswith((".gz", ".bz2"))]
        # Spark 3.5 does not say which file it failed to unpack.
        if not at_fault and packed and _UNPACKERS in text:
            at_fault = packed if len(packed) == 1 else [f"One of the {len(packed):,} compressed files"]
        if not at_fault:
            raise
        raise unreadable(at_fault[0], root_cause(error)) from None


def unreadable(file: str, cause: str) -> InputError:
    return InputError(
        f"{file} cannot be read{f' ({cause})' if cause else ''}. It is damaged, cut off, or unlike the other "
        "files. Export it again, or move it out of the input."
    )


def file_name(uri: str) -> str:
    """One of Spark's file addresses, as a user knows it."""
    return shown(file_path(uri))


def file_path(uri: str) -> str:
    """A local file's address as a path. Any other stays an address."""
    return re.sub(r"^file:/+", "/", from_spark(unquote(uri)))


def root_cause(error: Exception) -> str:
    """One line of an error from Spark, to be shown."""
    _, is_chained, innermost = str(error).rpartition("Caused by: ")
    text = innermost if is_chained else str(getattr(error, "java_exception", error))
    return text.strip().partition("\n")[0][:300]
