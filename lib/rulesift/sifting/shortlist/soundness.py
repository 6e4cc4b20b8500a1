"""Whether each item of a rule earns its place, among like baskets and by customer."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.baskets.baskets import Log
from rulesift.baskets.categories import Categories
from rulesift.baskets.evidence.questions import Questions
from rulesift.baskets.evidence.weighing import Scales
from rulesift.baskets.sides import NO_ITEM, Sides
from rulesift.measures.counts import COUNT_COLUMNS, Floats
from rulesift.measures.distinct import distinct_rows
from rulesift.measures.tails import binomial_log_tails
from rulesift.mining.mined import MiningSummary
from rulesift.sifting.ranking import lengths
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.shortlist.critical import CriticalValues

ASSESSMENT_COLUMNS = ("adjusted_lift", "p_value", "critical_value", "customers", "value")
# `margin` is the logarithm of the critical value over p.
ASSESSMENT_SCHEMA = (
    "adjusted_lift double, p_value double, critical_value double, customers long, "
    "value double, margin double, sound boolean, is_variant boolean"
)


@dataclass(frozen=True)
class Standard:
    """What a sound rule has to meet."""

    critical: CriticalValues
    min_adjusted_lift: float
    knows_customers: bool = False
    knows_money: bool = False
    # From the level that a shortlisted rule must cross.
    categories: Categories | None = None

    @classmethod
    def of(
        cls, log: Log, summary: MiningSummary, settings: SiftSettings, categories: Categories | None
    ) -> "Standard":
        critical = CriticalValues.of(summary, max(log.sizes), settings.alpha)
        return cls(critical, settings.min_adjusted_lift, "customer" in log.roles, log.has_money, categories)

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

    def assess(self, rules: pa.Table, scales: Scales) -> pa.Table:
        """The rules that would pass if they were the only ones tested, with ASSESSMENT_SCHEMA."""
        if scales.poll is not None:
            rules = rules.filter(self._worth_a_vote(Sides.of(rules), Scales(scales.counter)))
        sides = Sides.of(rules)
        evidence = scales.weigh(sides.vocabulary, Questions.about_rules(sides))
        adjusted_lift = rules["n_both"].to_numpy() / evidence.expected_count
        # A lift exactly at the threshold meets it, however the division was rounded.
        is_strong = adjusted_lift >= self.min_adjusted_lift * (1 - 1e-9)
        log_alpha = math.log(self.critical.alpha)
        # For a lone antecedent item, that was its test.
        is_alone = (sides.antecedents != NO_ITEM).sum(axis=1) == 1
        log_p = np.where(is_alone, evidence.log_p(), -np.inf)
        log_p = np.maximum(log_p, _log_p_of_items(sides, is_strong & (log_p <= log_alpha), scales, log_alpha))
        log_critical = self.critical.logs(sides.lengths)
        is_sound = is_strong & (log_p <= log_critical)
        value = np.full(len(rules), np.nan)
        if self.knows_money and is_sound.any():
            spent = scales.counter.spent(sides.vocabulary, sides.items[is_sound])
            value[is_sound] = spent * (1 - 1 / adjusted_lift[is_sound])
        columns = {
            "adjusted_lift": pa.array(adjusted_lift),
            "p_value": pa.array(np.exp(log_p)),
            "critical_value": pa.array(np.exp(log_critical)),
            "customers": pa.array(
                evidence.supporters.astype(np.int64), mask=np.full(len(rules), not self.knows_customers)
            ),
            "value": pa.array(value, from_pandas=True),
            "margin": pa.array(log_critical - log_p),
            "sound": pa.array(is_sound),
            "is_variant": pa.array(self._are_variants(sides)),
        }
        for name, column in columns.items():
            rules = rules.append_column(name, column)
        return rules.filter(is_strong & (log_p <= log_alpha))

    def _are_variants(self, sides: Sides) -> NDArray[np.bool_]:
        """Whether an item on the right shares its category with one on the left."""
        if self.categories is None or not len(sides):
            return np.zeros(len(sides), bool)
        families = self.categories.families(sides.vocabulary)
        # Padding reads the last number, which differs between the sides.
        left, right = np.append(families, -1)[sides.antecedents], np.append(families, -2)[sides.consequents]
        return np.asarray((left[:, :, None] == right[:, None, :]).any(axis=(1, 2)))

    def _worth_a_vote(self, sides: Sides, by_size: Scales) -> NDArray[np.bool_]:
        """Counting by size alone is far cheaper, and shows that most longer rules have a bystander."""
        log_bars = self.critical.logs(sides.lengths) / 2
        return _log_p_of_items(sides, sides.lengths > 2, by_size, log_bars) <= log_bars


def _log_p_of_items(
    sides: Sides, wanted: NDArray[np.bool_], scales: Scales, log_bars: Floats | float
) -> Floats:
    """For the wanted rules, the largest among the items that share a side, or one over the rule's bar."""
    items, n_left = sides.items, sides.antecedents.shape[1]
    shares_side = [(side != NO_ITEM).sum(axis=1) > 1 for side in (sides.antecedents, sides.consequents)]
    log_p = np.full(len(sides), -np.inf)
    places = list(range(items.shape[1]))
    # At hand, a rule is dropped at its first failure. A pass over a large log asks about every item.
    for some in [[place] for place in places] if scales.counter.portable else [places]:
        is_open = wanted & (log_p <= log_bars)
        asked = [
            np.flatnonzero(is_open & (items[:, place] != NO_ITEM) & shares_side[0 if place < n_left else 1])
            for place in some
        ]
        questions = [
            Questions.about_item(sides.take(rows), place) for rows, place in zip(asked, some, strict=True)
        ]
        evidence = scales.weigh(sides.vocabulary, Questions.joined(questions))
        np.maximum.at(log_p, np.concatenate(asked), evidence.log_p())
    return log_p
