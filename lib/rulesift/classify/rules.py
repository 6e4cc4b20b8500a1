"""Class rules over binned columns: as objects, as arrays, and the kernels that find the rows they match."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.settings import TrainSettings
from rulesift.engine.compiled import kernel

# A binned cell is one byte: MISSING, a level from 1 up, or UNSEEN for a category that is rare or new.
MISSING = 0
UNSEEN = 255
N_CODES = 256


class Condition(NamedTuple):
    """The column holds one of these codes."""

    column: int
    codes: tuple[int, ...]

    @property
    def levels(self) -> list[int]:
        return [code for code in self.codes if code not in (MISSING, UNSEEN)]


@dataclass(frozen=True)
class ClassRule:
    conditions: tuple[Condition, ...]
    label: int
    strength: float
    n_antecedent: int = 0
    n_both: int = 0
    # On rows that did not choose it. None if no rows were held out.
    n_held_out: int | None = None
    held_out_confidence: float | None = None


class PackedRules(NamedTuple):
    columns: NDArray  # [rule, condition]; -1 past a rule's last condition
    accepts: NDArray  # [rule, condition, code]
    labels: NDArray
    strengths: NDArray


def blank_rules(n_rules: int, length: int) -> PackedRules:
    return PackedRules(
        np.full((n_rules, length), -1, np.int64),
        np.zeros((n_rules, length, N_CODES), np.bool_),
        np.zeros(n_rules, np.int64),
        np.zeros(n_rules),
    )


def pack(rules: Sequence[ClassRule], least_length: int = 1) -> PackedRules:
    packed = blank_rules(len(rules), max([least_length, *(len(rule.conditions) for rule in rules)]))
    for r, rule in enumerate(rules):
        packed.labels[r], packed.strengths[r] = rule.label, rule.strength
        for position, (column, codes) in enumerate(rule.conditions):
            packed.columns[r, position] = column
            packed.accepts[r, position, codes] = True
    return packed


def unpack(packed: PackedRules) -> list[ClassRule]:
    """The rules with a strength. Conditions on one column become one, and so do equal rules."""
    strengths: dict[tuple[tuple[Condition, ...], int], float] = {}
    for r in np.flatnonzero(packed.strengths):
        accepted: dict[int, NDArray] = {}
        for column, accepts in zip(packed.columns[r].tolist(), packed.accepts[r], strict=True):
            if column >= 0:
                accepted[column] = accepts & accepted.get(column, accepts)
        conditions = tuple(Condition(c, tuple(np.flatnonzero(a).tolist())) for c, a in accepted.items())
        key = (tuple(sorted(conditions)), int(packed.labels[r]))
        strengths[key] = strengths.get(key, 0.0) + float(packed.strengths[r])
    return [ClassRule(*key, strength) for key, strength in strengths.items()]


class Thresholds:
    """The least support, confidence and cosine. They are inclusive, and compared in whole numbers."""

    def __init__(self, settings: TrainSettings, class_counts: NDArray) -> None:
        minima = (settings.min_support, settings.min_confidence, settings.min_cosine)
        support, self._confidence, cosine = (Fraction(str(least)) for least in minima)
        self._squared_cosine = cosine**2
        self._class_counts = class_counts.tolist()
        # Cosine is at most sqrt(n_both / n_class), so it sets a least n_both just as support does.
        least = [max(support * sum(self._class_counts), cosine**2 * n, 1) for n in self._class_counts]
        self.least_both = [math.ceil(count) for count in least]

    def met(self, label: int, n_antecedent: int, n_both: int) -> bool:
        confidence, squared = self._confidence, self._squared_cosine
        return (
            n_both >= self.least_both[label]
            and n_both * confidence.denominator >= confidence.numerator * n_antecedent
            and n_both**2 * squared.denominator
            >= squared.numerator * n_antecedent * self._class_counts[label]
        )


class Matches(NamedTuple):
    """Rule r matches rows[starts[r]:starts[r + 1]]."""

    starts: NDArray
    rows: NDArray


def find_matches(codes: NDArray, rules: PackedRules) -> Matches:
    """`codes` is [column, row], as everywhere in this package."""
    starts = np.zeros(len(rules.labels) + 1, np.int64)
    rows = np.empty(len(rules.labels) * codes.shape[1], np.uint32)
    _match(np.ascontiguousarray(codes), rules.columns, rules.accepts, starts, rows)
    return Matches(starts, rows[: starts[-1]])


def best_matches(matches: Matches, strengths: NDArray, groups: NDArray, n_rows: int, limit: int) -> Matches:
    """Keep, for each row, the `limit` strongest matching rules of each group. Ties go to the earlier rule."""
    order = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
    places = np.full((groups.max(initial=0) + 1, n_rows), limit, np.int16)
    kept = np.zeros(len(matches.rows), np.bool_)
    sizes = np.zeros_like(matches.starts)
    _fill_places(matches, order, groups, places, kept, sizes)
    return Matches(np.cumsum(sizes), matches.rows.compress(kept))


@kernel
def _match(codes: NDArray, columns: NDArray, accepts: NDArray, starts: NDArray, rows: NDArray) -> None:
    for rule in range(len(columns)):
        found = rows[starts[rule] :]
        size = 0
        if columns[rule, 0] >= 0:
            cells, accepted = codes[columns[rule, 0]], accepts[rule, 0]
            # Every row is written, and only a match is kept: a branch here would be mispredicted.
            for row in range(codes.shape[1]):
                found[size] = row
                size += accepted[cells[row]]
        for position in range(1, columns.shape[1]):
            if columns[rule, position] < 0:
                break
            cells, accepted = codes[columns[rule, position]], accepts[rule, position]
            before, size = size, 0
            for index in range(before):
                candidate = found[index]
                found[size] = candidate
                size += accepted[cells[candidate]]
        starts[rule + 1] = starts[rule] + size


@kernel
def _fill_places(
    matches: Matches, order: NDArray, groups: NDArray, places: NDArray, kept: NDArray, sizes: NDArray
) -> None:
    for rule in order:
        left = places[groups[rule]]
        size = 0
        for index in range(matches.starts[rule], matches.starts[rule + 1]):
            row = matches.rows[index]
            has_place = left[row] > 0
            left[row] -= has_place
            kept[index] = has_place
            size += has_place
        sizes[rule + 1] = size


@kernel
def add_votes(matches: Matches, labels: NDArray, amounts: NDArray, scores: NDArray) -> None:
    """Add each rule's amount to scores[its label, row] for the rows that it matches."""
    for rule in range(len(labels)):
        of_class = scores[labels[rule]]
        for index in range(matches.starts[rule], matches.starts[rule + 1]):
            of_class[matches.rows[index]] += amounts[rule]


@kernel
def sum_matched(matches: Matches, labels: NDArray, values: NDArray) -> NDArray:
    """For each rule, the sum of values[its label, row] over the rows that it matches."""
    sums = np.empty(len(labels))
    for rule in range(len(labels)):
        of_class = values[labels[rule]]
        total = 0.0
        for index in range(matches.starts[rule], matches.starts[rule + 1]):
            total += of_class[matches.rows[index]]
        sums[rule] = total
    return sums


def softmax(scores: NDArray) -> NDArray:
    """Scores [class, row] as shares that add up to 1 in each row."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)
