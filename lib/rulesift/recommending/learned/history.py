"""--history: adding what each customer bought before."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.engine.batches import Batches
from rulesift.engine.parts import Parts
from rulesift.engine.transfer import values_in
from rulesift.errors import InputError
from rulesift.log.roles import WHO
from rulesift.recommending.hits import hide_one, ranks_of
from rulesift.recommending.learned.inputs import largest
from rulesift.recommending.learned.trips import Trips
from rulesift.recommending.learned.tuning import TUNED_ITEMS
from rulesift.recommending.learned.weighted import PAST_ITEMS, WeightedRules, as_cells
from rulesift.recommending.ranker import PAST
from rulesift.recommending.tree import ItemLists

# A few customers may well all be new.
_FEWEST_CUSTOMERS_TO_JUDGE = 5
_TRIED_BASKETS, _FEWEST_TRIALS = 5_000, 50
# The first is for a history that is too small to choose by. With no weight of its own, the past could only
# strengthen what a rule offers.
_PAST_WEIGHTS = [(0.4, 0.0), *product((0.05, 0.1, 0.2, 0.4, 0.8), (0.0, 3.0, 10.0))]


def with_pasts(keyed: DataFrame, trips: Parts[Trips]) -> DataFrame:
    """The baskets with their customer's PAST in place of WHO."""
    pasts = trips.rows.map(_pasts, f"{WHO} string, {PAST} binary").frame()
    customer = _customer_key(keyed, pasts)
    return keyed.withColumn(WHO, customer).join(pasts.withColumn(WHO, customer), WHO, "left").drop(WHO)


def _customer_key(keyed: DataFrame, pasts: DataFrame) -> Column:
    """The id without the leading zeros that a spreadsheet drops, unless that makes two customers one.

    Raises if the history knows none of the baskets' customers.
    """
    ids = (
        keyed.select(WHO, F.lit(True).alias("is_served"))
        .union(pasts.select(WHO, F.lit(False)))
        .dropna()
        .distinct()
    )
    unpadded, is_served = F.regexp_replace(WHO, r"^0+(?=\d+$)", ""), F.col("is_served")
    by_key = ids.groupBy(unpadded).agg(
        F.count_if(is_served).alias("served"),
        F.count_if(~is_served).alias("earlier"),
        F.min(F.when(is_served, F.col(WHO))).alias("served_id"),
        F.min(F.when(~is_served, F.col(WHO))).alias("earlier_id"),
    )
    # One row.
    [(n_served, n_shared, n_ambiguous, served_id, earlier_id)] = by_key.selectExpr(
        "count_if(served > 0)",
        "count_if(served > 0 and earlier > 0)",
        "count_if(served > 1 or earlier > 1)",
        "min(served_id)",
        "min(earlier_id)",
    ).collect()
    if not n_shared and n_served >= _FEWEST_CUSTOMERS_TO_JUDGE:
        raise InputError(
            f"--history knows none of the {n_served:,} customers of these baskets. They have ids such as "
            f"{served_id!r}, and the history has {earlier_id!r}. Check --customer and --history-where."
        )
    return F.col(WHO) if n_ambiguous else unpadded


def _pasts(batches: Batches) -> Iterator[pa.RecordBatch]:
    for trips in values_in(batches):
        counts, n_baskets = trips.counts()
        yield pa.record_batch([trips.ids, as_cells(largest(counts, PAST_ITEMS), n_baskets)], [WHO, PAST])


def with_past_weights(rules: WeightedRules, sample: Trips | None) -> WeightedRules:
    """Tried on some customers' baskets, each with its customer's other baskets as the past.

    Only common items take part. The weights of a rare one remember these very baskets, and would seem to
    need no help from the past.
    """
    if (
        sample is None
        or len(rows := np.flatnonzero(sample.baskets[:, :TUNED_ITEMS].getnnz(axis=1) > 1)) < _FEWEST_TRIALS
    ):
        return replace(rules, past_weights=_PAST_WEIGHTS[0])
    rows = rows[:: math.ceil(len(rows) / _TRIED_BASKETS)]
    tried, owners = (
        sample.baskets[rows][:, :TUNED_ITEMS],
        np.searchsorted(sample.bounds, rows, side="right") - 1,
    )
    counts, n_baskets = sample.counts()
    others = as_cells(
        (largest(counts, PAST_ITEMS)[owners] - sample.baskets[rows]).maximum(0), n_baskets[owners] - 1
    )
    rest, hidden = hide_one(ItemLists(rules.names, tried.indptr, tried.indices), np.arange(len(rows)))

    def gain(weights: tuple[float, float]) -> float:
        trial = replace(rules, past_weights=weights, popular=rules.popular[:0])
        ranks = ranks_of(hidden, trial.offers(rest, others), trial.names)
        # By the tally of ranks, whose sum does not depend on the baskets' order.
        return float(
            np.bincount(ranks, minlength=rules.top + 1)[1:] @ (1 / np.log2(np.arange(2, rules.top + 2)))
        )

    return replace(rules, past_weights=max(_PAST_WEIGHTS, key=gain))
