"""The depth-first search for frequent itemsets: by occurrence lists while sparse, by bitsets once dense.

An itemset grows by items of lower rank than its last addition, its *candidates*. Closed and maximal
searches also follow the items of higher rank, which show whether a superset is found elsewhere.
An item in every basket of the itemset is a *perfect extension* (Borgelt and Wang 2009) and is not searched:
it joins a closed itemset outright, and is otherwise recorded as optional.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel
from rulesift.engine.intrinsics import popcount, prefetch, widened

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
# numba compiles a function once for each width of its arguments, so ranks are widened before a call.
Rank = int | np.int64

ALL, CLOSED, MAXIMAL = range(3)
# Caps the itemsets that one record stands for. Further perfect extensions are searched like any item.
MAX_OPTIONAL = 12
# Places in Workspace.tally. The last is the highest count of an itemset that reached the length limit.
N_RECORDS, N_SLOTS, TOP_COUNT_AT_LIMIT = range(3)
_DROP, _KEEP, _FIX, _OPTIONAL, _PRUNE = range(5)
_WEIGHT_BITS = 16


class Goal(NamedTuple):
    kind: int
    min_count: int
    max_length: int
    # If positive, an itemset must hold one of the ranks below it.
    n_targets: int


class Node(NamedTuple):
    """An itemset, the first n_fixed and n_optional items of the workspace, and the rows that hold it."""

    # Laid out as in shard_kernels, over codes that index `ranks` and `counts`.
    rows: NDArray
    ranks: Int32s
    counts: Int64s
    # The codes below this are candidates.
    n_candidates: int
    n_fixed: int
    n_optional: int


class Workspace(NamedTuple):
    fixed: Int32s
    optional: Int32s
    # All zero between uses.
    counts: Int64s
    touched: Int32s
    bitsets: Int64s
    # What was found: (n_fixed, n_optional, count) per record, and their items end to end.
    records: Int64s
    slots: Int32s
    tally: Int64s


@kernel
def search_keys(
    node: Node, bounds: Int64s, starts: Int32s, keys: Int32s, goal: Goal, space: Workspace
) -> tuple[int, Node]:
    """Search below each key in turn, until the records want emptying or a child is too much for bitsets.

    Returns the number of keys done and the last child, which the caller must search if it has candidates.
    """
    child = Node(node.rows, node.ranks, node.counts, 0, 0, 0)
    for done in range(len(keys)):
        if 4 * space.tally[N_RECORDS] > len(space.records) or 4 * space.tally[N_SLOTS] > len(space.slots):
            return done, child
        key = keys[done]
        if node.counts[key] < goal.min_count:
            continue
        grown = _project(node, key, starts[bounds[key] : bounds[key + 1]], goal, space)
        if grown.n_candidates == 0:
            continue
        n_records, n_slots = space.tally[N_RECORDS], space.tally[N_SLOTS]
        n_words = _fill_bitsets(grown, goal, space.bitsets)
        if n_words < 0 or not _search_bitsets(grown, n_words, goal, space):
            space.tally[N_RECORDS], space.tally[N_SLOTS] = n_records, n_slots
            return done + 1, grown
    return len(keys), child


@register_jitable
def _role(goal: Goal, rank: Rank, count: int, own_count: int, is_candidate: bool, n_optional: int) -> int:
    """What becomes of an item that `count` of an itemset's `own_count` baskets hold."""
    if count < goal.min_count:
        return _DROP
    if count < own_count:
        return _KEEP
    if goal.kind != ALL:
        return _FIX if is_candidate else _PRUNE
    return _OPTIONAL if n_optional < MAX_OPTIONAL and rank >= goal.n_targets else _KEEP


@register_jitable
def _has_target(goal: Goal, fixed: Int32s, n_fixed: int) -> bool:
    found = goal.n_targets == 0
    for at in range(0 if found else n_fixed):
        found |= fixed[at] < goal.n_targets
    return found


