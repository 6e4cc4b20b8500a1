"""Class rules over binned columns, as objects and as the arrays that kernels read."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.settings import TrainSettings

# A binned cell is one byte: MISSING, a level from 1 up, or UNSEEN, which no condition accepts.
MISSING = 0
UNSEEN = 255
N_CODES = 256


class Condition(NamedTuple):
    """The column holds one of these codes."""

    column: int
    codes: tuple[int, ...]


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]
    label: int
    strength: float
    n_antecedent: int = 0
    n_both: int = 0


class Packed(NamedTuple):
    columns: NDArray  # [rule, condition]; -1 past a rule's last condition
    accepts: NDArray  # [rule, condition, code]
    labels: NDArray
    strengths: NDArray


def blank_rules(n_rules: int, length: int) -> Packed:
    return Packed(
        np.full((n_rules, length), -1, np.int64),
        np.zeros((n_rules, length, N_CODES), np.bool_),
        np.zeros(n_rules, np.int64),
        np.zeros(n_rules),
    )


def pack(rules: Sequence[Rule]) -> Packed:
    packed = blank_rules(len(rules), max((len(rule.conditions) for rule in rules), default=1))
    for r, rule in enumerate(rules):
        packed.labels[r], packed.strengths[r] = rule.label, rule.strength
        for position, (column, codes) in enumerate(rule.conditions):
            packed.columns[r, position] = column
            packed.accepts[r, position, codes] = True
    return packed


def unpack(packed: Packed) -> list[Rule]:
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
    return [Rule(*key, strength) for key, strength in strengths.items()]


class Thresholds:
    """The floors on support, confidence and cosine. They are inclusive, and compared in whole numbers."""

    def __init__(self, settings: TrainSettings, class_counts: NDArray) -> None:
        floors = (settings.min_support, settings.min_confidence, settings.min_cosine)
        support, self._confidence, cosine = (Fraction(str(floor)) for floor in floors)
        self._squared_cosine = cosine**2
        self._class_counts = class_counts.tolist()
        # Cosine is at most sqrt(n_both / n_class), so it puts a floor under n_both just as support does.
        least = [max(support * sum(self._class_counts), cosine**2 * n, 1) for n in self._class_counts]
        self.least_both = [-int(-count // 1) for count in least]

    def met(self, label: int, n_antecedent: int, n_both: int) -> bool:
        confidence, squared = self._confidence, self._squared_cosine
        return (
            n_both >= self.least_both[label]
            and n_both * confidence.denominator >= confidence.numerator * n_antecedent
            and n_both**2 * squared.denominator
            >= squared.numerator * n_antecedent * self._class_counts[label]
        )
