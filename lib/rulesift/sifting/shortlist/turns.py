"""The medoids take turns to pick their best rule that repeats no earlier pick."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.baskets.block_kernels import Int64s
from rulesift.sifting.counting import BasketCounter
from rulesift.sifting.ranking import best
from rulesift.sifting.scorer import Scorer
from rulesift.sifting.shortlist.candidates import unseen
from rulesift.sifting.shortlist.repeats import RESEMBLANCES, Anchor, Repeats

# A pass over a large log is costly, so it also counts for this many rules that may be picked next.
_GUESSES = 60
_FREE = len(RESEMBLANCES)


@dataclass(frozen=True)
class Standing:
    """The picks so far, and what they have made of each rule in the pool."""

    rows: list[int]
    picks: list[Anchor]
    # The closest way in which a rule repeats a pick, as a position in RESEMBLANCES, and that pick's position.
    resemblance: Int64s
    resembled: Int64s

    @property
    def free(self) -> NDArray[np.bool_]:
        return self.resemblance == _FREE


class Turns:
    """Picks from a pool of sound rules in tie order, which is complete up to each chooser's frontier."""

    def __init__(
        self,
        pool: pa.Table,
        choosers: Scorer,
        frontier: pa.Table | None,
        counter: BasketCounter,
        exempt: list[str],
    ) -> None:
        self.merits = choosers.rule_merits(pool)
        self.orders = [best(merit, len(pool) + 1) for merit in self.merits]
        self._uncertain = unseen(pool, choosers, frontier) & (frontier is not None)
        self._counter = counter
        self._repeats = Repeats(pool, exempt)
        self._overlaps: dict[int, Int64s] = {}

    def take(self, top: int) -> Standing:
        """Pick until there are `top`, or the chooser whose turn it is has nothing before its frontier."""
        size = self.merits.shape[1]
        standing = Standing([], [], np.full(size, _FREE), np.zeros(size, np.int64))
        while len(standing.rows) < top and (row := self._choice(standing)) is not None:
            if self._uncertain[len(standing.rows) % len(self.orders), row]:
                break
            if row not in self._overlaps:
                rows = [row] if self._counter.portable else self._guesses(standing)
                anchors = [self._repeats.anchor(guess).items for guess in rows]
                self._overlaps |= zip(rows, self._counter.overlaps(anchors, self._repeats.sides), strict=True)
            standing = self._after(standing, row)
            del self._overlaps[row]
        return standing

    def _choice(self, standing: Standing) -> int | None:
        order = self.orders[len(standing.rows) % len(self.orders)]
        free = order[standing.free[order]]
        return int(free[0]) if len(free) else None

    def _after(self, standing: Standing, row: int) -> Standing:
        picks = [*standing.picks, self._repeats.anchor(row)]
        ways = self._repeats.of_last(picks, self._overlaps.get(row))
        resemblance = np.where(ways.any(axis=0), ways.argmax(axis=0), _FREE)
        closer = resemblance < standing.resemblance
        return Standing(
            [*standing.rows, row],
            picks,
            np.where(closer, resemblance, standing.resemblance),
            np.where(closer, len(standing.rows), standing.resembled),
        )

    def _guesses(self, standing: Standing) -> list[int]:
        """The next picks, as far as the overlaps known so far tell."""
        guesses: list[int] = []
        while len(guesses) < _GUESSES and (row := self._choice(standing)) is not None:
            guesses += [] if row in self._overlaps else [row]
            standing = self._after(standing, row)
        return guesses
