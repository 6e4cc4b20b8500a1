"""Learning a recommender from a mined result's baskets."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.mining.mined import Mined
from rulesift.reading.values.spelling import Matcher, Spelling
from rulesift.recommending.learned import fitting
from rulesift.recommending.learned.counting import count_together
from rulesift.recommending.learned.inputs import Inputs, Matrix, for_kernels, largest, rows_of
from rulesift.recommending.learned.tuning import choose, promising_pairs
from rulesift.recommending.learned.weighted import UNIT, WeightedRules
from rulesift.recommending.stored import Learned

# The driver holds the head's counts and a hundred for each other item: under 1 GB with this many.
MAX_ITEMS = 300_000


def learn(mined: Mined, popular: pa.Array, top: int) -> Learned:
    """The `popular` items fill short lists."""
    assert mined.rules is not None
    items, item_counts = _items(mined)
    inputs = (
        Inputs(items) if mined.summary.max_length == 2 else Inputs(items, promising_pairs(mined.rules, items))
    )
    is_head = np.isin(np.arange(len(inputs)), fitting.head_of(inputs, fitting.HEAD_ITEMS))
    counts = count_together(mined.baskets, inputs, partial(fitting.narrowed, is_head), is_weighted=True)
    choice = choose(mined.baskets, inputs, counts)
    if not choice.keeps_pairs:
        inputs, counts = Inputs(items), counts[: len(items), : len(items)]
    weights = fitting.fit_weights(counts, inputs, choice.ridge, _are_offered(mined, items))
    record = {"items": len(items), "lambda": choice.ridge, "longer_antecedents": len(inputs.pairs)}
    rules = _as_rules(mined, inputs, weights, popular, top)
    item_counts = np.pad(item_counts, (0, len(rules.names) - len(items)))
    return Learned(rules, item_counts, mined.baskets.record(), record | {"rules": rules.n_rules})


def item_cosine(mined: Mined, top: int) -> WeightedRules:
    """The baseline that adds up each item's cosine with those of the basket."""
    items, counts = _items(mined)
    narrow = partial(_largest_cosines, counts, _are_offered(mined, items))
    cosines = count_together(mined.baskets, Inputs(items), narrow, is_weighted=False)
    return _as_rules(mined, Inputs(items), cosines.sorted_indices(), pa.array([], pa.string()), top)


def _items(mined: Mined) -> tuple[pa.Array, NDArray]:
    """The commonest, with their counts."""
    found = mined.baskets.commonest(MAX_ITEMS)
    found = found.filter(
        pc.invert(pc.is_in(found["item"], value_set=pa.array(mined.summary.excluded, pa.string())))
    )
    return found["item"].combine_chunks().cast(pa.string()), found["count"].to_numpy()


def _are_offered(mined: Mined, items: pa.Array) -> NDArray[np.bool_]:
    if not mined.summary.consequents:
        return np.ones(len(items), bool)
    return np.array(pc.is_in(items, value_set=pa.array(mined.summary.consequents, pa.string())))


def _largest_cosines(item_counts: NDArray, is_offered: NDArray[np.bool_], counts: Matrix) -> Matrix:
    rows, columns = rows_of(counts), counts.indices
    cosines = (
        counts.data
        / np.sqrt(item_counts[rows] * item_counts[columns])
        * (rows != columns)
        * is_offered[columns]
    )
    return largest(Matrix((cosines, columns, counts.indptr), counts.shape), fitting.KEPT_WEIGHTS)


def _as_rules(mined: Mined, inputs: Inputs, weights: Matrix, popular: pa.Array, top: int) -> WeightedRules:
    baskets = mined.baskets
    spelling = Spelling.recorded_in(baskets.facts)
    popular = Matcher.of(spelling, inputs.items, baskets.labels)(popular).drop_null().unique()
    names = pa.concat_arrays([inputs.items, popular]).unique()
    n_new = len(names) - len(inputs.items)
    # An item that is known only as popular has no weights, and its row stands before those of the pairs.
    indptr = np.insert(weights.indptr, [len(inputs.items)] * n_new, weights.indptr[len(inputs.items)])
    whole = Matrix((np.rint(weights.data * UNIT), weights.indices, indptr), (len(indptr) - 1, len(names)))
    return WeightedRules(
        top,
        Matcher.of(spelling, names, baskets.labels and baskets.labels.only(names)),
        replace(inputs, items=names),
        for_kernels(whole, np.int32),
        _are_offered(mined, names),
        np.array(pc.index_in(popular, value_set=names), np.int32),
    )
