"""Whether the tie between a rule's items changed."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import comb

from rulesift.baskets.evidence.contrasts import (
    Tie,
    agree,
    log_odds_ratio,
    log_p_of_confidences,
    log_p_of_lifts,
    log_p_of_move,
    log_p_of_stronger,
    log_tests_paid_for,
    moved_together,
)
from rulesift.baskets.evidence.questions import Questions
from rulesift.baskets.evidence.weighing import Scales
from rulesift.baskets.sides import NO_ITEM, Sides
from rulesift.comparing.settings import SIDES, CompareSettings
from rulesift.measures.tails import Floats

TIE_SCHEMA = (
    "direction string, log_p double, "
    "old_adjusted_lift double, new_adjusted_lift double, old_customers long, new_customers long"
)


@dataclass(frozen=True)
class TieTest:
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

    def changed(self, rules: pa.Table, scales: dict[str, Scales], has_customers: dict[str, bool]) -> pa.Table:
        """Those of the screened rules whose tie changed, with TIE_SCHEMA."""
        sides = Sides.of(rules)
        questions, counts = Questions.about_rules(sides), _shares(rules, "n_antecedent")
        old, new = (
            Tie(
                scales[side].weigh(sides.vocabulary, questions),
                scales[side].weigh(sides.vocabulary, questions.reversed()),
                n_antecedent,
                n_both,
            )
            for side, n_both, n_antecedent in zip(SIDES, counts[::2], counts[1::2], strict=True)
        )
        log_cost = self._log_cost(rules)
        log_p = log_p_of_confidences(old, new) + log_cost
        # The lift has only to rule out that both sides sell more. That can mislead only among the items of
        # the rules whose confidences moved, so its test pays for the sets of those alone.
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
        for side, tie in zip(SIDES, (old, new), strict=True):
            is_unknown = np.full(len(rules), not has_customers[side])
            columns[f"{side}_customers"] = pa.array(tie.forwards.supporters.astype(np.int64), mask=is_unknown)
        for name, column in columns.items():
            rules = rules.append_column(name, column)
        is_sure = np.maximum(log_p, log_p_of_stronger(old, new) + log_cost) <= math.log(self.settings.alpha)
        return rules.filter(is_sure & moved_together(old, new, self.settings.min_ratio))

    def _log_cost(self, rules: pa.Table | pa.RecordBatch) -> Floats:
        sizes = (np.asarray(pc.list_value_length(rules[side])) for side in ("antecedent", "consequent"))
        return log_tests_paid_for(self.n_items, *sizes)


def _shares(rules: pa.Table | pa.RecordBatch, among: str) -> list[Floats]:
    """The old hits and trials, and the new."""
    return [
        np.array(pc.struct_field(rules[side], name), float) for side in SIDES for name in ("n_both", among)
    ]
