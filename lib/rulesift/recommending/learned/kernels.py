"""Kernels over sparse matrices, whose row i is indices[indptr[i]:indptr[i + 1]], ascending."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
Floats = NDArray[np.float64]

# In place of the input that counts most for an offer.
BOUGHT_BEFORE, POPULAR = -1, -2
_SWEEPS = 2


class Sparse(NamedTuple):
    indptr: Int64s
    indices: Int32s
    data: NDArray


@kernel
def largest_in_rows(indptr: Int64s, sizes: Floats, limit: int) -> NDArray[np.bool_]:
    """Marks the `limit` largest sizes above zero in each row. Of equal ones, the earlier is taken."""
    kept = sizes > 0
    for row in range(len(indptr) - 1):
        start, end = indptr[row], indptr[row + 1]
        if end - start > limit:
            least = np.partition(sizes[start:end], end - start - limit)[end - start - limit]
            room = limit - np.count_nonzero(sizes[start:end] > least)
            for at in range(start, end):
                is_tied = sizes[at] == least
                kept[at] &= sizes[at] > least or (is_tied and room > 0)
                room -= is_tied
    return kept


@kernel
def regress_on_head(counts: Sparse, tail: Int64s, place_in_head: Int64s, inverse: Floats) -> Floats:
    """Beside a tail item's count with a neighbour in the head: that one's weight, were there no tail."""
    weights = np.zeros(len(counts.data))
    for item in tail:
        start, end = counts.indptr[item], counts.indptr[item + 1]
        places = place_in_head[counts.indices[start:end]]
        for at in range(len(places)):
            for other in range(len(places) if places[at] >= 0 else 0):
                if places[other] >= 0:
                    weights[start + at] += inverse[places[at], places[other]] * counts.data[start + other]
    return weights


@kernel
def regress_on_neighbours(
    counts: Sparse, tail: Int64s, place_in_head: Int64s, on_head: Floats, ridge: float
) -> tuple[Floats, Floats]:
    """The same weights for all its neighbours, and for each item its entry on the diagonal of the inverse.

    What the head leaves unexplained of the tail's counts is their Schur complement. A few Gauss-Seidel sweeps
    over that fit each item to its neighbours in the tail. The weights from the head then give way to those.
    """
    indptr, indices = counts.indptr, counts.indices
    own, spreads = np.zeros(len(place_in_head)), np.full(len(place_in_head), ridge)
    left_over = np.zeros(len(counts.data))
    for item in tail:
        own[indices[indptr[item] : indptr[item + 1]]] = counts.data[indptr[item] : indptr[item + 1]]
        for at in range(indptr[item], indptr[item + 1]):
            if indices[at] == item:
                spreads[item] += max(counts.data[at] - _dot(counts, on_head, item, own), 0.0)
            elif place_in_head[indices[at]] < 0:
                left_over[at] = counts.data[at] - _dot(counts, on_head, indices[at], own)
        own[indices[indptr[item] : indptr[item + 1]]] = 0
    weights, diagonal = on_head.copy(), np.zeros(len(place_in_head))
    explained = np.zeros(len(place_in_head))
    for item in tail:
        start, end = indptr[item], indptr[item + 1]
        for _ in range(_SWEEPS):
            for at in range(start, end):
                if left_over[at] != 0:
                    neighbour = indices[at]
                    own[neighbour] = (left_over[at] - _dot(counts, left_over, neighbour, own)) / spreads[
                        neighbour
                    ]
        diagonal[item] = 1 / max(spreads[item] - _dot(counts, left_over, item, own), ridge)
        explained[indices[start:end]] = 0
        for at in range(start, end):
            for other in range(indptr[indices[at]], indptr[indices[at] + 1] if left_over[at] != 0 else 0):
                explained[indices[other]] += own[indices[at]] * on_head[other]
        for at in range(start, end):
            weights[at] += own[indices[at]] - explained[indices[at]]
            own[indices[at]] = 0
    return weights, diagonal


@kernel
def _dot(matrix: Sparse, data: Floats, row: int, dense: Floats) -> float:
    """Of a row, with that data in place of the matrix's own."""
    total = 0.0
    for at in range(matrix.indptr[row], matrix.indptr[row + 1]):
        total += data[np.uint64(at)] * dense[np.uint32(matrix.indices[np.uint64(at)])]
    return total


