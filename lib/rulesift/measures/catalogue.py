"""Every measure by name: the built-in ones, and those that a user registers."""

import difflib
import inspect
import re
import runpy
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import overload

from pyspark import cloudpickle

from rulesift.errors import InputError
from rulesift.measures.counts import COUNT_COLUMNS, Counts
from rulesift.measures.definition import Formula, Measure
from rulesift.measures.formulas import directed, further, informational, symmetric


def _defined_in(*modules: ModuleType) -> list[Measure]:
    found = [
        measure
        for module in modules
        for measure in vars(module).values()
        if isinstance(measure, Measure) and measure.function.__module__ == module.__name__
    ]
    return sorted(found, key=lambda measure: measure.name)


DEFAULT = _defined_in(directed, informational, symmetric)
FURTHER = _defined_in(further)
_GROUPS = ("default", "all")
_RESERVED = (*_GROUPS, *COUNT_COLUMNS, "rule_id", "antecedent", "consequent", "measure", "value")
_registered: dict[str, Measure] = {}


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).lower()


_BUILT_IN = {
    _key(name): measure for measure in DEFAULT + FURTHER for name in (measure.name, *measure.aliases)
}


def built_in(name: str) -> Measure | None:
    """The built-in measure with this name or alias. Case, spaces, hyphens and underscores do not matter."""
    return _BUILT_IN.get(_key(name))


def find_measure(name: str) -> Measure:
    """The built-in or registered measure with this name or alias."""
    known = _BUILT_IN | _registered
    if _key(name) in known:
        return known[_key(name)]
    nearest = difflib.get_close_matches(_key(name), known, n=1)
    hint = f"Did you mean '{known[nearest[0]].name}'? " if nearest else ""
    raise InputError(f"There is no measure named '{name}'. {hint}docs/measures.md lists them all.")


def resolve_measures(names: str | Iterable[str] | None = None) -> dict[str, Measure]:
    """The measures asked for, by the name of their column, which is the name that they were asked by.

    An entry is a name, an alias, `default`, `all`, a .py file that registers measures, or several of these
    with commas between. No entry means `default`: the 40, and whatever is registered.
    """
    text = names if isinstance(names, str) else ",".join(names or ())
    entries = [entry.strip() for entry in text.split(",") if entry.strip()]
    files = [entry for entry in entries if entry.endswith(".py")]
    for file in files:
        _run_file(file)
    chosen: dict[str, Measure] = {}
    for entry in entries if len(entries) > len(files) else ["default"]:
        if entry in files:
            chosen |= {measure.name: measure for measure in _registered.values()}
        elif _key(entry) in _GROUPS:
            group = [*DEFAULT, *(FURTHER if _key(entry) == "all" else ()), *_registered.values()]
            chosen |= {measure.name: measure for measure in group}
        else:
            measure = find_measure(entry)
            chosen[_spelling(entry, measure)] = measure
    # Spark takes names that differ only in case for one column.
    first_spelling = {name.lower(): name for name in reversed(chosen)}
    return {name: measure for name, measure in chosen.items() if first_spelling[name.lower()] == name}


def _spelling(entry: str, measure: Measure) -> str:
    names = (measure.name, *measure.aliases)
    return entry if entry in names else next(name for name in names if _key(name) == _key(entry))


def _run_file(file: str) -> None:
    if not Path(file).is_file():
        raise InputError(f"measures names the file '{file}', which does not exist. Give a local path.")
    try:
        runpy.run_path(file)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The file of measures '{file}' failed: {type(error).__name__}: {error}") from error


@overload
def register_measure(function: Formula, /, *, name: str = "", lower_is_better: bool = False) -> Measure: ...
@overload
def register_measure(*, name: str = "", lower_is_better: bool = False) -> Callable[[Formula], Measure]: ...
def register_measure(
    function: Formula | None = None, /, *, name: str = "", lower_is_better: bool = False
) -> Measure | Callable[[Formula], Measure]:
    """Add a measure, which from then on is scored and clustered beside the default ones.

    The function takes `Counts`, whose fields are NumPy arrays, and returns a value for each rule:

        @rulesift.register_measure
        def all_confidence(t):
            return t.a / np.maximum(t.nx, t.ny)
    """
    if function is None:
        return partial(register_measure, name=name, lower_is_better=lower_is_better)
    name = name or getattr(function, "__name__", "")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(f"A measure cannot be named '{name}'. Pass a name= of letters, digits and _.")
    if built_in(name) or _key(name) in map(_key, _RESERVED):
        raise InputError(f"The name '{name}' is taken by rulesift. Give your measure another.")
    measure = Measure(name, function, inspect.getdoc(function) or "", lower_is_better=lower_is_better)
    _try_out(measure)
    # Executors may be unable to import the user's module, so its code travels with the task.
    if module := sys.modules.get(function.__module__):
        cloudpickle.register_pickle_by_value(module)
    _registered[_key(name)] = measure
    return measure


def unregister_measure(name: str) -> None:
    """Remove a measure that `register_measure` added."""
    if _registered.pop(_key(name), None) is None:
        raise InputError(f"No measure named '{name}' was registered.")


def _try_out(measure: Measure) -> None:
    """Fail here, not in a task after the mining."""
    try:
        measure(Counts([100, 90], [40, 20], [50, 30], [30, 15]))
    except Exception as error:
        raise InputError(
            f"The measure '{measure.name}' failed on a trial: {type(error).__name__}: {error}. "
            "It is given NumPy arrays (t.a, t.nx, ...) and must return one number for each rule."
        ) from error
