"""The medoids take turns to pick their best rule that repeats no earlier pick."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.log.block_kernels import Int64s
from rulesift.log.counter import BasketCounter
from rulesift.sifting.ranking import best
from rulesift.sifting.shortlist.candidates import RankingMeasures, unseen
from rulesift.sifting.shortlist.repeats import RESEMBLANCES, Anchor, Repeats

# A pass over a large log is costly, so it also counts for this many rules that may be picked next.
_GUESSES = 60
_FREE = len(RESEMBLANCES)


@dataclass(frozen=True)
class PickState:
    """The picks so far, and what they have made of each rule in the pool."""

    rows: list[int]
    # The rule that each measure chose. If that had a sound sub-rule, the sub-rule is the pick.
    chosen: list[int]
    picks: list[Anchor]
    # The closest way in which a rule repeats a pick, as a position in RESEMBLANCES, and that pick's position.
    resemblance: Int64s
    resembled: Int64s
    # A rule that was chosen, and whose sub-rules must be fetched before the turns go on.
    awaited: int | None = None

    @classmethod
    def at_first(cls, size: int) -> "PickState":
        return cls([], [], [], np.full(size, _FREE), np.zeros(size, np.int64))

    @property
    def free(self) -> NDArray[np.bool_]:
        return self.resemblance == _FREE


class Turns:
    """Picks from a pool of sound rules in tie order, which is complete up to each measure's frontier.

    It also has the sub-rules of the rules whose ids are in `searched`, or with None, of all.
    """

    def __init__(
        self,
        pool: pa.Table,
        ranking: RankingMeasures,
        frontier: pa.Table | None,
        counter: BasketCounter,
        exempt: list[str],
        searched: set[str] | None,
    ) -> None:
        self.merits = ranking.rule_merits(pool)
        self.orders = [best(merit, len(pool) + 1) for merit in self.merits]
        self._uncertain = unseen(pool, ranking, frontier) & (frontier is not None)
        self._ids, self._searched, self._counter = pool["rule_id"], searched, counter
        self._repeats = Repeats(pool, exempt)
        self._overlaps: dict[int, Int64s] = {}

    def take(self, top: int) -> PickState:
        """Pick until there are `top`, or the pool is not enough to settle the next."""
        state = PickState.at_first(self.merits.shape[1])
        while len(state.rows) < top and (chosen := self._choice(state)) is not None:
            if self._uncertain[self._turn(state), chosen]:
                break
            is_searched = self._searched is None or self._ids[chosen].as_py() in self._searched
            if not is_searched and self._repeats.lengths[chosen] > 2:
                return replace(state, awaited=chosen)
            row = self._leader(state, chosen)
            if state.free[row] and row not in self._overlaps:
                rows = [row] if self._counter.is_held else self._guesses(state)
                anchors = [self._repeats.anchor(guess).items for guess in rows]
                self._overlaps |= zip(rows, self._counter.overlaps(anchors, self._repeats.sides), strict=True)
            state = self._after(state, chosen, row)
            self._overlaps.pop(row, None)
        return state

    def _turn(self, state: PickState) -> int:
        return len(state.rows) % len(self.orders)

    def _choice(self, state: PickState) -> int | None:
        order = self.orders[self._turn(state)]
        free = order[state.free[order]]
        return int(free[0]) if len(free) else None

    def _leader(self, state: PickState, chosen: int) -> int:
        """The measure's best among the rule's shortest sound sub-rules, or one that has been passed over."""
        if self._repeats.lengths[chosen] == 2:
            return chosen
        order = self.orders[self._turn(state)]
        rows = order[self._repeats.within(chosen)[order]]
        passed_over = rows[~state.free[rows]]
        return int(passed_over[0] if len(passed_over) else rows[self._repeats.lengths[rows].argmin()])

    def _after(self, state: PickState, chosen: int, row: int) -> PickState:
        if not state.free[row]:
            # A longer form of a repeat is a repeat.
            resemblance, resembled = state.resemblance.copy(), state.resembled.copy()
            resemblance[chosen], resembled[chosen] = resemblance[row], resembled[row]
            return replace(state, resemblance=resemblance, resembled=resembled)
        picks = [*state.picks, self._repeats.anchor(row)]
        ways = self._repeats.of_last(picks, self._overlaps.get(row))
        resemblance = np.where(ways.any(axis=0), ways.argmax(axis=0), _FREE)
        closer = resemblance < state.resemblance
        return PickState(
            [*state.rows, row],
            [*state.chosen, chosen],
            picks,
            np.where(closer, resemblance, state.resemblance),
            np.where(closer, len(state.rows), state.resembled),
        )

    def _guesses(self, state: PickState) -> list[int]:
        """The next picks, as far as the overlaps known so far tell."""
        guesses: list[int] = []
        while len(guesses) < _GUESSES and (chosen := self._choice(state)) is not None:
            row = self._leader(state, chosen)
            if state.free[row] and row not in self._overlaps:
                guesses.append(row)
            state = self._after(state, chosen, row)
        return guesses
