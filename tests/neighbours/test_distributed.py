import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import rulesift
from rulesift.neighbours import distributed
from rulesift.neighbours.space import Ranks, values_at
from twins import neighbours as twin

N_ROWS, K = 2600, 5


@pytest.fixture(scope="module")
def data():
    """Ties, duplicates, values near 1e9 that differ by 1, gaps, a category and a constant."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "offset": 1e9 + rng.integers(30, size=N_ROWS),
            "gappy": np.where(rng.random(N_ROWS) < 0.1, np.nan, rng.integers(9, size=N_ROWS) ** 2),
            "constant": 0.1,
            "colour": rng.choice(["red", "green", None], N_ROWS),
        }
    )
    return rows.assign(key=np.arange(N_ROWS))


@pytest.fixture(scope="module")
def frame(spark, data):
    return spark.createDataFrame(
        data.to_numpy().tolist(), "offset double, gappy double, constant double, colour string, key long"
    )


@pytest.fixture(scope="module")
def found(frame):
    def search(n_partitions):
        pairs = rulesift.nearest_neighbours(
            frame.repartition(n_partitions), "key", of="key < 150", neighbors=K
        )
        return sorted(map(tuple, pairs.collect()))

    return {n_partitions: search(n_partitions) for n_partitions in (1, 20)}


@pytest.mark.parametrize("n_partitions", [1, 20])
def test_neighbours_equal_brute_force(data, found, n_partitions):
    numbers = data[["offset", "gappy"]].fillna(data["gappy"].median()).to_numpy()
    points, weights = np.column_stack([numbers, pd.factorize(data["colour"])[0]]), 1 / numbers.var(axis=0)
    assert len(found[n_partitions]) == 150 * K
    for key in range(150):
        _, ranks, neighbours, distances = zip(*found[n_partitions][key * K : (key + 1) * K], strict=True)
        true = np.sqrt(twin.squared_distances(points[key], points, weights))
        assert ranks == (1, 2, 3, 4, 5)
        assert len(set(neighbours) - {key}) == K
        assert distances == pytest.approx(true[list(neighbours)], rel=1e-9)
        assert distances == pytest.approx(np.sort(true)[1 : K + 1], rel=1e-9)


def test_ties_fall_the_same_way_whatever_the_partitioning(found):
    assert found[1] == found[20]


def test_two_minority_classes_in_blocks_get_the_kinds_of_brute_force(spark, monkeypatch):
    rng = np.random.default_rng(1)
    classes = np.repeat([0, 1, 2], [400, 90, 3])
    points = rng.normal(size=(493, 2)) + classes[:, None]
    points[400:410] = points[410:420]
    rows = [(*point, code) for point, code in zip(points.tolist(), classes.tolist(), strict=True)]
    monkeypatch.setattr(distributed, "BLOCK_VALUES", 700)
    border = rulesift.find_border(spark.createDataFrame(rows, "x double, y double, c int"), "c", neighbors=6)
    weights = 1 / points.var(axis=0)
    expected = [(*rows[at], twin.kind(at, points, weights, classes, classes, 6)) for at in range(400, 493)]
    assert sorted(map(tuple, border.collect())) == sorted(expected)
    assert {row[-1] for row in expected} == {"safe", "border", "noise"}


def test_values_at_ranks_are_exact(spark):
    rows = spark.range(0, 60_000, 1, 3)
    shuffled, tied = (F.col("id") * 7919 % 60_000).cast("double"), (F.col("id") % 2).cast("double")
    wanted = [Ranks(shuffled, 60_000, places) for places in [(0,), (29_999, 30_000), (59_999,)]]
    found = values_at(rows, [*wanted, Ranks(tied, 60_000, (29_999, 30_000))])
    assert found == [[0], [29_999, 30_000], [59_999], [0, 1]]


def test_a_key_must_tell_rows_apart(frame):
    with pytest.raises(rulesift.InputError, match="tells every row apart"):
        rulesift.nearest_neighbours(frame, "colour")
