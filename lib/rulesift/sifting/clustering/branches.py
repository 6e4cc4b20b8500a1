"""From the correlation of measures to the paper's two clusterings."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rulesift.log.block_kernels import Int64s
from rulesift.measures.counts import Floats
from rulesift.sifting.clustering.survey import Survey
from rulesift.sifting.ranking import Scorer
from rulesift.sifting.settings import SiftSettings

Medoids = NDArray[np.int64]

_RANDOM_STARTS = 12
_SEED = 2015


def cheapest_medoids(distances: Floats) -> dict[int, Medoids]:
    """For each k from 1 to the number of points, the cheapest medoids found, in ascending order.

    Each k starts from random medoids and from the best of its neighbours, with one added or taken away.
    Among equal costs the earliest medoids win.
    """
    n = len(distances)
    # Whole numbers add up exactly, and leave room below each unit for the sum of the medoids' positions.
    units = np.rint(distances * 1e9) * n * n
    generator = np.random.default_rng(_SEED)
    found = {1: _cheapest(units, np.arange(n)[:, None]), n: np.arange(n)}
    for k in range(2, n):
        others = np.setdiff1d(np.arange(n), found[k - 1])
        grown = _cheapest(units, np.column_stack([np.tile(found[k - 1], (len(others), 1)), others]))
        drawn = generator.random((_RANDOM_STARTS, n)).argsort(axis=1)[:, :k]
        found[k] = _cheapest(units, _swapped(units, np.vstack([grown, drawn])))
    for k in range(n - 1, 1, -1):
        shrunk = _cheapest(
            units, np.tile(found[k + 1], (k + 1, 1))[~np.eye(k + 1, dtype=bool)].reshape(-1, k)
        )
        found[k] = _cheapest(units, np.vstack([found[k], _swapped(units, shrunk[None])]))
    return found


def _cheapest(units: Floats, sets: Medoids) -> Medoids:
    sets = np.sort(sets, axis=1)
    costs = units[sets].min(axis=1).sum(axis=1) + sets.sum(axis=1)
    return np.array(min(sets[costs == costs.min()].tolist()))


def _swapped(units: Floats, sets: Medoids) -> Medoids:
    """Make each set's best swap, until no swap lowers its cost."""
    sets, n, k = sets.copy(), len(units), sets.shape[1]
    moving = np.arange(len(sets))
    while len(moving):
        medoids = sets[moving]
        to_medoids = units[medoids]
        nearest, second = np.partition(to_medoids, 1, axis=1)[:, :2].transpose(1, 0, 2)
        # By set, newcomer and point: the point's distance if its medoid stays, and the rise if that leaves.
        staying = np.minimum(units, nearest[:, None])
        rise = np.minimum(units, second[:, None]) - staying
        gains = staying.sum(axis=2) - nearest.sum(axis=1, keepdims=True) + np.arange(n)
        gains[np.arange(len(moving))[:, None], medoids] = np.inf
        changes = rise @ np.eye(k)[to_medoids.argmin(axis=1)] + gains[:, :, None] - medoids[:, None]
        changes = changes.reshape(len(moving), -1)
        better = changes.min(axis=1) < 0
        newcomer, leaver = np.divmod(changes.argmin(axis=1)[better], k)
        moving = moving[better]
        sets[moving, leaver] = newcomer
    return sets


