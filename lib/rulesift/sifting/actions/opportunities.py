"""Where there is money to win: the regular buyers of one item who never bought its partner."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rulesift.engine.batches import with_columns
from rulesift.log.baskets import Baskets, summed_by
from rulesift.log.block import VALUE_SCALE, Block
from rulesift.log.counter import BasketCounter
from rulesift.log.roles import CUSTOMER
from rulesift.log.sides import Sides
from rulesift.mining.naming import RULE_CODES
from rulesift.sifting.ranking import best

LISTED_OPPORTUNITIES = 100
# Only this many of the commonest pair rules are looked into.
_MOST_RULES = 10_000
# The median of fewer customers' spending is mostly luck.
_LEAST_BUYERS = 5


def find_opportunities(pairs: pa.Table, baskets: Baskets, counter: BasketCounter) -> pa.Table | None:
    """The best of the pairs, with the figures of an opportunity. None without customers and money."""
    if not (baskets.has_customers and baskets.has_money):
        return None
    if (categories := baskets.categories) is not None:
        left, right = (
            categories.coarsest(pc.list_flatten(pairs[side]).combine_chunks()) for side in RULE_CODES
        )
        pairs = pairs.filter(pc.not_equal(left, right).fill_null(True))
    if not len(pairs := pairs.slice(0, _MOST_RULES)):
        return None
    # For each rule, a row for each amount that its regulars spent.
    spending = counter.priced_blocks.total(
        partial(_spending, Sides.of(pairs)), partial(summed_by, ["rule", "spent"])
    )
    spending = spending.sort_by([("rule", "ascending"), ("spent", "ascending")])
    rule, spent, n = (spending[name].to_numpy() for name in ("rule", "spent", "n"))
    regulars, prospects = (
        np.bincount(rule, each, len(pairs)).astype(np.int64) for each in (n, n * (spent < 0))
    )
    rows = np.flatnonzero((regulars - prospects >= _LEAST_BUYERS) & (prospects > 0))
    # A rule's prospects come first, and then its buyers by what they spent.
    firsts, buyers = (np.cumsum(regulars) - regulars + prospects)[rows], (regulars - prospects)[rows]
    middles = [
        spent[np.searchsorted(np.cumsum(n), firsts + at, side="right")]
        for at in ((buyers - 1) // 2, buyers // 2)
    ]
    spend = np.mean(middles, axis=0) / VALUE_SCALE
    figures = {
        "regulars": regulars[rows],
        "prospects": prospects[rows],
        "spend": spend,
        "opportunity": prospects[rows] * spend,
    }
    return with_columns(pairs.take(rows), figures).take(best(figures["opportunity"], LISTED_OPPORTUNITIES))


def _spending(rules: Sides, block: Block) -> pa.Table:
    """For each `rule`, how many `n` of its regulars `spent` each amount on the consequent. -1 is never."""
    customers = block.known(CUSTOMER)
    assert customers is not None and block.values is not None
    owners, items = (
        np.asarray(customers.fill_null(-1)).repeat(block.sizes),
        block.positions_in(rules.vocabulary)[block.codes],
    )
    rows, shape = (
        np.flatnonzero((owners >= 0) & (items >= 0)),
        (len(rules.vocabulary), owners.max(initial=0) + 1),
    )
    times, money = (
        sparse.csr_matrix((each, (items[rows], owners[rows])), shape)
        for each in (np.ones(len(rows), np.int64), block.values[rows])
    )
    # 1 more than was spent, so that a purchase for nothing is not lost among the zeros.
    regulars, bought = (
        (times >= 2)[rules.antecedents[:, 0]],
        (money.maximum(0) + (times > 0))[rules.consequents[:, 0]],
    )
    both = regulars.multiply(bought).tocoo()
    never = regulars.getnnz(axis=1) - both.getnnz(axis=1)
    columns = {
        "rule": np.append(both.row, np.arange(len(rules))),
        "spent": np.append(both.data - 1, np.full(len(rules), -1)),
        "n": np.append(np.ones(both.nnz, np.int64), never),
    }
    return summed_by(["rule", "spent"], pa.table(columns))
