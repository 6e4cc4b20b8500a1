"""From the tested rules to the shortlist."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.counter import BasketCounter
from rulesift.baskets.evidence.weighing import Scales
from rulesift.engine.folding import fold
from rulesift.engine.transfer import collect_arrow
from rulesift.progress import log
from rulesift.sifting.ranking import Rows, best, in_tie_order, rule_fields
from rulesift.sifting.shortlist.candidates import Choosers, Draw
from rulesift.sifting.shortlist.repeats import RESEMBLANCES, Anchor, Repeats
from rulesift.sifting.shortlist.soundness import ASSESSMENT_COLUMNS, Standard
from rulesift.sifting.shortlist.testing import NEAR_MISSES, Screened
from rulesift.sifting.shortlist.turns import Standing, Turns
from rulesift.sifting.sifted import AssessedRule, Funnel, Pick, Related, Resemblance, Shortlist

FIRST_BATCH = 100_000
_LARGEST_BATCH = 200_000
# Between batches, the pool keeps this many of the rules that were passed over.
_KEPT_REPEATS = 50_000
_SHOWN_RELATED = 10
_SHOWN_UNCONFIRMED = 10

NO_RULES = Shortlist(
    [], "No rule met the thresholds. Lower --min-support or --min-confidence.", [], Funnel(0, 0, 0, 0), 1
)


@dataclass(frozen=True)
class Picked:
    picks: list[Pick] = field(default_factory=list)
    # How many rules they were picked from.
    n_sound: int = 0
    anchors: list[Anchor] = field(default_factory=list)


@dataclass(frozen=True)
class Picker:
    choosers: Choosers
    counter: BasketCounter
    # The items that were asked for, which any number of picks may hold.
    exempt: list[str]
    top: int

    def among_held(self, sound: pa.Table) -> list[Pick]:
        if not len(sound):
            return []
        pool = in_tie_order(sound)
        turns = Turns(pool, self.choosers, None, self.counter, self.exempt, None)
        standing = turns.take(self.top)
        return _picks(pool, turns, standing, _ranked(turns, standing), self.choosers)

    def among(self, sound: DataFrame) -> Picked:
        """Take turns over the best sound rules, and draw more until the list is full or none is left."""
        draw = Draw(self.choosers, self.counter if self.counter.portable else None, FIRST_BATCH, self.exempt)
        batch = fold(sound, draw.batches, draw.merge)
        if batch is None:
            return Picked()
        n_sound, pool, frontier = batch.n_candidates, in_tie_order(batch.rules), draw.frontier_after(batch)
        # While the pool lacks some sound rules, these are the rules whose sub-rules it is known to hold.
        searched: set[str] | None = None if frontier is None else set()
        while True:
            turns = Turns(pool, self.choosers, frontier, self.counter, self.exempt, searched)
            standing = turns.take(self.top)
            ranked = _ranked(turns, standing)
            if searched is not None and standing.awaited is not None:
                searched.add(pool["rule_id"][standing.awaited].as_py())
                pool = _with(pool, _sub_rules(sound, pool, standing.awaited))
            elif len(standing.rows) == self.top or frontier is None:
                break
            else:
                log.info("%d of %d rules are picked. Looking further down.", len(standing.rows), self.top)
                kept = np.union1d(ranked[:_KEPT_REPEATS], np.flatnonzero(standing.free))
                size = min(4 * draw.size, _LARGEST_BATCH)
                draw = replace(draw, size=size, picks=standing.picks, frontier=frontier)
                batch = fold(sound, draw.batches, draw.merge)
                assert batch is not None
                pool, frontier = _with(pool.take(kept), batch.rules), draw.frontier_after(batch)
        picks = _picks(pool, turns, standing, ranked, self.choosers)
        return Picked(picks, n_sound, standing.picks)


def pick_shortlist(
    tested: DataFrame, n_rules: int, screened: Screened, picker: Picker, standard: Standard, scales: Scales
) -> Shortlist:
    """Where the items have categories, the rules inside one get a list of their own."""
    crossing = picker.among(tested.where("sound and not is_variant"))
    variants = Picked() if standard.categories is None else picker.among(tested.where("sound and is_variant"))
    n_screened = screened.n_pairs + screened.n_longer
    n_sound = crossing.n_sound + variants.n_sound
    funnel = Funnel(n_rules, n_screened, n_screened - screened.n_untested, n_sound, variants.n_sound)
    n_bands = len(scales.counter.band_starts)
    shortlist = Shortlist(crossing.picks, None, [], funnel, n_bands, variants=variants.picks)
    if len(shortlist.picks) == picker.top:
        return shortlist
    why_short = _why_short(funnel, len(shortlist.picks), standard, scales)
    unconfirmed = _unconfirmed(tested.where("not sound and not is_variant"), crossing.anchors, picker.exempt)
    return replace(shortlist, why_short=why_short, unconfirmed=unconfirmed)


def _sub_rules(sound: DataFrame, pool: pa.Table, row: int) -> pa.Table:
    within = (
        F.size(F.array_except(side, F.lit(pool[side][row].as_py()))) == 0
        for side in ("antecedent", "consequent")
    )
    shortest_first = F.size("antecedent") + F.size("consequent"), "rule_id"
    return collect_arrow(
        sound.where(next(within) & next(within)).orderBy(*shortest_first).limit(_LARGEST_BATCH)
    )


def _with(pool: pa.Table, more: pa.Table) -> pa.Table:
    is_new = pc.invert(pc.is_in(more["rule_id"], value_set=pool["rule_id"].combine_chunks()))
    return in_tie_order(pa.concat_tables([pool, more.filter(is_new).cast(pool.schema)]))


def _ranked(turns: Turns, standing: Standing) -> Rows:
    """The pool's rows: the picks, the rules that they lead, then by the best place that a chooser gives."""
    leading = np.array([*standing.rows, *standing.chosen], np.int64)
    rows = np.concatenate([leading, np.column_stack(turns.orders).ravel()])
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def _assessed(rules: pa.Table, rows: Rows) -> list[AssessedRule]:
    return [AssessedRule(*fields) for fields in rule_fields(rules.take(rows), *ASSESSMENT_COLUMNS)]


