"""The vote of the best matching rules, and its tally over a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.blocks import BinnedBlock, add_up
from rulesift.classify.rules import (
    ClassRule,
    Matches,
    PackedRules,
    add_votes,
    best_matches,
    find_matches,
    pack,
    softmax,
    sum_matched,
)

if TYPE_CHECKING:
    from rulesift.engine.parts import Parts


class Decisions(NamedTuple):
    labels: NDArray
    scores: NDArray  # [class, row]
    matches: Matches
    votes: Matches

    def probabilities(self) -> NDArray:
        """The scores as shares of each row. In the paper's vote, a row that no rule matches has no score."""
        shares = self.scores.copy()
        unmatched = np.flatnonzero(shares.sum(axis=0) == 0)
        shares[self.labels[unmatched], unmatched] = 1
        return shares / shares.sum(axis=0)


class VoteCounts(NamedTuple):
    n_antecedent: NDArray
    n_both: NDArray
    n_right_votes: NDArray  # by rule: the rows of its class on which it votes
    n_unmatched: NDArray  # by class
    confusion: NDArray  # [true class, predicted class]


@dataclass(frozen=True)
class Vote:
    """Rules, strongest first, and how they decide.

    With head starts, a class adds its `top_rules` best matching strengths to its own, and the sums are log
    odds. `class_weights` multiply the odds for the decision alone. Without head starts, as in the paper,
    the `top_rules` best matches of all classes vote by mean strength.
    """

    rules: tuple[ClassRule, ...]
    n_classes: int
    top_rules: int
    default: int
    head_starts: tuple[float, ...] | None = None
    class_weights: tuple[float, ...] | None = None

    @cached_property
    def packed(self) -> PackedRules:
        return pack(self.rules)

    @property
    def cells_per_row(self) -> int:
        return len(self.rules) + 4 * self.n_classes

    def decide(self, codes: NDArray) -> Decisions:
        labels, strengths, n_rows = self.packed.labels, self.packed.strengths, codes.shape[1]
        matches = find_matches(codes, self.packed)
        groups = np.zeros_like(labels) if self.head_starts is None else labels
        votes = best_matches(matches, strengths, groups, n_rows, self.top_rules)
        sums = np.zeros((self.n_classes, n_rows))
        add_votes(votes, labels, strengths, sums)
        if self.head_starts is not None:
            sums += np.array(self.head_starts)[:, None]
            leads = sums if self.class_weights is None else sums + np.log(self.class_weights)[:, None]
            return Decisions(leads.round(9).argmax(axis=0), softmax(sums), matches, votes)
        n_votes = np.zeros_like(sums)
        add_votes(votes, labels, np.ones_like(strengths), n_votes)
        means = sums / np.maximum(n_votes, 1)
        # Rounded, so that equal means go to the first class however they were summed.
        winners = np.where(n_votes.any(axis=0), means.round(12).argmax(axis=0), self.default)
        return Decisions(winners, means, matches, votes)

    def voters(self, decisions: Decisions) -> tuple[NDArray, NDArray]:
        """The rules that voted on row i are rules[starts[i]:starts[i + 1]], strongest first."""
        rules, rows = (
            np.repeat(np.arange(len(self.rules)), np.diff(decisions.votes.starts)),
            decisions.votes.rows,
        )
        starts = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=len(decisions.labels)))])
        # A piece has under 65,536 rows, and NumPy sorts 16-bit keys by radix.
        keys = rows.astype(np.min_scalar_type(len(decisions.labels)))
        return starts, rules[np.argsort(keys, kind="stable")]

    def tally(self, blocks: "Parts[BinnedBlock]") -> VoteCounts:
        return VoteCounts(*blocks.total(self.tally_block, add_up))

    def tally_block(self, block: BinnedBlock) -> tuple[NDArray, ...]:
        return add_up(*map(self._tally_piece, block.pieces(self.cells_per_row)))

    def _tally_piece(self, block: BinnedBlock) -> tuple[NDArray, ...]:
        decisions, labels, n = self.decide(block.codes), self.packed.labels, self.n_classes
        by_class = copies_by_class(block, n)
        unmatched = np.ones(len(block.labels), np.bool_)
        unmatched[decisions.votes.rows] = False
        counts = (
            sum_matched(decisions.matches, np.zeros_like(labels), block.copies[None].astype(float)),
            sum_matched(decisions.matches, labels, by_class),
            sum_matched(decisions.votes, labels, by_class),
            np.bincount(block.labels[unmatched], block.copies[unmatched], n),
            block.confusion(decisions.labels, n),
        )
        return tuple(count.astype(np.int64) for count in counts)


def copies_by_class(block: BinnedBlock, n_classes: int) -> NDArray:
    return (np.arange(n_classes)[:, None] == block.labels) * block.copies.astype(float)


def summed_vote(rules: Sequence[ClassRule], head_starts: NDArray, top_rules: int) -> Vote:
    """The refined preset's vote, with figures short enough to add up by hand."""
    rounded = [ClassRule(rule.conditions, rule.label, round(rule.strength, 3)) for rule in rules]
    ranked = sorted((r for r in rounded if r.strength), key=lambda r: (-r.strength, r.label, r.conditions))
    starts = np.round(head_starts - head_starts.min(), 3)
    return Vote(tuple(ranked), len(starts), top_rules, int(starts.argmax()), tuple(starts.tolist()))
