"""Serving baskets from weighted rules: an item's score is the sum of the weights that lead to it.

A customer's *past* is how many baskets they had, and how many held each item, packed into one cell."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.log.block_kernels import Int32s
from rulesift.mining.rule_ids import rule_ids
from rulesift.recommending.learned.inputs import Inputs, Matrix, for_kernels, only, rows_of
from rulesift.recommending.learned.kernels import BOUGHT_BEFORE, POPULAR, Sparse, best_items
from rulesift.recommending.ranker import Offers, Ranker
from rulesift.recommending.tree import ItemLists

BECAUSE_BOUGHT = "bought before"
# Weights are whole multiples of 1 / UNIT.
UNIT = 1_000_000
# Of a customer's items, those in the most baskets are kept.
PAST_ITEMS = 300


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
    """The reverse. A null cell is empty."""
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


@dataclass(frozen=True)
class WeightedRules(Ranker):
    inputs: Inputs
    # A row for each input.
    weights: Sparse
    is_offered: NDArray[np.bool_]
    popular: Int32s
    # An item in the share s of a customer's past baskets gains s * (the first + the second * its score).
    past_weights: tuple[float, float] = (0.0, 0.0)

    reason_columns = ("rule_id", "because")

    @property
    def names(self) -> pa.Array:
        return self.inputs.items

    @property
    def n_rules(self) -> int:
        return int(np.count_nonzero(self.weights.data))

    def offers(self, baskets: ItemLists, pasts: pa.Array | None = None) -> Offers:
        baskets = baskets.within(self.names)
        matrix = self.inputs.with_pairs(self.inputs.matrix(baskets.offsets, baskets.codes))
        shares = shares_in(
            pa.nulls(matrix.shape[0], pa.binary()) if pasts is None else pasts, len(self.names)
        )
        bounds, items, scores, reasons = self.best_items(
            for_kernels(matrix, np.int32), for_kernels(shares, np.float64), self.top
        )
        return Offers(bounds, items, pa.array(scores / UNIT, mask=reasons == POPULAR), reasons)

    def best_items(
        self, inputs: Sparse, shares: Sparse, top: int
    ) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """The one scoring, for Spark's tasks and for a look-up."""
        past_weights = self.past_weights[0] * UNIT, float(self.past_weights[1])
        return best_items(inputs, self.weights, shares, past_weights, self.popular, top, self.is_offered)

    def explained(self, offers: Offers) -> dict[str, pa.Array]:
        """The rule that adds most to each offer, and its antecedent in words."""
        has_rule = offers.reasons >= 0
        rules = pa.array(
            offers.reasons.astype(np.int64) << 32 | offers.items, mask=~has_rule
        ).dictionary_encode()
        sources, items = np.divmod(np.asarray(rules.dictionary), 1 << 32)
        ids = rule_ids(self.input_codes.take(sources), self.input_codes.take(items))
        because = self.input_names.take(pa.array(offers.reasons, mask=~has_rule))
        return {
            "rule_id": ids.take(rules.indices),
            "because": pc.if_else(pa.array(offers.reasons == BOUGHT_BEFORE), BECAUSE_BOUGHT, because),
        }

    @cached_property
    def input_codes(self) -> pa.ListArray:
        """Each input's items, in order."""
        names = self.names.to_pylist()
        pairs = [sorted(names[item] for item in pair) for pair in self.inputs.pairs]
        return pa.array([[name] for name in names] + pairs, pa.list_(pa.string()))

    @cached_property
    def input_names(self) -> pa.Array:
        lists, labels = self.input_codes, self.matcher.labels
        return pc.binary_join(labels.shown_lists(lists)[0] if labels else lists, " + ")
