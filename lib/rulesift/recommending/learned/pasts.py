"""A customer's *past*: how many baskets they had, and how many held each item, packed into one cell."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.recommending.learned.inputs import Matrix, only, rows_of


def as_cells(counts: Matrix, n_baskets: NDArray) -> pa.Array:
    """A cell is pairs of 32-bit numbers: the baskets and -1, and then a count and its item for each item."""
    pairs = np.insert(
        np.column_stack([counts.data, counts.indices]),
        counts.indptr[:-1],
        np.column_stack([n_baskets, np.full(len(n_baskets), -1)]),
        axis=0,
    )
    offsets = 8 * (counts.indptr + np.arange(len(counts.indptr)))
    buffers = [None, *(pa.py_buffer(each.astype(np.int32).tobytes()) for each in (offsets, pairs))]
    return pa.Array.from_buffers(pa.binary(), len(n_baskets), buffers)


def counts_in(cells: pa.Array, n_items: int) -> tuple[Matrix, NDArray]:
    """The reverse. Cells that were joined end to end add up, and a null one is empty."""
    cells = cells.cast(pa.binary()).fill_null(b"")
    offsets = np.frombuffer(cells.buffers()[1], np.int32)[cells.offset :][: len(cells) + 1]
    data = memoryview(cells.buffers()[2] or b"")[offsets[0] : offsets[-1]]
    counts, items = np.frombuffer(data, np.int32).reshape(-1, 2).T
    entries = Matrix(
        (counts, np.maximum(items, 0), (offsets - offsets[0]) // 8), (len(cells), max(n_items, 1))
    )
    by_item = only(entries, items >= 0)
    by_item.sum_duplicates()
    return by_item, np.bincount(rows_of(entries)[items < 0], counts[items < 0], len(cells))


def shares_in(cells: pa.Array, n_items: int) -> Matrix:
    """For each cell, the share of its baskets that held each item."""
    counts, n_baskets = counts_in(cells, n_items)
    return Matrix((counts.data / n_baskets[rows_of(counts)], counts.indices, counts.indptr), counts.shape)
