"""What release 0.2.0 stored opens whole."""

import json
from pathlib import Path

import pandas as pd
import pytest

import rulesift
from twins.same_results import assert_same_results

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/orders.csv"
LINES = {"basket": "order_id", "item": "product"}


@pytest.fixture
def released(spark, shared):
    return shared / "released/db1d33a"


def assert_opens_whole(found, folder):
    tables = {name: getattr(found.mined, name) for name in ("itemsets", "rules", "items")}
    tables["sound_rules"] = found.sifted.sound_rules
    if (folder / "differences").exists():
        tables["differences"] = found.sifted.differences
    for name, table in tables.items():
        stored = pd.read_parquet(folder / name)
        assert (table.count(), table.columns) == (len(stored), list(stored)), name
    assert found.mined.baskets.to_frame().count() == found.mined.summary.n == 2400
    stored = pd.read_csv(folder / "shortlist.csv")
    lists = [name for name in stored if name.startswith(("antecedent", "consequent"))]
    stored[lists] = stored[lists].map(json.loads)
    pd.testing.assert_frame_equal(
        found.sifted.shortlist.to_pandas()[stored.columns], stored, check_dtype=False
    )
    clusters = json.loads((folder / "clusters.json").read_text())["strong"]["clusters"]
    assert [each.members for each in found.sifted.strong.clusters] == [each["members"] for each in clusters]
    assert found.report() == (folder / "report.html").read_text()


def test_a_run_with_names_and_a_level(released, tmp_path):
    found = rulesift.open(released / "run")
    assert_opens_whole(found, released / "run")
    assert_opens_whole(found.levels["category"], released / "run/levels/category")
    assert len(found.sifted.shortlist.variants) == len(pd.read_csv(released / "run/variants.csv"))
    found.save(tmp_path / "copy")
    assert_same_results(tmp_path / "copy", released / "run")


def test_a_run_by_store(released):
    found = rulesift.open(released / "stores")
    assert_opens_whole(found, released / "stores")
    stored = pd.read_csv(released / "stores/groups.csv")
    assert {name: each.n for name, each in found.mined.groups.items()} == dict(
        zip(stored.store, stored.n, strict=True)
    )


@pytest.mark.parametrize("name", ["run", "stores"])
def test_its_rules_can_be_sifted_again(released, name):
    sifted = rulesift.sift(released / name)
    found, stored = (
        {frozenset([row.if_items, row.then_items]) for row in table.itertuples()}
        for table in (sifted.shortlist.to_pandas(), pd.read_csv(released / name / "shortlist.csv"))
    )
    assert len(found & stored) >= 0.9 * len(stored)
    sifted.release()


def test_it_serves_related_and_compare(released):
    assert rulesift.related(released / "run", "gin").companions["code"][0] == "tonic water"
    fresh = rulesift.mine(EXAMPLE, **LINES, min_count=20, max_length=3)
    changes = rulesift.compare(released / "run", fresh)
    assert changes.tallies["steady"] == fresh.rules.count() and not changes.item_changes.count()


def test_it_gives_its_stored_recommendations(released):
    stored = pd.read_csv(released / "recommendations.csv", dtype={"order_id": str})
    found = (
        rulesift.recommend(released / "run", EXAMPLE, **LINES).orderBy("order_id", "rank").limit(len(stored))
    )
    pd.testing.assert_frame_equal(found.toPandas(), stored, check_dtype=False, atol=1e-6)


def test_a_model_with_class_weights_predicts_what_it_did(released):
    model = rulesift.open(released / "train")
    assert model.metrics == json.loads((released / "train/metrics.json").read_text())
    assert model.report() == (released / "train/report.html").read_text()
    stored = pd.read_csv(released / "predictions.csv")
    found = rulesift.predict(model, released / "payments.csv").toPandas()[stored.columns]
    found = found.sort_values(list(stored.columns[:4]))[::8].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, stored, check_dtype=False)
