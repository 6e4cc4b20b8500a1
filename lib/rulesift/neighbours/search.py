"""Exact searches that take the table one block at a time. Searches of different blocks merge."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rulesift.neighbours.border import BORDER, NOISE, SAFE, own_rows_when_safe
from rulesift.neighbours.kernels import SETTLED, count_nearer, keep_nearest, reaching
from rulesift.neighbours.metric import CATEGORY_COST, Floats, Integers, Points
from rulesift.neighbours.screening import Axis, Leaf, Screen, split_into_leaves

# Enough rows to tell where a block's centre is.
_AXIS_ROWS = 2000


@dataclass(frozen=True)
class Neighbours:
    """Each query's nearest rows, nearest first. Places that no row fills are infinitely far."""

    # Squared.
    distances: Floats
    keys: Integers
    ids: Integers

    @classmethod
    def none(cls, n_queries: int, depth: int) -> "Neighbours":
        shape = (n_queries, depth)
        return cls(np.full(shape, np.inf), np.zeros(shape, np.int64), np.zeros(shape, np.int64))

    @property
    def arrays(self) -> tuple[Floats, Integers, Integers]:
        return self.distances, self.keys, self.ids

    def at(self, places: Integers) -> "Neighbours":
        rows = np.arange(len(places))[:, None]
        return Neighbours(self.distances[rows, places], self.keys[rows, places], self.ids[rows, places])

    def without(self, own_ids: Integers) -> "Neighbours":
        """One place shorter: without the query itself, or without the last where twins crowded it out."""
        dropped = (self.ids == own_ids[:, None]) & (self.distances == 0)
        dropped[:, -1] = True
        places = np.arange(self.ids.shape[1] - 1)
        is_before = places < dropped.argmax(axis=1)[:, None]
        return self.at(np.where(is_before, places, places + 1))


class NearestSearch:
    """Finds the `depth` nearest rows of each query."""

    def __init__(self, queries: Floats, weights: Floats, depth: int) -> None:
        self.queries, self.weights, self.depth = queries, weights, depth
        self.bounds = np.full(len(queries), np.inf)
        self.found = Neighbours.none(len(queries), depth)

    def visit(self, rows: Points, members: Integers) -> None:
        _sweep(self, rows, members, keep_nearest, self.found.arrays)

    def findings(self) -> Integers:
        return np.stack([array.view(np.int64) for array in self.found.arrays])

    def merge(self, findings: Integers) -> None:
        """Take in what a copy of this search found among other rows."""
        distances, keys, ids = findings.reshape(3, *self.found.ids.shape)
        both = [
            np.hstack(pair)
            for pair in zip(self.found.arrays, (distances.view(float), keys, ids), strict=True)
        ]
        joined = Neighbours(*both)
        self.found = joined.at(np.lexsort((joined.ids, joined.keys, joined.distances))[:, : self.depth])


class BorderSearch:
    """Counts rows of other classes, which is all that the border test needs once a query's own are known.

    A query is noise when k of them come before its nearest own row. It is safe unless enough of them come
    before the own row that would give its class more than half of the k places. Each answer narrows
    the search.
    """

    def __init__(self, queries: Floats, weights: Floats, own: Neighbours, k: int) -> None:
        self.queries, self.weights, self.depth = queries, weights, k
        marks = [0, own_rows_when_safe(k) - 1]
        self.marks = own.distances.take(marks, axis=1), own.keys.take(marks, axis=1)
        self.enough = np.array([k, k - marks[1]])
        self.bounds = self.marks[0][:, 1].copy()
        self.found = np.zeros((len(queries), 2), np.int64)

    def visit(self, rows: Points, members: Integers) -> None:
        _sweep(self, rows, members, count_nearer, (*self.marks, self.enough, self.found))

    def findings(self) -> Integers:
        return self.found

    def merge(self, findings: Integers) -> None:
        self.found += findings.reshape(self.found.shape)

    def kinds(self) -> Integers:
        """SAFE, BORDER or NOISE for each query, once the whole table has been searched."""
        is_noise, is_unsafe = (self.found >= self.enough).T
        return np.select([is_noise, is_unsafe], [NOISE, BORDER], SAFE)


Search = NearestSearch | BorderSearch


def nearest_others(queries: Points, rows: Points, weights: Floats, k: int) -> Neighbours:
    """The k nearest other rows of queries that are among `rows`."""
    search = NearestSearch(queries.points, weights, k + 1)
    search.visit(rows, np.arange(len(rows)))
    return search.found.without(queries.ids)


def _sweep(
    search: Search, rows: Points, members: Integers, settle: Callable[..., None], state: tuple
) -> None:
    """Show each query its own leaf first, which tightens its bound, then the other leaves within reach."""
    if len(members) == 0 or (search.bounds == SETTLED).all():
        return
    screen = Screen(search.queries, rows.points, search.weights)
    axis = Axis(search.queries, rows.points[members[:: 1 + len(members) // _AXIS_ROWS]], search.weights)
    space = (search.queries, search.weights, CATEGORY_COST)

    def show(leaf: Leaf, candidates: Integers, least_depths: Floats) -> None:
        chosen = reaching(candidates, search.queries, search.bounds, leaf.box, *space[1:])
        for tile in leaf.tiles(chosen, least_depths[chosen]):
            settle(tile, (leaf.rows.points, leaf.rows.keys, leaf.rows.ids), space, state, search.bounds)

    leaves: list[Leaf] = []
    home, no_floors = np.empty(len(search.queries), np.int64), np.full(len(search.queries), -np.inf)
    for inside, visitors in split_into_leaves(rows, members, search.queries, search.weights, search.depth):
        home[visitors] = len(leaves)
        leaves.append(Leaf(screen, axis, rows, inside))
        show(leaves[-1], visitors, no_floors)
    least_depths = axis.least_depths(search.bounds)
    by_depth = np.argsort(least_depths)
    by_depth = by_depth[search.bounds[by_depth] != SETTLED]
    home, rising = home[by_depth], least_depths[by_depth]
    for number, leaf in enumerate(leaves):
        low_enough = slice(rising.searchsorted(-leaf.depths[0], "right"))
        show(leaf, by_depth[low_enough][home[low_enough] != number], least_depths)
