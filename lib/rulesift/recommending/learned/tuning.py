"""Choosing λ, and whether longer rules help, on baskets that are held out of the counts."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy import sparse

from rulesift.engine.transfer import collect_arrow
from rulesift.log.baskets import Baskets
from rulesift.log.block import ITEM_COLUMNS
from rulesift.measures.tails import Floats
from rulesift.mining.naming import with_codes
from rulesift.recommending.hits import hide_one, mixed
from rulesift.recommending.learned.counting import BASKET_WEIGHT, weighted
from rulesift.recommending.learned.fitting import HEAD_ITEMS, fit_dense, head_of
from rulesift.recommending.learned.inputs import Inputs, Matrix
from rulesift.recommending.tree import ItemLists

# Trials are made on this many of the commonest items, which is far quicker and chooses much the same.
TUNED_ITEMS = min(1_500, HEAD_ITEMS)
# One basket in five is held out, of at most this many.
_SAMPLED = 40_000
# With fewer baskets to try on, the first λ stands.
_FEWEST_TRIALS = 50
_FIRST_RIDGE, _RIDGE_STEP, _MOST_STEPS = 25.0, 2.5, 8
_MOST_PAIRS, _RULES_READ = 300, 200_000


def promising_pairs(rules: DataFrame, items: pa.Array) -> NDArray[np.int64]:
    """The antecedents of two items that add most hits to those of their better item alone."""
    short = with_codes(rules).where((F.size("antecedent") <= 2) & (F.size("consequent") == 1))
    cells = F.get("antecedent", 0), F.get("antecedent", 1), F.get("consequent", 0), "n_antecedent", "n_both"
    commonest = short.orderBy(F.desc("n_both"), "rule_id").limit(_RULES_READ)
    found = collect_arrow(commonest.select(*cells).toDF("one", "two", "then", "n", "n_both"))
    numbers = {
        name: pc.index_in(found[name], value_set=items[:TUNED_ITEMS]).fill_null(-1)
        for name in ("one", "two", "then")
    }
    table = pa.table(numbers | {"n": found["n"], "n_both": found["n_both"]}).to_pandas()
    is_known = (table["one"] >= 0) & (table["then"] >= 0)
    singles, longer = (
        table[is_known & np.asarray(found["two"].is_null())],
        table[is_known & (table["two"] >= 0)],
    )
    confidences = (singles["n_both"] / singles["n"]).set_axis(
        pd.MultiIndex.from_frame(singles[["one", "then"]])
    )
    alone = (
        confidences.reindex(pd.MultiIndex.from_frame(longer[[name, "then"]]), fill_value=0)
        for name in ("one", "two")
    )
    added_hits = longer["n_both"] - longer["n"] * np.maximum(*(each.to_numpy() for each in alone))
    best = (
        added_hits.groupby([longer["one"], longer["two"]]).max().sort_values(ascending=False, kind="stable")
    )
    return np.array(best.index[best > 0][:_MOST_PAIRS].tolist(), np.int64).reshape(-1, 2)


@dataclass(frozen=True)
class Tuning:
    ridge: float
    keeps_pairs: bool


def choose(baskets: Baskets, inputs: Inputs, counts: Matrix) -> Tuning:
    """λ goes up or down for as long as that ranks the hidden items better. The pairs must do so clearly."""
    held_out = _held_out(baskets, inputs)
    rest, hidden = hide_one(
        ItemLists(inputs.items, held_out.indptr, held_out.indices), np.arange(held_out.shape[0])
    )
    if len(hidden) < _FEWEST_TRIALS:
        return Tuning(_FIRST_RIDGE, keeps_pairs=False)
    head = head_of(inputs, TUNED_ITEMS)
    n_items = len(head) - len(inputs.pairs)
    own = inputs.with_pairs(held_out)
    training = (
        counts[head][:, head] - weighted(own, np.diff(held_out.indptr))[:, head].T @ own[:, head]
    ).toarray() / BASKET_WEIGHT
    rest = rest.within(inputs.items)
    wanted = pc.index_in(hidden, value_set=inputs.items).to_numpy()
    shown = inputs.with_pairs(inputs.matrix(rest.offsets, rest.codes))[wanted < n_items][:, head]

    @cache
    def gains(step: int, n_pairs: int = 0) -> Floats:
        size = n_items + n_pairs
        weights = fit_dense(training[:size, :size], inputs.pairs[:n_pairs], _FIRST_RIDGE * _RIDGE_STEP**step)
        return _gains(shown[:, :size], weights, wanted[wanted < n_items])

    step = 0
    direction = 1 if gains(1).sum() > gains(0).sum() else -1
    while abs(step) < _MOST_STEPS and gains(step + direction).sum() > gains(step).sum():
        step += direction
    lead = gains(step, len(inputs.pairs)) - gains(step) if len(inputs.pairs) else np.zeros(1)
    return Tuning(_FIRST_RIDGE * _RIDGE_STEP**step, keeps_pairs=bool(lead.sum() > 2 * np.linalg.norm(lead)))


def _gains(baskets: Matrix, weights: Floats, wanted: NDArray) -> Floats:
    """The discounted gain of each hidden item's rank, which is steadier than a hit or a miss."""
    scores = baskets.astype(np.float32) @ weights.astype(np.float32)
    scores[baskets[:, : weights.shape[1]].nonzero()] = -np.inf
    ranks = (scores >= scores[np.arange(len(wanted)), wanted][:, None]).sum(axis=1)
    return 1 / np.log2(1 + ranks)


def _held_out(baskets: Baskets, inputs: Inputs) -> Matrix:
    """Every fifth in the order of their hashes, so that equal baskets are not all on one side."""
    blocks = baskets.blocks(ITEM_COLUMNS)
    return blocks.total(lambda block: _lowest(inputs.matrix(*block.restricted_to(inputs.items))), _lowest)[
        ::5
    ]


def _lowest(*parts: Matrix) -> Matrix:
    """The baskets of two items or more that have the lowest hashes, whatever their order or their block."""
    baskets = sparse.vstack(parts, "csr")
    baskets = baskets[np.diff(baskets.indptr) > 1]
    sums = baskets @ mixed(mixed(np.arange(baskets.shape[1]) + 1) ** 2)
    return baskets[np.lexsort((sums, mixed(sums)))[:_SAMPLED]]
