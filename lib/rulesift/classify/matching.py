"""Kernels that find the rows each rule matches, and add up over them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.rules import Packed
from rulesift.engine.compiled import kernel


class Matches(NamedTuple):
    """Rule r matches rows[starts[r]:starts[r + 1]]."""

    starts: NDArray
    rows: NDArray


def find_matches(codes: NDArray, rules: Packed) -> Matches:
    """`codes` is [column, row], as everywhere in this package."""
    starts = np.zeros(len(rules.labels) + 1, np.int64)
    rows = np.empty(len(rules.labels) * codes.shape[1], np.uint32)
    _match(np.ascontiguousarray(codes), rules.columns, rules.accepts, starts, rows)
    return Matches(starts, rows[: starts[-1]])


def best_matches(matches: Matches, strengths: NDArray, groups: NDArray, n_rows: int, limit: int) -> Matches:
    """Keep, for each row, the `limit` strongest matching rules of each group. Ties go to the earlier rule."""
    order = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
    places = np.full((groups.max(initial=0) + 1, n_rows), limit, np.int16)
    kept = np.zeros(len(matches.rows), np.bool_)
    sizes = np.zeros_like(matches.starts)
    _fill_places(matches, order, groups, places, kept, sizes)
    return Matches(np.cumsum(sizes), matches.rows.compress(kept))


@kernel
def _match(codes: NDArray, columns: NDArray, accepts: NDArray, starts: NDArray, rows: NDArray) -> None:
    for rule in range(len(columns)):
        found = rows[starts[rule] :]
        size = 0
        if columns[rule, 0] >= 0:
            cells, accepted = codes[columns[rule, 0]], accepts[rule, 0]
            for row in range(codes.shape[1]):
                found[size] = row
                size += accepted[cells[row]]
        for position in range(1, columns.shape[1]):
            if columns[rule, position] < 0:
                break
            cells, accepted = codes[columns[rule, position]], accepts[rule, position]
            before, size = size, 0
            for index in range(before):
                candidate = found[index]
                found[size] = candidate
                size += accepted[cells[candidate]]
        starts[rule + 1] = starts[rule] + size


@kernel
def _fill_places(
    matches: Matches, order: NDArray, groups: NDArray, places: NDArray, kept: NDArray, sizes: NDArray
) -> None:
    for rule in order:
        left = places[groups[rule]]
        size = 0
        for index in range(matches.starts[rule], matches.starts[rule + 1]):
            row = matches.rows[index]
            has_place = left[row] > 0
            left[row] -= has_place
            kept[index] = has_place
            size += has_place
        sizes[rule + 1] = size


@kernel
def add_votes(matches: Matches, labels: NDArray, amounts: NDArray, scores: NDArray) -> None:
    """Add each rule's amount to scores[its label, row] for the rows that it matches."""
    for rule in range(len(labels)):
        of_class = scores[labels[rule]]
        for index in range(matches.starts[rule], matches.starts[rule + 1]):
            of_class[matches.rows[index]] += amounts[rule]


@kernel
def sum_matched(matches: Matches, labels: NDArray, values: NDArray) -> NDArray:
    """For each rule, the sum of values[its label, row] over the rows that it matches."""
    sums = np.empty(len(labels))
    for rule in range(len(labels)):
        of_class = values[labels[rule]]
        total = 0.0
        for index in range(matches.starts[rule], matches.starts[rule + 1]):
            total += of_class[matches.rows[index]]
        sums[rule] = total
    return sums


def softmax(scores: NDArray) -> NDArray:
    """Scores [class, row] as shares that add up to 1 in each row."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)