@register_jitable
def _record(goal: Goal, space: Workspace, n_fixed: int, n_optional: int, count: int, can_grow: bool) -> None:
    """Keep a frequent itemset if the goal asks for it."""
    has_target = _has_target(goal, space.fixed, n_fixed)
    if n_fixed + n_optional >= goal.max_length and (has_target or goal.kind != ALL):
        space.tally[TOP_COUNT_AT_LIMIT] = max(space.tally[TOP_COUNT_AT_LIMIT], count)
    if not has_target or n_fixed > goal.max_length or (can_grow and goal.kind == MAXIMAL):
        return
    if n_fixed == goal.max_length:
        n_optional = 0
    record, slot = space.tally[N_RECORDS], space.tally[N_SLOTS]
    space.records[record, 0], space.records[record, 1], space.records[record, 2] = n_fixed, n_optional, count
    for at in range(n_fixed):
        space.slots[slot + at] = space.fixed[at]
    for at in range(n_optional):
        space.slots[slot + n_fixed + at] = space.optional[at]
    space.tally[N_RECORDS], space.tally[N_SLOTS] = record + 1, slot + n_fixed + n_optional


@register_jitable
def _may_grow(goal: Goal, space: Workspace, n_fixed: int, first_candidate: Rank) -> bool | np.bool_:
    # Targets rank first, so the first candidate is one if any is.
    return n_fixed < goal.max_length and (
        first_candidate < goal.n_targets or _has_target(goal, space.fixed, n_fixed)
    )


@register_jitable
def _project(node: Node, key: int, starts: Int32s, goal: Goal, space: Workspace) -> Node:
    """Record the node's itemset plus `key`, and return it with its rows, cut to the items that matter."""
    space.fixed[node.n_fixed] = node.ranks[key]
    n_fixed, n_optional = node.n_fixed + 1, node.n_optional
    reach = key if goal.kind == ALL else len(node.ranks)
    if goal.kind == ALL and n_fixed == goal.max_length:
        reach = 0
    frequent = _count_items(node.rows, starts, reach, goal.min_count, space.counts, space.touched)
    ranks, counts = np.empty(len(frequent), np.int32), np.empty(len(frequent), np.int64)
    n_kept = n_candidates = 0
    pruned = False
    for item in frequent:
        rank, count = np.int64(node.ranks[item]), space.counts[item]
        role = _DROP if item == key else _role(goal, rank, count, node.counts[key], item < key, n_optional)
        # From here on, the count's place holds the item's new code plus one.
        space.counts[item] = n_kept + 1 if role == _KEEP else 0
        pruned |= role == _PRUNE
        if role == _KEEP:
            ranks[n_kept], counts[n_kept] = rank, count
            n_kept += 1
            n_candidates += item < key
        elif role == _FIX:
            space.fixed[n_fixed] = rank
            n_fixed += 1
        elif role == _OPTIONAL:
            space.optional[n_optional] = rank
            n_optional += 1
    if not pruned:
        _record(goal, space, n_fixed, n_optional, node.counts[key], n_kept > 0)
    if pruned or (n_candidates > 0 and not _may_grow(goal, space, n_fixed, np.int64(ranks[0]))):
        n_candidates = 0
    n_rows = len(starts) if n_candidates and n_kept > 1 else 0
    rows = _recode_rows(node.rows, starts[:n_rows], reach, space.counts)
    for item in frequent:
        space.counts[item] = 0
    return Node(rows, ranks[:n_kept], counts[:n_kept], n_candidates, n_fixed, n_optional)


@register_jitable(inline="always")
def _prefetch_row(rows: NDArray, starts: Int32s, which: int) -> None:
    """A row that is soon due, and the next cache line, into which it may run."""
    row = starts[min(which + 32, len(starts) - 1)]
    prefetch(rows, row)
    prefetch(rows, row + 12)


