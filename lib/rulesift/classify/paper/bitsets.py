"""Kernels of the paper's preset, on one bit per row and item."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.blocks import BinnedBlock
from rulesift.engine.compiled import kernel
from rulesift.engine.intrinsics import popcount


class Bitsets(NamedTuple):
    """The 64 rows of a word share a class and a weight. A row with 5 copies stands at weights 1 and 4."""

    items: NDArray  # [item, word]; the last item is "any row"
    labels: NDArray
    weights: NDArray


def bitsets_of(block: BinnedBlock, items: Sequence[tuple[int, int]]) -> Bitsets:
    """Items are (column, code)."""
    places, labels, weights = [np.empty(0, np.int64)], [], []
    for label in np.unique(block.labels).tolist():
        rows = np.flatnonzero(block.labels == label)
        for power in range(int(block.copies[rows].max()).bit_length()):
            chosen = rows[(block.copies[rows] & (1 << power)) != 0]
            n_words = math.ceil(len(chosen) / 64)
            places += [chosen, np.full(64 * n_words - len(chosen), -1)]
            labels += [label] * n_words
            weights += [1 << power] * n_words
    rows = np.concatenate(places)
    codes, is_row = block.codes.take(rows, axis=1), rows >= 0
    bits = [np.packbits((codes[column] == code) & is_row) for column, code in items] + [np.packbits(is_row)]
    return Bitsets(np.array(bits).view(np.uint64), np.array(labels, np.int64), np.array(weights, np.int64))


@kernel
def count_rules(bitsets: Bitsets, itemsets: NDArray, labels: NDArray, counts: NDArray) -> None:
    """Set counts[:, rule] to (n_antecedent, n_both). An itemset is padded with -1."""
    matched = np.empty(len(bitsets.labels), np.uint64)
    for rule in range(len(labels)):
        _intersect(bitsets.items, itemsets[rule], matched)
        n_antecedent = n_both = 0
        for word in range(len(matched)):
            n_rows = popcount(matched[word]) * bitsets.weights[word]
            n_antecedent += n_rows
            if bitsets.labels[word] == labels[rule]:
                n_both += n_rows
        counts[0, rule], counts[1, rule] = n_antecedent, n_both


@kernel
def find_needed(bitsets: Bitsets, itemsets: NDArray, labels: NDArray, needed: NDArray) -> None:
    """For rules in order of strength, look at the rows that no stronger rule classifies correctly.

    needed[0, rule] is set if the rule matches such a row, and needed[1, rule] if that is of its class.
    """
    matched = np.empty(len(bitsets.labels), np.uint64)
    unsettled = bitsets.items[-1].copy()
    for rule in range(len(labels)):
        _intersect(bitsets.items, itemsets[rule], matched)
        for word in range(len(matched)):
            if matched[word] & unsettled[word]:
                needed[0, rule] = 1
                if bitsets.labels[word] == labels[rule]:
                    needed[1, rule] = 1
                    unsettled[word] &= ~matched[word]


@kernel
def _intersect(items: NDArray, itemset: NDArray, matched: NDArray) -> None:
    first = items[itemset[0]]
    for word in range(len(matched)):
        matched[word] = first[word]
    for item in itemset[1:]:
        if item >= 0:
            bits = items[item]
            for word in range(len(matched)):
                matched[word] &= bits[word]
