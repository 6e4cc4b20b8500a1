"""What run.json says of every job: when it ran, on what, with which settings and versions."""

import os
import platform
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from importlib import import_module
from typing import TYPE_CHECKING

from rulesift import __version__
from rulesift.errors import task_errors
from rulesift.progress import noted_in
from rulesift.records import Record
from rulesift.settings import Settings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_LIBRARIES = ("numba", "numpy", "pandas", "pyarrow")


@contextmanager
def recording(
    command: str, spark: "SparkSession", inputs: Iterable[object], *settings: Settings
) -> Iterator[Record]:
    """The frame around a function's work. It gives the record, which the function adds its findings to."""
    values = {name: value for each in settings for name, value in each.recorded().items()}
    record: Record = {
        "command": command,
        "started": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "inputs": [os.fspath(each) for each in inputs if isinstance(each, str | os.PathLike)],
        "settings": values,
        "seed": values.get("seed"),
        "versions": {
            "rulesift": __version__,
            "python": platform.python_version(),
            **{library: import_module(library).__version__ for library in _LIBRARIES},
            "spark": spark.version,
        },
    }
    with noted_in(record), task_errors():
        yield record
