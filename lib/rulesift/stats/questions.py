"""What is asked of a log about a rule, and what comes back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from rulesift.log.block_kernels import Int32s
from rulesift.log.sides import NO_ITEM, Sides
from rulesift.measures.tails import Floats, binomial_log_tails

# Below this, a probability has lost digits on its way to zero.
_TINY = 1e-290


@dataclass(frozen=True)
class Questions:
    """Row i asks: among the baskets that hold given[i], does causes[i] raise the rate of effects[i]?

    Each is a matrix of one width, of positions in a vocabulary, with NO_ITEM where there is none.
    """

    given: Int32s
    causes: Int32s
    effects: Int32s

    @classmethod
    def about_rules(cls, sides: Sides) -> "Questions":
        """Does the whole antecedent raise the consequent's rate among all baskets?"""
        items = sides.items
        on_left = np.arange(items.shape[1]) < sides.antecedents.shape[1]
        return cls(np.full_like(items, NO_ITEM), _only(items, on_left), _only(items, ~on_left))

    @classmethod
    def about_item(cls, sides: Sides, place: int) -> "Questions":
        """Does the item in this column of `sides.items` earn its place?

        An antecedent item must raise the consequent's rate among baskets with the other antecedent items.
        One of several consequent items must be raised by the antecedent, among baskets with the others.
        """
        items = sides.items
        columns = np.arange(items.shape[1])
        on_left, is_item = columns < sides.antecedents.shape[1], columns == place
        if on_left[place]:
            return cls(_only(items, on_left & ~is_item), _only(items, is_item), _only(items, ~on_left))
        return cls(_only(items, ~on_left & ~is_item), _only(items, on_left), _only(items, is_item))

    @classmethod
    def joined(cls, parts: list["Questions"]) -> "Questions":
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])))

    def __len__(self) -> int:
        return len(self.causes)

    def reversed(self) -> "Questions":
        return Questions(self.given, self.effects, self.causes)

    def take(self, rows: NDArray | slice) -> "Questions":
        return Questions(self.given[rows], self.causes[rows], self.effects[rows])


class Evidence(NamedTuple):
    """One value for each question. A trial is a basket that holds what is given and the cause."""

    # The customers who have a trial. A basket with no customer is a voter of its own.
    voters: Floats
    # The sum, over the voters, of the share of their trials that hold the effect.
    votes: Floats
    # The same sum of their mean chance of holding it.
    expected_votes: Floats
    # The sum of all trials' chances.
    expected_count: Floats
    # The voters with a trial that holds the effect.
    supporters: Floats
    # The trials, those of them that hold the effect, and those of them that are guests'.
    trials: Floats
    hits: Floats
    guest_hits: Floats

    @property
    def adjusted_lift(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.hits / self.expected_count

    @property
    def customers(self) -> NDArray[np.int64]:
        """The known customers among the supporters."""
        return (self.supporters - self.guest_hits).astype(np.int64)

    def take(self, rows: NDArray) -> "Evidence":
        return Evidence(*(each[rows] for each in self))

    def log_p(self) -> Floats:
        """The binomial tail of the votes. Votes lie in [0, 1], so they vary no more than coin flips do."""
        rate = np.minimum(self.expected_votes / np.maximum(self.voters, 1), 1)
        log_p = np.zeros(len(rate))
        # The incomplete beta function is that tail where the votes are no whole number.
        split = np.flatnonzero(self.votes != np.rint(self.votes))
        p = betainc(self.votes[split], self.voters[split] - self.votes[split] + 1, rate[split])
        log_p[split] = np.log(np.maximum(p, _TINY))
        whole = np.ones(len(rate), bool)
        whole[split[p > _TINY]] = False
        whole &= self.votes >= 1
        log_p[whole] = binomial_log_tails(np.floor(self.votes[whole]), self.voters[whole], rate[whole])[1]
        return log_p


def _only(items: Int32s, columns: NDArray[np.bool_]) -> Int32s:
    return np.where(columns, items, np.int32(NO_ITEM))