@dataclass(frozen=True)
class Cluster:
    medoid: str
    # By falling silhouette.
    members: list[str]
    # By way: for "common", how deep the members' top lists were read, and for "scaled", how many rules lie
    # in [0.9, 1].
    extents: dict[str, int | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """The best clustering found for one k."""

    k: int
    silhouette: float
    cost: float


@dataclass(frozen=True)
class Branch:
    """The strong or the weak clustering. If no measure varies, k is 0 and the collections are empty."""

    name: str
    k: int
    silhouette: float
    cost: float
    # Largest first.
    clusters: list[Cluster]
    by_k: list[Trial]
    # By measure: its silhouette, and its place in a classical scaling of this branch's distances.
    silhouettes: dict[str, float]
    projection: dict[str, list[float]] = field(default_factory=dict)
    # The share of the distances' variation that the two axes show, from 0 to 1.
    projection_share: float = 0.0


@dataclass(frozen=True)
class Correlation:
    # Every measure of the rules, the constant ones too.
    measures: list[str]
    # Pearson's r over the rules where both measures are finite. None where there is none to compute.
    matrix: list[list[float | None]]

    @property
    def constant(self) -> list[str]:
        """Those that are set aside before clustering."""
        return [name for at, name in enumerate(self.measures) if self.matrix[at][at] is None]


def clustered(
    survey: Survey | None, scorer: Scorer, settings: SiftSettings
) -> tuple[Correlation, tuple[Branch, Branch]]:
    """The measures' correlation over the rules that were surveyed, if any, and its two branches."""
    names, directions = scorer.names, list(scorer.signs.values())
    signs = np.outer(directions, directions)
    matrix = survey.moments.correlation() * signs + 0.0 if survey else signs * np.nan
    rows = [[None if np.isnan(value) else value for value in row] for row in matrix.tolist()]
    return Correlation(names, rows), cluster_measures(names, matrix, settings)


def cluster_measures(names: list[str], correlation: Floats, settings: SiftSettings) -> tuple[Branch, Branch]:
    """The strong and the weak branch, still without rules. Constant measures are set aside."""
    varying = np.flatnonzero(~np.isnan(np.diag(correlation)))
    names = [names[at] for at in varying]
    # A pair with no correlation to compute counts as independent.
    plain = np.round(1 - np.nan_to_num(correlation[np.ix_(varying, varying)]), 9)
    return (
        _branch("strong", names, np.where(plain <= settings.strong_distance, plain, 1), plain),
        _branch("weak", names, np.where(plain > settings.weak_distance, plain, 0), plain),
    )


def silhouettes(distances: Floats, labels: Int64s) -> Floats:
    """Rousseeuw's silhouette of each point. It is 0 in a cluster of one, and when there is one cluster."""
    own = np.eye(labels.max() + 1, dtype=bool)[labels]
    sizes, sums = own.sum(axis=0), distances @ own
    within = sums[own] / np.maximum(sizes[labels] - 1, 1)
    between = np.where(own, np.inf, sums / sizes).min(axis=1)
    larger = np.maximum(within, between)
    defined = (sizes[labels] > 1) & (larger > 0) & np.isfinite(larger)
    return np.divide(between - within, larger, out=np.zeros(len(labels)), where=defined)


def _branch(name: str, names: list[str], distances: Floats, plain: Floats) -> Branch:
    if not names:
        return Branch(name, 0, 0.0, 0.0, [], [], {})
    medoids = cheapest_medoids(distances)
    labels = {k: _assign(distances, plain, medoids[k]) for k in range(2, len(names)) or [len(names)]}
    trials = [
        Trial(
            k,
            round(float(silhouettes(distances, labels[k]).mean()), 9),
            round(float(distances[medoids[k]].min(axis=0).sum()), 9),
        )
        for k in labels
    ]
    chosen = max(trials, key=lambda trial: (trial.silhouette, trial.k))
    widths = np.round(silhouettes(distances, labels[chosen.k]), 9)
    by_width = np.argsort(-widths, kind="stable")
    clusters = [
        Cluster(names[medoid], [names[at] for at in by_width if labels[chosen.k][at] == label])
        for label, medoid in enumerate(medoids[chosen.k])
    ]
    places, share = _projection(distances)
    return Branch(
        name,
        chosen.k,
        chosen.silhouette,
        chosen.cost,
        sorted(clusters, key=lambda cluster: -len(cluster.members)),
        trials,
        dict(zip(names, widths.tolist(), strict=True)),
        dict(zip(names, places.tolist(), strict=True)),
        share,
    )


def _assign(distances: Floats, plain: Floats, medoids: Medoids) -> Int64s:
    """A measure equally far from several medoids joins the nearest by plain distance."""
    nearest = distances[medoids] == distances[medoids].min(axis=0)
    labels = np.where(nearest, plain[medoids], np.inf).argmin(axis=0)
    labels[medoids] = np.arange(len(medoids))
    return labels


def _projection(distances: Floats) -> tuple[Floats, float]:
    """Classical scaling onto two axes, and the share of the variation that they show."""
    centring = np.eye(len(distances)) - 1 / len(distances)
    spreads, axes = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    spreads = np.maximum(spreads[::-1], 0)
    places = np.round(np.pad(axes[:, ::-1] * np.sqrt(spreads), ((0, 0), (0, 1)))[:, :2], 6)
    # An eigenvector's sign is arbitrary.
    places *= np.sign(places[np.abs(places).argmax(axis=0), [0, 1]])
    return places + 0.0, round(float(spreads[:2].sum() / spreads.sum()), 6) if spreads.any() else 1.0