@register_jitable
def _count_items(
    rows: NDArray, starts: Int32s, reach: int, min_count: int, counts: Int64s, touched: Int32s
) -> Int32s:
    """The frequent items below `reach`, ascending. Only their counts are left in `counts`."""
    n_touched = 0
    for which in range(len(starts) if reach else 0):
        _prefetch_row(rows, starts, which)
        row = starts[which]
        weight = widened(rows[row])
        for at in range(row + 2, row + 2 + widened(rows[row + 1])):
            item = np.uint32(rows[np.uint64(at)])
            if item >= reach:
                break
            touched[np.uint64(n_touched)] = item
            n_touched += counts[item] == 0
            counts[item] += weight
    n_frequent = 0
    for at in range(n_touched):
        item = np.uint32(touched[at])
        touched[n_frequent] = item
        n_frequent += counts[item] >= min_count
        counts[item] *= counts[item] >= min_count
    # Shell sort: numba takes seconds to compile NumPy's.
    gap = n_frequent
    while gap > 1:
        gap = gap * 4 // 11 | 1
        for at in range(gap, n_frequent):
            moved, hole = touched[at], at
            while hole >= gap and touched[hole - gap] > moved:
                touched[hole] = touched[hole - gap]
                hole -= gap
            touched[hole] = moved
    return touched[:n_frequent]


@register_jitable
def _recode_rows(rows: NDArray, starts: Int32s, reach: int, code_plus_one: Int64s) -> NDArray:
    """The rows over the items that have a new code. One left with a single item holds no pair, and goes."""
    capacity = 1
    for row in starts:
        capacity += 2 + widened(rows[np.uint64(row + 1)])
    recoded = np.empty(capacity, rows.dtype)
    size = 0
    for which in range(len(starts)):
        _prefetch_row(rows, starts, which)
        row, end = starts[which], size + 2
        for at in range(row + 2, row + 2 + widened(rows[row + 1])):
            item = np.uint32(rows[np.uint64(at)])
            if item >= reach:
                break
            code = code_plus_one[item]
            recoded[np.uint64(end)] = max(code - 1, 0)
            end += code > 0
        recoded[size], recoded[size + 1] = rows[row], end - size - 2
        size = end if end - size > 3 else size
    return recoded[:size]


@register_jitable
def _fill_bitsets(node: Node, goal: Goal, arena: Int64s) -> int:
    """Lay the node out as a level of `_search_bitsets`. Returns its words, or -1 if lists suit better.

    A row takes one bit for each power of two in its weight, among words that all have that weight.
    """
    rows, n_items = node.rows, len(node.ranks)
    next_bit = np.zeros(_WEIGHT_BITS, np.int64)
    row = n_pairs = 0
    while row < len(rows):
        weight, power, length = widened(rows[row]), 0, widened(rows[row + 1])
        while weight >> power:
            next_bit[power] += weight >> power & 1
            power += 1
        n_pairs += length * length
        row += 2 + length
    n_words = 0
    for power in range(_WEIGHT_BITS):
        n_words += (next_bit[power] + 63) // 64
    # Rough nanoseconds for the next level, each way.
    by_bitsets = n_items * (node.n_candidates if goal.max_length - node.n_fixed > 1 else 1) * n_words // 2
    by_lists = 30_000 + 400 * node.n_candidates + 6 * len(rows) + 2 * n_pairs
    if by_bitsets > by_lists or 3 * (n_items + 1) * (n_words + 2) > len(arena):
        return -1
    word = 0
    for power in range(_WEIGHT_BITS):
        end = word + (next_bit[power] + 63) // 64
        next_bit[power] = 64 * word
        while word < end:
            arena[word] = 1 << power
            word += 1
    for item in range(n_items):
        at = n_words + item * (n_words + 2)
        arena[at], arena[at + 1] = node.ranks[item], node.counts[item]
        for word in range(n_words):
            arena[at + 2 + word] = 0
    row = 0
    while row < len(rows):
        weight, power, end = widened(rows[row]), 0, row + 2 + widened(rows[row + 1])
        while weight >> power:
            if weight >> power & 1:
                word, bit = n_words + 2 + (next_bit[power] >> 6), np.int64(1) << (next_bit[power] & 63)
                next_bit[power] += 1
                for at in range(row + 2, end):
                    arena[word + widened(rows[at]) * (n_words + 2)] |= bit
            power += 1
        row = end
    return n_words


