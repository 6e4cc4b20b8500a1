"""Association rules from transaction logs of any size, on Spark."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Resolved on first use, so that `rulesift --help` imports neither Spark nor numba.
_PUBLIC = {
    "read_baskets": "reading.api",
    "read_table": "reading.api",
    "mine": "pipeline",
    "sift": "pipeline",
    "run": "pipeline",
    "add_measures": "measures.scoring",
    "recommend": "recommending.ranking",
    "render_report": "report.sift_report",
    "evaluate_recommendations": "recommending.evaluation",
    "register_measure": "measures.catalogue",
    "unregister_measure": "measures.catalogue",
    "train": "classify.api",
    "predict": "classify.api",
    "cross_validate": "classify.api",
    "class_rules": "classify.api",
    "load_classifier": "classify.storage",
    "save_classifier": "classify.storage",
    "oversample": "sampling.api",
    "find_border": "sampling.api",
    "nearest_neighbours": "sampling.api",
    "compare_samplers": "sampling.api",
    "InputError": "errors",
    "compare": "comparing.changes",
    "LimitError": "errors",
    "RulesiftError": "errors",
}

__all__ = sorted(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'rulesift' has no attribute '{name}'")
    return getattr(import_module(f"rulesift.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
