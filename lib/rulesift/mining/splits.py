"""The ways to split itemsets into antecedent and consequent, a bounded chunk at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, islice
from math import comb

import numpy as np
from numpy.typing import NDArray

from rulesift.mining.tables import CHUNK_SLOTS, ItemsetTable


@dataclass(frozen=True)
class Splits:
    """Row i is a candidate rule. Both sides have ascending ranks."""

    antecedents: NDArray[np.int32]
    consequents: NDArray[np.int32]
    n_both: NDArray[np.int64]

    def take(self, rows: NDArray) -> "Splits":
        return Splits(self.antecedents[rows], self.consequents[rows], self.n_both[rows])


@dataclass(frozen=True)
class Splitter:
    # 0 for no limit.
    max_consequent: int
    # If positive, every consequent item is one of the ranks below it.
    n_targets: int = 0

    def longest_consequent(self, length: int) -> int:
        return min(length - 1, self.max_consequent or length, self.n_targets or length)

    def most_splits(self, lengths: Mapping[int, int]) -> int:
        """An upper bound on the splits of so many itemsets of each length."""
        return sum(
            n * comb(min(length, self.n_targets or length), size)
            for length, n in lengths.items()
            for size in range(1, self.longest_consequent(length) + 1)
        )

    def split(self, table: ItemsetTable, chunk_slots: int = CHUNK_SLOTS) -> Iterator[Splits]:
        """The table has one itemset to a row, with ascending ranks, so any targets lead."""
        length = table.width
        for size in range(1, self.longest_consequent(length) + 1):
            choices = combinations(range(min(length, self.n_targets or length)), size)
            while some := list(islice(choices, chunk_slots // length + 1)):
                right = np.array(some)
                on_left = np.ones((len(right), length), bool)
                np.put_along_axis(on_left, right, False, axis=1)
                left = np.nonzero(on_left)[1]
                for chunk in table.chunks(chunk_slots // on_left.size):
                    splits = Splits(
                        chunk.ranks.take(left, axis=1).reshape(-1, length - size),
                        chunk.ranks.take(right.ravel(), axis=1).reshape(-1, size),
                        chunk.counts.repeat(len(right)),
                    )
                    yield (
                        splits.take(splits.consequents[:, -1] < self.n_targets) if self.n_targets else splits
                    )
