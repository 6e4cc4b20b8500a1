"""How deep in a measure's top list a rule lies: 1 plus the number of rules that are strictly better."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from rulesift.engine.chains import selected
from rulesift.engine.compiled import kernel
from rulesift.engine.folding import fold, in_chunks
from rulesift.measures.counts import Floats
from rulesift.sifting.clustering.survey import Survey
from rulesift.sifting.ranking import ordered
from rulesift.sifting.scorer import Scorer

_STEPS = 500
_LARGEST = 1e150


@dataclass(frozen=True)
class DepthScale:
    """Estimates depths from the survey's sample. It is small enough to send to every task."""

    # For each measure, rising merits and the depths at them.
    marks: list[tuple[Floats, Floats]]

    @classmethod
    def of(cls, survey: Survey, scorer: Scorer) -> "DepthScale":
        marks = []
        for merit in _bounded(scorer.merits(survey.tables)):
            falling, places = np.unique(-merit, return_inverse=True)
            reached = np.cumsum(np.bincount(places, survey.weights))
            steps = np.searchsorted(reached, np.geomspace(1, reached[-1], _STEPS))
            # Depth jumps just after a merit that many rules share, so the next merit is a mark too.
            steps = np.unique(np.minimum([steps, steps + 1], len(falling) - 1))[::-1]
            depths = 1 + np.append(0, reached)[steps] * (survey.n_rules / reached[-1])
            marks.append((-falling[steps], depths))
        return cls(marks)

    def estimate(self, merits: Floats) -> Floats:
        """Infinite where a measure is undefined."""
        depths = [
            _interpolated(merit, *marks) for merit, marks in zip(_bounded(merits), self.marks, strict=True)
        ]
        return np.where(np.isnan(merits), np.inf, np.reshape(depths, merits.shape))


def exact_depths(merits: Floats, rules: DataFrame, survey: Survey, scorer: Scorer) -> Floats:
    """The depths of a few rules. It takes a pass over all rules, unless the survey holds every table."""
    marks = np.sort(ordered(merits), axis=1)
    if survey.holds_every_table:
        better = _count_better(scorer.merits(survey.tables), survey.weights, marks)
    else:
        better = np.asarray(
            fold(selected(rules, scorer.inputs), partial(_counts, scorer=scorer, marks=marks), operator.add)
        )
    places = np.array([np.searchsorted(*pair) for pair in zip(marks, ordered(merits), strict=True)])
    return np.where(np.isnan(merits), np.inf, 1 + np.take_along_axis(better, places, axis=1))


def _bounded(merits: Floats) -> Floats:
    return np.clip(ordered(merits), -_LARGEST, _LARGEST)


def _counts(batches: Iterable[pa.RecordBatch], scorer: Scorer, marks: Floats) -> Iterator[Floats]:
    for chunk in in_chunks(batches):
        tables, places = scorer.tables(chunk)
        yield _count_better(scorer.merits(tables), np.bincount(places).astype(np.float64), marks)


def _count_better(merits: Floats, weights: Floats, marks: Floats) -> Floats:
    """For each measure and each of its rising marks, the weight of the merits above that mark."""
    better = np.empty(marks.shape)
    for row, merit in enumerate(ordered(merits)):
        passed = np.bincount(_places(marks[row], merit), weights, marks.shape[1] + 1)
        better[row] = weights.sum() - np.cumsum(passed)[:-1]
    return better


def _interpolated(merits: Floats, marks: Floats, depths: Floats) -> Floats:
    """As `numpy.interp`."""
    above = _places(marks, merits)
    lower, upper = np.maximum(above - 1, 0), np.minimum(above, len(marks) - 1)
    spans = marks[upper] - marks[lower]
    shares = np.divide(marks[upper] - merits, spans, out=np.zeros(len(merits)), where=spans > 0)
    return depths[upper] + shares * (depths[lower] - depths[upper])


@kernel
def _places(marks: Floats, merits: Floats) -> NDArray[np.int64]:
    """As `numpy.searchsorted`, whose branches are guessed wrong half the time. All searches step together."""
    places = np.zeros(len(merits), np.int64)
    n_left = len(marks)
    while n_left:
        half = max(n_left >> 1, 1)
        for at in range(len(merits)):
            places[at] += half * (marks[np.uint64(places[at] + half - 1)] < merits[at])
        n_left -= half
    return places
