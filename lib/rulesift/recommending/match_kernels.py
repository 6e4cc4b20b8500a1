"""Walking a tree of antecedents with a basket, so that only the rules that it could match are looked at."""

import numpy as np
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel

Int32s = NDArray[np.int32]
_NO_RANK = np.iinfo(np.int32).max
# About the cost of a binary search, in steps of a scan.
_SEARCH_STEPS = 8


@kernel
def best_offers(
    offsets: Int32s, codes: Int32s, tree: tuple[Int32s, ...], n_items: int, top: int
) -> tuple[Int32s, Int32s]:
    """For each basket, the `top` items that it lacks, each as the rank of its best offer, best first.

    `tree` is an OfferTree's arrays. Basket i gets ranks[bounds[i]:bounds[i + 1]]; returns (bounds, ranks).
    """
    node_item, first_child, first_offer, best_below, offer_rank, item_of_rank = tree
    bounds = np.zeros(len(offsets), np.int32)
    ranks = np.empty(top, np.int32)
    holder = np.full(n_items, -1, np.int32)
    item_rank = np.full(n_items, _NO_RANK, np.int32)
    stack = np.empty(len(node_item), np.int32)
    for basket in range(len(offsets) - 1):
        items = codes[offsets[basket] : offsets[basket + 1]]
        for item in items:
            holder[item] = basket
        if bounds[basket] + top > len(ranks):
            ranks = np.concatenate((ranks, ranks))
        kept = ranks[bounds[basket] : bounds[basket] + top]
        size, to_beat = 0, _NO_RANK
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if best_below[node] >= to_beat:
                continue
            for rank in offer_rank[first_offer[node] : first_offer[node + 1]]:
                if rank >= to_beat:
                    break
                item = item_of_rank[rank]
                if holder[item] != basket and rank < item_rank[item]:
                    size = _keep(kept, size, rank, item_rank, item_of_rank)
                    to_beat = kept[top - 1] if size == top else _NO_RANK
            start, end = first_child[node], first_child[node + 1]
            if end - start <= _SEARCH_STEPS * len(items):
                for child in range(start, end):
                    if holder[node_item[child]] == basket:
                        stack[depth], depth = child, depth + 1
            else:
                depth = _push_by_search(stack, depth, node_item, start, end, items)
        for rank in kept[:size]:
            item_rank[item_of_rank[rank]] = _NO_RANK
        bounds[basket + 1] = bounds[basket] + size
    return bounds, ranks[: bounds[-1]]


@kernel
def _keep(kept: Int32s, size: int, rank: int, item_rank: Int32s, item_of_rank: Int32s) -> int:
    """Put a rank into the sorted kept[:size], in place of its item's earlier one, or of the last if full."""
    item = item_of_rank[rank]
    at = size - 1
    if item_rank[item] != _NO_RANK:
        while kept[at] != item_rank[item]:
            at -= 1
    elif size == len(kept):
        item_rank[item_of_rank[kept[at]]] = _NO_RANK
    else:
        at, size = size, size + 1
    while at > 0 and kept[at - 1] > rank:
        kept[at] = kept[at - 1]
        at -= 1
    kept[at] = rank
    item_rank[item] = rank
    return size


@kernel
def _push_by_search(stack: Int32s, depth: int, node_item: Int32s, start: int, end: int, items: Int32s) -> int:
    """Push those of the nodes from `start` to `end`, which are sorted by item, that are in `items`."""
    for item in items:
        low, high = start, end
        while high - low > 1:
            middle = (low + high) // 2
            if node_item[middle] <= item:
                low = middle
            else:
                high = middle
        if node_item[low] == item:
            stack[depth] = low
            depth += 1
    return depth
