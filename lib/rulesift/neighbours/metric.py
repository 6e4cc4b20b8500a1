"""The distance between rows, and the order of rows that are equally far.

A row is a point: its numbers as they stand, then one code for each category. Differences are taken before any
scaling, so values near 1e9 that differ by 1 lose nothing, and equal differences tie exactly.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

# What a differing category adds to the squared distance. It is what one-hot columns would add, and the mean
# squared difference between two values of a standardised number.
CATEGORY_COST = 2.0
# Summing in another order changes a variance's last bits. Weights keep fewer, so partitioning does not show.
_WEIGHT_BITS = 32
# The reciprocal of anything smaller overflows.
_LEAST_VARIANCE = 1e-290


Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class ColumnSums:
    """One column's sums over the values that are present. They add up exactly across blocks of rows."""

    count: int = 0
    total: Fraction = Fraction(0)
    squares: Fraction = Fraction(0)
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, values: Floats) -> "ColumnSums":
        values = values[~np.isnan(values)]
        if len(values) == 0:
            return cls()
        # Near the mean, so that the squares do not cancel, and a value, so that whole numbers stay whole.
        origin = values[np.abs(values - values.mean()).argmin()]
        shifted = values - origin
        shift, total, squares = map(Fraction, (origin, shifted.sum(), np.square(shifted).sum()))
        return cls(
            len(values),
            total + len(values) * shift,
            squares + 2 * shift * total + len(values) * shift**2,
            float(values.min()),
            float(values.max()),
        )

    def __add__(self, other: "ColumnSums") -> "ColumnSums":
        return ColumnSums(
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    @property
    def varies(self) -> bool:
        return self.low < self.high

    def variance(self, n_rows: int, fill: float) -> Fraction:
        """The population variance once `fill` stands in for each missing value."""
        n_missing = n_rows - self.count
        mean = (self.total + n_missing * Fraction(fill)) / n_rows
        return (self.squares + n_missing * Fraction(fill) ** 2) / n_rows - mean**2


@dataclass(frozen=True)
class Metric:
    """Squared distance = sum of weight × difference² over numbers + CATEGORY_COST per differing category."""

    # One entry per number in each.
    weights: Floats
    fills: Floats

    @classmethod
    def from_sums(cls, sums: Iterable[ColumnSums], fills: Floats, n_rows: int, scale: str) -> "Metric":
        variances = [column.variance(n_rows, fill) for column, fill in zip(sums, fills, strict=True)]
        weights = [_weight(variance) if scale == "standard" else 1.0 for variance in variances]
        return cls(np.array(weights, np.float64), fills)

    @classmethod
    def fit(cls, numbers: Floats, scale: str) -> "Metric":
        present = (column[~np.isnan(column)] for column in numbers.T)
        fills = np.array([np.median(values) if len(values) else 0.0 for values in present], np.float64)
        return cls.from_sums(map(ColumnSums.of, numbers.T), fills, len(numbers), scale)

    def filled(self, points: Floats) -> Floats:
        """A copy in which a missing number counts as its column's median."""
        # Adding zero turns -0.0 into 0.0, so that equal points have equal bits.
        points = np.add(points, 0.0, order="C")
        numbers = points[:, : len(self.fills)]
        np.copyto(numbers, self.fills, where=np.isnan(numbers))
        return points


@dataclass(frozen=True)
class Points:
    """A block of rows as the search sees it."""

    # With no missing number.
    points: Floats
    classes: Integers
    # Settle ties in distance.
    keys: Integers
    # Name the rows to the caller. Rows that share an id are interchangeable.
    ids: Integers

    @classmethod
    def of(cls, metric: Metric, points: Floats, classes: Integers, ids: Integers) -> "Points":
        points = metric.filled(points)
        return cls(points, classes, content_keys(points, classes), ids)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: NDArray | slice) -> "Points":
        return Points(self.points[chosen], self.classes[chosen], self.keys[chosen], self.ids[chosen])


def content_keys(points: Floats, classes: Integers) -> Integers:
    """A hash of each row's point and class. Of two equally distant rows, the one with the lower is nearer."""
    salts = _mix(np.arange(1, points.shape[1] + 2, dtype=np.uint64))
    keys = _mix(classes.astype(np.uint64) ^ salts[-1])
    # Slices that fit the processor's cache.
    step = max(1, 32_768 // len(salts))
    for start in range(0, len(points), step):
        cells = _mix(points[start : start + step].view(np.uint64) ^ salts[:-1])
        keys[start : start + step] += cells.sum(axis=1, dtype=np.uint64)
    return _mix(keys).view(np.int64)


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64."""
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)


def _weight(variance: Fraction) -> float:
    if variance < _LEAST_VARIANCE:
        return 0.0
    mantissa, exponent = math.frexp(1 / variance)
    return math.ldexp(round(mantissa * 2**_WEIGHT_BITS), exponent - _WEIGHT_BITS)
