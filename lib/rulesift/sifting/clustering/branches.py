"""From the correlation of measures to the paper's two clusterings."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rulesift.measures.counts import Floats
from rulesift.sifting.clustering.pam import Medoids, cheapest_medoids
from rulesift.sifting.clustering.survey import Survey
from rulesift.sifting.scorer import Scorer
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.sifted import Branch, Cluster, Correlation, Trial

Labels = NDArray[np.int64]


def clustered(
    survey: Survey | None, scorer: Scorer, settings: SiftSettings
) -> tuple[Correlation, tuple[Branch, Branch]]:
    """The measures' correlation over the rules that were surveyed, if any, and its two branches."""
    names, directions = scorer.names, list(scorer.signs.values())
    signs = np.outer(directions, directions)
    matrix = survey.moments.correlation() * signs + 0.0 if survey else signs * np.nan
    rows = [[None if np.isnan(value) else value for value in row] for row in matrix.tolist()]
    constant = [name for at, name in enumerate(names) if rows[at][at] is None]
    return Correlation(names, rows, constant), cluster_measures(names, matrix, settings)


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


def silhouettes(distances: Floats, labels: Labels) -> Floats:
    """Rousseeuw's silhouette of each point. It is 0 in a cluster of one, and when there is one cluster."""
    own = np.eye(labels.max() + 1, dtype=bool)[labels]
    sizes, sums = own.sum(axis=0), distances @ own
    within = sums[own] / np.maximum(sizes[labels] - 1, 1)
    between = np.where(own, np.inf, sums / sizes).min(axis=1)
    larger = np.maximum(within, between)
    defined = (sizes[labels] > 1) & (larger > 0) & np.isfinite(larger)
    return np.divide(between - within, larger, out=np.zeros(len(labels)), where=defined)


def _branch(name: Literal["strong", "weak"], names: list[str], distances: Floats, plain: Floats) -> Branch:
    if not names:
        return Branch(name, 0, 0.0, 0.0, [], [], {}, {}, 0.0)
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
        Cluster(names[medoid], [names[at] for at in by_width if labels[chosen.k][at] == label], [])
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
        {measure: (x, y) for measure, (x, y) in zip(names, places.tolist(), strict=True)},
        share,
    )


def _assign(distances: Floats, plain: Floats, medoids: Medoids) -> Labels:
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