def _picks(pool: pa.Table, turns: Turns, standing: Standing, ranked: Rows, choosers: Choosers) -> list[Pick]:
    picked, others = np.split(ranked, [len(standing.rows)])
    passed_over = others[~standing.free[others]]
    picks = []
    for position, (rule, chosen) in enumerate(zip(_assessed(pool, picked), standing.chosen, strict=True)):
        folded = passed_over[standing.resembled[passed_over] == position]
        shown = folded[:_SHOWN_RELATED]
        ways: list[Resemblance] = [
            "longer" if row == chosen else RESEMBLANCES[standing.resemblance[row]] for row in shown
        ]
        turn = position % len(choosers.names)
        value = choosers.value(
            choosers.names[turn], turns.merits[turn, chosen if choosers.take_turns else picked[position]]
        )
        related = list(map(Related, _assessed(pool, shown), ways))
        ids = tuple(pool["rule_id"].take(folded).to_pylist())
        picks.append(Pick(position + 1, rule, choosers.names[turn], value, related, len(folded), ids))
    if choosers.take_turns:
        return picks
    # A sub-rule that took a longer rule's place may have another merit.
    in_order = best(turns.merits[0, picked], len(picks) + 1)
    return [replace(picks[position], rank=rank) for rank, position in enumerate(in_order, 1)]


def _unconfirmed(misses: DataFrame, picks: list[Anchor], exempt: list[str]) -> list[AssessedRule]:
    """The rules that would pass if they were the only ones tested, nearest to passing first."""
    length = F.size("antecedent") + F.size("consequent")
    nearest_first = misses.orderBy(F.desc("margin"), F.desc("n_both"), length, "rule_id")
    rules = collect_arrow(nearest_first.limit(NEAR_MISSES))
    free, repeats = np.ones(len(rules), bool), Repeats(rules, exempt)
    for pick in picks:
        free &= ~repeats.same_items(pick)
    rows: list[int] = []
    while free.any() and len(rows) < _SHOWN_UNCONFIRMED:
        rows.append(int(free.argmax()))
        free &= ~repeats.same_items(repeats.anchor(rows[-1]))
    return _assessed(rules, np.array(rows, np.int64))


def _why_short(funnel: Funnel, n_picks: int, standard: Standard, scales: Scales) -> str:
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
    among = "" if scales.is_plain else " among like baskets"
    by = ", with one vote for each customer" if standard.knows_customers else ""
    return (
        f"No rule is sound, of {funnel.n_rules:,} mined: none has a lift of {standard.min_adjusted_lift:g} "
        f"or more{among} and is significant{by}, after correcting for the number of possible rules. "
        "More baskets, broader items or a lower --min-support may show one."
    )
