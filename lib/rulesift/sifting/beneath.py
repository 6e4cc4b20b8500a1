"""The rules of items that lie beneath a rule of categories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.categories import Categories
from rulesift.engine.folding import fold, in_chunks
from rulesift.engine.transfer import Batches
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.mining.mined import Mined
from rulesift.sifting.naming import named
from rulesift.sifting.ranking import RULE_COLUMNS, in_tie_order, rule_fields
from rulesift.sifting.shortlist.soundness import ASSESSMENT_COLUMNS
from rulesift.sifting.sifted import AssessedRule, Beneath, Pick, Rule, Shortlist

_SHOWN = 10

# For each pick, by its level and rank: the commonest rules beneath it, and how many there are.
Findings = dict[tuple[str, int], tuple[pa.Table, int]]


def with_rules_beneath(
    shortlists: dict[str, Shortlist], mined: Mined, tested: DataFrame
) -> dict[str, Shortlist]:
    """`shortlists` is by level. The other two are of the items."""
    if not any(shortlist.picks for shortlist in shortlists.values()):
        return shortlists
    assert mined.rules is not None and mined.baskets.categories is not None
    search = _Search(mined.baskets.categories, {level: each.picks for level, each in shortlists.items()})
    sound = search.among(tested.where("sound"))
    common = search.among(mined.rules_by_codes([*RULE_COLUMNS, *COUNT_COLUMNS]))

    def beneath(level: str, pick: Pick) -> Beneath:
        key = level, pick.rank
        passed = (
            [AssessedRule(*each) for each in rule_fields(sound[key][0], *ASSESSMENT_COLUMNS)]
            if key in sound
            else []
        )
        others = [Rule(*each) for each in rule_fields(common[key][0])] if key in common else []
        shown = _each_pair_once([*passed, *others])[:_SHOWN]
        return Beneath(
            [rule for rule in shown if isinstance(rule, AssessedRule)],
            [rule for rule in shown if not isinstance(rule, AssessedRule)],
            sound[key][1] if key in sound else 0,
        )

    found = named(
        [[beneath(level, pick) for pick in each.picks] for level, each in shortlists.items()],
        mined.baskets.labels,
    )
    return {
        level: replace(
            each, picks=[replace(pick, beneath=own) for pick, own in zip(each.picks, of_level, strict=True)]
        )
        for (level, each), of_level in zip(shortlists.items(), found, strict=True)
    }


@dataclass(frozen=True)
class _Search:
    categories: Categories
    picks: dict[str, list[Pick]]

    def among(self, rules: DataFrame) -> Findings:
        pairs = rules.where(F.size("antecedent") + F.size("consequent") == 2)
        return fold(pairs, self._summaries, _merged) or {}

    def _summaries(self, batches: Batches) -> Iterator[Findings]:
        for pairs in in_chunks(batches):
            yield dict(each for level in self.picks for each in self._at_level(pairs, level))

    def _at_level(
        self, pairs: pa.Table, level: str
    ) -> Iterator[tuple[tuple[str, int], tuple[pa.Table, int]]]:
        left, right = (
            self.categories.of(level, pc.list_flatten(pairs[side]).combine_chunks().cast(pa.string()))
            for side in ("antecedent", "consequent")
        )
        for pick in self.picks[level]:
            sides = pick.rule.sides
            is_beneath = (_among(left, sides[0]) & _among(right, sides[1])) | (
                _among(left, sides[1]) & _among(right, sides[0])
            )
            if is_beneath.any():
                yield (level, pick.rank), (_commonest(pairs.filter(is_beneath)), int(is_beneath.sum()))


def _among(categories: pa.Array, wanted: tuple[str, ...]) -> np.ndarray:
    return np.asarray(pc.is_in(categories, value_set=pa.array(wanted, pa.string())))


def _commonest(rules: pa.Table) -> pa.Table:
    """Enough to show, though each pair may be there both ways, and also among the sound rules."""
    return in_tie_order(rules).take(np.arange(min(len(rules), 4 * _SHOWN)))


def _merged(one: Findings, other: Findings) -> Findings:
    both = {
        key: (_commonest(pa.concat_tables([one[key][0], other[key][0]])), one[key][1] + other[key][1])
        for key in one.keys() & other.keys()
    }
    return one | other | both


def _each_pair_once(rules: list[Rule]) -> list[Rule]:
    """In their order, each pair the more dependable way round. A sound rule is never replaced by another."""
    by_pair: dict[frozenset[str], Rule] = {}
    for rule in rules:
        pair = frozenset(rule.antecedent + rule.consequent)
        earlier = by_pair.setdefault(pair, rule)
        if type(rule) is type(earlier) and rule.confidence > earlier.confidence:
            by_pair[pair] = rule
    return list(by_pair.values())
