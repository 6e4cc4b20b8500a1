"""The paper's three ways of taking a cluster's best rules."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from rulesift.measures.counts import Floats
from rulesift.sifting.clustering.depths import DepthScale, exact_depths
from rulesift.sifting.clustering.survey import Survey
from rulesift.sifting.ranking import Rows, best, contenders, in_tie_order, rule_fields
from rulesift.sifting.scorer import Scorer
from rulesift.sifting.sifted import Branch, Cluster, Rule, RuleList, Way

_LIST_SIZE = 15
_LEAST_COMMON = 5
_NEAR_BEST = 0.9
# So many rules of least estimated depth have their depth counted exactly, for each cluster.
_COMMON_POOL = 150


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
    branches: tuple[Branch, ...], leaders: Leaders, search: LeaderSearch, rules: DataFrame, survey: Survey
) -> list[Branch]:
    scorer = search.scorer
    merits = scorer.rule_merits(leaders.rules)
    near_best = search.near_best(merits)
    depths = exact_depths(merits, rules, survey, scorer)
    found = [Rule(*fields) for fields in rule_fields(leaders.rules)]

    def listed(way: Way, measure: int, rows: Rows, extent: int | None) -> RuleList:
        name = scorer.names[measure]
        values = [scorer.value(name, merit) for merit in merits[measure, rows]]
        return RuleList(way, name, [found[row] for row in rows], values, extent)

    def completed(cluster: Cluster) -> Cluster:
        medoid, members = scorer.names.index(cluster.medoid), search.rows_of(cluster)
        by_medoid = best(merits[medoid], _LIST_SIZE)
        narrowest = min(members, key=lambda member: leaders.n_near_best[member])
        n_near = int(leaders.n_near_best[narrowest])
        scaled = best(np.where(near_best[narrowest], merits[narrowest], np.nan), min(n_near, _LIST_SIZE))
        rule_lists = [
            listed("medoid", medoid, by_medoid[~np.isnan(merits[medoid, by_medoid])], None),
            listed("common", medoid, *_common(depths[members].max(axis=0))),
            listed("scaled", narrowest, scaled, n_near),
        ]
        return replace(cluster, rule_lists=rule_lists)

    return [replace(branch, clusters=list(map(completed, branch.clusters))) for branch in branches]


def _common(depths: Floats) -> tuple[Rows, int | None]:
    """Deepen the members' top lists until enough rules are common. Tied rules enter a list together."""
    rows = best(-depths, _LIST_SIZE)
    rows = rows[np.isfinite(depths[rows])]
    if not len(rows):
        return rows, None
    depth = depths[rows[:_LEAST_COMMON]].max()
    return rows[depths[rows] <= depth], int(depth)
