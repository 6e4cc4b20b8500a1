"""Whether each item of a rule earns its place, among like baskets and by customer."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.engine.transfer import with_columns
from rulesift.log.baskets import Baskets
from rulesift.log.labels import Categories
from rulesift.log.sides import NO_ITEM, Sides
from rulesift.measures.counts import COUNT_COLUMNS, Floats
from rulesift.measures.distinct import distinct_rows
from rulesift.measures.tails import binomial_log_tails
from rulesift.mining.mined import MiningSummary
from rulesift.results.columns import Columns, ResultColumn
from rulesift.results.rule_columns import ASSESSED, RULE_COLUMNS, TestedRules
from rulesift.sifting.ranking import lengths
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.sifted import DETAIL_COLUMNS
from rulesift.stats.corrections import CriticalValues, RuleSpace
from rulesift.stats.questions import Questions
from rulesift.stats.tester import RuleTester, reaches

# What the test adds to a rule.
ASSESSMENT_COLUMNS = Columns(
    *RULE_COLUMNS.only(*ASSESSED),
    DETAIL_COLUMNS["critical_value"],
    ResultColumn("margin", "double", "The logarithm of the critical value over p."),
    ResultColumn("is_variant", "boolean", "Whether it stays inside a category."),
)


@dataclass(frozen=True)
class SoundnessTest:
    """What a sound rule has to meet."""

    critical: CriticalValues
    min_adjusted_lift: float
    has_customers: bool = False
    has_money: bool = False
    # From the level that a shortlisted rule must cross.
    categories: Categories | None = None

    @classmethod
    def of(
        cls, baskets: Baskets, summary: MiningSummary, settings: SiftSettings, categories: Categories | None
    ) -> "SoundnessTest":
        max_length = min(summary.max_length or max(baskets.sizes), max(baskets.sizes))
        space = RuleSpace(summary.n_items, len(summary.consequents), len(summary.antecedents))
        critical = CriticalValues(settings.alpha, space, max_length, summary.max_consequent or max_length)
        return cls(critical, settings.min_adjusted_lift, baskets.has_customers, baskets.has_money, categories)

    def screen(self, rules: pa.Table) -> tuple[NDArray[np.bool_], Floats]:
        """From the four counts alone: which rules are worth testing, and each one's margin in a plain test.

        Every pair is. Comparing like with like can strengthen a rule, so a longer one need only reach the
        root of its critical value.
        """
        tables, places = distinct_rows(np.column_stack([rules[name].to_numpy() for name in COUNT_COLUMNS]))
        n, n_antecedent, n_consequent, n_both = tables.T.astype(np.float64)
        log_p = binomial_log_tails(n_both, n_antecedent, n_consequent / n)[1][places]
        log_critical = self.critical.logs(lengths(rules))
        return (lengths(rules) == 2) | (log_p <= log_critical / 2), log_critical - log_p

    def assess(self, rules: pa.Table, tester: RuleTester) -> tuple[pa.Table, pa.Table]:
        """The sound rules, and those that would pass only if tested alone. Both gain ASSESSMENT_COLUMNS."""
        if tester.stratified is not None:
            rules = rules.filter(self._worth_a_vote(Sides.of(rules), RuleTester(tester.counter)))
        sides = Sides.of(rules)
        evidence = tester.evidence(sides.vocabulary, Questions.about_rules(sides))
        adjusted_lift = rules["n_both"].to_numpy() / evidence.expected_count
        is_strong = reaches(adjusted_lift, self.min_adjusted_lift)
        log_alpha = math.log(self.critical.alpha)
        # For a lone antecedent item, that was its test.
        is_alone = (sides.antecedents != NO_ITEM).sum(axis=1) == 1
        log_p = np.where(is_alone, evidence.log_p(), -np.inf)
        log_p = np.maximum(log_p, _log_p_of_items(sides, is_strong & (log_p <= log_alpha), tester, log_alpha))
        log_critical = self.critical.logs(sides.lengths)
        is_sound = is_strong & (log_p <= log_critical)
        found = TestedRules(
            sides, evidence, adjusted_lift, log_p, is_sound, tester, self.has_customers, self.has_money
        )
        columns = {name: assess(found) for name, assess in ASSESSED.items()} | {
            "critical_value": np.exp(log_critical),
            "margin": log_critical - log_p,
            "is_variant": self._are_variants(sides),
        }
        rules = with_columns(rules, ASSESSMENT_COLUMNS.typed(columns, len(rules)))
        return rules.filter(is_sound), rules.filter(is_strong & (log_p <= log_alpha) & ~is_sound)

    def _are_variants(self, sides: Sides) -> NDArray[np.bool_]:
        """Whether an item on the right shares its category with one on the left."""
        if self.categories is None or not len(sides):
            return np.zeros(len(sides), bool)
        families = self.categories.families(sides.vocabulary)
        # Padding reads the last number, which differs between the sides.
        left, right = np.append(families, -1)[sides.antecedents], np.append(families, -2)[sides.consequents]
        return np.asarray((left[:, :, None] == right[:, None, :]).any(axis=(1, 2)))

    def _worth_a_vote(self, sides: Sides, by_size: RuleTester) -> NDArray[np.bool_]:
        """Counting by size alone is far cheaper, and shows that most longer rules have a needless item."""
        log_limits = self.critical.logs(sides.lengths) / 2
        return _log_p_of_items(sides, sides.lengths > 2, by_size, log_limits) <= log_limits


def _log_p_of_items(
    sides: Sides, wanted: NDArray[np.bool_], tester: RuleTester, log_limits: Floats | float
) -> Floats:
    """For the wanted rules, the largest among the items that share a side, or one over the rule's limit."""
    items, n_left = sides.items, sides.antecedents.shape[1]
    shares_side = [(side != NO_ITEM).sum(axis=1) > 1 for side in (sides.antecedents, sides.consequents)]
    log_p = np.full(len(sides), -np.inf)
    places = list(range(items.shape[1]))
    # In a held log, a rule is dropped at its first failure. A pass over a large log asks about every item.
    for some in [[place] for place in places] if tester.counter.is_held else [places]:
        is_open = wanted & (log_p <= log_limits)
        asked = [
            np.flatnonzero(is_open & (items[:, place] != NO_ITEM) & shares_side[0 if place < n_left else 1])
            for place in some
        ]
        questions = [
            Questions.about_item(sides.take(rows), place) for rows, place in zip(asked, some, strict=True)
        ]
        evidence = tester.evidence(sides.vocabulary, Questions.joined(questions))
        np.maximum.at(log_p, np.concatenate(asked), evidence.log_p())
    return log_p
