"""Whether the tie between a rule's items changed.

If one item merely sells more or less, the confidence moves in one direction only. If both do, the lift does
not go with them. So a tie has changed only if all three moved the same way, by more than chance.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import comb

from rulesift.baskets.evidence.questions import Evidence, Questions
from rulesift.baskets.evidence.weighing import Scales
from rulesift.baskets.sides import NO_ITEM, Sides
from rulesift.comparing.evidence import log_odds_ratio, log_p_of_lifts, log_p_of_move, log_tests_paid_for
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
        is_worth_it &= self._agree(log_odds_ratio(*forwards), log_odds_ratio(*backwards))
        return np.where(is_worth_it, log_p, np.nan)

    def changed(self, rules: pa.Table, scales: dict[str, Scales], has_customers: dict[str, bool]) -> pa.Table:
        """Those of the screened rules whose tie changed, with TIE_SCHEMA."""
        sides = Sides.of(rules)
        forwards = Questions.about_rules(sides)
        (old, new), backwards = (
            [scales[side].weigh(sides.vocabulary, questions) for side in SIDES]
            for questions in (forwards, forwards.reversed())
        )
        votes, reverse_votes = _votes(old, new), _votes(*backwards)
        log_cost = self._log_cost(rules)
        log_p = np.maximum(log_p_of_move(*votes), log_p_of_move(*reverse_votes)) + log_cost
        # The lift has only to rule out that both sides sell more. That can mislead only among the items of
        # the rules whose confidences moved, so its test pays for the sets of those alone.
        suspects = np.setdiff1d(sides.items[log_p <= math.log(self.settings.alpha)], NO_ITEM)
        n_sets = np.maximum(comb(len(suspects), sides.lengths), 1)
        log_p = np.maximum(log_p, log_p_of_lifts(old, new) + np.log(n_sets))
        counts = _shares(rules, "n_antecedent")
        with np.errstate(divide="ignore", invalid="ignore"):
            lifts = counts[0] / old.expected_count, counts[2] / new.expected_count
            moves = np.log(lifts[1] / lifts[0])
            by_votes = np.log(new.votes * old.expected_votes / (old.votes * new.expected_votes))
        agree = self._agree(
            moves, by_votes, *(log_odds_ratio(*each) for each in (votes, reverse_votes, counts))
        )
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
        # Items that used to avoid each other, and now meet by chance, have no tie in either log.
        log_p_of_tie = np.where(moves > 0, new.log_p(), old.log_p()) + log_cost
        return rules.filter(agree & (np.maximum(log_p, log_p_of_tie) <= math.log(self.settings.alpha)))

    def _log_cost(self, rules: pa.Table | pa.RecordBatch) -> Floats:
        sizes = (np.asarray(pc.list_value_length(rules[side])) for side in ("antecedent", "consequent"))
        return log_tests_paid_for(self.n_items, *sizes)

    def _agree(self, *log_ratios: Floats) -> NDArray[np.bool_]:
        """Whether all rose, or all fell, by --min-ratio."""
        moves, least = np.array(log_ratios), math.log(self.settings.min_ratio)
        return np.asarray(
            ((moves > 0) & (moves >= least)).all(axis=0) | ((moves < 0) & (moves <= -least)).all(axis=0)
        )


def _votes(old: Evidence, new: Evidence) -> list[Floats]:
    """The old votes and voters, and the new. An exact test takes whole numbers."""
    return [np.rint(old.votes), old.voters, np.rint(new.votes), new.voters]


def _shares(rules: pa.Table | pa.RecordBatch, among: str) -> list[Floats]:
    """The old hits and trials, and the new."""
    return [
        np.array(pc.struct_field(rules[side], name), float) for side in SIDES for name in ("n_both", among)
    ]
