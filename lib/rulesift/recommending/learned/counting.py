"""How often every two inputs share a basket. Blocks' counts add up, on the task that has the row."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
import pyarrow as pa
from scipy import sparse

from rulesift.engine.batches import Batches
from rulesift.engine.transfer import VALUE_SCHEMA, collect_values, value_batch, values_in
from rulesift.log.baskets import Baskets
from rulesift.log.block import ITEM_COLUMNS, blocks_in
from rulesift.recommending.learned.inputs import Inputs, Matrix

# A basket of s items counts 1 / √s, in whole parts of this, so that sums do not depend on their order.
BASKET_WEIGHT = 4096
# How many counts one task aims to hold.
_TASK_COUNTS = 20_000_000


def weighted(baskets: Matrix, sizes: np.ndarray) -> Matrix:
    """A wholesaler's basket has a thousand times the pairs of a shopper's, and is no more to be served."""
    weights = np.where(sizes > 1, np.ceil(BASKET_WEIGHT / np.sqrt(np.maximum(sizes, 1))), 0).astype(np.int64)
    return Matrix(
        (baskets.data * weights.repeat(np.diff(baskets.indptr)), baskets.indices, baskets.indptr),
        baskets.shape,
    )


def count_together(
    baskets: Baskets, inputs: Inputs, narrow: Callable[[Matrix], Matrix], *, is_weighted: bool
) -> Matrix:
    """`narrow` is given some of the rows, whole, and keeps what the driver is to hold of them."""
    n_counts = min(sum(size**2 * n for size, n in baskets.sizes.items()), len(inputs) ** 2)
    n_tasks = max(math.ceil(n_counts / _TASK_COUNTS), baskets.rows.count_tasks(n_useful=1))
    counting = _Counting(inputs, n_tasks, is_weighted, narrow)
    pieces = baskets.rows.select(ITEM_COLUMNS).map(counting.of_blocks, f"{VALUE_SCHEMA}, task int")
    sums = pieces.placed("task", n_tasks).map(counting.added_up, VALUE_SCHEMA)
    return reduce(add, collect_values(sums.frame()))


@dataclass(frozen=True)
class _Counting:
    inputs: Inputs
    n_tasks: int
    is_weighted: bool
    narrow: Callable[[Matrix], Matrix]

    def of_blocks(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        for block in blocks_in(batches):
            items = self.inputs.matrix(*block.restricted_to(self.inputs.items))
            baskets = self.inputs.with_pairs(items)
            holders = (weighted(baskets, np.diff(items.indptr)) if self.is_weighted else baskets).T.tocsr()
            for task in range(self.n_tasks):
                own_rows = sparse.diags(np.arange(len(self.inputs)) % self.n_tasks == task, dtype=np.int64)
                yield value_batch(own_rows @ holders @ baskets).append_column(
                    "task", pa.array([task], pa.int32())
                )

    def added_up(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        nothing = Matrix((len(self.inputs), len(self.inputs)), dtype=np.int64)
        yield value_batch(self.narrow(reduce(add, values_in(batches), nothing).sorted_indices()))
