from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rulesift.errors import InputError

LINES = {"basket": "order", "item": "item", "time": "day"}


def test_a_window_on_timestamps_counts_what_it_leaves_out(read, tmp_path):
    moments = [
        datetime(2024, 1, 31, 23, 59),
        datetime(2024, 2, 1),
        datetime(2024, 2, 7, 23, 59),
        datetime(2024, 2, 8),
    ]
    pq.write_table(
        pa.table({"order": range(5), "item": list("abcde"), "day": [*moments, None]}),
        tmp_path / "log.parquet",
    )
    found, record = read(tmp_path / "log.parquet", last="7d", as_of=date(2024, 2, 7), **LINES)
    assert (found, record["rows_left_out"]) == ([["b"], ["c"]], {"no_time": 1, "window": 2})


def test_dates_are_day_first_if_any_row_shows_it_and_are_refused_if_none_does(read, write):
    unclear = "order,item,day\n" + "1,a,02/01/2024\n" * 1200 + "2,b,01/02/2024\n"
    assert read(write("log.csv", unclear + "3,c,13/01/2024\n"), since="2024-02-01", **LINES)[0] == [["b"]]
    with pytest.raises(InputError, match="'02/01/2024', which could be day-first or month-first"):
        read(write("log.csv", unclear), since="2024-02-01", **LINES)
    assert read(write("log.csv", unclear), since="2024-02-01", time_format="month-first", **LINES)[0] == [
        ["a"]
    ]


@pytest.mark.parametrize(("extension", "spelling"), [("parquet", "2024-01-0{}"), ("csv", "2024010{}")])
def test_partitions_outside_the_window_are_never_opened(read, write, tmp_path, extension, spelling):
    for day in (2, 3):
        path = write(f"day={spelling.format(day)}/part.{extension}", f"order,item\n{day},item {day}\n")
        if extension == "parquet":
            pq.write_table(pa.table({"order": [day], "item": [f"item {day}"]}), path)
    write(f"day={spelling.format(1)}/part.{extension}", 'damaged,"beyond repair\n' * 10)
    found, record = read(tmp_path, since="2024-01-02", **LINES)
    assert (found, record["rows"], record["files_outside_window"]) == ([["item 2"], ["item 3"]], 2, 1)
    assert read(tmp_path / "day=*", since="2024-01-03", **LINES | {"basket": "day"})[0] == [["item 3"]]
    with pytest.raises(InputError, match="No partition lies in the window"):
        read(tmp_path, since="2025-01-01", **LINES)


def test_a_catalog_table_and_json_lines_are_pruned_too(spark, read, write, tmp_path):
    for day in (1, 2):
        write(f"day=2024-01-0{day}/part.jsonl", '{"order": 1, "item": "tea"}' if day == 2 else "damaged")
    assert read(tmp_path, since="2024-01-02", **LINES)[0] == [["tea"]]
    columns = "(`order` int, item string, day string)"
    spark.sql(f"create table daily_log {columns} using json partitioned by (day) location '{tmp_path}'")
    try:
        spark.catalog.recoverPartitions("daily_log")
        found, record = read("table:daily_log", since="2024-01-02", **LINES)
    finally:
        spark.sql("drop table daily_log")
    assert (found, record["files_outside_window"]) == ([["tea"]], 1)
