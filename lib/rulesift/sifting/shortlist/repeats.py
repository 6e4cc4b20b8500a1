"""When one rule only repeats another."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.log.block_kernels import Int32s, Int64s
from rulesift.log.sides import NO_ITEM, Sides

# The closest first.
RESEMBLANCES = ("same_items", "same_baskets", "item_used_twice")
SAME_JACCARD = 0.8
SAME_CORRELATION = 0.5
SAME_TIMES_CHANCE = 3
PICKS_PER_ITEM = 2


@dataclass(frozen=True)
class Anchor:
    """A pick, as far as it makes other rules repeats."""

    items: list[str]
    n_both: int


class Repeats:
    """Marks the rules of a table that repeat the picks made so far."""

    def __init__(self, rules: pa.Table, exempt: list[str]) -> None:
        self.sides = Sides.of(rules)
        self._items, self.lengths = self.sides.items.T.copy(), self.sides.lengths
        self._n, self._n_both = (rules[name].to_numpy().astype(np.float64) for name in ("n", "n_both"))
        self._exempt = exempt

    def anchor(self, row: int) -> Anchor:
        return Anchor(self.sides.names(row), int(self._n_both[row]))

    def within(self, row: int) -> NDArray[np.bool_]:
        """That rule and its sub-rules, whose sides lie within its sides. A pair may go either way."""
        antecedents, consequents = self.sides.antecedents, self.sides.consequents

        def lie_within(left: Int32s, right: Int32s) -> NDArray[np.bool_]:
            on_left = np.isin(left, [*antecedents[row], NO_ITEM]).all(axis=1)
            return np.logical_and(on_left, np.isin(right, [*consequents[row], NO_ITEM]).all(axis=1))

        return lie_within(antecedents, consequents) | (
            (self.lengths == 2) & lie_within(consequents, antecedents)
        )

    def same_items(self, pick: Anchor) -> NDArray[np.bool_]:
        """Most of the shorter rule's items are in the other."""
        return 2 * self.n_shared(pick.items) > np.minimum(self.lengths, len(pick.items))

    def same_baskets(self, pick: Anchor, overlap: Int64s) -> NDArray[np.bool_]:
        """The baskets that hold one rule are largely those that hold the other.

        Two parts of one pattern fail the Jaccard test when their items also occur apart, so a strong
        correlation between the two sets of baskets counts as well. The common rules of a table correlate
        without being one pattern, so the overlap must also be several times what chance gives.
        """
        n, own, picked = self._n, self._n_both, float(pick.n_both)
        spread = np.sqrt(own * (n - own) * picked * (n - picked))
        correlated = n * overlap - own * picked > SAME_CORRELATION * spread
        one_pattern = correlated & (n * overlap >= SAME_TIMES_CHANCE * own * picked)
        return one_pattern | (overlap / (own + picked - overlap) >= SAME_JACCARD)

    def item_used_twice(self, picks: list[Anchor]) -> NDArray[np.bool_]:
        """One of the rule's items is in two picks, the last pick among them."""
        uses = Counter(item for pick in picks for item in pick.items if item not in self._exempt)
        return self.n_shared([item for item in picks[-1].items if uses[item] >= PICKS_PER_ITEM]) > 0

    def of_last(self, picks: list[Anchor], overlap: Int64s | None) -> NDArray[np.bool_]:
        """A row for each of RESEMBLANCES: which rules the last pick makes repeats in that way."""
        by_items = self.same_items(picks[-1])
        by_baskets = np.zeros_like(by_items) if overlap is None else self.same_baskets(picks[-1], overlap)
        return np.array([by_items, by_baskets, self.item_used_twice(picks)])

    def n_shared(self, items: list[str]) -> Int64s:
        wanted = pc.is_in(self.sides.vocabulary, value_set=pa.array(items, pa.string()))
        return np.append(wanted.to_numpy(zero_copy_only=False), False)[self._items].sum(axis=0)
