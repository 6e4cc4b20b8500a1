"""The first pass over the rules: the measures' pairwise moments, and a sample of the rules' counts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.engine.rows import Rows, in_chunks
from rulesift.measures.counts import Floats
from rulesift.measures.distinct import distinct_rows
from rulesift.sifting.ranking import Scorer

# A spread below this share of a measure's size is rounding, not variation.
_FLAT = 1e-9
SAMPLE_TABLES = 50_000
# The multiplier of the SplitMix64 generator's first mixing step.
_MIX = np.uint64(0xBF58476D1CE4E5B9)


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


@dataclass(frozen=True)
class Survey:
    n_rules: int
    # Of the merits.
    moments: Moments
    best_finite: Floats
    # The distinct tables with the lowest hashes, whatever the partitioning, and how many rules have each.
    tables: Floats
    weights: Floats

    @classmethod
    def of(cls, rules: pa.Table, scorer: Scorer) -> "Survey":
        tables, places = scorer.tables(rules)
        weights = np.bincount(places).astype(np.float64)
        merits = scorer.merits(tables)
        best_finite = merits.max(axis=1, where=np.isfinite(merits), initial=-np.inf)
        return cls(len(rules), Moments.of(merits, weights), best_finite, *_sampled(tables, weights))

    def merged(self, other: "Survey") -> "Survey":
        tables, places = distinct_rows(np.concatenate([self.tables, other.tables]))
        return Survey(
            self.n_rules + other.n_rules,
            self.moments.merged(other.moments),
            np.maximum(self.best_finite, other.best_finite),
            *_sampled(tables, np.bincount(places, np.concatenate([self.weights, other.weights]))),
        )

    @property
    def holds_every_table(self) -> bool:
        return self.weights.sum() == self.n_rules


def survey_rules(rules: Rows, scorer: Scorer) -> Survey | None:
    """None when there are no rules."""
    return rules.select(scorer.inputs).fold(partial(_surveys, scorer=scorer), Survey.merged)


def _surveys(batches: Iterable[pa.RecordBatch], scorer: Scorer) -> Iterator[Survey]:
    return (Survey.of(chunk, scorer) for chunk in in_chunks(batches))


def _sampled(tables: Floats, weights: NDArray) -> tuple[Floats, Floats]:
    if len(tables) <= SAMPLE_TABLES:
        return tables, weights
    hashes = np.zeros(len(tables), np.uint64)
    for column in tables.view(np.uint64).T:
        hashes ^= column
        for _ in range(2):
            hashes = (hashes ^ hashes >> np.uint64(32)) * _MIX
    kept = np.argpartition(hashes, SAMPLE_TABLES)[:SAMPLE_TABLES]
    return tables[kept], weights[kept]
