"""Whether each item of a rule earns its place, among baskets of like size."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.measures.counts import COUNT_COLUMNS, Floats
from rulesift.measures.distinct import distinct_rows
from rulesift.measures.tails import binomial_log_tails
from rulesift.sifting.counting import BasketCounter
from rulesift.sifting.ranking import Rows, lengths
from rulesift.sifting.shortlist.critical import CriticalValues
from rulesift.sifting.shortlist.sides import Int32s, Sides

ASSESSMENT_COLUMNS = ("adjusted_lift", "p_value", "critical_value")
# How many counts, or items of itemsets, one round of counting may hold.
_CELLS = 12_000_000


@dataclass(frozen=True)
class Question:
    """For some rules: among the baskets that hold a context, does a cause raise the rate of an effect?

    Context, cause and effect together are the rule's items.
    """

    rows: Rows
    context: Int32s
    with_cause: Int32s
    with_effect: Int32s


@dataclass(frozen=True)
class Standard:
    """What a sound rule has to meet."""

    critical: CriticalValues
    min_adjusted_lift: float
    one_band: bool

    def screen(self, rules: pa.Table) -> tuple[NDArray[np.bool_], Floats]:
        """From the four counts alone: which rules are worth testing, and each one's margin in a plain test.

        Allowing for size can strengthen a rule, so the screen asks only for the root of the critical value.
        """
        tables, places = distinct_rows(np.column_stack([rules[name].to_numpy() for name in COUNT_COLUMNS]))
        n, nx, ny, a = tables.T.astype(np.float64)
        log_p = binomial_log_tails(a, nx, ny / n)[1][places]
        log_critical = self.critical.logs(lengths(rules))
        lifted = self.lifts_enough(n * a / (nx * ny)) if self.one_band else n * a > nx * ny
        return lifted[places] & (log_p <= log_critical / 2), np.where(
            lifted[places], log_critical - log_p, np.nan
        )

    def lifts_enough(self, adjusted_lift: Floats) -> NDArray[np.bool_]:
        # A lift exactly at the threshold meets it, however the division was rounded.
        return adjusted_lift >= self.min_adjusted_lift * (1 - 1e-12)

    def passes(self, rules: pa.Table, counter: BasketCounter) -> NDArray[np.bool_]:
        """Which rules are sound. Each is dropped at its first failure, so long rules cost little."""
        sides, n_both = Sides.of(rules), rules["n_both"].to_numpy()
        log_critical = self.critical.logs(sides.lengths)
        sound = np.zeros(len(rules), bool)
        for rows in _pieces(sides, counter, itemsets_per_rule=3):
            for place in range(sides.items.shape[1]):
                question = _about_item(sides, rows, place)
                [(trials, expected)] = _answers([question], sides, counter)
                log_p = _log_p(n_both[question.rows], trials, expected)
                rows = np.setdiff1d(rows, question.rows[log_p > log_critical[question.rows]], True)
            [(_, expected)] = _answers([_about_rule(sides, rows)], sides, counter)
            sound[rows] = self.lifts_enough(n_both[rows] / expected)
        return sound

    def assess(self, rules: pa.Table, counter: BasketCounter) -> pa.Table:
        """The rules with ASSESSMENT_COLUMNS, `margin` (log of critical value over p) and `sound`."""
        sides, n_both = Sides.of(rules), rules["n_both"].to_numpy()
        adjusted_lift, log_p = np.empty(len(rules)), np.full(len(rules), -np.inf)
        width = sides.items.shape[1]
        for rows in _pieces(sides, counter, itemsets_per_rule=2 * width):
            questions = [_about_item(sides, rows, place) for place in range(width)]
            *answers, (_, expected) = _answers([*questions, _about_rule(sides, rows)], sides, counter)
            adjusted_lift[rows] = n_both[rows] / expected
            for question, answer in zip(questions, answers, strict=True):
                log_p[question.rows] = np.maximum(
                    log_p[question.rows], _log_p(n_both[question.rows], *answer)
                )
        log_critical = self.critical.logs(sides.lengths)
        sound = (log_p <= log_critical) & self.lifts_enough(adjusted_lift)
        columns = adjusted_lift, np.exp(log_p), np.exp(log_critical), log_critical - log_p, sound
        for name, column in zip((*ASSESSMENT_COLUMNS, "margin", "sound"), columns, strict=True):
            rules = rules.append_column(name, pa.array(column))
        return rules


def _pieces(sides: Sides, counter: BasketCounter, itemsets_per_rule: int) -> Iterator[Rows]:
    cells_per_rule = itemsets_per_rule * max(len(counter.band_starts), 2 * sides.items.shape[1])
    size = max(_CELLS // cells_per_rule, 1)
    return (np.arange(start, min(start + size, len(sides))) for start in range(0, len(sides), size))


def _about_item(sides: Sides, rows: Rows, place: int) -> Question:
    """Does the item in this column of `sides.items` earn its place, in the rules that have one there?

    An antecedent item must raise the consequent's rate among baskets with the other antecedent items.
    One of several consequent items must be raised by the antecedent, among baskets with the others.
    """
    n_left = sides.antecedents.shape[1]
    on_left = place < n_left
    items = sides.take(rows).items
    tested = items[:, place] != sides.padding
    if not on_left:
        tested &= (items[:, n_left + 1 :] != sides.padding).any(axis=1)
    items = items[tested]
    columns = np.arange(items.shape[1])
    own_side, others = (columns < n_left) == on_left, columns != place
    keep = partial(_columns, items, sides.padding)
    whole_side, without_item = keep(own_side), keep(others)
    pair = (whole_side, without_item) if on_left else (without_item, whole_side)
    return Question(rows[tested], keep(own_side & others), *pair)


def _about_rule(sides: Sides, rows: Rows) -> Question:
    """Does the whole antecedent raise the consequent's rate among all baskets?"""
    items = sides.take(rows).items
    on_left = np.arange(items.shape[1]) < sides.antecedents.shape[1]
    keep = partial(_columns, items, sides.padding)
    return Question(rows, np.full_like(items, sides.padding), keep(on_left), keep(~on_left))


def _columns(items: Int32s, padding: int, kept: NDArray[np.bool_]) -> Int32s:
    return np.where(kept, items, np.int32(padding))


def _answers(questions: list[Question], sides: Sides, counter: BasketCounter) -> list[tuple[Floats, Floats]]:
    """For each question: the baskets with context and cause, and how many of them should hold the effect."""
    parts = [[question.context, question.with_cause, question.with_effect] for question in questions]
    itemsets = np.concatenate(parts, axis=1)
    trials, expected = np.zeros((2, itemsets.shape[1]))
    if len(trials):
        counts, places = counter.by_band(sides.vocabulary, np.concatenate(itemsets))
        context, with_cause, with_effect = np.split(places.astype(np.intp), 3)
        for in_band in counts:
            caused = in_band[with_cause]
            trials += caused
            expected += caused * (in_band[with_effect] / np.maximum(in_band[context], 1))
    ends = np.cumsum([len(question.rows) for question in questions])[:-1]
    return list(zip(np.split(trials, ends), np.split(expected, ends), strict=True))


def _log_p(observed: NDArray, trials: Floats, expected: Floats) -> Floats:
    return binomial_log_tails(observed, trials, expected / trials)[1]
