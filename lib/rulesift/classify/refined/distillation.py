"""Distillation: ever shorter lists of rules are fitted to the transfer set, to vote as the teacher does."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.refined.growth import Boldness, grow_rules, scratch_for
from rulesift.classify.refined.polishing import Tolls, polish, tolls_for
from rulesift.classify.refined.teacher import SHARPNESS, TargetRows, class_shares, start_boosting
from rulesift.classify.refined.weighing import Weighing
from rulesift.classify.rules import ClassRule, PackedRules, blank_rules, pack, unpack
from rulesift.classify.settings import MAX_RULES, TrainSettings
from rulesift.classify.voting import Vote, summed_vote

_TENS = (10, 12, 14, 17, 20, 25, 30, 35, 40, 50, 60, 70, 85)
LENGTHS = (*range(1, 9), *_TENS, *(10 * n for n in _TENS), 1000, 1200, 1400, 1700, MAX_RULES)
# A shorter list may give up this share of what the best one explains: by default, and within --max-rules.
_TOLERANCE, _TOLERANCE_IN_BUDGET = 0.025, 0.002
# A condition has to add this share of what an average rule of the longest list explains.
_CONDITION_TOLL = 0.09
# A class counts as if it had at least this share of the rows that an average class has.
_LEAST_PRESENCE = 0.1
# Rules that were polished to work together may not stand alone, so lists this short are also grown afresh.
_GROWN_AFRESH = 8

Admit = Callable[[list[ClassRule]], list[ClassRule]]


class RuleLists(NamedTuple):
    chosen: Vote
    # What --max-rules would give, for each of LENGTHS that was tried.
    by_length: dict[int, Vote]


class _Fitted(NamedTuple):
    length: int
    vote: Vote
    explained: float


def distil(
    transfer: TargetRows,
    features: tuple[BinnedFeature, ...],
    settings: TrainSettings,
    admit: Admit,
    random: np.random.Generator,
) -> RuleLists:
    """The shortest list that is nearly as good as any, of rules that `admit` lets through."""
    emphasis = np.maximum(_LEAST_PRESENCE / len(transfer.targets) / class_shares(transfer), 1)
    distiller = _Distiller(_emphasised(transfer, emphasis), emphasis, features, settings, admit)
    fitted = list(distiller.ever_shorter(random))
    by_length = {each.length: _shortest(fitted[at:], _TOLERANCE_IN_BUDGET) for at, each in enumerate(fitted)}
    return RuleLists(
        by_length[settings.max_rules] if settings.max_rules else _shortest(fitted, _TOLERANCE), by_length
    )


def _shortest(fitted: list[_Fitted], tolerance: float) -> Vote:
    most = max(each.explained for each in fitted)
    return [each for each in fitted if each.explained >= most - tolerance * abs(most)][-1].vote


def _emphasised(rows: TargetRows, emphasis: NDArray) -> TargetRows:
    """As if each class had that many times its rows, or a rare one's rules would be the first to go."""
    targets = rows.targets * emphasis[:, None]
    totals = targets.sum(axis=0)
    return TargetRows(rows.codes, targets / totals, rows.weights * totals)


@dataclass(frozen=True)
class _Distiller:
    rows: TargetRows
    emphasis: NDArray
    features: tuple[BinnedFeature, ...]
    settings: TrainSettings
    admit: Admit

    def ever_shorter(self, random: np.random.Generator) -> Iterator[_Fitted]:
        """Each list is the one before, less its least useful rules, and polished."""
        asked = self.settings.max_rules or 1
        longest = max(min(50 + 20 * len(self.emphasis), MAX_RULES), asked)
        weighing = self._grown(longest, random)
        self._refit(weighing, times=3)
        shares = class_shares(self.rows)
        without_rules = -float((shares * np.log(shares)).sum() * self.rows.weights.sum())
        tolls = tolls_for(self.features, _CONDITION_TOLL / longest * abs(without_rules - weighing.loss()))
        for length in sorted({asked, *(n for n in LENGTHS if n <= longest)}, reverse=True):
            weighing.keep_most_useful(length)
            starts = [weighing, self._grown(length, random)] if length <= _GROWN_AFRESH else [weighing]
            weighing = min((self._polished(each, tolls) for each in starts), key=Weighing.loss)
            yield _Fitted(length, self._as_vote(*weighing.result()), without_rules - weighing.loss())

    def _grown(self, n_rules: int, random: np.random.Generator) -> Weighing:
        boosting = start_boosting(self.rows, self.features, random)
        grown = blank_rules(max(2 * n_rules, 20), self.settings.max_length)
        n_columns = math.ceil(2 * math.sqrt(len(self.features)))
        boldness = Boldness(
            shrinkage=0.6, row_share=1.0, n_columns=n_columns, cut_share=1.0, ridge=2.0, toll=1.0
        )
        grow_rules(boosting, boldness, scratch_for(boosting), grown)
        weighing = Weighing(self.rows, self.admit(unpack(grown)), np.log(class_shares(self.rows)))
        weighing.fit(sweeps=3)
        while (n_left := np.count_nonzero(weighing.strengths)) > n_rules:
            weighing.keep_most_useful(max(n_rules, int(0.75 * n_left)))
            weighing.fit(sweeps=3)
        return weighing

    def _refit(self, weighing: Weighing, times: int) -> None:
        """The strengths decide which rules vote on a row, and are fitted to that vote."""
        for _ in range(times):
            weighing.limit_votes(self._top_rules)
            weighing.fit(sweeps=2)
        weighing.limit_votes(self._top_rules)

    def _polished(self, weighing: Weighing, tolls: Tolls) -> Weighing:
        self._refit(weighing, times=2)
        rules, head_starts = weighing.result()
        weighing, packed = Weighing(self.rows, rules, head_starts), pack(rules, self.settings.max_length)
        weighing.limit_votes(self._top_rules)
        polish(self.rows, weighing.shares(), weighing.votes, packed, tolls)
        polished = [unpack(PackedRules(*(part[[at]] for part in packed)))[0] for at in range(len(rules))]
        admitted = set(self.admit(polished))
        kept = [new if new in admitted else old for new, old in zip(polished, rules, strict=True)]
        weighing = Weighing(self.rows, unpack(pack(kept)), head_starts)
        self._refit(weighing, times=2)
        return weighing

    def _as_vote(self, rules: list[ClassRule], head_starts: NDArray) -> Vote:
        rules = [replace(rule, strength=rule.strength / SHARPNESS) for rule in rules]
        return summed_vote(rules, (head_starts - np.log(self.emphasis)) / SHARPNESS, self._top_rules)

    @property
    def _top_rules(self) -> int:
        assert self.settings.top_rules
        return self.settings.top_rules
