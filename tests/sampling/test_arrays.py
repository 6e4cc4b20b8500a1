from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift.errors import InputError, LimitError
from rulesift.evaluation.settings import ComparisonSettings
from rulesift.labelled.rows import LabelledArrays
from rulesift.neighbours.border import BORDER, Neighbourhoods
from rulesift.sampling.arrays import Resampler, resample_arrays
from rulesift.sampling.samplers import Drawing, rows_to_add, rows_to_keep
from rulesift.sampling.settings import METHODS, SamplerSettings


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2], [200, 60, 40])
    numbers = rng.normal(size=(300, 3)) + classes[:, None]
    numbers[::17, 0] = np.nan
    return LabelledArrays(numbers, rng.integers(3, size=(300, 1)), classes)


def numbers_only(numbers, classes):
    return LabelledArrays(np.array(numbers, float), np.empty((len(classes), 0), int), np.array(classes))


def test_border_counts_of_the_six_sets_are_within_the_all_pairs_ranges(shared):
    expected = pd.read_csv(shared / "expected" / "borders.csv")
    assert len(expected) == 24
    for case in expected.itertuples():
        data = pd.read_csv(shared / "data" / "uci" / f"{case.set}.csv")
        classes = pd.factorize(data.pop("class"), sort=True)[0]
        resampler = Resampler(numbers_only(data, classes), case.scale, 8)
        found = resampler.neighbourhoods(case.k)
        assert case.border_at_least <= found.border <= case.border_at_most, case
        assert found.safe + found.border + found.noise == case.minority


def test_a_worked_example_on_a_line():
    numbers = np.array([[0, 1, 2, 10, 11, 30, 11.8, 12.5, 29, 31, 50, 51, 52]]).T
    classes = np.array([1] * 6 + [0] * 7)
    resampler = Resampler(numbers_only(numbers, classes), "standard", 2)
    result = resampler.resample(SamplerSettings(neighbors=2, percent=1000))
    assert resampler.neighbourhoods(2) == Neighbourhoods(safe=3, border=2, noise=1)
    assert len(result.rows) == 33
    assert set(result.rows.numbers[13:, 0]) == {10, 11}


@pytest.mark.parametrize("method", METHODS)
def test_each_sampler_balances_and_follows_its_seed(table, method):
    settings = SamplerSettings(method=method)
    first, again, other = (resample_arrays(table, replace(settings, seed=seed)) for seed in (1, 1, 2))
    sizes = [40] * 3 if method == "rus" else [200] * 3
    if method == "rbos":
        finder = Resampler(table, "standard", 5)
        sizes[1:] = [
            min(200, n + 5 * (finder.kinds(code, 5) == BORDER).sum()) for code, n in [(1, 60), (2, 40)]
        ]
    assert np.bincount(first.rows.classes).tolist() == sizes
    originals = slice(len(first.rows) - first.n_generated)
    np.testing.assert_array_equal(first.rows.numbers[originals], table.numbers[first.origins[originals]])
    np.testing.assert_array_equal(first.rows.numbers, again.rows.numbers)
    assert first.origins.tolist() != other.origins.tolist()


def test_smote_rows_lie_between_a_row_and_its_nearest_own_row():
    numbers = np.array([[0.0, 0], [1, 2], [100, 0], [101, -2], *([50, at] for at in range(60))])
    classes = np.array([1] * 4 + [0] * 60)
    settings = SamplerSettings(method="smote", neighbors=1, scale="none")
    x, y = resample_arrays(numbers_only(numbers, classes), settings).rows.numbers[64:].T
    assert y == pytest.approx(np.where(x < 50, 2 * x, -2 * (x - 100)))
    assert len(set(x)) == 56
    assert ((x % 100 > 0) & (x % 100 < 1)).all()


@pytest.mark.parametrize(
    ("method", "classes"), [("rbos", [1] * 6 + [0] * 14), ("ros", [0, 1] * 10), ("smote", [1] + [0] * 19)]
)
def test_a_fold_with_nothing_to_draw_from_is_left_alone(method, classes):
    numbers = np.arange(20.0)[:, None] + 100 * np.array(classes)[:, None]
    result = resample_arrays(numbers_only(numbers, classes), SamplerSettings(method=method))
    assert (result.n_generated, result.origins.tolist()) == (0, list(range(20)))


@given(st.integers(0, 10**6), st.integers(1, 5000))
def test_a_percentage_is_met_to_the_nearest_row(n_sources, tenths):
    assert (
        rows_to_add(SamplerSettings(percent=tenths / 10), n_sources, 0) == (n_sources * tenths + 500) // 1000
    )


def test_rbos_alone_stops_at_five_times_its_sources():
    assert rows_to_add(SamplerSettings(), 2, 156) == 10
    assert rows_to_add(SamplerSettings(method="borderline-smote"), 2, 156) == 156
    with pytest.raises(LimitError, match="lower --percent"):
        rows_to_add(SamplerSettings(percent=1e15), 2, 156)


def test_undersampling_spares_the_named_classes():
    assert rows_to_keep(SamplerSettings(method="rus", percent=25), [100, 40, 10], [1, 2]) == {0: 75, 1: 30}
    assert rows_to_keep(SamplerSettings(method="rus", minority="b"), [100, 40, 10], [1]) == {0: 40}


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        (SamplerSettings, {"method": "adasyn"}, "Use one of rbos"),
        (SamplerSettings, {"neighbors": 1}, "Use 2 or more"),
        (SamplerSettings, {"neighbors": 2.5}, "whole number"),
        (SamplerSettings, {"percent": float("nan")}, "above 0"),
        (SamplerSettings, {"method": "rus", "percent": 100}, "share of each larger class"),
        (SamplerSettings, {"seed": -1}, "seed is -1"),
        (ComparisonSettings, {"folds": 1}, "folds is 1"),
        (ComparisonSettings, {"percent": [100, 0]}, "percent is 0"),
        (ComparisonSettings, {"max_rows": 10**6}, "to 8,000"),
    ],
)
def test_a_wrong_setting_is_named_with_the_way_out(kind, options, message):
    with pytest.raises(InputError, match=message):
        kind(**options)


@given(st.integers(1, 60), st.integers(1, 60), st.booleans())
def test_batches_of_draws_add_up_to_the_amount(n_sources, amount, thins):
    drawing = Drawing(1, n_sources, min(amount, n_sources) if thins else amount, seed=0, thins=thins)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rulesift.sampling.samplers.BATCH_ROWS", 7)
        places = [place for batch in range(drawing.n_batches) for place in drawing.draw(batch).sources]
    assert len(set(places) if thins else places) == drawing.amount
    assert set(places) <= set(range(n_sources))
