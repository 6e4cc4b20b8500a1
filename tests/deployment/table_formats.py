"""Real Delta, Iceberg and Hudi tables, in a Spark that has their connectors.

Run this file alone, on a PySpark that they support:
    scripts/test-spark35 --all tests/deployment/table_formats.py
    scripts/test-spark41 --all tests/deployment/table_formats.py
"""

import os
import random
import sys
from collections import Counter
from itertools import permutations

import pandas as pd
import pyspark
import pytest
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import rulesift
from bed.spark_settings import table_format_settings
from rulesift.errors import InputError

MINING = {"basket": "basket", "item": "product", "min_count": 3, "min_confidence": 0, "max_length": 2}
DAYS = ["2024-03-01", "2024-03-02", "2024-03-03"]
IS_DELETED = "product = 'recalled' or basket % 7 = 0"


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    return tmp_path_factory.mktemp("lake")


@pytest.fixture(scope="module")
def spark(lake):
    if not (settings := table_format_settings(lake / "iceberg")):
        pytest.skip("tests/bed/pom.xml has no connectors for this PySpark")
    assert SparkSession.getActiveSession() is None, "run this file alone"
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings |= {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": "2g",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(lake / "warehouse"),
        "spark.databricks.delta.snapshotPartitions": "2",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="module")
def lines():
    chance = random.Random(7)
    products = ["tea", "milk", "bread", "jam", "eggs", "cofee", "recalled"]
    rows = [(basket, each, DAYS[basket % 3]) for basket in range(300) for each in chance.sample(products, 3)]
    return pd.DataFrame(rows, columns=["basket", "product", "day"])


@pytest.fixture(scope="module")
def export(lines):
    """What the tables hold after their rows are deleted and updated, worked out without them."""
    return lines[(lines["product"] != "recalled") & (lines.basket % 7 != 0)].replace("cofee", "coffee")


def edited(spark, lines, name, using):
    spark.createDataFrame(lines).createOrReplaceTempView("lines")
    spark.sql(f"create table {name} {using} as select * from lines")
    spark.sql(f"delete from {name} where {IS_DELETED}")
    spark.sql(f"update {name} set product = 'coffee' where product = 'cofee'")
    return f"table:{name}"


@pytest.fixture(scope="module")
def tables(spark, lake, lines):
    """Each table's name, its folder, and the folder of its partitions."""
    delta = "using delta partitioned by (day) tblproperties ('delta.enableDeletionVectors' = '{}')"
    iceberg = "using iceberg partitioned by (day) tblproperties ('write.delete.mode' = 'merge-on-read')"
    return {
        "Delta": (edited(spark, lines, "orders", delta.format("false")), *[lake / "warehouse/orders"] * 2),
        "Delta with deletion vectors": (
            edited(spark, lines, "marked", delta.format("true")),
            *[lake / "warehouse/marked"] * 2,
        ),
        "Iceberg": (
            edited(spark, lines, "lake.shop.orders", iceberg),
            lake / "iceberg/shop/orders",
            lake / "iceberg/shop/orders/data",
        ),
    }


def counted_by_hand(lines):
    baskets = [set(products) for _, products in lines.groupby("basket")["product"]]
    singles = Counter(product for basket in baskets for product in basket)
    pairs = Counter(pair for basket in baskets for pair in permutations(basket, 2))
    return {pair: (len(baskets), singles[pair[0]], count) for pair, count in pairs.items() if count >= 3}


def counts_of(mined):
    rules = mined.rules.select("antecedent", "consequent", "n", "n_antecedent", "n_both").collect()
    mined.release()
    return {(*rule[0], *rule[1]): tuple(rule[2:]) for rule in rules}


def mined_from(source, **options):
    return counts_of(rulesift.mine(source, **MINING, measures="lift", **options))


