"""From batches of candidates to the shortlist."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from rulesift.engine.folding import fold
from rulesift.mining.mined import Mined
from rulesift.progress import log
from rulesift.sifting.counting import BasketCounter
from rulesift.sifting.ranking import Rows, best, in_tie_order, rule_fields
from rulesift.sifting.scorer import Scorer
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.shortlist.candidates import Batch, Draw
from rulesift.sifting.shortlist.critical import CriticalValues
from rulesift.sifting.shortlist.repeats import RESEMBLANCES, Repeats
from rulesift.sifting.shortlist.soundness import ASSESSMENT_COLUMNS, Standard
from rulesift.sifting.shortlist.turns import Standing, Turns
from rulesift.sifting.sifted import AssessedRule, Funnel, Pick, Related, Shortlist

FIRST_BATCH = 20_000
_LARGEST_BATCH = 200_000
# Between batches, the pool keeps this many of the rules that were passed over.
_KEPT_REPEATS = 50_000
_SHOWN_SOUND = 3_000
_SHOWN_RELATED = 10
_SHOWN_UNCONFIRMED = 10

NO_RULES = Shortlist(
    [], "No rule met the thresholds. Lower --min-support or --min-confidence.", [], [], Funnel(0, 0, 0, 0), 1
)


def first_draw(mined: Mined, choosers: Scorer, counter: BasketCounter, settings: SiftSettings) -> Draw:
    critical = CriticalValues.of(mined.summary, max(mined.baskets.sizes), settings.alpha)
    standard = Standard(critical, settings.min_adjusted_lift, len(counter.band_starts) == 1)
    return Draw(
        choosers, standard, counter if counter.portable else None, FIRST_BATCH, mined.summary.consequents
    )


def complete_shortlist(
    rules: DataFrame, n_rules: int, draw: Draw, first: Batch, counter: BasketCounter, top: int
) -> Shortlist:
    """Take turns over the first batch, and draw more until the list is full or no candidate is left."""
    assessed = draw.standard.assess(pa.concat_tables([first.rules, first.near_misses]), counter)
    fresh, near_misses = assessed[: len(first.rules)], assessed[len(first.rules) :]
    batch, pool, n_tested, n_sound = first, fresh[:0], 0, 0
    while True:
        sound = fresh.filter(fresh["sound"])
        n_tested, n_sound = n_tested + len(fresh), n_sound + len(sound)
        pool, frontier = in_tie_order(pa.concat_tables([pool, sound])), draw.frontier_after(batch)
        turns = Turns(pool, draw.choosers, frontier, counter, draw.exempt)
        standing = turns.take(top)
        ranked = _ranked(turns, standing)
        if len(standing.rows) == top or frontier is None:
            break
        log.info("%d of %d rules are picked. Looking further down.", len(standing.rows), top)
        pool = pool.take(np.union1d(ranked[:_KEPT_REPEATS], np.flatnonzero(standing.free)))
        draw = replace(draw, size=min(4 * draw.size, _LARGEST_BATCH), picks=standing.picks, frontier=frontier)
        batch = fold(rules, draw.batches, draw.merge) or replace(batch, rules=batch.rules[:0], n_candidates=0)
        fresh = draw.standard.assess(batch.rules, counter)
    if counter.portable:
        n_tested, n_sound = first.n_screened, first.n_candidates
    funnel = Funnel(n_rules, first.n_screened, n_tested, n_sound)
    short = len(standing.rows) < top
    return Shortlist(
        _picks(pool, turns, standing, ranked, draw.choosers),
        _why_short(funnel, len(standing.rows), draw.standard) if short else None,
        _assessed(pool, ranked[:_SHOWN_SOUND]),
        _unconfirmed(near_misses, standing, draw) if short else [],
        funnel,
        len(counter.band_starts),
    )


def _ranked(turns: Turns, standing: Standing) -> Rows:
    """The pool's rows: the picks, then by the best place that a chooser gives them."""
    rows = np.concatenate([np.array(standing.rows, np.int64), np.column_stack(turns.orders).ravel()])
    return rows[np.sort(np.unique(rows, return_index=True)[1])]


def _assessed(rules: pa.Table, rows: Rows) -> list[AssessedRule]:
    return [AssessedRule(*fields) for fields in rule_fields(rules.take(rows), *ASSESSMENT_COLUMNS)]


def _picks(pool: pa.Table, turns: Turns, standing: Standing, ranked: Rows, choosers: Scorer) -> list[Pick]:
    picked, others = np.split(ranked, [len(standing.rows)])
    passed_over = others[~standing.free[others]]
    picks = []
    for position, rule in enumerate(_assessed(pool, picked)):
        folded = passed_over[standing.resembled[passed_over] == position]
        shown = folded[:_SHOWN_RELATED]
        ways = [RESEMBLANCES[way] for way in standing.resemblance[shown]]
        turn = position % len(choosers.names)
        value = choosers.value(choosers.names[turn], turns.merits[turn, picked[position]])
        related = list(map(Related, _assessed(pool, shown), ways))
        picks.append(Pick(position + 1, rule, choosers.names[turn], value, related, len(folded)))
    return picks


def _unconfirmed(near_misses: pa.Table, standing: Standing, draw: Draw) -> list[AssessedRule]:
    """The rules that would pass if they were the only ones tested, nearest to passing first."""
    rules = in_tie_order(near_misses.filter(pc.invert(near_misses["sound"])))
    free = draw.standard.lifts_enough(rules["adjusted_lift"].to_numpy())
    free &= rules["p_value"].to_numpy() <= draw.standard.critical.alpha
    repeats = Repeats(rules, draw.exempt)
    for pick in standing.picks:
        free &= ~repeats.same_items(pick)
    rows: list[int] = []
    for row in best(rules["margin"].to_numpy(), len(rules) + 1):
        if free[row] and len(rows) < _SHOWN_UNCONFIRMED:
            rows.append(row)
            free &= ~repeats.same_items(repeats.anchor(row))
    return _assessed(rules, np.array(rows, np.int64))


def _why_short(funnel: Funnel, n_picks: int, standard: Standard) -> str:
    if n_picks:
        n_repeats, n_unsound = funnel.n_sound - n_picks, funnel.n_rules - funnel.n_sound
        reasons = ["repeat one of these"] * (n_repeats > 0) + ["are too weak or could be chance"] * (
            n_unsound > 0
        )
        found = f"Sound and distinct rules: {n_picks:,} of the {funnel.n_rules:,} mined."
        return f"{found} The others {', or '.join(reasons)}." if reasons else found
    allowed_for = "" if standard.one_band else "basket size and "
    return (
        f"No rule is sound, of {funnel.n_rules:,} mined: none has an adjusted lift of "
        f"{standard.min_adjusted_lift:g} or more and beats chance, once {allowed_for}the number of possible "
        "rules is paid for. More baskets, broader items or a lower --min-support may show one."
    )
