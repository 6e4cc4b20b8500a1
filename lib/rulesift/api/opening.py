"""Opening a stored result as the object that made it."""

import os
from importlib import import_module
from typing import Any

from rulesift.errors import InputError
from rulesift.results.opening import open_result

# The module and class of each command's result. Only the one that is needed gets imported.
_RESULTS = {
    "run": ("rule_results", "Run"),
    "mine": ("rule_results", "MineResult"),
    "sift": ("rule_results", "SiftResult"),
    "inspect": ("reading", "Inspection"),
    "recommend": ("recommendations", "Recommendations"),
    "related": ("relating", "Relations"),
    "compare": ("comparing", "Changes"),
    "train": ("classifying", "TrainedClassifier"),
    "predict": ("classifying", "Predictions"),
    "cross-validate": ("classifying", "CrossValidation"),
    "oversample": ("sampling", "Rebalanced"),
    "compare-samplers": ("sampling", "SamplerComparison"),
}


def open(path: str | os.PathLike[str]) -> Any:
    """Open a command's `--out` folder, or one that `save` wrote.

    It gives the same kind of object as the function of that command: `rulesift.open(out).mined.rules` is
    the rules of a stored `run`. Tables are read by the active Spark session, or by one that is started.
    """
    stored = open_result(path)
    if stored.record["command"] not in _RESULTS:
        raise InputError(
            f"{stored} was written by `{stored.record['command']}`. Upgrade rulesift to open it."
        )
    module, name = _RESULTS[stored.record["command"]]
    return getattr(import_module(f"rulesift.api.{module}"), name).opened(stored)
