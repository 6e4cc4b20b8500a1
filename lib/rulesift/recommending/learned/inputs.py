"""Baskets as sparse rows of *inputs*: their items, and then some pairs of items that start longer rules."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from rulesift.recommending.learned.kernels import Sparse, largest_in_rows

Matrix: TypeAlias = sparse.csr_matrix


@dataclass(frozen=True)
class Inputs:
    # The commonest first.
    items: pa.Array
    # A row of two items' numbers for each pair.
    pairs: NDArray[np.int64] = field(default_factory=lambda: np.zeros((0, 2), np.int64))

    def __len__(self) -> int:
        return len(self.items) + len(self.pairs)

    def matrix(self, offsets: NDArray, codes: NDArray) -> Matrix:
        """Of the items alone, from lists of their numbers."""
        shape = len(offsets) - 1, len(self.items)
        return Matrix((np.ones(len(codes), np.int64), codes, offsets), shape).sorted_indices()

    def with_pairs(self, baskets: Matrix) -> Matrix:
        if not len(self.pairs):
            return baskets
        members = self.matrix(np.arange(len(self.pairs) + 1, dtype=np.int32) * 2, self.pairs.ravel()).T
        return sparse.hstack([baskets, baskets @ members == 2], "csr").sorted_indices()


def for_kernels(matrix: Matrix, kind: DTypeLike) -> Sparse:
    """SciPy chooses the widths of its integers, and numba would compile once for each."""
    return Sparse(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(kind))


def rows_of(matrix: Matrix) -> NDArray[np.int64]:
    """The row of each entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def largest(matrix: Matrix, limit: int, sizes: NDArray | None = None) -> Matrix:
    """With only that many entries in each row: the largest by `sizes`, or else by their distance from 0."""
    sizes = np.abs(matrix.data) if sizes is None else sizes
    return only(matrix, largest_in_rows(matrix.indptr.astype(np.int64), sizes.astype(np.float64), limit))


def only(matrix: Matrix, is_kept: NDArray[np.bool_]) -> Matrix:
    indptr = np.append(0, np.cumsum(is_kept))[matrix.indptr]
    return Matrix((matrix.data[is_kept], matrix.indices[is_kept], indptr), matrix.shape)
