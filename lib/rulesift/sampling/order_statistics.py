"""Exact values at given ranks of a column, without sorting it or holding it in one place."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

_ACCURACY = 10_000
# Several times the sketch's error, so that the wanted ranks are sure to lie inside its bracket.
_MARGIN = 5 / _ACCURACY


@dataclass(frozen=True)
class Ranks:
    """Neighbouring places, counted from 0, among the `count` values of a column that are not null."""

    values: Column
    count: int
    places: tuple[int, ...]


def values_at(frame: DataFrame, wanted: Sequence[Ranks]) -> list[list[float]]:
    """A sketch brackets the places; then the few values inside the bracket are sorted."""
    if not wanted:
        return []
    # One row of two numbers per column.
    [brackets] = frame.select([_bracket(ranks) for ranks in wanted]).collect()
    around = [
        F.struct(
            F.count_if(ranks.values <= low),
            F.collect_list(F.when((ranks.values > low) & (ranks.values < high), ranks.values)),
        )
        for ranks, (low, high) in zip(wanted, brackets, strict=True)
    ]
    # One row, with about a thousandth of each column's values.
    [counted] = frame.select(around).collect()
    found = []
    for ranks, (low, high), (n_below, inside) in zip(wanted, brackets, counted, strict=True):
        ordered = [low, *sorted(inside), high]
        found.append([ordered[min(max(place - n_below + 1, 0), len(inside) + 1)] for place in ranks.places])
    return found


def _bracket(ranks: Ranks) -> Column:
    low = (min(ranks.places) - 1) / ranks.count - _MARGIN
    high = (max(ranks.places) + 2) / ranks.count + _MARGIN
    return F.percentile_approx(ranks.values, [max(low, 0.0), min(high, 1.0)], _ACCURACY)
