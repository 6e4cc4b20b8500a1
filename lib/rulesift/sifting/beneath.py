"""The rules of items that lie beneath a rule of categories."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.rows import Rows, in_chunks
from rulesift.engine.transfer import Batches, with_columns
from rulesift.log.labels import Categories
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.mining.mined import Mined
from rulesift.sifting.ranking import RULE_KEYS, in_tie_order, lengths
from rulesift.sifting.shortlist.picking import on_list
from rulesift.sifting.sifted import BENEATH, LISTED_COLUMNS, SHORTLIST, Shortlist, as_listed, rules_in

_SHOWN = 10

# For each pick, by its level and id: the commonest rules beneath it, and how many there are.
Findings = dict[tuple[str, str], tuple[pa.Table, int]]


def with_rules_beneath(shortlists: dict[str, Shortlist], mined: Mined, sound: Rows) -> dict[str, Shortlist]:
    """Each level's shortlist with a list under each pick. `mined` and `sound` are of the items."""
    if not any(shortlist.picks for shortlist in shortlists.values()):
        return shortlists
    assert mined.baskets.categories is not None
    picks = {
        level: {pick.rule.rule_id: pick.rule.sides for pick in each.picks}
        for level, each in shortlists.items()
    }
    search = _Search(mined.baskets.categories, picks)
    passed, common = search.among(sound), search.among(mined.rules_by_codes([*RULE_KEYS, *COUNT_COLUMNS]))

    def completed(level: str, shortlist: Shortlist) -> Shortlist:
        lists = []
        for rule_id in picks[level]:
            if found := [each[level, rule_id][0] for each in (passed, common) if (level, rule_id) in each]:
                rules = as_listed(pa.concat_tables(found, promote_options="default"), mined.baskets.labels)
                lists.append(LISTED_COLUMNS.filled(on_list(_each_pair_once(rules), BENEATH, rule_id)))
        n_sound = [
            passed.get((level, rule.rule_id), (None, 0))[1] if rule.list == SHORTLIST else None
            for rule in rules_in(shortlist.rules.select(["list", "rule_id"]))
        ]
        rules = with_columns(shortlist.rules, {"n_beneath": pa.array(n_sound, pa.int64())})
        return replace(shortlist, rules=pa.concat_tables([rules, *lists]))

    return {level: completed(level, shortlist) for level, shortlist in shortlists.items()}


@dataclass(frozen=True)
class _Search:
    categories: Categories
    # By level and id, each pick's two sides.
    picks: dict[str, dict[str, tuple[tuple[str, ...], tuple[str, ...]]]]

    def among(self, rules: Rows) -> Findings:
        return rules.fold(self._summaries, _merged) or {}

    def _summaries(self, batches: Batches) -> Iterator[Findings]:
        for pairs in in_chunks(batch.filter(lengths(batch) == 2) for batch in batches):
            yield dict(each for level in self.picks for each in self._at_level(pairs, level))

    def _at_level(
        self, pairs: pa.Table, level: str
    ) -> Iterator[tuple[tuple[str, str], tuple[pa.Table, int]]]:
        left, right = (
            self.categories.of(level, pc.list_flatten(pairs[side]).combine_chunks().cast(pa.string()))
            for side in ("antecedent", "consequent")
        )
        for rule_id, (one, other) in self.picks[level].items():
            is_beneath = (_among(left, one) & _among(right, other)) | (
                _among(left, other) & _among(right, one)
            )
            if is_beneath.any():
                yield (level, rule_id), (_commonest(pairs.filter(is_beneath)), int(is_beneath.sum()))


def _among(categories: pa.Array, wanted: tuple[str, ...]) -> np.ndarray:
    return np.asarray(pc.is_in(categories, value_set=pa.array(wanted, pa.string())))


def _commonest(*tables: pa.Table) -> pa.Table:
    """Enough to show, though each pair may be there both ways, and also among the sound rules."""
    rules = in_tie_order(pa.concat_tables(tables))
    return rules.take(np.arange(min(len(rules), 4 * _SHOWN)))


def _merged(one: Findings, other: Findings) -> Findings:
    both = {
        key: (_commonest(one[key][0], other[key][0]), one[key][1] + other[key][1])
        for key in one.keys() & other.keys()
    }
    return one | other | both


def _each_pair_once(rules: pa.Table) -> pa.Table:
    """The first few, each pair the more dependable way round. A sound rule is never replaced by another."""
    found = rules_in(rules)
    rows: dict[frozenset[str], int] = {}
    for row, rule in enumerate(found):
        pair = frozenset(rule.antecedent + rule.consequent)
        earlier = found[rows.setdefault(pair, row)]
        if (rule.p_value is None) == (earlier.p_value is None) and rule.confidence > earlier.confidence:
            rows[pair] = row
    return rules.take(list(rows.values())[:_SHOWN])
