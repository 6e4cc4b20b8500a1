"""The pairs of items that lie beneath a rule of categories, as counted in the baskets."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rulesift.engine.batches import with_columns
from rulesift.engine.rows import Rows
from rulesift.log.block import ITEM_COLUMNS, Block
from rulesift.log.block_kernels import Int32s, Int64s
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.mining.mined import Mined
from rulesift.mining.naming import RULE_CODES
from rulesift.mining.rule_ids import rule_ids
from rulesift.sifting.actions.lists import commonest_pairs
from rulesift.sifting.columns import BENEATH, SHORTLIST
from rulesift.sifting.ranking import best
from rulesift.sifting.shortlist.picking import on_list
from rulesift.sifting.sifted import Shortlist, as_listed, rules_in

_SHOWN = 10
# Of each side, this many of the commonest items are counted. A pair is never commoner than its items.
_MOST_ITEMS = 400


def with_rules_beneath(shortlists: dict[str, Shortlist], mined: Mined, sound: Rows) -> dict[str, Shortlist]:
    """Each level's shortlist with a list under each pick. `mined` and `sound` are of the items."""
    baskets = mined.baskets
    picks = {
        (level, pick.rule.rule_id): pick.rule.sides
        for level, each in shortlists.items()
        for pick in each.picks
    }
    if not picks:
        return shortlists
    assert baskets.categories is not None
    totals = baskets.commonest(len(baskets.categories.codes))
    codes = totals["item"].combine_chunks().cast(pa.string())
    above = {level: baskets.categories.of(level, codes) for level in shortlists}
    members = [
        [np.flatnonzero(pc.is_in(above[level], value_set=pa.array(side, pa.string()))) for side in sides]
        for (level, _), sides in picks.items()
    ]
    counted = [[each[:_MOST_ITEMS] for each in sides] for sides in members]
    meetings = baskets.blocks(ITEM_COLUMNS).total(
        partial(_meetings, codes, counted), lambda *both: list(map(np.add, *both))
    )
    passed = commonest_pairs(sound)
    found = _Pairs(codes, totals["count"].to_numpy(), baskets.n, passed)
    lists = {
        key: found.commonest(sides, met) for key, sides, met in zip(picks, counted, meetings, strict=True)
    }
    n_sound = dict(zip(picks, map(found.n_sound, members), strict=True))

    def completed(level: str, shortlist: Shortlist) -> Shortlist:
        keys = [(level, pick.rule.rule_id) for pick in shortlist.picks]
        beneath = [as_listed(on_list(lists[key], BENEATH, key[1]), baskets.labels) for key in keys]
        rows = rules_in(shortlist.rules.select(["list", "rule_id"]))
        counts = pa.array(
            [n_sound[level, rule.rule_id] if rule.list == SHORTLIST else None for rule in rows], pa.int64()
        )
        rules = pa.concat_tables([with_columns(shortlist.rules, {"n_beneath": counts}), *beneath])
        return replace(shortlist, rules=rules.combine_chunks())

    return {level: completed(level, shortlist) for level, shortlist in shortlists.items()}


def _meetings(codes: pa.Array, members: list[list[Int64s]], block: Block) -> list[Int32s]:
    """For each pick, the baskets with each item of its left side and each of its right."""
    offsets, items = block.restricted_to(codes)
    held = sparse.csr_matrix(
        (np.ones(len(items), np.int32), items, offsets), (len(block), len(codes))
    ).tocsc()
    return [(held[:, left].T @ held[:, right]).toarray() for left, right in members]


class _Pairs:
    """Items go by their positions in `codes`, the commonest first."""

    def __init__(self, codes: pa.Array, counts: Int64s, n: int, sound: pa.Table | None) -> None:
        self._codes, self._counts, self._n, self._sound = codes, counts, n, sound
        sides: list[Any] = [
            [] if sound is None else pc.index_in(pc.list_flatten(sound[side]), value_set=codes)
            for side in RULE_CODES
        ]
        self._left, self._right = np.array(sides, np.int64)

    def n_sound(self, members: list[Int64s]) -> int:
        one, other = members
        return sum(
            int(np.count_nonzero(np.isin(self._left, a) & np.isin(self._right, b)))
            for a, b in ((one, other), (other, one))
        )

    def commonest(self, members: list[Int64s], meetings: Int32s) -> pa.Table:
        """Each pair once, from its rarer item. One that is sound either way has that rule's figures."""
        cells = [cell for cell in best(meetings.ravel().astype(float), _SHOWN) if meetings.flat[cell] > 1]
        rows = [pa.table({"n": pa.array([], pa.int64())})]
        for cell in cells:
            at_left, at_right = divmod(cell, meetings.shape[1])
            right, left = sorted([members[0][at_left], members[1][at_right]])
            ways = (
                np.flatnonzero((self._left == a) & (self._right == b))
                for a, b in ((left, right), (right, left))
            )
            if self._sound is not None and len(found := np.concatenate(list(ways))):
                rows.append(self._sound.take(found[:1]))
                continue
            sides = {
                side: pa.array([[self._codes[at].as_py()]])
                for side, at in zip(RULE_CODES, (left, right), strict=True)
            }
            counts = self._n, self._counts[left], self._counts[right], meetings.flat[cell]
            rows.append(
                pa.table(
                    {
                        "rule_id": rule_ids(*sides.values()),
                        **sides,
                        **{name: [int(n)] for name, n in zip(COUNT_COLUMNS, counts, strict=True)},
                    }
                )
            )
        return pa.concat_tables(rows, promote_options="default")
