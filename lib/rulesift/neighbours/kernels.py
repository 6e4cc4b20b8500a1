"""Kernels of the neighbour search. A float32 score only screens; float64 distances decide."""

import numpy as np
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel
from rulesift.neighbours.metric import Floats, Integers

Singles = NDArray[np.float32]

# The bound of a query that needs no more rows.
SETTLED = -1.0


@kernel
def reaching(
    candidates: Integers, queries: Floats, bounds: Floats, box: Floats, weights: Floats, category_cost: float
) -> Integers:
    """The candidate queries whose bound reaches the box from box[0] to box[1].

    The sum is formed as in `_distance`, so rounding cannot lift it above the distance to a row in the box.
    """
    found = np.empty(len(candidates), np.int64)
    n_found = 0
    for query in candidates:
        if bounds[query] == SETTLED:
            continue
        total = 0.0
        for column in range(len(weights)):
            value = queries[query, column]
            gap = value - min(max(value, box[0, column]), box[1, column])
            total += weights[column] * (gap * gap)
        for column in range(len(weights), queries.shape[1]):
            if not box[0, column] <= queries[query, column] <= box[1, column]:
                total += category_cost
        if total <= bounds[query]:
            found[n_found] = query
            n_found += 1
    return found[:n_found]


@kernel
def embed(
    chosen: Integers, points: Floats, slots: Integers, frame: Floats, match: float, out: Singles
) -> Floats:
    """Write (number - frame[0]) * frame[1], and `match` at each category's slot. Returns the squared norms.

    A point too far out for float32 is left at zero with a norm of minus infinity, which passes every screen.
    """
    norms = np.empty(len(chosen))
    for at in range(len(chosen)):
        row = chosen[at]
        norm = 0.0
        for column in range(frame.shape[1]):
            value = (points[row, column] - frame[0, column]) * frame[1, column]
            out[at, column] = value
            norm += value * value
        if not norm < 1e30:
            norm = -np.inf
            for column in range(frame.shape[1]):
                out[at, column] = 0
        for column in range(slots.shape[1]):
            if slots[row, column] >= 0:
                out[at, slots[row, column]] = match
        norms[at] = norm
    return norms


@kernel
def _distance(query: Floats, point: Floats, weights: Floats, category_cost: float) -> float:
    total = 0.0
    for column in range(len(weights)):
        gap = query[column] - point[column]
        total += weights[column] * (gap * gap)
    for column in range(len(weights), len(query)):
        if query[column] != point[column]:
            total += category_cost
    return total


@kernel
def _any_within(scores: Singles, limit: np.float32) -> bool:
    # No early exit, so that the loop is vectorised.
    found = False
    for at in range(len(scores)):
        found |= scores[at] <= limit
    return found


@kernel
def _precedes(distance: float, key: int, other_distance: float, other_key: int) -> bool:
    return distance < other_distance or (distance == other_distance and key < other_key)


@kernel
def keep_nearest(tile: tuple, rows: tuple, space: tuple, nearest: tuple, bounds: Floats) -> None:
    """Insert a tile's rows into each query's list, which is sorted by distance, key and id."""
    chosen, scores, offsets, unit = tile
    points, row_keys, row_ids = rows
    queries, weights, category_cost = space
    distances, keys, ids = nearest
    last = distances.shape[1] - 1
    for at in range(len(chosen)):
        query = chosen[at]
        limit = np.float32(bounds[query] * unit - offsets[at])
        if not _any_within(scores[at], limit):
            continue
        for row in range(scores.shape[1]):
            if scores[at, row] > limit:
                continue
            distance = _distance(queries[query], points[row], weights, category_cost)
            key, place = row_keys[row], last + 1
            while place > 0 and (
                _precedes(distance, key, distances[query, place - 1], keys[query, place - 1])
                or (key == keys[query, place - 1] and row_ids[row] < ids[query, place - 1])
            ):
                place -= 1
                if place < last:
                    distances[query, place + 1] = distances[query, place]
                    keys[query, place + 1] = keys[query, place]
                    ids[query, place + 1] = ids[query, place]
                distances[query, place], keys[query, place], ids[query, place] = distance, key, row_ids[row]
            bounds[query] = distances[query, last]
            limit = np.float32(bounds[query] * unit - offsets[at])


@kernel
def count_nearer(tile: tuple, rows: tuple, space: tuple, tally: tuple, bounds: Floats) -> None:
    """Count the rows that come before each query's near mark and far mark, until there are enough of each."""
    chosen, scores, offsets, unit = tile
    points, row_keys, _ = rows
    queries, weights, category_cost = space
    distances, keys, enough, counts = tally
    for at in range(len(chosen)):
        query = chosen[at]
        limit = np.float32(bounds[query] * unit - offsets[at])
        if not _any_within(scores[at], limit):
            continue
        for row in range(scores.shape[1]):
            if scores[at, row] > limit:
                continue
            distance = _distance(queries[query], points[row], weights, category_cost)
            for mark in range(2):
                if _precedes(distance, row_keys[row], distances[query, mark], keys[query, mark]):
                    counts[query, mark] += 1
            if counts[query, 0] >= enough[0]:
                bounds[query] = SETTLED
                break
            if counts[query, 1] >= enough[1]:
                bounds[query] = distances[query, 0]
                limit = np.float32(bounds[query] * unit - offsets[at])