KINDS = ["Delta", "Delta with deletion vectors", "Iceberg"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_table_gives_the_rules_of_a_clean_export(tables, export, kind):
    name, folder, partitions = tables[kind]
    expected = counted_by_hand(export)
    assert mined_from(export) == expected
    for source in (name, folder, f"{partitions}/*/*.parquet"):
        assert mined_from(source) == expected, source


@pytest.mark.parametrize("kind", KINDS)
def test_a_partition_a_glob_and_a_window_give_their_part_of_it(tables, export, kind):
    name, _, partitions = tables[kind]
    assert mined_from(partitions / f"day={DAYS[0]}") == counted_by_hand(export[export.day == DAYS[0]])
    later = counted_by_hand(export[export.day != DAYS[0]])
    assert mined_from(f"{partitions}/day=2024-03-0[23]") == later
    assert mined_from(name, time="day", since=DAYS[1]) == later
    with pytest.raises(InputError, match="is a part of"):
        mined_from(next(partitions.glob("day=*/*.parquet")))


def test_tables_on_hdfs_are_read_through_their_connectors(spark, hdfs, lines, export):
    spark.conf.set("spark.sql.catalog.far", "org.apache.iceberg.spark.SparkCatalog")
    spark.conf.set("spark.sql.catalog.far.type", "hadoop")
    spark.conf.set("spark.sql.catalog.far.warehouse", f"{hdfs.url}/iceberg")
    edited(spark, lines, "far.shop.orders", "using iceberg")
    edited(spark, lines, f"delta.`{hdfs.url}/delta`", "using delta partitioned by (day)")
    assert mined_from(f"{hdfs.url}/iceberg/shop/orders") == counted_by_hand(export)
    assert mined_from(f"{hdfs.url}/delta/day={DAYS[0]}") == counted_by_hand(export[export.day == DAYS[0]])


@pytest.mark.parametrize("using", ["delta", "iceberg"])
def test_a_condition_may_use_a_column_that_was_added_later(spark, lines, using):
    name = "lake.shop.widened" if using == "iceberg" else "widened"
    spark.createDataFrame(lines).write.saveAsTable(name, using)
    spark.sql(f"alter table {name} add column channel string")
    spark.sql(f"insert into {name} select basket + 1000, product, day, 'web' from {name}")
    for source in (f"table:{name}", spark.table(name)):
        assert mined_from(source, where="channel = 'web'") == counted_by_hand(lines)


@pytest.mark.skipif(pyspark.__version__ >= "4", reason="tests/bed/pom.xml has Hudi only for Spark 3.5")
def test_a_hudi_table_gives_the_rules_of_a_clean_export(spark, lake, lines, export):
    folder = str(lake / "hudi")
    keyed = spark.createDataFrame(lines.assign(line=lines.index))
    fixed = keyed.where("product = 'cofee'").withColumn("product", F.lit("coffee"))
    for operation, rows in [("insert", keyed), ("upsert", fixed), ("delete", keyed.where(IS_DELETED))]:
        options = {
            "hoodie.table.name": "hudi_orders",
            "hoodie.datasource.write.recordkey.field": "line",
            "hoodie.datasource.write.precombine.field": "line",
            "hoodie.datasource.write.operation": operation,
            "hoodie.embed.timeline.server": "false",
        }
        rows.write.save(folder, "hudi", "append", **options)
    assert mined_from(folder) == counted_by_hand(export)


def test_a_delta_table_that_grows_is_read_at_one_version_where_caching_is_refused(spark, lines, monkeypatch):
    spark.createDataFrame(lines).write.saveAsTable("growing", "delta")
    monkeypatch.setattr(type(spark.range(0)), "persist", lambda frame, *_: frame.select("no such column"))
    monkeypatch.setattr("rulesift.engine.materialise._can_cache", {})
    mined = rulesift.mine("table:growing", **MINING)
    spark.sql("insert into growing select basket + 1000, product, day from growing")
    assert counts_of(mined) == counted_by_hand(lines)
    assert mined.record["input"]["version"] == 0


@pytest.mark.parametrize("name", ["default.rules", "lake.shop.rules"])
def test_rules_replace_those_in_a_delta_or_an_iceberg_table(spark, tables, export, name):
    spark.conf.set("spark.sql.sources.default", "parquet" if name.startswith("lake") else "delta")
    for measure in ("lift", "jaccard"):
        mined = rulesift.mine(export, **MINING, measures=measure)
        mined.save_tables(rules=name, overwrite=True)
    spark.conf.unset("spark.sql.sources.default")
    stored = spark.table(name)
    assert (stored.count(), stored.columns[-1]) == (len(counted_by_hand(export)), "jaccard")
    assert (
        spark.sql(f"select * from {name}.history" if "lake" in name else f"describe history {name}").count()
        == 2
    )
    with pytest.raises(InputError, match="rulesift did not write it"):
        mined.save_tables(rules=name.replace("rules", "orders"), overwrite=True)
