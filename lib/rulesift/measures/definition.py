"""What a measure is, and how one is declared."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rulesift.measures.counts import Counts, Floats

Formula = Callable[[Counts], Floats]


@dataclass(frozen=True)
class Measure:
    """One definition, from which the columns, the option's names and docs/measures.md all come."""

    name: str
    function: Formula
    description: str
    formula: str = ""
    bounds: str = ""
    source: str = ""
    # When the value is infinite or null.
    undefined: str = ""
    lower_is_better: bool = False
    aliases: tuple[str, ...] = ()
    # The formula rests wholly or partly on recall, and was not checked against another implementation.
    recalled: bool = False
    needs: Literal["counts", "parameters", "sub-rules"] = "counts"

    def __call__(self, counts: Counts) -> Floats:
        """Its values, with NaN for 0/0 and an infinity for x/0."""
        with np.errstate(all="ignore"):
            # Adding zero turns -0.0 into 0.0.
            return np.add(self.function(counts), 0.0, out=np.empty(len(counts.n)))


def define(
    formula: str,
    bounds: str,
    source: str,
    *,
    undefined: str = "",
    lower_is_better: bool = False,
    aliases: tuple[str, ...] = (),
    recalled: bool = False,
    needs: Literal["counts", "parameters", "sub-rules"] = "counts",
) -> Callable[[Formula], Measure]:
    """Turn a function into a built-in measure of the same name, described by its docstring."""

    def declare(function: Formula) -> Measure:
        name, description = function.__name__.rstrip("_"), inspect.getdoc(function) or ""
        details = (formula, bounds, source, undefined, lower_is_better, aliases, recalled, needs)
        return Measure(name, function, description, *details)

    return declare
