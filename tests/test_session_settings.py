"""A caller's session may have any settings, and the results stay the same."""

from pathlib import Path

import pandas as pd
import pytest

import rulesift
from twins.same_results import assert_same_results

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
UNUSUAL = {
    "spark.sql.execution.arrow.useLargeVarTypes": "true",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "700",
    "spark.sql.timestampType": "TIMESTAMP_NTZ",
    "spark.sql.session.timeZone": "GMT+8",
    "spark.sql.caseSensitive": "true",
    "spark.sql.ansi.enabled": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MILLIS",
}
LINES = {"basket": "order_id", "item": "product"}


def test_money_written_as_text_adds_up_with_large_arrow_types(spark, set_conf):
    set_conf(UNUSUAL)
    lines = spark.createDataFrame(
        [(1, "tea", "$1.20"), (2, "tea", "$2.30")], "order_id int, product string, price string"
    )
    assert rulesift.mine(lines, **LINES, min_count=1).items.first().value == pytest.approx(3.5)


@pytest.mark.slow
def test_every_kind_of_job_gives_what_it_gives_in_a_stock_session(spark, set_conf, tmp_path):
    orders = spark.read.csv(str(EXAMPLES / "orders.csv"), header=True)
    table = pd.DataFrame({"x": range(120), "kind": ["a", "b", "c"] * 40, "label": ["yes"] * 30 + ["no"] * 90})

    def run_jobs(out):
        found = rulesift.run(
            orders, **LINES, join=EXAMPLES / "products.csv", category="category", max_length=2
        )
        found.save(out / "run")
        rulesift.recommend(found, orders, **LINES, history=orders).save(out / "recommend")
        model = rulesift.train(table, "label")
        rulesift.predict(model, table).save(out / "predict")
        rulesift.oversample(table, "label", method="smote").save(out / "oversample")
        n_rules = sum(rulesift.compare(found, found).tallies.values())
        companions = rulesift.related(found, "gin").companions.to_dict()
        found.release()
        return n_rules, companions["n_both"]

    expected = run_jobs(tmp_path / "stock")
    set_conf(UNUSUAL)
    assert run_jobs(tmp_path / "unusual") == expected
    for job in ("run", "recommend", "predict", "oversample"):
        assert_same_results(tmp_path / "unusual" / job, tmp_path / "stock" / job)
