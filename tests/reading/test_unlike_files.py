"""Folders whose files differ. No row may vanish."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rulesift.errors import InputError

LINES = {"basket": "order", "item": "item"}


@pytest.fixture
def save(tmp_path):
    def save_table(name, **columns):
        path, table = tmp_path / name, pd.DataFrame(columns)
        path.parent.mkdir(exist_ok=True)
        if name.endswith(".csv"):
            table.to_csv(path, index=False)
        elif name.endswith(".jsonl"):
            table.to_json(path, orient="records", lines=True)
        else:
            pq.write_table(pa.Table.from_pandas(table), path)

    return save_table


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "frame"])
def test_a_column_that_was_renamed_between_files_is_an_error(spark, read, save, tmp_path, kind):
    extension = kind.replace("frame", "parquet")
    save(f"a.{extension}", order=[1, 2], sku=["tea", "jam"])
    save(f"b.{extension}", order=[3], item=["figs"])
    source = (
        spark.read.schema("order long, item string").parquet(str(tmp_path)) if kind == "frame" else tmp_path
    )
    with pytest.raises(InputError, match=rf"a\.{extension} has no column 'item', so its 2 rows.*order, sku"):
        read(source, **LINES)


def test_a_file_whose_items_are_all_empty_is_no_error(read, save, tmp_path):
    save("a.parquet", order=[1], item=pd.array([None], "string"))
    save("b.parquet", order=[3], item=["figs"])
    assert read(tmp_path, **LINES)[0] == [["figs"]]


@pytest.mark.parametrize("extension", ["parquet", "csv"])
@pytest.mark.parametrize("lacking", ["a", "z"])
def test_a_file_without_the_quantity_holds_purchases(read, save, tmp_path, extension, lacking):
    save(f"{lacking}.{extension}", order=[1] * 9, item=["tea"] * 9)
    save(f"m.{extension}", order=[2, 3], item=["jam", "figs"], qty=[1, -1])
    assert read(tmp_path, **LINES)[0] == [["jam"], ["tea"]]


def test_a_named_quantity_may_be_missing_but_a_condition_must_not_drop_whole_files(read, save, tmp_path):
    save("a.parquet", order=[1], item=["tea"])
    save("b.parquet", order=[2, 3], item=["jam", "figs"], n=[1, -1])
    assert read(tmp_path, quantity="n", **LINES)[0] == [["jam"], ["tea"]]
    with pytest.raises(InputError, match="OR n IS NULL"):
        read(tmp_path, where="n > 0", **LINES)
    assert read(tmp_path, where="n > 0 OR n IS NULL", **LINES)[0] == [["jam"], ["tea"]]


@pytest.mark.parametrize("stated", [None, "parquet"])
def test_hives_files_are_read_beside_sparks_and_notes_are_not(read, save, write, tmp_path, stated):
    save("day=1/000000_0", order=[1], item=["tea"])
    save("day=2/part-0.parquet", order=[2], item=["jam"])
    write("day=2/README", "About these files")
    assert read(tmp_path, format=stated, **LINES)[0] == [["jam"], ["tea"]]


def test_a_frame_is_read_as_spark_reads_it_whatever_else_lies_in_its_folder(spark, read, save, tmp_path):
    for name in ("day=1/a.parquet", "stray.parquet"):
        save(name, items=[["tea"], ["jam"]])
    pq.write_metadata(pq.read_schema(tmp_path / "stray.parquet"), tmp_path / "_metadata")
    frame = spark.read.parquet(str(tmp_path))
    assert read(frame)[0] == sorted(row.items for row in frame.collect())
    (tmp_path / "stray.parquet").unlink()
    for source in (tmp_path, spark.read.parquet(str(tmp_path))):
        assert read(source)[0] == [["jam"], ["tea"]]


def test_a_partition_column_has_its_role_on_the_fast_path(read, save, tmp_path):
    for day in ("2024-05-01", "2024-05-09"):
        save(f"date={day}/a.parquet", order=[1], item=["tea"])
    with pytest.raises(InputError, match="from 2024-05-01 to 2024-05-09"):
        read(tmp_path, **LINES)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_times_in_nanoseconds_are_read(read, save, tmp_path, zone):
    times = pd.to_datetime(["2024-05-01 12:00:00.123456789", "2024-05-03 12:00:00.000000001"]).tz_localize(
        zone
    )
    save("a.parquet", order=[1, 2], item=["tea", "jam"], at=times)
    assert read(tmp_path, **LINES)[0] == [["jam"], ["tea"]]
    assert read(tmp_path, time="at", since="2024-05-02", **LINES)[0] == [["jam"]]
