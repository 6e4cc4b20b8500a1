"""Arrow's reading of local Parquet gives what Spark's gives."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

import rulesift
from rulesift.errors import InputError, task_errors
from rulesift.ml import FPGrowth
from rulesift.reading.sources import local_parquet
from rulesift.reading.sources.local_parquet import LocalParquet

BASKETS = [["tea", " tea", None], None, ["茶", "milk"], [], ["milk", "tea"], ["jam"]]
CLEANED = [["jam"], ["milk", "tea"], ["milk", "茶"], ["tea"]]


@pytest.fixture
def save(tmp_path):
    def save_table(name="a b%20.parquet", **columns):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), tmp_path / name, row_group_size=2)
        return str(tmp_path / name)

    return save_table


@pytest.mark.parametrize("kind", [pa.list_(pa.string()), pa.large_list(pa.large_string())], ids=str)
def test_arrays_in_several_row_groups(spark, read, save, kind):
    path = save(**{"the.items": pa.array(BASKETS, kind), "other": range(6)})
    assert "the.items" in LocalParquet.behind(spark.read.parquet(path)).types
    baskets, record = read(path)
    assert (baskets, record["rows"]) == (CLEANED, 6)


def test_an_item_that_only_returns_hold_is_no_item(spark, save):
    items = pa.array(["tea", "jam", "tea", "milk"]).dictionary_encode()
    lines = spark.read.parquet(save(order=[1, 1, 2, 2], item=items, n=[1.0, -1.0, 2.0, 1.0]))
    mined = rulesift.mine(lines, basket="order", item="item", quantity="n", min_count=1, no_rules=True)
    assert (mined.summary.n_items, mined.summary.n_itemsets) == (2, 3)


def test_the_drop_in_counts_an_empty_basket_and_not_a_null_one(spark, save):
    model = FPGrowth(minSupport=0.4, minConfidence=0).fit(spark.read.parquet(save(items=BASKETS)))
    assert sorted(map(tuple, model.freqItemsets.collect())) == [(["milk"], 2), (["tea"], 2)]


def test_a_frame_that_is_more_than_a_choice_of_stored_rows_is_left_to_spark(spark, save, tmp_path):
    for day in (1, 2):
        save(f"day={day}/part.parquet", items=[["tea"], ["jam"]], other=[["x"], ["y"]], n=[1, 2])
    whole = spark.read.parquet(str(tmp_path))
    assert LocalParquet.behind(whole).types.keys() == {"items", "other", "n", "day"}
    assert LocalParquet.behind(whole.select("items", "day")).n_rows == 4
    changed = [
        whole.where("n = 1").withColumn("items", F.col("other")),
        whole.where("n = 1").limit(1),
        whole.where(F.udf(lambda n: n == 1, "boolean")("n")),
        whole.limit(1),
        whole.sample(0.5),
        whole.distinct(),
        whole.union(whole),
        whole.select(F.col("other").alias("items")),
        whole.toDF("other", "items", "n", "day"),
    ]
    assert [LocalParquet.behind(frame) for frame in changed] == [None] * len(changed)
    whole.cache()
    assert LocalParquet.behind(whole) is None and whole.storageLevel.useMemory
    whole.unpersist()


@pytest.mark.slow
@pytest.mark.parametrize(
    "condition", ["day = 2", "n % 7 < 3", "n > 140 and day = 1", "n < 66", "array_contains(items, 'jam')"]
)
def test_behind_a_filter_arrow_reads_the_rows_that_spark_keeps(spark, read, tmp_path, monkeypatch, condition):
    monkeypatch.setattr(local_parquet, "_BATCH_VALUES", 50)
    for day in (1, 2):
        (tmp_path / f"day={day}").mkdir()
        items = [[f"{day} {n}", "jam" if n % 3 else "tea"] for n in range(200)]
        pq.write_table(
            pa.table({"n": range(200), "items": items}), tmp_path / f"day={day}/a b%20.parquet", 61
        )
    frame = spark.read.parquet(str(tmp_path)).where(condition).select("items")
    expected = sorted(sorted(row["items"]) for row in frame.collect())
    assert LocalParquet.behind(frame).n_rows == len(expected)
    for source, options in ((frame, {}), (str(tmp_path), {"where": condition})):
        assert read(source, items="items", **options)[0] == expected


def test_a_file_that_is_replaced_is_not_read_by_the_old_choice_of_rows(spark, save):
    path = save(items=BASKETS, n=range(6))
    rows = LocalParquet.behind(spark.read.parquet(path).where("n > 0")).rows({"n": "n"}, "items")
    save(items=[["a long name"]] * 6, n=range(6))
    with pytest.raises(InputError, match="replaced after the job began"), task_errors():
        rows.frame().collect()


def test_a_damaged_page_names_its_file(read, save):
    path = Path(save("bad.parquet", items=BASKETS))
    content = path.read_bytes()
    path.write_bytes(content[:4] + b"\xff" * 40 + content[44:])
    with pytest.raises(InputError, match=r"bad\.parquet cannot be read"):
        read(path)
