"""Association rules from transaction logs of any size, on Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Each is imported on first use, so that `rulesift --help` loads neither Spark nor numba.
_PUBLIC = {
    "api.opening": ["open"],
    "api.reading": ["inspect", "read_baskets", "read_table"],
    "api.mining": ["mine", "sift", "run"],
    "api.relating": ["related"],
    "api.recommending": ["recommend"],
    "api.comparing": ["compare"],
    "api.classifying": ["train", "predict", "cross_validate", "class_rules"],
    "api.sql": ["sql"],
    "api.sampling": ["oversample", "find_border", "nearest_neighbours", "compare_samplers"],
    "classify.model_file": ["load_classifier", "save_classifier"],
    "measures.scoring": ["add_measures"],
    "measures.catalogue": ["register_measure", "unregister_measure"],
    "errors": ["InputError", "LimitError", "RulesiftError"],
}
_MODULE_OF = {name: module for module, names in _PUBLIC.items() for name in names}

# `from rulesift import *` must not hide Python's own `open`.
__all__ = sorted(set(_MODULE_OF) - {"open"})

if TYPE_CHECKING:
    # The same names, for editors and type checkers.
    from rulesift.api.classifying import class_rules, cross_validate, predict, train
    from rulesift.api.comparing import compare
    from rulesift.api.mining import mine, run, sift
    from rulesift.api.opening import open
    from rulesift.api.reading import inspect, read_baskets, read_table
    from rulesift.api.recommending import recommend
    from rulesift.api.relating import related
    from rulesift.api.sampling import compare_samplers, find_border, nearest_neighbours, oversample
    from rulesift.api.sql import sql
    from rulesift.classify.model_file import load_classifier, save_classifier
    from rulesift.errors import InputError, LimitError, RulesiftError
    from rulesift.measures.catalogue import register_measure, unregister_measure
    from rulesift.measures.scoring import add_measures


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'rulesift' has no attribute '{name}'")
    return getattr(import_module(f"rulesift.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*_MODULE_OF, "__version__"]
