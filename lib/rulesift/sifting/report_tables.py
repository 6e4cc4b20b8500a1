"""What the report knows of each product: its sales, its sound rules and its substitutes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.batches import with_columns
from rulesift.engine.rows import Rows
from rulesift.log.baskets import Baskets
from rulesift.log.block import VALUE_SCALE, Block
from rulesift.log.block_kernels import Int64s
from rulesift.log.groups import GROUP_COLUMN
from rulesift.log.sides import Sides
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.mining import fair_share
from rulesift.mining.items_table import item_sums
from rulesift.mining.mined import Mined
from rulesift.results.rule_columns import ASSESSED
from rulesift.sifting.ranking import RULE_KEYS
from rulesift.sifting.sifted import ReportTables, Shortlist, as_listed
from rulesift.stats.stratified import StratifiedTest
from rulesift.stats.substitutes import substitutes_among
from rulesift.stats.tester import RuleTester

# Substitutes are searched for among the commonest products, as far as these bounds allow. The work is the
# baskets of both items, added up over the pairs.
_MOST_SEARCHED, _MOST_PAIRS = 2_000, 200_000
_LEAST_WORK, _WORK_PER_PURCHASE = 20_000_000, 3


def report_tables(
    sound: Rows, shortlist: Shortlist, mined: Mined, alpha: float, tester: RuleTester | None
) -> ReportTables:
    baskets = mined.baskets
    tester = tester or RuleTester.of(baskets, mined.summary.n_items, with_money=baskets.has_money)
    rules, n_rules_of = _rules(sound.frame(), shortlist)
    products = _products(baskets, tester, n_rules_of)
    substitutes, searched = None, pa.array([], pa.string())
    if tester.stratified is not None and baskets.has_customers:
        search = _Search.among(products, baskets, mined.summary.n_items)
        searched, substitutes = search.items, search.run(tester.stratified, alpha)
        if baskets.labels is not None:
            names = {
                side: baskets.labels.shown(substitutes[side].combine_chunks()) for side in ("item", "other")
            }
            substitutes = with_columns(substitutes, names)
    products = products.append_column("is_searched", pc.is_in(products["code"], value_set=searched))
    return ReportTables(as_listed(rules, baskets.labels), products, substitutes)


def _rules(sound: DataFrame, shortlist: Shortlist) -> tuple[pa.Table, dict[str, int]]:
    groups = ["group"] if shortlist.by else []
    listed = [] if groups else [pick.rule.rule_id for pick in (*shortlist.picks, *shortlist.variants)]
    return fair_share.fair_share(
        sound.select(
            *(F.col(GROUP_COLUMN).alias(name) for name in groups),
            *RULE_KEYS,
            *COUNT_COLUMNS,
            *ASSESSED,
            "critical_value",
        ),
        shortlist.funnel.n_sound,
        [F.desc("value"), F.asc("p_value"), F.desc("n_both"), *map(F.asc, ["rule_id", *groups])],
        F.col("rule_id").isin(listed),
    )


def _products(baskets: Baskets, tester: RuleTester, n_rules_of: dict[str, int]) -> pa.Table:
    """Those that have a sound rule, and then the commonest others."""
    commonest = baskets.commonest(fair_share.MOST_ITEMS)["item"].to_pylist()
    codes = pa.array([*dict.fromkeys([*n_rules_of, *commonest])][: fair_share.MOST_ITEMS], pa.string())
    counts, customers, values = tester.counter.priced_blocks.total(partial(_sums_of, codes))
    categories = baskets.categories
    above = [categories.of(level, codes) for level in categories.columns] if categories else []
    return pa.table(
        {
            "code": codes,
            "name": baskets.labels.shown(codes) if baskets.labels else codes,
            "categories": [
                list(filter(None, own))
                for _, *own in zip(codes, *(each.to_pylist() for each in above), strict=True)
            ],
            "baskets": counts,
            "customers": customers if baskets.has_customers else pa.nulls(len(codes)),
            "value": values / VALUE_SCALE if baskets.has_money else pa.nulls(len(codes)),
            "n_rules": [n_rules_of.get(code, 0) for code in codes.to_pylist()],
        }
    )


def _sums_of(codes: pa.Array, block: Block) -> Int64s:
    places = pc.index_in(codes, value_set=block.items)
    return np.array([pa.array(sums).take(places).fill_null(0) for sums in item_sums(block).values()])


@dataclass(frozen=True)
class _Search:
    """For substitutes. It finds what `related` would, as far as both items are among these."""

    items: pa.Array
    # Only the items of one family can be substitutes.
    families: Int64s
    # How many other items each one's family has in the whole log.
    n_rivals: Int64s

    @classmethod
    def among(cls, products: pa.Table, baskets: Baskets, n_items: int) -> "_Search":
        products = products.sort_by([("baskets", "descending"), ("code", "ascending")]).slice(
            0, _MOST_SEARCHED
        )
        families, n_rivals = np.zeros(len(products), np.int64), np.full(len(products), n_items - 1)
        if (categories := baskets.categories) is not None:
            products = products.filter(categories.of(categories.finest, products["code"]).is_valid())
            of_all = categories.families(categories.codes)
            families = of_all[pc.index_in(products["code"], value_set=categories.codes).to_numpy()]
            n_rivals = np.bincount(of_all)[families] - 1
        counts = products["baskets"].to_numpy()
        earlier_rivals = np.tril(families[:, None] == families, -1)
        n_pairs = earlier_rivals.sum(axis=1)
        work = earlier_rivals @ counts + n_pairs * counts
        most_work = max(_LEAST_WORK, _WORK_PER_PURCHASE * baskets.n_purchases)
        n = np.count_nonzero((work.cumsum() <= most_work) & (2 * n_pairs.cumsum() <= _MOST_PAIRS))
        return cls(products["code"].combine_chunks()[:n], families[:n], n_rivals[:n])

    def run(self, stratified: StratifiedTest, alpha: float) -> pa.Table:
        are_rivals = (self.families[:, None] == self.families) & ~np.eye(len(self.items), dtype=bool)
        items, others = (each.astype(np.int32) for each in np.nonzero(are_rivals))
        pairs = Sides(self.items, items[:, None], others[:, None])
        return substitutes_among(stratified, pairs, alpha / self.n_rivals[items])
