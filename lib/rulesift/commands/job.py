"""The frame around a command's work: progress, a Spark session, and a result that is published at the end."""

import logging
import platform
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime, timezone
from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from rulesift import __version__
from rulesift.commands.failures import explained_failures
from rulesift.commands.options import settings_from
from rulesift.commands.session_settings import SessionSettings
from rulesift.commands.terminal import listening, showing_progress
from rulesift.errors import InputError
from rulesift.progress import log
from rulesift.results.publishing import publishing
from rulesift.results.writing import ResultWriter

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LIBRARIES = ("numba", "numpy", "pandas", "pyarrow")


@contextmanager
def reading_job(options: Mapping[str, Any]) -> Iterator["SparkSession"]:
    """For a command that writes nothing."""
    settings = settings_from(SessionSettings, options)
    with _attended(settings):
        from rulesift.commands.session import spark_session

        with spark_session("inspect", settings) as spark:
            yield spark


@contextmanager
def writing_job(
    name: str, options: Mapping[str, Any], inputs: Iterable[str], imports: Iterable[str] = ()
) -> Iterator[tuple["SparkSession", ResultWriter]]:
    """Check `--out` before Spark starts, and publish the result if the block ends without an error.

    `imports` names modules of rulesift that are slow to load, which is done while Spark starts.
    """
    started = time.perf_counter()
    settings = settings_from(SessionSettings, options)
    inputs = list(inputs)
    if not options["out"].strip():
        raise InputError("--out is empty. Give a folder for the result.")
    with _attended(settings):
        with publishing(options["out"], name, overwrite=options["overwrite"], inputs=inputs) as result:
            result.record.update(_opening_record(options, inputs, settings))
            from rulesift.commands.session import spark_session

            importer = threading.Thread(target=_import_all, args=(imports,), daemon=True)
            importer.start()
            with listening(_Recorder(result.record)), spark_session(name, settings) as spark:
                importer.join()
                result.record["versions"]["spark"] = spark.version
                yield spark, result
            result.record["seconds"] = round(time.perf_counter() - started, 3)
        log.info("The result is in %s", result.out)


def _import_all(modules: Iterable[str]) -> None:
    # The job's own import reports a failure.
    with suppress(Exception):
        for module in modules:
            import_module(f"rulesift.{module}")


@contextmanager
def _attended(settings: SessionSettings) -> Iterator[None]:
    with showing_progress(), nullcontext() if settings.verbose else explained_failures():
        yield


def _opening_record(
    options: Mapping[str, Any], inputs: list[str], session: SessionSettings
) -> dict[str, Any]:
    return {
        "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "inputs": inputs,
        # Any Spark setting may be a secret, so only their names are kept.
        "settings": {**options, "conf": list(session.spark_conf)},
        "seed": options.get("seed"),
        "versions": {
            "rulesift": __version__,
            "python": platform.python_version(),
            **{library: version(library) for library in _LIBRARIES},
        },
        "stages": [],
        "warnings": [],
    }


class _Recorder(logging.Handler):
    """Notes stage times and warnings in run.json."""

    def __init__(self, run_record: dict[str, Any]) -> None:
        super().__init__()
        self._run_record = run_record

    def emit(self, record: logging.LogRecord) -> None:
        if (seconds := getattr(record, "seconds", None)) is not None:
            self._run_record["stages"].append(
                {"name": record.__dict__["stage"], "seconds": round(seconds, 3)}
            )
        elif record.levelno >= logging.WARNING:
            self._run_record["warnings"].append(record.getMessage())
