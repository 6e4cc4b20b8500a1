"""Counting each rule in both logs, and testing whether its association changed."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from scipy.special import comb

from rulesift.comparing.settings import SIDES, CompareSettings
from rulesift.log.baskets import Baskets
from rulesift.log.sides import NO_ITEM, Sides
from rulesift.measures.tails import Floats
from rulesift.mining.counting import count_in_log
from rulesift.mining.reloading import as_ranks
from rulesift.mining.vocabulary import Vocabulary
from rulesift.stats.contrasts import (
    Association,
    agree,
    log_odds_ratio,
    log_p_of_confidences,
    log_p_of_lifts,
    log_p_of_move,
    log_p_of_stronger,
    moved_together,
)
from rulesift.stats.corrections import log_correction_factor
from rulesift.stats.questions import Questions
from rulesift.stats.tester import RuleTester

COUNTS = ("n_antecedent", "n_consequent", "n_both")
_RULE = ("rule_id", "antecedent", "consequent")
CHANGE_SCHEMA = (
    "direction string, log_p double, "
    "old_adjusted_lift double, new_adjusted_lift double, old_customers long, new_customers long"
)


def pair_rules(old: DataFrame, new: DataFrame) -> DataFrame:
    """One row per rule, with the structs `old` and `new` of its counts, null where it was not mined."""
    old, new = (
        rules.select(*_RULE, F.struct(*COUNTS).alias(side))
        for side, rules in zip(SIDES, (old, new), strict=True)
    )
    return old.join(new, list(_RULE), "full")


def recount(paired: DataFrame, items: DataFrame, known: pa.Table, baskets: dict[str, Baskets]) -> DataFrame:
    """`paired` with no count left null, and with `in_old` and `in_new`. `known` is `items`, collected."""
    filled = paired
    for side in SIDES:
        filled = filled.join(_recount_side(paired, items, known, side, baskets[side]), "rule_id", "left")
    return filled.select(
        *_RULE,
        *(F.col(side).isNotNull().alias(f"in_{side}") for side in SIDES),
        *(F.coalesce(f"recounted_{side}", side).alias(side) for side in SIDES),
    )


def _recount_side(
    paired: DataFrame, items: DataFrame, known: pa.Table, side: str, baskets: Baskets
) -> DataFrame:
    whole = F.array_sort(F.concat("antecedent", "consequent"))
    parts = F.array("antecedent", "consequent", whole)
    wanted = paired.where(F.col(f"{side}.n_both").isNull()).select(
        "rule_id", F.posexplode(parts).alias("part", "items")
    )
    ranked = known.sort_by([(side, "descending"), ("item", "ascending")])
    vocabulary = Vocabulary(ranked["item"].combine_chunks(), np.array(ranked[side]))
    counted = items.select(F.array("item").alias("items"), F.col(side).alias("count"))
    if len(vocabulary):
        itemsets = wanted.where(F.size("items") > 1).select("items", F.lit(0).cast("long").alias("count"))
        counted = counted.union(count_in_log(as_ranks(itemsets, vocabulary), baskets).named().frame())
    counts = [
        F.max(F.when(F.col("part") == at, F.col("count"))).alias(name) for at, name in enumerate(COUNTS)
    ]
    return (
        wanted.join(counted, "items", "inner")
        .groupBy("rule_id")
        .agg(F.struct(*counts).alias(f"recounted_{side}"))
    )


@dataclass(frozen=True)
class ChangeTest:
    """Rules come with the structs `old` and `new` of their counts."""

    # The frequent items, of which rules could have been formed.
    n_items: int
    settings: CompareSettings

    def screen(self, rules: pa.Table | pa.RecordBatch) -> Floats:
        """From the counts alone: the logarithm of a plain p-value, or NaN for a rule not worth testing."""
        forwards, backwards = (_shares(rules, among) for among in ("n_antecedent", "n_consequent"))
        log_p = log_p_of_move(*forwards)
        # Votes can strengthen a change, so a rule need only reach the root of its critical value.
        is_worth_it = log_p <= (math.log(self.settings.alpha) - self._log_cost(rules)) / 2
        is_worth_it &= (backwards[1] > 0) & (backwards[3] > 0)
        is_worth_it &= agree(self.settings.min_ratio, log_odds_ratio(*forwards), log_odds_ratio(*backwards))
        return np.where(is_worth_it, log_p, np.nan)

    def changed(
        self, rules: pa.Table, testers: dict[str, RuleTester], has_customers: dict[str, bool]
    ) -> pa.Table:
        """Those of the screened rules whose association changed, with CHANGE_SCHEMA."""
        sides = Sides.of(rules)
        questions = Questions.about_rules(sides)
        old, new = (
            Association(
                testers[side].evidence(sides.vocabulary, questions),
                testers[side].evidence(sides.vocabulary, questions.reversed()),
            )
            for side in SIDES
        )
        log_cost = self._log_cost(rules)
        log_p = log_p_of_confidences(old, new) + log_cost
        # The lift has only to rule out that both sides sell more. That can mislead only among the items of
        # the rules whose confidences moved, so its test is corrected for the sets of those alone.
        suspects = np.setdiff1d(sides.items[log_p <= math.log(self.settings.alpha)], NO_ITEM)
        n_sets = np.maximum(comb(len(suspects), sides.lengths), 1)
        log_p = np.maximum(log_p, log_p_of_lifts(old.forwards, new.forwards) + np.log(n_sets))
        has_risen = new.adjusted_lift > old.adjusted_lift
        columns = {
            "direction": pa.array(["weaker", "stronger"]).take(has_risen.astype(np.int64)),
            "log_p": pa.array(log_p),
            "old_adjusted_lift": pa.array(old.adjusted_lift),
            "new_adjusted_lift": pa.array(new.adjusted_lift),
        }
        for side, association in zip(SIDES, (old, new), strict=True):
            is_unknown = np.full(len(rules), not has_customers[side])
            columns[f"{side}_customers"] = pa.array(association.forwards.customers, mask=is_unknown)
        for name, column in columns.items():
            rules = rules.append_column(name, column)
        is_sure = np.maximum(log_p, log_p_of_stronger(old, new) + log_cost) <= math.log(self.settings.alpha)
        return rules.filter(is_sure & moved_together(old, new, self.settings.min_ratio))

    def _log_cost(self, rules: pa.Table | pa.RecordBatch) -> Floats:
        sizes = (np.asarray(pc.list_value_length(rules[side])) for side in ("antecedent", "consequent"))
        return log_correction_factor(self.n_items, *sizes)


def _shares(rules: pa.Table | pa.RecordBatch, among: str) -> list[Floats]:
    """The old hits and trials, and the new."""
    return [
        np.array(pc.struct_field(rules[side], name), float) for side in SIDES for name in ("n_both", among)
    ]
