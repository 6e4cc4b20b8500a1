"""Rows in blocks. Training sees a table only through summaries of blocks, which merge in any order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.labelled.rows import hash_words


class BinnedBlock(NamedTuple):
    """Binned rows. Equal rows stand once, with their number of copies, and in one block only."""

    codes: NDArray  # [column, row]
    labels: NDArray
    copies: NDArray

    def hashes(self, seed: int) -> NDArray:
        return hash_words([*self.codes, self.labels.astype(np.uint64)], len(self.labels), seed)

    def take(self, rows: NDArray) -> "BinnedBlock":
        return BinnedBlock(self.codes.take(rows, axis=1), self.labels[rows], self.copies[rows])

    def confusion(self, predicted: NDArray, n_classes: int) -> NDArray:
        """The rows counted by [true class, predicted class]."""
        counts = np.bincount(self.labels * n_classes + predicted, self.copies, n_classes**2)
        return counts.reshape(n_classes, n_classes).astype(np.int64)

    def pieces(self, cells_per_row: int) -> Iterator["BinnedBlock"]:
        """Slices small enough for work arrays with this many cells a row."""
        for rows in row_slices(len(self.labels), cells_per_row):
            yield BinnedBlock(self.codes[:, rows], self.labels[rows], self.copies[rows])


def row_slices(n_rows: int, cells_per_row: int) -> Iterator[slice]:
    step = min(16_384, 8_000_000 // max(cells_per_row, 1))
    return (slice(start, start + step) for start in range(0, max(n_rows, 1), step))


def merge_blocks(*blocks: BinnedBlock) -> BinnedBlock:
    """All rows in one block, in an order that depends on their content alone."""
    whole = BinnedBlock(*(np.concatenate(arrays, axis=-1) for arrays in zip(*blocks, strict=True)))
    whole = whole.take(np.argsort(whole.hashes(0)))
    codes, labels, copies = whole
    differs = np.ones(len(labels), np.bool_)
    differs[1:] = (codes[:, 1:] != codes[:, :-1]).any(axis=0) | (labels[1:] != labels[:-1])
    firsts = np.flatnonzero(differs)
    return whole.take(firsts)._replace(copies=np.add.reduceat(copies, firsts))


def add_up(*summaries: tuple[NDArray, ...]) -> tuple[NDArray, ...]:
    """Merge summaries that are tuples of counts."""
    return tuple(np.sum(arrays, axis=0) for arrays in zip(*summaries, strict=True))
