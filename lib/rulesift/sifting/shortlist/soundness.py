"""Whether each item of a rule earns its place, among like baskets and by customer."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import gammaln, logsumexp

from rulesift.engine.batches import with_columns
from rulesift.log.baskets import Baskets
from rulesift.log.counter import band_starts_of
from rulesift.log.labels import Categories
from rulesift.log.sides import NO_ITEM, Sides
from rulesift.measures.counts import COUNT_COLUMNS, Floats
from rulesift.measures.distinct import distinct_rows
from rulesift.measures.tails import binomial_log_tails
from rulesift.mining.mined import MiningSummary
from rulesift.results.columns import Columns, ResultColumn
from rulesift.results.rule_columns import ASSESSED, RULE_COLUMNS, TestedRules
from rulesift.sifting.columns import DETAIL_COLUMNS
from rulesift.sifting.ranking import lengths
from rulesift.sifting.settings import SiftSettings
from rulesift.stats.corrections import CriticalValues, RuleSpace
from rulesift.stats.promotions import PART_OF_ALPHA, PromotionEvidence, PromotionTester
from rulesift.stats.questions import Evidence, Questions
from rulesift.stats.tester import RuleTester, reaches

# What the test adds to a rule.
ASSESSMENT_COLUMNS = Columns(
    *RULE_COLUMNS.only(*ASSESSED),
    DETAIL_COLUMNS["critical_value"],
    ResultColumn("margin", "double", "The logarithm of the critical value over p."),
    ResultColumn("is_variant", "boolean", "Whether it stays inside a category."),
    ResultColumn(
        "is_reversed", "boolean", "Whether it is a pair that is sound and surer the other way round."
    ),
)


class Assessed(NamedTuple):
    """Rules with ASSESSMENT_COLUMNS."""

    sound: pa.Table
    # Those that would pass only if tested alone.
    misses: pa.Table
    # Those that pass only because of promotions.
    promotional: pa.Table


@dataclass(frozen=True)
class SoundnessTest:
    """What a sound rule has to meet."""

    critical: CriticalValues
    min_adjusted_lift: float
    has_customers: bool = False
    has_money: bool = False
    # From the level that a shortlisted rule must cross.
    categories: Categories | None = None
    # How many baskets hold each number of items. None for a table.
    sizes: dict[int, int] | None = None

    @classmethod
    def of(
        cls, baskets: Baskets, summary: MiningSummary, settings: SiftSettings, categories: Categories | None
    ) -> "SoundnessTest":
        max_length = min(summary.max_length or max(baskets.sizes), max(baskets.sizes))
        space = RuleSpace(summary.n_items, len(summary.consequents), len(summary.antecedents))
        critical = CriticalValues(settings.alpha, space, max_length, summary.max_consequent or max_length)
        sizes = baskets.sizes if band_starts_of(baskets)[0] else None
        return cls(
            critical, settings.min_adjusted_lift, baskets.has_customers, baskets.has_money, categories, sizes
        )

    def screen(self, rules: pa.Table) -> NDArray[np.bool_]:
        """From the four counts alone, which rules are worth testing.

        Every pair is. Comparing like with like can strengthen a rule, so a longer one need only reach the
        root of its critical value.
        """
        n_left, n_right = (pc.list_value_length(rules[side]) for side in ("antecedent", "consequent"))
        columns = [*(rules[name] for name in COUNT_COLUMNS), n_left, n_right]
        tables, places = distinct_rows(np.column_stack([each.to_numpy() for each in columns]))
        n, n_antecedent, n_consequent, n_both = tables.T[:4].astype(np.float64)
        rates = n_consequent / n
        rates *= 1 - (1 - rates) * (1 - self._room(*tables.T[4:]))
        log_p = binomial_log_tails(n_both, n_antecedent, rates)[1][places]
        return (lengths(rules) == 2) | (log_p <= self.critical.logs(lengths(rules)) / 2)

    def assess(
        self, rules: pa.Table, tester: RuleTester, promotions: PromotionTester | None = None
    ) -> Assessed:
        if tester.stratified is not None:
            rules = rules.filter(self._worth_a_vote(rules, tester.by_size))
        evidence, log_p = self._tested(
            Sides.of(rules), tester, self.critical.alpha, rules["n_both"].to_numpy()
        )
        is_likely = log_p <= math.log(self.critical.alpha)
        is_sound = log_p <= self.critical.logs(lengths(rules))
        misses, passed = (
            (rules.filter(rows), TestedRules(evidence.take(rows), log_p[rows], self.has_customers))
            for rows in (is_likely & ~is_sound, is_sound)
        )
        sound, promotional = self._completed(*passed, tester, promotions)
        return Assessed(sound, self._with_columns(*misses), promotional)

    def _tested(
        self, sides: Sides, tester: RuleTester, alpha: float, n_both: NDArray | None = None
    ) -> tuple[Evidence, Floats]:
        """The evidence for each whole rule, and the logarithm of its p-value: 0 if it is too weak."""
        evidence = tester.evidence(sides.vocabulary, Questions.about_rules(sides), n_both)
        # For a lone antecedent item, that was its test.
        is_alone = (sides.antecedents != NO_ITEM).sum(axis=1) == 1
        log_p = np.where(is_alone, evidence.log_p(), -np.inf)
        log_p[~reaches(evidence.adjusted_lift, self.min_adjusted_lift)] = 0
        log_alpha = math.log(alpha)
        return evidence, np.maximum(
            log_p, _log_p_of_items(sides, log_p <= log_alpha, tester, log_alpha, evidence.hits)
        )

    def _completed(
        self, rules: pa.Table, found: TestedRules, tester: RuleTester, promotions: PromotionTester | None
    ) -> tuple[pa.Table, pa.Table]:
        """Of the rules that passed, those that are sound and those that are promotional."""
        sides, evidence = Sides.of(rules), found.evidence
        is_reversed, leading = tester.leading(sides, evidence, rules["n_consequent"].to_numpy())
        is_reversed &= leading.log_p() <= self.critical.logs(sides.lengths)
        # Where items were asked for on one side, the other direction was not mined.
        is_reversed &= not (self.critical.space.n_antecedents or self.critical.space.n_consequents)
        if self.has_money:
            found = replace(found, values=tester.value(sides, leading))
        is_promotional, is_refuted = (
            np.zeros(len(rules), bool),
            ~reaches(leading.adjusted_lift, self.min_adjusted_lift),
        )
        if promotions is not None and len(rules):
            alpha = PART_OF_ALPHA * self.critical.alpha
            off, log_p = self._tested(sides, promotions.off_promotion, alpha)
            shown = PromotionEvidence(promotions.n_promoted(sides), off, log_p <= math.log(alpha))
            is_promotional = shown.is_promotional(evidence) & ~is_refuted
            is_refuted |= shown.is_refuted(evidence)
            found = replace(found, promotions=shown)
        rules = self._with_columns(rules, found, is_reversed)
        return rules.filter(~is_promotional & ~is_refuted), rules.filter(is_promotional & ~is_reversed)

    def _with_columns(
        self, rules: pa.Table, found: TestedRules, is_reversed: NDArray | None = None
    ) -> pa.Table:
        log_critical = self.critical.logs(lengths(rules))
        columns = {name: assess(found) for name, assess in ASSESSED.items()} | {
            "critical_value": np.exp(log_critical),
            "margin": log_critical - found.log_p,
            "is_variant": self._are_variants(Sides.of(rules)),
            "is_reversed": is_reversed,
        }
        return with_columns(rules, ASSESSMENT_COLUMNS.typed(columns, len(rules)))

    def _room(self, n_left: NDArray, n_right: NDArray) -> Floats:
        """The lift that the baskets' sizes alone give to rare items, where that is below 1."""
        if self.sizes is None or not len(n_left):
            return np.ones(len(n_left))
        sizes, counts = np.array(list(self.sizes.items()), float).T
        places = np.arange((n_left + n_right).max() + 1)[:, None]
        # The logarithms of the sizes' factorial moments.
        moments = logsumexp(
            gammaln(sizes + 1) - gammaln(np.maximum(sizes - places + 1, 0)), axis=1, b=counts / counts.sum()
        )
        return np.exp(np.minimum(moments[n_left + n_right] - moments[n_left] - moments[n_right], 0))

    def _are_variants(self, sides: Sides) -> NDArray[np.bool_]:
        """Whether an item on the right shares its category with one on the left."""
        if self.categories is None or not len(sides):
            return np.zeros(len(sides), bool)
        families = self.categories.families(sides.vocabulary)
        # Padding reads the last number, which differs between the sides.
        left, right = np.append(families, -1)[sides.antecedents], np.append(families, -2)[sides.consequents]
        return np.asarray((left[:, :, None] == right[:, None, :]).any(axis=(1, 2)))

    def _worth_a_vote(self, rules: pa.Table, by_size: RuleTester) -> NDArray[np.bool_]:
        """Counting by size alone is far cheaper, and shows that most longer rules have a needless item."""
        sides, log_limits = Sides.of(rules), self.critical.logs(lengths(rules)) / 2
        return (
            _log_p_of_items(sides, sides.lengths > 2, by_size, log_limits, rules["n_both"].to_numpy())
            <= log_limits
        )


def _log_p_of_items(
    sides: Sides, wanted: NDArray[np.bool_], tester: RuleTester, log_limits: Floats | float, n_both: NDArray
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
        evidence = tester.evidence(
            sides.vocabulary, Questions.joined(questions), n_both[np.concatenate(asked)]
        )
        np.maximum.at(log_p, np.concatenate(asked), evidence.log_p())
    return log_p
