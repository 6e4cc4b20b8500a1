"""The paper's three ways of taking a cluster's best rules."""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.engine.batches import with_columns
from rulesift.engine.compiled import kernel
from rulesift.engine.rows import Rows, in_chunks
from rulesift.log.block_kernels import Int64s
from rulesift.measures.counts import COUNT_COLUMNS, Floats
from rulesift.results.columns import Columns, ResultColumn
from rulesift.results.rule_columns import RULE_COLUMNS
from rulesift.sifting.clustering.branches import Branch, Cluster
from rulesift.sifting.clustering.survey import Survey
from rulesift.sifting.ranking import RULE_KEYS, Scorer, best, contenders, in_tie_order, ordered

_STEPS = 500
_LARGEST = 1e150
_LIST_SIZE = 15
_LEAST_COMMON = 5
_NEAR_BEST = 0.9
# So many rules of least estimated depth have their depth counted exactly, for each cluster.
_COMMON_POOL = 150

CLUSTER_RULE_COLUMNS = Columns(
    ResultColumn("branch", "string", "`strong` or `weak`."),
    ResultColumn("medoid", "string", "The measure that speaks for the cluster."),
    ResultColumn("way", "string", "`medoid`, `common` or `scaled`."),
    *RULE_COLUMNS.only("rank", *RULE_KEYS, "n_both", "support", "confidence", "lift"),
    ResultColumn(
        "measure", "string", "The medoid, or for `scaled` the member with the fewest rules near its best."
    ),
    ResultColumn("value", "double", "That measure's value.", format="number"),
)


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


def exact_depths(merits: Floats, rules: Rows, survey: Survey, scorer: Scorer) -> Floats:
    """The depths of a few rules. It takes a pass over all rules, unless the survey holds every table."""
    marks = np.sort(ordered(merits), axis=1)
    if survey.holds_every_table:
        better = _count_better(scorer.merits(survey.tables), survey.weights, marks)
    else:
        better = np.asarray(
            rules.select(scorer.inputs).fold(partial(_counts, scorer=scorer, marks=marks), operator.add)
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


@dataclass(frozen=True)
class Leaders:
    """The rules that may yet be on a cluster's list, and how many rules are near each measure's best."""

    rules: pa.Table
    n_near_best: NDArray


class LeaderSearch:
    """Reduces rules, in any grouping, to the few thousand that the lists are taken from."""

    def __init__(self, branches: tuple[Branch, ...], survey: Survey, scorer: Scorer) -> None:
        self.scorer = scorer
        self._best_finite = survey.best_finite[:, None]
        self._scale = DepthScale.of(survey, scorer)
        clusters = [cluster for branch in branches for cluster in branch.clusters]
        self._medoids = sorted({scorer.names.index(cluster.medoid) for cluster in clusters})
        self._groups = [self.rows_of(cluster) for cluster in clusters if len(cluster.members) > 1]

    def rows_of(self, cluster: Cluster) -> list[int]:
        return sorted(map(self.scorer.names.index, cluster.members))

    def near_best(self, merits: Floats) -> NDArray[np.bool_]:
        """Whether a merit lies in [0.9, 1], once the best finite one is scaled to 1."""
        top = self._best_finite
        return (merits <= top) & (merits >= np.where(top > 0, top * _NEAR_BEST, top / _NEAR_BEST))

    def summarise(self, rules: pa.Table) -> Leaders:
        tables, places = self.scorer.tables(rules)
        merits = self.scorer.merits(tables)
        n_near_best = self.near_best(merits) @ np.bincount(places)
        rules = in_tie_order(rules.filter(contenders(*self._rankings(merits), tables[:, 3])[places]))
        tables, places = self.scorer.tables(rules)
        rankings, sizes = self._rankings(self.scorer.merits(tables))
        rows = [best(ranking[places], size) for ranking, size in zip(rankings, sizes, strict=True)]
        return Leaders(rules.take(np.unique(np.concatenate(rows))), n_near_best)

    def merge(self, one: Leaders, other: Leaders) -> Leaders:
        rules = self.summarise(pa.concat_tables([one.rules, other.rules])).rules
        return Leaders(rules, one.n_near_best + other.n_near_best)

    def _rankings(self, merits: Floats) -> tuple[Floats, list[int]]:
        """The orders whose first rules are kept, and how many of each."""
        depths = self._scale.estimate(merits)
        by_merit = [*merits[self._medoids], *np.where(merits == np.inf, np.nan, merits)]
        by_depth = [-depths[members].max(axis=0) for members in self._groups]
        return np.array(by_merit + by_depth), [_LIST_SIZE] * len(by_merit) + [_COMMON_POOL] * len(by_depth)


def with_rule_lists(
    branches: tuple[Branch, ...], rules: Rows, survey: Survey, scorer: Scorer
) -> tuple[list[Branch], pa.Table]:
    """The branches with their lists' extents, and the rules on those lists, by their codes."""
    search = LeaderSearch(branches, survey, scorer)
    leaders = rules.fold(lambda batches: map(search.summarise, in_chunks(batches)), search.merge)
    assert leaders is not None
    merits = scorer.rule_merits(leaders.rules)
    near_best = search.near_best(merits)
    depths = exact_depths(merits, rules, survey, scorer)
    entries = []

    def completed(branch: Branch, cluster: Cluster) -> Cluster:
        medoid, members = scorer.names.index(cluster.medoid), search.rows_of(cluster)
        by_medoid = best(merits[medoid], _LIST_SIZE)
        common, depth = _common(depths[members].max(axis=0))
        narrowest = min(members, key=lambda member: leaders.n_near_best[member])
        n_near = int(leaders.n_near_best[narrowest])
        scaled = best(np.where(near_best[narrowest], merits[narrowest], np.nan), min(n_near, _LIST_SIZE))
        lists = {
            "medoid": (medoid, by_medoid[~np.isnan(merits[medoid, by_medoid])]),
            "common": (medoid, common),
            "scaled": (narrowest, scaled),
        }
        for way, (measure, rows) in lists.items():
            name = scorer.names[measure]
            own = {"branch": branch.name, "medoid": cluster.medoid, "way": way, "measure": name}
            for rank, row in enumerate(rows.tolist(), 1):
                entries.append(
                    own | {"rank": rank, "value": scorer.value(name, merits[measure, row]), "row": row}
                )
        return replace(cluster, extents={"common": depth, "scaled": n_near})

    listed = [
        replace(each, clusters=[completed(each, cluster) for cluster in each.clusters]) for each in branches
    ]
    if not entries:
        return listed, CLUSTER_RULE_COLUMNS.empty()
    places = pa.Table.from_pylist(entries)
    found = leaders.rules.select([*RULE_KEYS, *COUNT_COLUMNS]).take(places["row"])
    return listed, with_columns(found, dict(zip(places.column_names, places.columns, strict=True)))


def _common(depths: Floats) -> tuple[Int64s, int | None]:
    """Deepen the members' top lists until enough rules are common. Tied rules enter a list together."""
    rows = best(-depths, _LIST_SIZE)
    rows = rows[np.isfinite(depths[rows])]
    if not len(rows):
        return rows, None
    depth = depths[rows[:_LEAST_COMMON]].max()
    return rows[depths[rows] <= depth], int(depth)
