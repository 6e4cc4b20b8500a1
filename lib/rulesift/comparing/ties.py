"""Whether the tie between a rule's items changed.

If an item merely sells more or less, the rule's lift moves, or its confidence in one direction, but not all
three. So a tie has changed only if the confidence and the adjusted lift both moved by more than chance, and
the confidence of the reverse rule went the same way.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.baskets.evidence.questions import Questions
from rulesift.baskets.evidence.weighing import Scales
from rulesift.baskets.sides import Sides
from rulesift.comparing.evidence import log_odds_ratio, log_p_of_lifts, log_p_of_move, log_tests_paid_for
from rulesift.comparing.recount import SIDES
from rulesift.comparing.settings import CompareSettings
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
        is_worth_it &= self._agree(log_odds_ratio(*forwards), log_odds_ratio(*backwards))
        return np.where(is_worth_it, log_p, np.nan)

    def changed(self, rules: pa.Table, scales: dict[str, Scales], has_customers: dict[str, bool]) -> pa.Table:
        """Those of the screened rules whose tie changed, with TIE_SCHEMA."""
        sides = Sides.of(rules)
        old, new = (scales[side].weigh(sides.vocabulary, Questions.about_rules(sides)) for side in SIDES)
        votes = np.rint(old.votes), old.voters, np.rint(new.votes), new.voters
        log_p = np.maximum(log_p_of_move(*votes), log_p_of_lifts(old, new)) + self._log_cost(rules)
        counts = _shares(rules, "n_antecedent")
        with np.errstate(divide="ignore", invalid="ignore"):
            lifts = counts[0] / old.expected_count, counts[2] / new.expected_count
            moves = np.log(lifts[1] / lifts[0])
            by_votes = np.log(new.votes * old.expected_votes / (old.votes * new.expected_votes))
        agree = self._agree(moves, by_votes, log_odds_ratio(*votes), log_odds_ratio(*counts))
        columns = {
            "direction": pa.array(["weaker", "stronger"]).take((moves > 0).astype(np.int64)),
            "log_p": pa.array(log_p),
            **{f"{side}_adjusted_lift": pa.array(lift) for side, lift in zip(SIDES, lifts, strict=True)},
        }
        for side, evidence in zip(SIDES, (old, new), strict=True):
            is_unknown = np.full(len(rules), not has_customers[side])
            columns[f"{side}_customers"] = pa.array(evidence.supporters.astype(np.int64), mask=is_unknown)
        for name, column in columns.items():
            rules = rules.append_column(name, column)
        return rules.filter(agree & (log_p <= math.log(self.settings.alpha)))

    def _log_cost(self, rules: pa.Table | pa.RecordBatch) -> Floats:
        sizes = (np.asarray(pc.list_value_length(rules[side])) for side in ("antecedent", "consequent"))
        return log_tests_paid_for(self.n_items, *sizes)

    def _agree(self, *log_ratios: Floats) -> NDArray[np.bool_]:
        """Whether all rose, or all fell, by --min-ratio."""
        moves, least = np.array(log_ratios), math.log(self.settings.min_ratio)
        return np.asarray(
            ((moves > 0) & (moves >= least)).all(axis=0) | ((moves < 0) & (moves <= -least)).all(axis=0)
        )


def _shares(rules: pa.Table | pa.RecordBatch, among: str) -> list[Floats]:
    """The old hits and trials, and the new."""
    return [
        np.array(pc.struct_field(rules[side], name), float) for side in SIDES for name in ("n_both", among)
    ]
