"""Each customer's likely next basket: their own commonest items, with recent trips counting more."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from scipy import sparse

from rulesift.engine.batches import Batches
from rulesift.engine.parts import Parts
from rulesift.engine.transfer import values_in
from rulesift.errors import InputError
from rulesift.log.block_kernels import Int32s
from rulesift.log.roles import WHO
from rulesift.measures.counts import Floats
from rulesift.recommending.learned.inputs import Matrix, largest, rows_of
from rulesift.recommending.learned.trips import Trips
from rulesift.recommending.learned.weighted import BECAUSE_BOUGHT, PAST_ITEMS, UNIT, WeightedRules

# The first of each gives a customer's commonest items, filled up with the best sellers.
_DECAYS, _PRIOR_TRIPS = (1.0, 0.98, 0.95, 0.9, 0.8, 0.6), (1e-6, 1.0, 4.0)
# What is bought on a small trip may be what the customer comes for.
_SIZE_POWERS = (0.0, -0.25)
# With fewer customers to try on, the usual decay stands.
_FEWEST_TRIALS, _USUAL_DECAY = 100, 0.95
# Beyond the list's length, this many best sellers may fill it.
_SPARE_BEST_SELLERS = 200
_CUSTOMERS_AT_A_TIME = 500


@dataclass(frozen=True)
class NextBasketEvaluation:
    """Recall is the mean share of a customer's last basket that was among the top N."""

    top: int
    customers: int
    recall: float
    # Of their commonest items filled up with best sellers, or with `new_only` of the best sellers.
    baseline_recall: float


@dataclass(frozen=True)
class NextBasket:
    rules: WeightedRules
    # Each item's share of all baskets.
    supports: Floats
    new_only: bool
    decay: float = _USUAL_DECAY
    # A customer's shares are shrunk towards all baskets', as by so many more trips.
    prior_trips: float = _PRIOR_TRIPS[0]
    size_power: float = _SIZE_POWERS[0]
    uses_rules: bool = True

    @property
    def baseline(self) -> "NextBasket":
        return replace(self, decay=_DECAYS[0], prior_trips=_PRIOR_TRIPS[0], size_power=0, uses_rules=False)

    def tuned(self, sample: Trips | None, *, is_dated: bool) -> "NextBasket":
        """By the last basket of each customer of the sample.

        The rules may have been learned from those very baskets, so what uses them is not tuned.
        """
        if (
            sample is None
            or self.new_only
            or not is_dated
            or np.count_nonzero(sample.n_trips > 1) < _FEWEST_TRIALS
        ):
            return self if is_dated else replace(self, decay=1.0)
        trials = [
            replace(self, decay=decay, prior_trips=prior, size_power=power)
            for decay, prior, power in product(_DECAYS, _PRIOR_TRIPS, _SIZE_POWERS)
        ]
        # Ranks further down make the choice steadier.
        deeper = replace(self.rules, top=max(self.rules.top, 10))
        return max(trials, key=lambda each: replace(each, rules=deeper).recall_sums(sample)[0])

    def recall_sums(self, trips: Trips) -> Floats:
        """The customers' recalls of their last baskets added up, and their number."""
        earlier, hidden, sizes = trips.without_last()
        if self.new_only:
            repeated = hidden.multiply(earlier.counts()[0] > 0).tocsr()
            hidden, sizes = hidden - repeated, sizes - repeated.getnnz(axis=1)
        hits = [hidden[rows].multiply(offers > 0).getnnz(axis=1) for rows, offers, _ in self._offers(earlier)]
        return np.array([(np.concatenate([[], *hits]) / np.maximum(sizes, 1)).sum(), np.count_nonzero(sizes)])

    def recommendations(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        names, labels = self.rules.names, self.rules.matcher.labels
        shown = labels.names if labels else names
        for trips in values_in(batches):
            for rows, offers, shares in self._offers(trips):
                owners = rows_of(offers)
                order = np.lexsort((offers.indices, -offers.data, owners))
                items = offers.indices[order]
                columns = {
                    WHO: trips.ids[rows].take(owners),
                    "rank": (np.arange(len(owners)) - offers.indptr[owners] + 1).astype(np.int32),
                    "item": shown.take(items),
                    "score": offers.data[order],
                    "because": self._because(shown, shares[owners], items),
                }
                yield pa.RecordBatch.from_pydict(
                    columns | ({"item_code": names.take(items)} if labels else {})
                )

    def _offers(self, trips: Trips) -> Iterator[tuple[slice, Matrix, Matrix]]:
        """For some customers at a time: the scores of their offers, and their own shares."""
        counts, n_baskets = trips.counts(self.decay, self.size_power)
        popular = np.flatnonzero(self.rules.is_offered)[: self.rules.top + _SPARE_BEST_SELLERS]
        best_sellers = Matrix((self.supports[popular], popular, [0, len(popular)]), (1, len(self.supports)))
        weights = self._weights() if self.new_only and self.uses_rules else None
        for first in range(0, len(trips), _CUSTOMERS_AT_A_TIME):
            rows = slice(first, first + _CUSTOMERS_AT_A_TIME)
            totals = n_baskets[rows] + self.prior_trips
            shares = (sparse.diags(1 / totals) @ counts[rows]).sorted_indices()
            scores = Matrix(self.prior_trips / totals[:, None]) @ best_sellers
            if not self.new_only:
                scores += shares
            elif weights is not None:
                scores += (largest(shares, PAST_ITEMS) @ weights).maximum(0)
            if self.new_only:
                scores -= scores.multiply(counts[rows].astype(bool))
            scores = scores.sorted_indices()
            yield (
                rows,
                largest(scores, self.rules.top, scores.data * self.rules.is_offered[scores.indices]),
                shares,
            )

    def _weights(self) -> Matrix:
        indptr, indices, data = self.rules.weights
        return Matrix((data / UNIT, indices, indptr), (len(indptr) - 1, len(self.supports)))[
            : len(self.supports)
        ]

    def _because(self, shown: pa.Array, shares: Matrix, items: Int32s) -> pa.Array:
        """Null for an item that is offered only as a best seller. `shares` has a row for each offer."""
        if not self.new_only:
            return pc.if_else(
                np.asarray(shares[np.arange(len(items)), items]).ravel() > 0, BECAUSE_BOUGHT, None
            )
        strongest = largest(shares.multiply(self._weights().T.tocsr()[items]).maximum(0).sorted_indices(), 1)
        return shown.take(
            pa.array(
                np.append(strongest.indices, 0)[strongest.indptr[:-1]], mask=strongest.getnnz(axis=1) == 0
            )
        )


def next_baskets(model: NextBasket, trips: Parts[Trips], customer: str) -> DataFrame:
    codes = ", item_code string" if model.rules.matcher.labels else ""
    schema = f"{WHO} string, rank int, item string, score double, because string{codes}"
    return trips.rows.map(model.recommendations, schema).frame().withColumnRenamed(WHO, customer)


def evaluate_next_baskets(
    model: NextBasket, trips: Parts[Trips], sample: Trips | None
) -> NextBasketEvaluation:
    """The settings are chosen again, without the baskets that are hidden."""
    if not sample:
        raise InputError("--evaluate hides each customer's last basket, but no customer came twice.")
    model = model.tuned(sample.without_last()[0], is_dated=True)
    sums = trips.total(lambda own: np.array([each.recall_sums(own) for each in (model, model.baseline)]))
    (ours, n), (baseline, _) = sums.tolist()
    n = max(n, 1)
    return NextBasketEvaluation(model.rules.top, int(n), round(ours / n, 12), round(baseline / n, 12))
