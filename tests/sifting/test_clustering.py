from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulesift.sifting.clustering.branches import cheapest_medoids, cluster_measures, silhouettes
from rulesift.sifting.settings import SiftSettings
from twins import sifting as twin


def distances_with_ties(seed, n):
    upper = np.triu(np.random.default_rng(seed).choice([0, 0.125, 0.25, 1, 1], (n, n)), 1)
    return upper + upper.T


def test_mushroom_has_the_least_costs_and_13_and_8_clusters(shared):
    correlation = pd.read_csv(shared / "expected" / "mushroom_correlation.csv", index_col=0)
    strong, weak = cluster_measures(list(correlation.index), correlation.to_numpy(), SiftSettings())
    assert (strong.k, weak.k) == (13, 8)
    assert [trial.k for trial in strong.by_k] == list(range(2, 40))
    for expected in pd.read_csv(shared / "expected" / "mushroom_medoids.csv").itertuples():
        trial = {"strong": strong, "weak": weak}[expected.branch].by_k[expected.k - 2]
        assert trial.cost == pytest.approx(expected.cost, abs=1e-5)
        assert np.isnan(expected.silhouette) or trial.silhouette == pytest.approx(
            expected.silhouette, abs=1e-5
        )


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 9))
def test_medoids_are_the_cheapest_and_among_those_the_earliest(seed, n):
    distances = distances_with_ties(seed, n)

    def cost(medoids):
        return distances[list(medoids)].min(axis=0).sum(), sum(medoids)

    for k, medoids in cheapest_medoids(distances).items():
        assert len(set(medoids)) == k
        assert cost(medoids) == min(map(cost, combinations(range(n), k)))


@given(st.integers(0, 10**6), st.lists(st.integers(0, 3), min_size=1, max_size=9))
def test_silhouettes_equal_the_slow_twin(seed, groups):
    labels, distances = np.unique(groups, return_inverse=True)[1], distances_with_ties(seed, len(groups))
    assert silhouettes(distances, labels) == pytest.approx(twin.silhouettes(distances, labels))


@pytest.mark.parametrize("n_varying", [0, 1, 2])
def test_too_few_varying_measures_each_stand_alone(n_varying):
    correlation = np.full((3, 3), np.nan)
    correlation[range(n_varying), range(n_varying)] = 1
    for branch in cluster_measures(list("abc"), correlation, SiftSettings()):
        assert [cluster.members for cluster in branch.clusters] == [["a"], ["b"]][:n_varying]
        assert (branch.k, branch.silhouette, len(branch.projection)) == (n_varying, 0, n_varying)


def test_the_projection_keeps_distances_that_fit_in_a_plane():
    distances = np.array([[0, 0.3, 0.4], [0.3, 0, 0.5], [0.4, 0.5, 0]])
    _, weak = cluster_measures(list("abc"), 1 - distances, SiftSettings())
    places = np.array(list(weak.projection.values()))
    np.testing.assert_allclose(np.linalg.norm(places[:, None] - places, axis=2), distances, atol=1e-5)
    assert weak.projection_share == pytest.approx(1)
