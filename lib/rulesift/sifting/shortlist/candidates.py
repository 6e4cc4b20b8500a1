"""Drawing the next batch of candidates for the shortlist from the sound rules."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.engine.rows import in_chunks
from rulesift.errors import InputError
from rulesift.log.counter import BasketCounter
from rulesift.measures.catalogue import built_in
from rulesift.measures.counts import Floats
from rulesift.reading.columns import listed
from rulesift.sifting.ranking import Scorer, best, comes_after, in_tie_order
from rulesift.sifting.settings import BY_MEASURES, BY_VALUE
from rulesift.sifting.shortlist.repeats import Anchor, Repeats

# A measure of fewer customers, or baskets, than this is mostly luck, and the luckiest would top every list.
WELL_BACKED = 20
# Below any finite merit.
_LOW = -1e200
# Picks the shortlist when no measure varies, and so there is no medoid.
_ONLY_MEASURE = "lift"


@dataclass(frozen=True)
class RankingMeasures(Scorer):
    """The measures that take turns, or the one figure that ranks the shortlist."""

    take_turns: bool = True

    @classmethod
    def among(cls, scorer: Scorer, medoids: list[str]) -> "RankingMeasures":
        return cls({name: scorer.signs.get(name, 1) for name in medoids or [_ONLY_MEASURE]}, scorer.stored)

    @classmethod
    def asked_for(cls, rank_by: str | None, scorer: Scorer, has_money: bool) -> "RankingMeasures | None":
        """None where the medoids are to take turns."""
        if rank_by == BY_MEASURES or (rank_by is None and not has_money):
            return None
        if rank_by is None or rank_by == BY_VALUE:
            if not has_money:
                raise InputError(
                    "--rank-by value needs a line's money. Name it with --value COL or --price COL."
                )
            return cls({BY_VALUE: 1}, [BY_VALUE], take_turns=False)
        for name, sign in scorer.signs.items():
            if name.lower() == rank_by.lower() or (built_in(name) and built_in(name) is built_in(rank_by)):
                return cls({name: sign}, scorer.stored, take_turns=False)
        raise InputError(
            f"--rank-by is {rank_by!r}. Use value, measures, or a measure that the rules have: "
            f"{listed(scorer.names, 50)}. --measures adds others."
        )

    def scores(self, rules: pa.Table) -> Floats:
        """The merits as they are shown. In turns, a rule with little behind it has none."""
        merits = super().rule_merits(rules)
        return np.where(self._is_poorly_backed(rules), np.nan, merits) if self.take_turns else merits

    def rule_merits(self, rules: pa.Table) -> Floats:
        """A rule with little behind it comes after the others, and a pair's lesser direction last."""
        merits = super().rule_merits(rules)
        # Under one figure, those rules keep their order among themselves.
        lowered = _LOW * (1000 - (0 if self.take_turns else np.arcsinh(merits.clip(-1e300, 1e300))))
        merits = np.where(self._is_poorly_backed(rules), lowered, merits)
        return np.where(rules["is_reversed"].to_numpy(), np.nan, merits)

    def _is_poorly_backed(self, rules: pa.Table) -> NDArray[np.bool_]:
        """Under one figure, only a rule that rests mostly on guests is."""
        backers = pc.coalesce(rules["customers"], rules["n_both"]).to_numpy()
        return (backers < WELL_BACKED) & (
            self.take_turns | (rules["guest_baskets"].fill_null(0).to_numpy() > backers)
        )


@dataclass(frozen=True)
class Batch:
    """The best of `n_candidates` rules: all of them if they fit, and otherwise each measure's share."""

    rules: pa.Table
    n_candidates: int


@dataclass(frozen=True)
class Draw:
    """Reduces rules, in any grouping, to one batch."""

    ranking: RankingMeasures
    # Set if the log is small enough to send to tasks, which then compute overlaps.
    counter: BasketCounter | None
    size: int
    exempt: list[str]
    picks: list[Anchor] = field(default_factory=list)
    # Row i is the last rule that measure i has seen. None before the first batch.
    frontier: pa.Table | None = None

    @property
    def share(self) -> int:
        return max(self.size // len(self.ranking.names), 1)

    def batches(self, batches: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
        return map(self.summarise, in_chunks(batches))

    def summarise(self, rules: pa.Table) -> Batch:
        rows = np.flatnonzero(unseen(rules, self.ranking, self.frontier).all(axis=0))
        if self.picks:
            rows = rows[~self._repeated(rules.take(rows))]
        return Batch(self._best(rules.take(rows), len(rows)), len(rows))

    def merge(self, one: Batch, other: Batch) -> Batch:
        n_candidates = one.n_candidates + other.n_candidates
        return Batch(self._best(pa.concat_tables([one.rules, other.rules]), n_candidates), n_candidates)

    def frontier_after(self, batch: Batch) -> pa.Table | None:
        """Where each measure's share ends. None if the batch holds every candidate that was left."""
        if batch.n_candidates <= self.size:
            return None
        return batch.rules.take(
            [best(merit, self.share)[-1] for merit in self.ranking.rule_merits(batch.rules)]
        )

    def _best(self, rules: pa.Table, n_candidates: int) -> pa.Table:
        if n_candidates <= self.size:
            return rules
        rules = in_tie_order(rules)
        shares = [best(merit, self.share) for merit in self.ranking.rule_merits(rules)]
        return rules.take(np.unique(np.concatenate(shares)))

    def _repeated(self, rules: pa.Table) -> NDArray[np.bool_]:
        repeats = Repeats(rules, self.exempt)
        repeated = np.zeros(len(rules), bool)
        for rank in range(1, len(self.picks) + 1):
            repeated |= repeats.of_last(self.picks[:rank], None).any(axis=0)
        if self.counter is None:
            return repeated
        for pick in self.picks:
            overlap = np.zeros(len(rules), np.int64)
            [overlap[~repeated]] = self.counter.overlaps([pick.items], repeats.sides.take(~repeated))
            repeated |= repeats.same_baskets(pick, overlap)
        return repeated


def unseen(rules: pa.Table, ranking: RankingMeasures, frontier: pa.Table | None) -> NDArray[np.bool_]:
    """For each measure, which rules lie past its frontier. With no frontier, all do."""
    if frontier is None:
        return np.ones((len(ranking.names), len(rules)), bool)
    marks = np.diag(ranking.rule_merits(frontier))
    merits = ranking.rule_merits(rules)
    return np.array(
        [comes_after(rules, merits[at], frontier.slice(at, 1), mark) for at, mark in enumerate(marks)]
    )
