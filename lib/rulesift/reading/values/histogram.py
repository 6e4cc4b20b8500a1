"""Quantile ranges of a numeric column, from a summary that does not depend on how rows are partitioned."""

from dataclasses import dataclass, field
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np
from numpy.typing import NDArray

from rulesift.reading.values.numbers import Floats

MOST_VALUES = 4096


@dataclass(frozen=True)
class Histogram:
    """Counts of the distinct values, less as few of their last bits as leave at most MOST_VALUES of them."""

    values: Floats = field(default_factory=lambda: np.empty(0))
    counts: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    dropped_bits: int = 0
    low: float = np.inf
    high: float = -np.inf

    def with_values(self, numbers: Floats) -> "Histogram":
        # Adding zero turns -0.0 into 0.0.
        finite = numbers[np.isfinite(numbers)] + 0.0
        values, counts = np.unique(_truncated(finite, self.dropped_bits), return_counts=True)
        low, high = finite.min(initial=np.inf), finite.max(initial=-np.inf)
        return self.merged(Histogram(values, counts, self.dropped_bits, float(low), float(high)))

    def merged(self, other: "Histogram") -> "Histogram":
        values, counts = np.append(self.values, other.values), np.append(self.counts, other.counts)
        if not len(values):
            return self
        order = np.argsort(values, kind="stable")
        values, counts = values[order], counts[order]
        bits = max(self.dropped_bits, other.dropped_bits)
        while True:
            coarse = _truncated(values, bits)
            starts = np.flatnonzero(np.append(True, coarse[1:] != coarse[:-1]))
            if len(starts) <= MOST_VALUES:
                low, high = min(self.low, other.low), max(self.high, other.high)
                return Histogram(coarse[starts], np.add.reduceat(counts, starts), bits, low, high)
            bits += 1

    def edges(self, n_ranges: int) -> list[float]:
        """The least value, the cuts, and the greatest. Equal values stay together, so cuts may coincide."""
        below = np.cumsum(self.counts)[:-1]
        targets = self.counts.sum() * np.arange(1, min(n_ranges, MOST_VALUES)) / min(n_ranges, MOST_VALUES)
        gaps = sorted({int(np.abs(below - target).argmin()) for target in targets})
        cuts = [_roundest(float(self.values[gap]), float(self.values[gap + 1])) for gap in gaps]
        return [_shortened(self.low, ROUND_FLOOR), *cuts, _shortened(self.high, ROUND_CEILING)]


def range_labels(edges: list[float]) -> list[str]:
    shown = [f"{edge:.15g}" for edge in edges]
    closers = ")" * (len(edges) - 2) + "]"
    return [f"[{low}, {high}{closer}" for low, high, closer in zip(shown, shown[1:], closers, strict=False)]


def _truncated(values: Floats, bits: int) -> Floats:
    return (values.view(np.int64) >> bits << bits).view(np.float64) + 0.0


def _roundest(below: float, cut: float) -> float:
    """The number with the fewest digits that is above `below` and not above `cut`."""
    rounded = (float(Context(digits, ROUND_FLOOR).plus(Decimal(repr(cut)))) for digits in range(1, 18))
    return next(number for number in rounded if number > below)


def _shortened(number: float, rounding: str) -> float:
    """To at most seven digits, or to a whole number."""
    digits = max(7, len(f"{abs(number):.0f}"))
    return float(Context(digits, rounding).plus(Decimal(repr(number))))
