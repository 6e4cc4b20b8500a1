"""Pairwise moments of measures, which merge stably and give Pearson's correlation."""

from dataclasses import dataclass

import numpy as np

from rulesift.measures.counts import Floats

# A spread below this share of a measure's size is rounding, not variation.
_FLAT = 1e-9


@dataclass(frozen=True)
class Moments:
    """Entry [i, j] describes measure i over the rules where both i and j are finite."""

    count: Floats
    mean: Floats
    squares: Floats
    products: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "Moments":
        """From one row per measure, where column t stands for weights[t] rules."""
        finite = np.isfinite(values)
        centred = np.where(finite, values, 0)
        shift = centred.sum(axis=1, keepdims=True) / np.maximum(finite.sum(axis=1, keepdims=True), 1)
        centred -= shift
        centred *= finite
        # Most measures are finite everywhere, and share one mask.
        has_gaps = ~finite.all(axis=1)
        masks = np.vstack([np.ones(len(weights)), finite[has_gaps]])
        mask_of = np.cumsum(has_gaps) * has_gaps

        weighted = centred * weights
        count = ((masks * weights) @ masks.T)[np.ix_(mask_of, mask_of)]
        sums = (weighted @ masks.T)[:, mask_of]
        offset = sums / np.maximum(count, 1)
        raw_squares = ((weighted * centred) @ masks.T)[:, mask_of]
        squares = raw_squares - sums * offset
        squares[squares <= 1e-11 * raw_squares] = 0
        return cls(count, shift + offset, squares, weighted @ centred.T - sums * offset.T)

    def merged(self, other: "Moments") -> "Moments":
        """Chan's update."""
        count = self.count + other.count
        share = other.count / np.maximum(count, 1)
        step = other.mean - self.mean
        return Moments(
            count,
            self.mean + step * share,
            self.squares + other.squares + step * step * self.count * share,
            self.products + other.products + step * step.T * self.count * share,
        )

    def correlation(self) -> Floats:
        """NaN where either measure is constant over their shared rules. Rounded, to hide the merge order."""
        variance = self.squares / np.maximum(self.count, 1)
        size = np.diag(self.mean**2 + variance)
        spread = np.sqrt(np.where(variance > _FLAT**2 * size[:, None], self.squares, np.nan))
        correlation = self.products / (spread * spread.T)
        return np.round(np.clip((correlation + correlation.T) / 2, -1, 1), 9) + 0.0
