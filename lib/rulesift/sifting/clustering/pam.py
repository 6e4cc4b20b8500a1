"""Partitioning around medoids (Kaufman and Rousseeuw), from many starts at once."""

import numpy as np
from numpy.typing import NDArray

from rulesift.measures.counts import Floats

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
