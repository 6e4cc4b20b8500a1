"""The rules and the shortlist as tables of the session's catalog."""

import json
from pathlib import Path
from uuid import uuid4

import pandas as pd
import pytest

import rulesift
from rulesift.errors import InputError
from rulesift.results.catalog import require_lasting_catalog

LOG = [Path(__file__).parents[2] / "examples/orders.csv", "--basket", "order_id", "--item", "product"]
LOG += ["--max-length", 2, "--min-count", 40]


@pytest.fixture
def shop(spark):
    name = f"shop_{uuid4().hex}"
    spark.sql(f"create database {name}")
    yield name
    spark.sql(f"drop database {name} cascade")


@pytest.mark.slow
def test_the_tables_hold_what_the_folder_holds_and_are_replaced_on_request(
    spark, shop, rulesift_cli, tmp_path
):
    tables = ["--rules-table", f"{shop}.rules", "--shortlist-table", f"{shop}.best"]
    code, _, errors = rulesift_cli("run", *LOG, *tables, "--out", tmp_path / "out")
    assert code == 0, errors
    rules, shortlist = pd.read_parquet(tmp_path / "out/rules"), pd.read_csv(tmp_path / "out/shortlist.csv")
    assert len(rules) > len(shortlist) > 2
    pd.testing.assert_frame_equal(
        spark.table(f"{shop}.rules").toPandas().sort_values("rule_id", ignore_index=True),
        rules.sort_values("rule_id", ignore_index=True),
    )
    best = spark.table(f"{shop}.best").orderBy("rank").toPandas()
    assert list(best.columns) == list(shortlist.columns)
    assert list(map(list, best.antecedent)) == list(map(json.loads, shortlist.antecedent))

    fewer = rulesift.sift(tmp_path / "out", top=2)
    with pytest.raises(InputError, match="Add --overwrite"):
        fewer.save_tables(shortlist=f"{shop}.best")
    with pytest.raises(InputError, match="has no rules"):
        fewer.save_tables(rules=f"{shop}.rules", overwrite=True)
    fewer.save_tables(shortlist=f"{shop}.best", overwrite=True)
    assert spark.table(f"{shop}.best").count() == 2
    rulesift.open(tmp_path / "out").save_tables(
        rules=f"{shop}.copy", shortlist=f"{shop}.best", overwrite=True
    )
    assert [spark.table(f"{shop}.{name}").count() for name in ("copy", "best")] == [
        len(rules),
        len(shortlist),
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("{}.orders", "rulesift did not write it"),
        ("{}_typo.rules", "no database"),
        ("{}.my rules", "cannot be looked up"),
    ],
)
def test_a_wrong_table_is_refused_before_any_work(spark, shop, rulesift_cli, tmp_path, table, message):
    spark.sql(f"create table {shop}.orders using parquet as select 'r1' as rule_id")
    flags = ["--rules-table", table.format(shop), "--overwrite", "--out", tmp_path / "out"]
    code, _, errors = rulesift_cli("mine", *LOG, *flags)
    assert code == 2 and message in errors and "Reading" not in errors
    assert spark.table(f"{shop}.orders").first().rule_id == "r1"
    assert list(tmp_path.iterdir()) == []


def test_a_catalog_that_ends_with_the_job_is_refused(spark):
    if not hasattr(spark, "_jvm"):
        pytest.skip("a Spark Connect server outlives the job")
    with pytest.raises(InputError, match="catalogImplementation=hive"):
        require_lasting_catalog(spark, "default.rules")
    with_a_lake = spark.newSession()
    with_a_lake.conf.set("spark.sql.catalog.lake", "org.apache.iceberg.spark.SparkCatalog")
    require_lasting_catalog(with_a_lake, "lake.shop.rules")
