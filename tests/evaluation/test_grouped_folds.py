import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulesift
from rulesift.engine import sizing
from rulesift.evaluation.grouped_folds import cut_periods, deal_groups, has_repeats
from twins.labelled import labelled


@given(st.lists(st.integers(1, 50), min_size=4, max_size=60), st.integers(2, 4))
def test_folds_differ_by_no_more_than_the_largest_group(sizes, n_folds):
    sizes = np.array(sizes)
    folds = deal_groups(sizes, np.zeros_like(sizes), n_folds, np.random.default_rng(0))
    totals = np.bincount(folds, sizes, n_folds)
    assert totals.min() > 0
    assert np.ptp(totals) <= sizes.max()


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=60), st.integers(3, 11))
def test_periods_follow_one_another_and_none_is_empty(sizes, n_periods):
    periods = cut_periods(np.array(sizes), n_periods)
    assert periods[0] == 0 < periods[-1] < n_periods
    assert set(np.diff(periods)) <= {0, 1}


def test_equal_rows_of_a_few_columns_are_no_repeats():
    cells = np.random.default_rng(0).integers(6, size=(3, 3000)) + 0.0
    assert not has_repeats(labelled(dict(zip("abc", cells, strict=True)), cells[0] > 2)[0], 3)


def visits():
    """Each of 120 patients comes ten times. Their measurements tell who they are, and nothing else."""
    chance = np.random.default_rng(0)
    people = pd.DataFrame(chance.random((120, 4)).round(3), columns=list("abcd"))
    people = people.assign(patient=[f"P{at}" for at in range(120)], state=chance.choice(["ill", "well"], 120))
    return pd.concat([people] * 10, ignore_index=True)


def test_equal_rows_stay_in_one_fold(spark):
    rows = visits().drop(columns="patient").assign(visit_id=range(1200))
    metrics = rulesift.cross_validate(rows, "state", folds=3).metrics
    assert metrics["accuracy"] < 0.65
    assert "equal rows stay" in metrics["grouping"]


@pytest.mark.slow
def test_a_group_stays_in_one_fold_in_one_process_and_over_spark(spark, monkeypatch):
    rows, options = visits().assign(noise=np.arange(1200) * 0.37 % 1), {"folds": 2, "ignore": "patient"}
    assert rulesift.cross_validate(rows, "state", **options).metrics["accuracy"] > 0.8
    grouped = rulesift.cross_validate(rows, "state", fold_by="Patient", **options).metrics
    assert grouped["accuracy"] < 0.65
    assert [fold["rows"] for fold in grouped["folds"]] == [600, 600]
    monkeypatch.setattr(sizing, "ONE_PROCESS_CELLS", 1000)
    assert rulesift.cross_validate(rows, "state", fold_by="patient", **options).metrics == grouped


@pytest.mark.parametrize("pattern", [None, "%d/%m/%Y"])
def test_a_period_is_predicted_from_the_rows_before_it(spark, pattern):
    """The rule turns over in the last third, which a model of earlier rows cannot know."""
    days, size = pd.date_range("2024-01-01", periods=300), np.arange(300) * 0.37 % 1
    rows = pd.DataFrame({"day": days.strftime(pattern) if pattern else days, "size": size})
    rows["late"] = (size > 0.5) != (np.arange(300) >= 200)
    folds = rulesift.cross_validate(rows, "late", folds=2, fold_by_time="day").metrics["folds"]
    assert [(fold["rows"], round(fold["accuracy"], 1)) for fold in folds] == [(100, 1), (100, 0)]


def test_calibration_counts_every_test_row(spark):
    chance = np.random.default_rng(0)
    rows = pd.DataFrame({"plan": chance.choice(["a", "b"], 2000)})
    rows["left"] = chance.random(2000) < rows.plan.map({"a": 0.15, "b": 0.65})
    validation = rulesift.cross_validate(rows, "left", folds=2)
    bins = validation.metrics["classes"][1]["calibration"]
    assert [each["rows"] for each in bins] == rows.groupby("plan").size().tolist()
    assert [each["observed"] for each in bins] == pytest.approx(rows.groupby("plan").left.mean().tolist())
    assert validation.metrics["classes"][1]["calibration_error"] < 0.02
    assert 'id="calibration"' in validation.render()