@register_jitable
def _search_bitsets(node: Node, n_words: int, goal: Goal, space: Workspace) -> bool:
    """Record everything below the node. Returns False if the records or the arena ran out of room.

    A level of the arena is its words' weights, then each item's rank, count and words. The next level
    keeps only the words in which its key has a bit, so levels narrow as itemsets get rarer.
    """
    arena = space.bitsets
    stack = np.empty((node.n_candidates + 1, 7), np.int64)
    live, mask = np.empty(n_words, np.uint32), np.empty(n_words, np.int64)
    base = depth = key = 0
    n_items, n_candidates = len(node.ranks), node.n_candidates
    n_fixed, n_optional = node.n_fixed, node.n_optional
    while key < n_candidates or depth > 0:
        if key == n_candidates:
            depth -= 1
            base, n_words, n_items = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            n_candidates, key = stack[depth, 3], stack[depth, 4]
            n_fixed, n_optional = stack[depth, 5], stack[depth, 6]
            continue
        first, stride = base + n_words, n_words + 2
        below = first + n_items * stride
        if (
            2 * below - base > len(arena)
            or space.tally[N_RECORDS] == len(space.records)
            or space.tally[N_SLOTS] + n_fixed + n_items + MAX_OPTIONAL > len(space.slots)
        ):
            return False
        own = first + key * stride
        space.fixed[n_fixed] = arena[own]
        fixed, optional, own_count = n_fixed + 1, n_optional, arena[own + 1]
        reach = n_items if goal.kind != ALL else key if fixed < goal.max_length else 0
        width = 0
        for word in range(n_words if reach else 0):
            live[width], mask[width], arena[below + width] = word, arena[own + 2 + word], arena[base + word]
            width += arena[own + 2 + word] != 0
        n_kept = n_below = 0
        role = _DROP
        for item in range(reach):
            if item == key:
                continue
            source, target = first + item * stride, below + width + n_kept * (width + 2)
            count = 0
            for word in range(width):
                both = arena[np.uint64(source + 2 + live[word])] & mask[word]
                arena[np.uint64(target + 2 + word)] = both
                count += popcount(both) * arena[np.uint64(below + word)]
            role = _role(goal, arena[source], count, own_count, item < key, optional)
            if role == _KEEP:
                arena[target], arena[target + 1] = arena[source], count
                n_kept += 1
                n_below += item < key
            elif role == _FIX:
                space.fixed[fixed] = arena[source]
                fixed += 1
            elif role == _OPTIONAL:
                space.optional[optional] = arena[source]
                optional += 1
            elif role == _PRUNE:
                break
        key += 1
        if role == _PRUNE:
            continue
        _record(goal, space, fixed, optional, own_count, n_kept > 0)
        if n_below == 0 or not _may_grow(goal, space, fixed, arena[below + width]):
            continue
        if goal.kind == MAXIMAL and _take_all(below, width, n_kept, n_below, fixed, mask, goal, space):
            continue
        stack[depth, 0], stack[depth, 1], stack[depth, 2] = base, n_words, n_items
        stack[depth, 3], stack[depth, 4] = n_candidates, key
        stack[depth, 5], stack[depth, 6] = n_fixed, n_optional
        depth += 1
        base, n_words, n_items, n_candidates, key = below, width, n_kept, n_below, 0
        n_fixed, n_optional = fixed, optional
    return True


@register_jitable
def _take_all(
    base: int,
    n_words: int,
    n_items: int,
    n_candidates: int,
    n_fixed: int,
    mask: Int64s,
    goal: Goal,
    space: Workspace,
) -> bool:
    """Whether a level's candidates are frequent all together. Then only their union can be maximal."""
    arena = space.bitsets
    joint_count, can_grow = 0, False
    for item in range(n_items):
        source = base + n_words + item * (n_words + 2)
        count = 0
        for word in range(n_words):
            both = arena[source + 2 + word] & mask[word]
            count += popcount(both) * arena[base + word]
            if item < n_candidates:
                mask[word] = both
        if item < n_candidates:
            if count < goal.min_count:
                return False
            space.fixed[n_fixed + item], joint_count = arena[source], count
        else:
            can_grow |= count >= goal.min_count
    _record(goal, space, n_fixed + n_candidates, 0, joint_count, can_grow)
    return True
