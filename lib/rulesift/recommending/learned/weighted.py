"""Serving baskets from weighted rules: an item's score is the sum of the weights that lead to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.baskets.block_kernels import Int32s
from rulesift.mining.rule_ids import rule_ids
from rulesift.recommending.learned.inputs import Inputs, for_kernels
from rulesift.recommending.learned.kernels import BOUGHT_BEFORE, POPULAR, Sparse, best_items
from rulesift.recommending.learned.pasts import shares_in
from rulesift.recommending.ranker import Offers, Ranker
from rulesift.recommending.tree import ItemLists

# Weights are whole multiples of 1 / UNIT.
UNIT = 1_000_000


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
        bounds, items, scores, reasons = best_items(
            for_kernels(matrix, np.int32),
            self.weights,
            for_kernels(shares, np.float64),
            (self.past_weights[0] * UNIT, float(self.past_weights[1])),
            self.popular,
            self.top,
            self.is_offered,
        )
        return Offers(bounds, items, pa.array(scores / UNIT, mask=reasons == POPULAR), reasons)

    def explained(self, offers: Offers) -> dict[str, pa.Array]:
        """The rule that adds most to each offer, and its antecedent in words."""
        has_rule = offers.reasons >= 0
        rules = pa.array(
            offers.reasons.astype(np.int64) << 32 | offers.items, mask=~has_rule
        ).dictionary_encode()
        sources, items = np.divmod(np.asarray(rules.dictionary), 1 << 32)
        ids = rule_ids(self._codes.take(sources), self._codes.take(items))
        because = self._antecedents.take(pa.array(offers.reasons, mask=~has_rule))
        return {
            "rule_id": ids.take(rules.indices),
            "because": pc.if_else(pa.array(offers.reasons == BOUGHT_BEFORE), "bought before", because),
        }

    @cached_property
    def _codes(self) -> pa.ListArray:
        """Each input's items, in order."""
        names = self.names.to_pylist()
        pairs = [sorted(names[item] for item in pair) for pair in self.inputs.pairs]
        return pa.array([[name] for name in names] + pairs, pa.list_(pa.string()))

    @cached_property
    def _antecedents(self) -> pa.Array:
        lists, labels = self._codes, self.matcher.labels
        return pc.binary_join(labels.shown_lists(lists)[0] if labels else lists, " + ")
