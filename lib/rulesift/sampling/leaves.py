"""Cutting a block of rows into compact leaves, so that a query can pass over those beyond its reach."""

from collections.abc import Iterator

import numpy as np

from rulesift.sampling.metric import CATEGORY_COST, Floats, Integers
from rulesift.sampling.rows import Rows

# Large enough for a matrix product to run at full speed.
LEAF_ROWS = 1024
_SAMPLED_ROWS = 64


def split_into_leaves(
    rows: Rows, members: Integers, queries: Floats, weights: Floats, depth: int
) -> Iterator[tuple[Integers, Integers]]:
    """Each leaf's rows, out of `members`, and the queries that fall in its region.

    Of a crowd of identical points only the first `depth` can be neighbours, so the rest are left out.
    """
    pending = [(members, np.arange(len(queries)))]
    while pending:
        members, visitors = pending.pop()
        if len(members) <= LEAF_ROWS:
            yield members, visitors
            continue
        sample = rows.points[members[:: len(members) // _SAMPLED_ROWS]]
        cut = _widest_cut(sample, weights) or _widest_cut(rows.points[members], weights)
        if cut is None:
            yield members[np.lexsort((rows.ids[members], rows.keys[members]))[:depth]], visitors
            continue
        column, pivot = cut
        below, visiting_below = rows.points[members, column] <= pivot, queries[visitors, column] <= pivot
        pending.append((members[below], visitors[visiting_below]))
        pending.append((members[~below], visitors[~visiting_below]))


def _widest_cut(points: Floats, weights: Floats) -> tuple[int, float] | None:
    """A column and a value that leave points on both sides, unless the points are all the same."""
    differing = (points != points[0]).mean(axis=0)
    if not differing.any():
        return None
    spread = differing * CATEGORY_COST / 2
    spread[: len(weights)] = points[:, : len(weights)].var(axis=0) * weights
    column = int(np.where(differing > 0, spread, -1).argmax())
    values = np.sort(points[:, column])
    below_highest = np.searchsorted(values, values[-1]) - 1
    return column, values[min(len(values) // 2, below_highest)]