@kernel
def best_items(
    baskets: Sparse,
    weights: Sparse,
    pasts: Sparse,
    past_weights: tuple[float, float],
    popular: Int32s,
    top: int,
    is_offered: NDArray[np.bool_],
) -> tuple[Int64s, Int32s, Int64s, Int32s]:
    """For each basket, the `top` items that it lacks with the highest sums above zero, and then popular ones.

    Gives the bounds of each basket's offers, and their items, sums and the inputs that add most. Weights
    are whole numbers, so a sum does not depend on its order. An item with the share s of the customer's
    earlier baskets gains s * (past_weights[0] + past_weights[1] * its sum). Ties go to the lower item.
    """
    n_baskets, n_items = len(baskets.indptr) - 1, len(is_offered)
    bounds = np.zeros(n_baskets + 1, np.int64)
    items, reasons = np.empty(n_baskets * top, np.int32), np.empty(n_baskets * top, np.int32)
    scores = np.zeros(n_baskets * top, np.int64)
    sums, gains = np.zeros(n_items, np.int64), np.zeros(n_items, np.int64)
    touched, last_touched, last_held = (
        np.empty(n_items + 1, np.int32),
        np.full(n_items, -1),
        np.full(n_items, -1),
    )
    for basket in range(n_baskets):
        inputs = baskets.indices[baskets.indptr[basket] : baskets.indptr[basket + 1]]
        n_touched = 0
        for source in inputs:
            if source < n_items:
                last_held[source] = basket
            for at in range(weights.indptr[source], weights.indptr[source + 1]):
                item = np.uint32(weights.indices[np.uint64(at)])
                sums[item] += weights.data[np.uint64(at)]
                # Every item is written, and only a new one is kept: a branch here would be mispredicted.
                touched[np.uint64(n_touched)] = item
                n_touched += last_touched[item] != basket
                last_touched[item] = basket
        for at in range(pasts.indptr[basket], pasts.indptr[basket + 1]):
            bought = pasts.indices[at]
            gains[bought] = round(pasts.data[at] * (past_weights[0] + past_weights[1] * max(sums[bought], 0)))
            sums[bought] += gains[bought]
            touched[n_touched] = bought
            n_touched += last_touched[bought] != basket
            last_touched[bought] = basket
        first, size, least_score = bounds[basket], 0, 1
        for candidate in touched[:n_touched]:
            score, sums[candidate] = sums[candidate], 0
            if score >= least_score and is_offered[candidate] and last_held[candidate] != basket:
                size = _insert(
                    items[first : first + top], scores[first : first + top], size, candidate, score
                )
                least_score = scores[first + top - 1] if size == top else 1
        for at in range(first, first + size):
            reasons[at] = _largest_input(inputs, weights, items[at], gains[items[at]])
            last_held[items[at]] = basket
        gains[pasts.indices[pasts.indptr[basket] : pasts.indptr[basket + 1]]] = 0
        for candidate in popular:
            if size == top:
                break
            if last_held[candidate] != basket:
                items[first + size], reasons[first + size] = candidate, POPULAR
                size += 1
        bounds[basket + 1] = first + size
    return bounds, items[: bounds[-1]], scores[: bounds[-1]], reasons[: bounds[-1]]


@kernel
def _insert(items: Int32s, scores: Int64s, size: int, item: int, score: int) -> int:
    """Into a list that has `size` entries, best first. Gives its new size."""
    at = size
    while at > 0 and (score > scores[at - 1] or (score == scores[at - 1] and item < items[at - 1])):
        if at < len(items):
            items[at], scores[at] = items[at - 1], scores[at - 1]
        at -= 1
    if at < len(items):
        items[at], scores[at] = item, score
    return min(size + 1, len(items))


@kernel
def _largest_input(inputs: Int32s, weights: Sparse, item: int, from_past: int) -> int:
    reason, most = BOUGHT_BEFORE, from_past
    for source in inputs:
        start, end = weights.indptr[source], weights.indptr[source + 1]
        at = start + np.searchsorted(weights.indices[start:end], item)
        if at < end and weights.indices[at] == item and weights.data[at] > most:
            reason, most = source, weights.data[at]
    return reason
