from copy import deepcopy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulesift.neighbours import kernels, screening
from rulesift.neighbours.border import NEIGHBOURHOODS, own_rows_when_safe
from rulesift.neighbours.metric import ColumnSums, Metric, Points
from rulesift.neighbours.search import BorderSearch, NearestSearch, nearest_others
from twins import neighbours as twin

NUMBERS = {
    "smooth": lambda rng, shape: rng.normal(size=shape),
    "ties": lambda rng, shape: rng.integers(4, size=shape),
    "duplicates": lambda rng, shape: rng.random(shape) < 0.03,
    "large offset": lambda rng, shape: 1e9 + rng.integers(12, size=shape),
    "far clusters": lambda rng, shape: 1e9 * rng.integers(2, size=shape) + rng.integers(5, size=shape),
    "closer than float32": lambda rng, shape: rng.integers(3, size=shape) + 1e-9 * rng.random(shape),
    "every magnitude": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-99, 99, size=shape),
}


def make_rows(shape, n_rows, n_numbers=3, n_categories=0, scale="none", seed=0):
    rng = np.random.default_rng(seed)
    numbers = NUMBERS[shape](rng, (n_rows, n_numbers)).astype(float)
    categories = rng.integers([3, 80][:n_categories] or 1, size=(n_rows, n_categories))
    classes = (rng.random(n_rows) < 0.35).astype(np.int64)
    metric = Metric.fit(numbers, scale)
    return Points.of(metric, np.hstack([numbers, categories]), classes, np.arange(n_rows)), metric.weights


def assert_equal_to_brute_force(found, queries, rows, weights, k):
    expected = [twin.nearest(row, rows.points, weights, rows.keys, k) for row in queries.ids]
    assert found.ids.tolist() == [[other for _, other in pairs] for pairs in expected]
    assert found.distances.tolist() == [[distance for distance, _ in pairs] for pairs in expected]


@pytest.fixture
def small_leaves(monkeypatch):
    monkeypatch.setattr(screening, "LEAF_ROWS", 64)


@pytest.mark.parametrize("scale", ["standard", "none"])
@pytest.mark.parametrize("n_categories", [0, 2])
@pytest.mark.parametrize("shape", NUMBERS)
def test_neighbours_equal_brute_force(shape, n_categories, scale, small_leaves):
    rows, weights = make_rows(shape, 700, n_categories=n_categories, scale=scale)
    assert_equal_to_brute_force(nearest_others(rows[:60], rows, weights, 6), rows[:60], rows, weights, 6)


def test_more_queries_than_one_product_holds():
    rows, weights = make_rows("smooth", 6000, n_numbers=12)
    found = nearest_others(rows, rows, weights, 3)
    last = type(found)(*(array[-20:] for array in found.arrays))
    assert_equal_to_brute_force(last, rows[-20:], rows, weights, 3)


@settings(max_examples=60)
@given(
    st.sampled_from(list(NUMBERS)),
    st.integers(10, 90),
    st.sampled_from([(0, 2), (1, 0), (2, 1), (6, 0)]),
    st.integers(2, 9),
    st.integers(1, 12),
    st.integers(0, 99),
)
def test_searches_of_separate_blocks_merge_to_the_right_kinds(shape, n_rows, widths, k, n_blocks, seed):
    rows, weights = make_rows(shape, n_rows, *widths, seed=seed)
    code = rows.classes[0]
    queries = rows[rows.classes == code]
    blocks = [rows[start::n_blocks] for start in range(n_blocks)]

    def searched(search, own_class):
        for block, part in [(block, deepcopy(search)) for block in blocks]:
            part.visit(block, np.flatnonzero((block.classes == code) == own_class))
            search.merge(part.findings())
        return search

    own = searched(NearestSearch(queries.points, weights, own_rows_when_safe(k) + 1), own_class=True)
    border = BorderSearch(queries.points, weights, own.found.without(queries.ids), k)
    kinds = searched(border, own_class=False).kinds()
    expected = [twin.kind(row, rows.points, weights, rows.keys, rows.classes, k) for row in queries.ids]
    assert [NEIGHBOURHOODS[kind] for kind in kinds] == expected


@pytest.mark.parametrize("shape", NUMBERS)
def test_queries_far_to_one_side_miss_no_row(shape, small_leaves):
    rows, weights = make_rows(shape, 700, n_numbers=5, scale="standard")
    queries = rows[np.argsort(rows.points @ np.sqrt(weights))[-40:]]
    assert_equal_to_brute_force(nearest_others(queries, rows, weights, 6), queries, rows, weights, 6)


def test_uncompiled_kernels_stay_inside_their_arrays(monkeypatch):
    for module, name in [("search", "reaching"), ("search", "keep_nearest"), ("screening", "embed")]:
        compiled = getattr(kernels, name)
        monkeypatch.setattr(f"rulesift.neighbours.{module}.{name}", getattr(compiled, "py_func", compiled))
    rows, weights = make_rows("ties", 50, n_categories=1)
    assert_equal_to_brute_force(nearest_others(rows, rows, weights, 4), rows, rows, weights, 4)


def test_a_crowd_of_identical_points_shrinks_to_those_that_can_matter():
    rows = Points.of(
        Metric.fit(np.ones((5000, 2)), "none"), np.ones((5000, 2)), np.zeros(5000), np.arange(5000)
    )
    [(members, _)] = screening.split_into_leaves(rows, rows.ids, rows.points[:1], np.ones(2), 4)
    assert members.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("shape", NUMBERS)
def test_weights_do_not_depend_on_how_rows_are_split(shape):
    values = NUMBERS[shape](np.random.default_rng(1), 5000).astype(float)
    whole = Metric.fit(values[:, None], "standard")
    parts = sum(map(ColumnSums.of, np.array_split(np.sort(values), 20)), ColumnSums())
    assert Metric.from_sums([parts], whole.fills, 5000, "standard").weights == whole.weights
    assert whole.weights == pytest.approx(1 / values.var(), rel=1e-9)


def test_a_missing_number_counts_as_the_median_and_a_constant_column_for_nothing():
    numbers = np.array([[1, 0.1, np.nan], [np.nan, 0.1, np.nan], [2, 0.1, np.nan], [9, 0.1, np.nan]])
    metric = Metric.fit(numbers, "standard")
    assert metric.filled(numbers)[:, 0].tolist() == [1, 2, 2, 9]
    assert metric.weights == pytest.approx([1 / np.var([1, 2, 2, 9]), 0, 0])
