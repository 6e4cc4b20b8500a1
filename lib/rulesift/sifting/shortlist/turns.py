"""The medoids take turns to pick their best rule that repeats no earlier pick."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.baskets.block_kernels import Int64s
from rulesift.baskets.counter import BasketCounter
from rulesift.sifting.ranking import best
from rulesift.sifting.shortlist.candidates import Choosers, unseen
from rulesift.sifting.shortlist.repeats import RESEMBLANCES, Anchor, Repeats

# A pass over a large log is costly, so it also counts for this many rules that may be picked next.
_GUESSES = 60
_FREE = len(RESEMBLANCES)


@dataclass(frozen=True)
class Standing:
    """The picks so far, and what they have made of each rule in the pool."""

    rows: list[int]
    # The rule that each chooser chose. If that had a sound sub-rule, the sub-rule is the pick.
    chosen: list[int]
    picks: list[Anchor]
    # The closest way in which a rule repeats a pick, as a position in RESEMBLANCES, and that pick's position.
    resemblance: Int64s
    resembled: Int64s
    # A rule that was chosen, and whose sub-rules must be fetched before the turns go on.
    awaited: int | None = None

    @classmethod
    def at_first(cls, size: int) -> "Standing":
        return cls([], [], [], np.full(size, _FREE), np.zeros(size, np.int64))

    @property
    def free(self) -> NDArray[np.bool_]:
        return self.resemblance == _FREE


class Turns:
    """Picks from a pool of sound rules in tie order, which is complete up to each chooser's frontier.

    It also has the sub-rules of the rules whose ids are in `searched`, or with None, of all.
    """

    def __init__(
        self,
        pool: pa.Table,
        choosers: Choosers,
        frontier: pa.Table | None,
        counter: BasketCounter,
        exempt: list[str],
        searched: set[str] | None,
    ) -> None:
        self.merits = choosers.rule_merits(pool)
        self.orders = [best(merit, len(pool) + 1) for merit in self.merits]
        self._uncertain = unseen(pool, choosers, frontier) & (frontier is not None)
        self._ids, self._searched, self._counter = pool["rule_id"], searched, counter
        self._repeats = Repeats(pool, exempt)
        self._overlaps: dict[int, Int64s] = {}

    def take(self, top: int) -> Standing:
        """Pick until there are `top`, or the pool is not enough to settle the next."""
        standing = Standing.at_first(self.merits.shape[1])
        while len(standing.rows) < top and (chosen := self._choice(standing)) is not None:
            if self._uncertain[self._turn(standing), chosen]:
                break
            is_searched = self._searched is None or self._ids[chosen].as_py() in self._searched
            if not is_searched and self._repeats.lengths[chosen] > 2:
                return replace(standing, awaited=chosen)
            row = self._leader(standing, chosen)
            if standing.free[row] and row not in self._overlaps:
                rows = [row] if self._counter.portable else self._guesses(standing)
                anchors = [self._repeats.anchor(guess).items for guess in rows]
                self._overlaps |= zip(rows, self._counter.overlaps(anchors, self._repeats.sides), strict=True)
            standing = self._after(standing, chosen, row)
            self._overlaps.pop(row, None)
        return standing

    def _turn(self, standing: Standing) -> int:
        return len(standing.rows) % len(self.orders)

    def _choice(self, standing: Standing) -> int | None:
        order = self.orders[self._turn(standing)]
        free = order[standing.free[order]]
        return int(free[0]) if len(free) else None

    def _leader(self, standing: Standing, chosen: int) -> int:
        """The chooser's best among the rule's shortest sound sub-rules, or one that has been passed over."""
        if self._repeats.lengths[chosen] == 2:
            return chosen
        order = self.orders[self._turn(standing)]
        rows = order[self._repeats.within(chosen)[order]]
        passed_over = rows[~standing.free[rows]]
        return int(passed_over[0] if len(passed_over) else rows[self._repeats.lengths[rows].argmin()])

    def _after(self, standing: Standing, chosen: int, row: int) -> Standing:
        if not standing.free[row]:
            # A longer form of a repeat is a repeat.
            resemblance, resembled = standing.resemblance.copy(), standing.resembled.copy()
            resemblance[chosen], resembled[chosen] = resemblance[row], resembled[row]
            return replace(standing, resemblance=resemblance, resembled=resembled)
        picks = [*standing.picks, self._repeats.anchor(row)]
        ways = self._repeats.of_last(picks, self._overlaps.get(row))
        resemblance = np.where(ways.any(axis=0), ways.argmax(axis=0), _FREE)
        closer = resemblance < standing.resemblance
        return Standing(
            [*standing.rows, row],
            [*standing.chosen, chosen],
            picks,
            np.where(closer, resemblance, standing.resemblance),
            np.where(closer, len(standing.rows), standing.resembled),
        )

    def _guesses(self, standing: Standing) -> list[int]:
        """The next picks, as far as the overlaps known so far tell."""
        guesses: list[int] = []
        while len(guesses) < _GUESSES and (chosen := self._choice(standing)) is not None:
            row = self._leader(standing, chosen)
            if standing.free[row] and row not in self._overlaps:
                guesses.append(row)
            standing = self._after(standing, chosen, row)
        return guesses
