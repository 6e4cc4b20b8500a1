"""--history: adding what each customer bought before."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.engine.materialise import materialise
from rulesift.engine.transfer import Batches, collect_arrow, map_batches
from rulesift.errors import InputError
from rulesift.log.block import WHOLE_COLUMNS, blocks_in
from rulesift.log.roles import WHO
from rulesift.reading.baskets import KeyedBaskets
from rulesift.recommending.hits import hide_one, ranks_of
from rulesift.recommending.learned.inputs import Matrix, largest
from rulesift.recommending.learned.tuning import TUNED_ITEMS
from rulesift.recommending.learned.weighted import WeightedRules, as_cells, counts_in
from rulesift.recommending.ranker import PAST

# Of a customer's items, those in the most baskets are kept.
_PAST_ITEMS = 300
# A few customers may well all be new.
_FEWEST_CUSTOMERS_TO_JUDGE = 5
_TRIED_BASKETS, _FEWEST_TRIALS = 5_000, 50
# The first is for a history that is too small to choose by.
_PAST_WEIGHTS = [(0.4, 0.0), *product((0.0, 0.05, 0.1, 0.2, 0.4, 0.8), (0.0, 3.0, 10.0))]


def with_history(
    rules: WeightedRules, history: KeyedBaskets, keyed: DataFrame
) -> tuple[WeightedRules, DataFrame]:
    """The rules with weights for the past, and the baskets with their customer's PAST in place of WHO."""
    blocks = history.baskets.rows.select(WHOLE_COLUMNS).frame()
    parts = map_batches(blocks, partial(_pasts_in_blocks, rules), f"{WHO} string, {PAST} binary")
    gathered = (
        parts.where(~F.col(WHO).isin(history.guests or [])).groupBy(WHO).agg(F.collect_list(PAST).alias(PAST))
    )
    pasts = materialise(
        map_batches(gathered, partial(_merged, len(rules.names)), f"{WHO} string, {PAST} binary")
    )
    rules = replace(rules, past_weights=_best_weights(rules, history, pasts))
    customer = _customer_key(keyed, pasts)
    return rules, keyed.withColumn(WHO, customer).join(pasts.withColumn(WHO, customer), WHO, "left").drop(WHO)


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


def _pasts_in_blocks(rules: WeightedRules, batches: Batches) -> Iterator[pa.RecordBatch]:
    for block in blocks_in(batches):
        ids = block.known(WHO)
        assert ids is not None
        customers = ids.dictionary_encode()
        baskets = rules.inputs.matrix(*block.renamed(rules.matcher(block.items)).restricted_to(rules.names))
        known = np.flatnonzero(customers.is_valid())
        owners = np.asarray(customers.indices.drop_null())
        by_customer = Matrix(
            (np.ones(len(known), np.int64), (owners, known)), (len(customers.dictionary), len(block))
        )
        yield pa.record_batch(
            [customers.dictionary, as_cells(by_customer @ baskets, np.diff(by_customer.indptr))], [WHO, PAST]
        )


def _merged(n_items: int, batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        counts, n_baskets = counts_in(pa.array(map(b"".join, batch[PAST].to_pylist()), pa.binary()), n_items)
        yield pa.record_batch([batch[WHO], as_cells(largest(counts, _PAST_ITEMS), n_baskets)], [WHO, PAST])


def _best_weights(rules: WeightedRules, history: KeyedBaskets, pasts: DataFrame) -> tuple[float, float]:
    """Tried on baskets of the history itself, each with its customer's other baskets as the past.

    Only common items take part. The weights of a rare one remember these very baskets, and would seem to
    need no help from the past.
    """
    baskets = replace(history.baskets, labels=None).to_frame([WHO]).where(F.size("items") > 1)
    baskets = baskets.select(
        WHO, F.array_sort("items").alias("items"), F.xxhash64(WHO, F.array_sort("items")).alias("draw")
    )
    tried = collect_arrow(
        baskets.where(F.col(WHO).isNotNull()).orderBy("draw").limit(_TRIED_BASKETS).join(pasts, WHO)
    )
    if len(tried) < _FEWEST_TRIALS:
        return _PAST_WEIGHTS[0]
    whole = rules.spelt(tried["items"].combine_chunks()).within(rules.names[:TUNED_ITEMS])
    counts, n_baskets = counts_in(tried[PAST].combine_chunks(), len(rules.names))
    others = as_cells((counts - rules.inputs.matrix(whole.offsets, whole.codes)).maximum(0), n_baskets - 1)
    rest, hidden = hide_one(whole, tried["draw"].to_numpy())
    others = others.filter(whole.sizes > 1)

    def gain(weights: tuple[float, float]) -> float:
        trial = replace(rules, past_weights=weights, popular=rules.popular[:0])
        ranks = ranks_of(hidden, trial.offers(rest, others), trial.names)
        # By the tally of ranks, whose sum does not depend on the baskets' order.
        return float(
            np.bincount(ranks, minlength=rules.top + 1)[1:] @ (1 / np.log2(np.arange(2, rules.top + 2)))
        )

    return max(_PAST_WEIGHTS, key=gain)
