"""Rules that hold on new rows, and that read as they run."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from rulesift.classify.binning import fit_bins
from rulesift.classify.model_file import model_from_json, model_to_json, rule_records
from rulesift.classify.settings import TrainSettings
from rulesift.reading.values.dates import are_dates
from twins.labelled import labelled, patients, predicted, trained


def test_meaningless_codes_are_left_out():
    binnings = [fit_bins(*patients(seed), TrainSettings(), may_hold_out=True) for seed in range(20)]
    assert sum(each.left_out.keys() == {"diagnosis", "ward", "doctor"} for each in binnings) >= 19
    assert "ward" not in fit_bins(*patients(0), TrainSettings(keep=("ward",))).left_out
    assert not fit_bins(*patients(0), TrainSettings(preset="paper")).left_out


@pytest.mark.slow
def test_codes_with_a_planted_effect_are_found():
    model = trained(*patients(0, n_rows=12_000, n_planted=10))
    named = {
        code
        for rule in rule_records(model)
        for condition in rule["conditions"]
        for code in condition.get("one_of", [])
    }
    planted = {f"D{code}" for code in range(10)}
    assert len(named & planted) >= 8
    assert len(named - planted) <= 1


def test_a_held_out_confidence_is_near_that_on_new_rows():
    rows, layout = patients(1, n_rows=20_000)
    model, new = trained(rows, layout), patients(2, n_rows=100_000)[0].table.to_pandas()
    assert model_from_json(model_to_json(model), "model.json") == model
    rule = max(rule_records(model), key=lambda each: each["strength"] * each["cosine"])
    for condition in rule["conditions"]:
        new = new[
            new[condition["column"]].between(condition["above"] or 0, condition["up_to"] or 999, "right")
        ]
    label = layout.classes.index(rule["class"])
    assert rule["n_held_out"] == pytest.approx(rule["n_antecedent"] / 5, rel=0.1)
    assert rule["held_out_confidence"] == pytest.approx((new["class"] == label).mean(), abs=0.04)
    assert rule["base_rate"] == pytest.approx(rows.class_counts[label] / 20_000)


def test_a_small_table_keeps_all_its_rows():
    assert {rule.n_held_out for rule in trained(*patients(0, n_rows=600)).vote.rules} == {None}


@pytest.mark.parametrize("n_countries", [8, 60])
def test_a_condition_that_reads_not_equal_holds_for_a_new_category(n_countries):
    chance = np.random.default_rng(0)
    countries = chance.integers(n_countries, size=900) * (chance.random(900) < 0.5)
    nights = chance.integers(10, size=900)
    labels = np.where((countries != 0) & (nights > 6), "long", "short")
    rows, layout = labelled({"country": [f"C{code}" for code in countries], "nights": nights + 0.0}, labels)
    model = trained(rows, layout, max_rules=1)
    assert "country != C0" in str(model)
    assert predicted(model, layout, pa.table({"country": ["new", "C0"], "nights": [9.0, 9.0]})) == [
        "long",
        "short",
    ]

    if n_countries > 8:
        return
    # As an earlier release stored it.
    stored = json.loads(model_to_json(model))
    for condition in stored["rules"][0]["conditions"]:
        condition.pop("unseen", None)
    older = model_from_json(json.dumps(stored), "model.json")
    assert "country is known and != C0" in str(older)
    assert predicted(older, layout, pa.table({"country": ["new"], "nights": [9.0]})) == ["short"]


def test_a_column_that_gives_the_label_away_is_named():
    status = np.random.default_rng(0).choice(["Check-Out", "Canceled", "No-Show"], 600)
    rows, layout = labelled({"status": status, "nights": np.arange(600) % 7 + 0.0}, status != "Check-Out")
    assert "add --ignore 'status'" in trained(rows, layout).notices[0]
    assert not trained(*patients(0, n_rows=600)).notices


@pytest.mark.parametrize("pattern", ["%-m/%-d/%Y", "%d.%m.%y", "%Y-%m-%d %H:%M", "%b %d, %Y", "%d-%b-%Y"])
def test_dates_in_text_are_left_out(pattern):
    days = pd.date_range("2015-07-01", periods=40).strftime(pattern).tolist() * 5
    binning = fit_bins(*labelled({"day": days}, np.arange(200) % 2), TrainSettings())
    assert "date" in binning.left_out["day"]


@pytest.mark.parametrize(
    "codes", [["July", "May"], ["250.01", "428"], ["10-20", "20-30"], ["A-1-2", "B-1-3"]]
)
def test_codes_and_ranges_are_no_dates(codes):
    assert not are_dates(codes)
