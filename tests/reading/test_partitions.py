"""Folders called name=value."""

import pandas as pd
import pytest

import rulesift

LINES = {"basket": "order", "item": "item"}
DAYS = ["2024-03-01", "2024-03-02", "2024-03-03"]
WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path),
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def save(folder, names, kind="parquet", **columns):
    """Each folder has a basket numbered 1, with an item of its own."""
    for at, name in enumerate(names):
        (folder / name).mkdir(parents=True)
        WRITERS[kind](
            pd.DataFrame({"order": [1], "item": ["abc"[at]], **columns}), folder / name / f"part.{kind}"
        )
    return folder


@pytest.mark.parametrize("kind", WRITERS)
def test_a_folder_above_the_input_is_no_partition(read, tmp_path, kind):
    orders = save(tmp_path / "dt=2024-03-03/orders", [f"dt={day}" for day in DAYS], kind)
    assert read(orders, basket=["order", "dt"], item="item")[0] == [["a"], ["b"], ["c"]]
    assert read(orders, **LINES, time="dt", until=DAYS[0])[0] == [["a"]]


def test_nor_is_it_for_a_callers_frame(spark, read, tmp_path):
    orders = save(tmp_path / "dt=2024-03-03/orders", [f"dt={day}" for day in DAYS])
    assert read(spark.read.parquet(str(orders)), basket=["order", "dt"], item="item")[0] == [
        ["a"],
        ["b"],
        ["c"],
    ]


def test_nor_does_it_stand_for_a_column_of_the_files(read, either_reader, tmp_path):
    orders = save(tmp_path / "dt=2020-01-01/orders", ["shop=1"], dt=[DAYS[0]])
    assert read(orders, **LINES, time="dt", since=DAYS[0])[0] == [["a"]]


@pytest.mark.parametrize("kind", WRITERS)
def test_values_stay_as_they_are_written(spark, read, tmp_path, kind):
    orders = save(tmp_path, ["store=007", "store=7", "store=7.0d"], kind)
    assert read(orders, basket=["order", "store"], item="item")[1]["counts"]["stores"] == 3
    assert sorted(row.store for row in rulesift.read_table(spark, orders).collect()) == ["007", "7", "7.0d"]


def test_padded_numbers_are_still_compared_as_numbers(read, either_reader, tmp_path):
    orders = save(tmp_path, ["month=01", "month=02", "month=10"])
    assert read(orders, **LINES, where="month > 1")[0] == [["b", "c"]]
    assert read(orders, **LINES, where="month = '02'")[0] == [["b"]]


def test_a_catalog_says_which_day_a_folder_holds(spark, read, tmp_path):
    save(tmp_path, ["dt=20240301", "dt=20240302"])
    spark.sql("create table moved (`order` long, item string, dt string) using parquet partitioned by (dt)")
    for day in DAYS[:2]:
        spark.sql(
            f"alter table moved add partition (dt = '{day}') location '{tmp_path}/dt={day.replace('-', '')}'"
        )
    assert read("table:moved", **LINES, time="dt", since=DAYS[1])[0] == [["b"]]
    spark.sql("drop table moved")
