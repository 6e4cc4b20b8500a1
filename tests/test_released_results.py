"""What the first release stored opens whole."""

import json
from pathlib import Path

import pandas as pd
import pytest

import rulesift

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/orders.csv"
LINES = {"basket": "order_id", "item": "product"}


@pytest.fixture
def released(spark, shared):
    return shared / "released/54edfc3"


def test_a_run_opens_with_its_tables_shortlist_and_report(released, tmp_path):
    found = rulesift.open(released / "run")
    for table in ("itemsets", "rules"):
        assert getattr(found.mined, table).count() == len(pd.read_parquet(released / "run" / table))
    assert found.mined.baskets.to_frame().count() == found.mined.summary.n == 2400
    assert found.mined.items.count() == found.mined.summary.n_items
    stored = pd.read_csv(released / "run/shortlist.csv")
    stored[["antecedent", "consequent"]] = stored[["antecedent", "consequent"]].map(json.loads)
    pd.testing.assert_frame_equal(found.sifted.shortlist.to_pandas()[stored.columns], stored)
    assert found.report() == (released / "run/report.html").read_text()
    found.save(tmp_path / "copy")
    assert rulesift.open(tmp_path / "copy").sifted.strong == found.sifted.strong


def test_it_gives_its_stored_recommendations(released, rulesift_cli, tmp_path):
    options = [
        "--basket",
        "order_id",
        "--item",
        "product",
        "--quantity",
        "quantity",
        "--measure",
        "confidence",
    ]
    assert rulesift_cli("recommend", released / "run", EXAMPLE, *options, "--out", tmp_path / "out")[0] == 0
    stored = pd.read_csv(released / "recommendations.csv", dtype={"order_id": str})
    found = pd.read_parquet(tmp_path / "out/recommendations").sort_values(
        ["order_id", "rank"], ignore_index=True
    )
    pd.testing.assert_frame_equal(found.head(len(stored)), stored, check_dtype=False)


def test_weights_are_learned_from_its_baskets(released):
    [best] = rulesift.recommend(released / "run", pd.DataFrame({"items": [["gin"]]}), top=1).collect()
    assert best.item == "tonic water"
    assert best.rule_id in set(pd.read_parquet(released / "run/rules")["rule_id"])


def test_it_is_sifted_again_and_compared(released):
    stored = pd.read_csv(released / "run/shortlist.csv")
    picks = rulesift.sift(released / "run").shortlist.to_pandas()
    assert picks.rule_id[0] in set(stored.rule_id) and len(picks) >= len(stored)
    assert rulesift.compare(released / "run", rulesift.mine(EXAMPLE, min_count=20, **LINES)).count() == 0


def test_a_result_that_has_names_for_items_still_serves_and_compares(spark, shared, tmp_path):
    """The first release put names in place of codes, and noted those that it had chosen."""
    log, named = shared / "cases/names_old.csv", {"basket": "order", "item": "code", "item_name": "name"}
    rulesift.mine(log, basket="order", item="name", min_count=1, measures="lift").save(tmp_path / "old")
    record = json.loads((tmp_path / "old/run.json").read_text())
    record["input"] |= {"item": "code", "item_name": "name", "chosen_names": {"881": "figs"}}
    record["files"] = {name: size for name, size in record["files"].items() if not name.startswith("items/")}
    (tmp_path / "old/run.json").write_text(json.dumps(record))

    lines = pd.DataFrame({"order": [1, 2], "code": [881, 9], "name": ["fig rolls", "oats"]})
    served = rulesift.recommend(tmp_path / "old", lines, top=1, measure="confidence", **named)
    assert served.count() == 2
    changes = rulesift.compare(tmp_path / "old", rulesift.mine(log, min_count=1, measures="lift", **named))
    assert changes.tallies["steady"] == sum(changes.tallies.values()) > 0
