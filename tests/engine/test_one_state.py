"""A result comes from one state of its input, or it fails."""

import pandas as pd
import pytest

import rulesift
from rulesift.errors import RulesiftError, task_errors
from rulesift.ml import FPGrowth

LINES = [(order, 2.0, item) for order in range(9) for item in (["tea", "milk"] if order < 7 else ["tea"])]
MINING = {"basket": "id", "item": "item", "min_count": 1, "measures": "confidence"}
EDITS = {
    "more rows": "insert into {0} values (7, 2.0, 'milk'), (20, 2.0, 'tea')",
    "no rows": "truncate table {0}",
    "another price": "insert overwrite {0} select id, price + 1, item from lines",
}


@pytest.fixture(params=[None, "item"], ids=["read by Arrow", "partitioned"])
def table(spark, request):
    spark.createDataFrame(LINES, "id int, price double, item string").createOrReplaceTempView("lines")
    spark.table("lines").write.saveAsTable("changing", "parquet", partitionBy=request.param)
    yield "changing"
    spark.sql("drop table changing")


def counts_or_failure(find):
    try:
        with task_errors():
            return find()
    except RulesiftError as error:
        assert "input changed after the job began" in str(error)
        return None


@pytest.mark.slow
@pytest.mark.parametrize("edit", EDITS)
def test_a_table_that_is_written_to_before_the_result_is_saved(spark, table, tmp_path, edit):
    mined = rulesift.mine(f"table:{table}", **MINING)
    spark.sql(EDITS[edit].format(table))

    def saved():
        mined.save(tmp_path / "out")
        rules, items = (pd.read_parquet(tmp_path / "out" / name) for name in ("rules", "items"))
        return sorted(zip(rules.n, rules.n_antecedent, rules.n_both, strict=True)), items.value.sum()

    assert counts_or_failure(saved) in (None, ([(9, 7, 7), (9, 9, 7)], 32))
    mined.release()


def test_a_write_that_leaves_the_chosen_rows_alone_does_no_harm(spark, table):
    mined = rulesift.mine(f"table:{table}", **MINING, where="id < 100")
    spark.sql(f"insert into {table} values (100, 2.0, 'tea')")
    assert sorted(rule.n_antecedent for rule in mined.rules.collect()) == [7, 9]
    mined.release()


def test_a_file_that_is_edited_after_the_cache_was_released(spark, tmp_path):
    pd.DataFrame(LINES, columns=["id", "price", "item"]).to_csv(log := tmp_path / "log.csv", index=False)
    mined = rulesift.mine(log, **MINING)
    mined.release()
    assert mined.rules.count() == 2
    log.write_text(log.read_text().replace("0,2.0,milk", "9,2.0,milk"))
    assert counts_or_failure(mined.rules.count) is None


@pytest.mark.slow
def test_the_drop_in_and_the_samplers(spark, table):
    baskets = spark.sql(f"select collect_set(item) as items from {table} group by id")
    model = FPGrowth(minSupport=0.1).fit(baskets)
    balanced = rulesift.oversample(f"table:{table}", "item", method="ros")
    spark.sql(EDITS["more rows"].format(table))
    assert counts_or_failure(lambda: sorted(row.freq for row in model.freqItemsets.collect())) in (
        None,
        [7, 7, 9],
    )
    assert counts_or_failure(balanced.count) in (None, 18)
