"""From the sound rules to the shortlist."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine import sizing
from rulesift.engine.batches import with_columns
from rulesift.engine.rows import Rows, in_chunks
from rulesift.log.block_kernels import Int64s
from rulesift.log.counter import BasketCounter
from rulesift.progress import log
from rulesift.sifting.columns import RELATED, UNCONFIRMED
from rulesift.sifting.ranking import best, in_tie_order, lengths
from rulesift.sifting.shortlist.candidates import Draw, RankingMeasures
from rulesift.sifting.shortlist.repeats import RESEMBLANCES, Repeats
from rulesift.sifting.shortlist.soundness import SoundnessTest
from rulesift.sifting.shortlist.turns import PickState, Turns
from rulesift.sifting.sifted import Funnel
from rulesift.stats.tester import RuleTester

_LARGEST_BATCH = 200_000
# Between batches, the pool keeps this many of the rules that were passed over.
_KEPT_REPEATS = 50_000
_SHOWN_RELATED = 10
_SHOWN_UNCONFIRMED = 10


@dataclass(frozen=True)
class Picker:
    ranking: RankingMeasures
    counter: BasketCounter
    # The items that were asked for, which any number of picks may hold.
    exempt: list[str]
    top: int
    lists_related: bool

    def among(self, sound: Rows, name: str) -> list[pa.Table]:
        """The list of that name from one or more sound rules, and then any that are related to its picks.

        The measures take turns over the best rules. More are drawn until the list is full or none remain.
        """
        held = self.counter if self.counter.is_held else None
        draw = Draw(self.ranking, held, sizing.FIRST_CANDIDATES, self.exempt)
        batch = sound.fold(draw.batches, draw.merge)
        assert batch is not None
        pool, frontier = in_tie_order(batch.rules), draw.frontier_after(batch)
        # While the pool lacks some sound rules, these are the rules whose sub-rules it is known to hold.
        searched: set[str] | None = None if frontier is None else set()
        while True:
            turns = Turns(pool, self.ranking, frontier, self.counter, self.exempt, searched)
            state = turns.take(self.top)
            ranked = _ranked(turns, state)
            if searched is not None and state.awaited is not None:
                searched.add(pool["rule_id"][state.awaited].as_py())
                pool = _with(pool, _sub_rules(sound, pool.take([state.awaited])))
            elif len(state.rows) == self.top or frontier is None:
                return self._listed(name, pool, turns, state, ranked)
            else:
                log.info("%d of %d rules are picked. Looking further down.", len(state.rows), self.top)
                kept = np.union1d(ranked[:_KEPT_REPEATS], np.flatnonzero(state.free))
                size = min(4 * draw.size, _LARGEST_BATCH)
                draw = replace(draw, size=size, picks=state.picks, frontier=frontier)
                batch = sound.fold(draw.batches, draw.merge)
                assert batch is not None
                pool, frontier = _with(pool.take(kept), batch.rules), draw.frontier_after(batch)

    def _listed(
        self, name: str, pool: pa.Table, turns: Turns, state: PickState, ranked: Int64s
    ) -> list[pa.Table]:
        ranking, (picked, others) = self.ranking, np.split(ranked, [len(state.rows)])
        turn_of = np.arange(len(picked)) % len(ranking.names)
        # A measure's score is for the rule that it chose, which may be a longer form of the pick.
        scores = ranking.scores(pool.take(state.chosen if ranking.take_turns else picked))[
            turn_of, np.arange(len(picked))
        ]
        names = [ranking.names[turn] for turn in turn_of]
        columns = {"chosen_by": names, "score": pa.array(map(ranking.value, names, scores), pa.float64())}
        related = []
        if self.lists_related:
            passed_over = others[~state.free[others]]
            folded = [
                passed_over[state.resembled[passed_over] == position] for position in range(len(picked))
            ]
            ids = [pool["rule_id"].take(rows).to_pylist() for rows in folded]
            columns["related_ids"] = pa.array(ids, pa.list_(pa.string()))
            for pick, chosen, rows in zip(picked, state.chosen, folded, strict=True):
                shown = rows[:_SHOWN_RELATED]
                ways = ["longer" if row == chosen else RESEMBLANCES[state.resemblance[row]] for row in shown]
                rules = with_columns(pool.take(shown), {"resemblance": pa.array(ways, pa.string())})
                related.append(on_list(rules, RELATED, pool["rule_id"][pick].as_py()))
        picks = with_columns(pool.take(picked), columns)
        # A sub-rule that took a longer rule's place may have another merit.
        return [
            on_list(
                picks if ranking.take_turns else picks.take(best(turns.merits[0, picked], len(picks) + 1)),
                name,
            ),
            *related,
        ]


def on_list(rules: pa.Table, name: str, under: str | None = None) -> pa.Table:
    """With their `list`, their `rank` on it, and any pick that it is `under`."""
    constants = {"list": name, "under": under}
    columns = {key: pa.repeat(pa.scalar(text, pa.string()), len(rules)) for key, text in constants.items()}
    return with_columns(rules, columns | {"rank": np.arange(1, len(rules) + 1, dtype=np.int32)})


def unconfirmed(misses: pa.Table, picks: pa.Table | None, exempt: list[str]) -> pa.Table:
    """The first few of the near misses that repeat neither a pick nor each other."""
    free, repeats = np.ones(len(misses), bool), Repeats(misses, exempt)
    for pick in map(Repeats(picks, exempt).anchor, range(len(picks))) if picks else ():
        free &= ~repeats.same_items(pick)
    rows: list[int] = []
    while free.any() and len(rows) < _SHOWN_UNCONFIRMED:
        rows.append(int(free.argmax()))
        free &= ~repeats.same_items(repeats.anchor(rows[-1]))
    return on_list(misses.take(np.array(rows, np.int64)), UNCONFIRMED)


def why_short(funnel: Funnel, n_picks: int, test: SoundnessTest, tester: RuleTester) -> str:
    if not funnel.n_rules:
        return "No rule met the thresholds. Lower --min-support or --min-confidence."
    if funnel.n_sound and not n_picks:
        return f"No sound rule crosses categories: all {funnel.n_sound:,} are among variants of one product."
    if n_picks:
        reasons = ["stay inside one category"] if funnel.n_variants else []
        if funnel.n_sound - funnel.n_variants > n_picks:
            reasons.append("repeat one of these")
        if funnel.n_rules > funnel.n_sound:
            reasons.append("are too weak or could be chance")
        found = f"Sound and distinct rules: {n_picks:,} of the {funnel.n_rules:,} mined."
        return f"{found} The others {', or '.join(reasons)}." if reasons else found
    among = "" if tester.is_plain else " among like baskets"
    by = ", with one vote for each customer" if test.has_customers else ""
    return (
        f"No rule is sound, of {funnel.n_rules:,} mined: none has a lift of {test.min_adjusted_lift:g} "
        f"or more{among} and is significant{by}, after correcting for the number of possible rules. "
        "More baskets, broader items or a lower --min-support may show one."
    )


def _sub_rules(sound: Rows, rule: pa.Table) -> pa.Table:
    """The shortest _LARGEST_BATCH of them."""

    def among(rules: pa.Table) -> pa.Table:
        both = pa.concat_tables([rule.cast(rules.schema), rules])
        return rules.filter(Repeats(both, []).within(0)[1:])

    def shortest(*tables: pa.Table) -> pa.Table:
        rules = in_tie_order(pa.concat_tables(tables))
        return rules.take(best(-lengths(rules).astype(float), _LARGEST_BATCH))

    return sound.fold(lambda batches: map(among, in_chunks(batches)), shortest)


def _with(pool: pa.Table, more: pa.Table) -> pa.Table:
    is_new = pc.invert(pc.is_in(more["rule_id"], value_set=pool["rule_id"].combine_chunks()))
    return in_tie_order(pa.concat_tables([pool, more.filter(is_new).cast(pool.schema)]))


def _ranked(turns: Turns, state: PickState) -> Int64s:
    """The pool's rows: the picks, the rules that they lead, then by the best place that a measure gives."""
    leading = np.array([*state.rows, *state.chosen], np.int64)
    rows = np.concatenate([leading, np.column_stack(turns.orders).ravel()])
    return rows[np.sort(np.unique(rows, return_index=True)[1])]
