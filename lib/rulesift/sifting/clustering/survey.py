"""The first pass over the rules, which reads only their counts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from rulesift.engine.chains import selected
from rulesift.engine.folding import fold, in_chunks
from rulesift.measures.counts import Floats
from rulesift.measures.distinct import distinct_rows
from rulesift.sifting.clustering.moments import Moments
from rulesift.sifting.scorer import Scorer

SAMPLE_TABLES = 50_000
# The multiplier of the SplitMix64 generator's first mixing step.
_MIX = np.uint64(0xBF58476D1CE4E5B9)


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


def survey_rules(rules: DataFrame, scorer: Scorer) -> Survey | None:
    """None when there are no rules."""
    return fold(selected(rules, scorer.inputs), partial(_surveys, scorer=scorer), Survey.merged)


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
