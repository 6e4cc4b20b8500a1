"""A time counts as what the shop's clock showed, however it is stored."""

import pandas as pd
import polars as pl
import pytest

import rulesift

LINES = {"basket": "order", "item": "item"}
# In UTC, and in the Americas, the first is still in February. East of Japan, the last is in April.
CLOCKS = ["2024-03-01 00:30:00", "2024-03-15 12:00:00", "2024-03-31 23:30:00"]
MARCH = "2024-03-01 to 2024-03-31"
NAIVE = pd.DataFrame({"order": [1, 2, 3], "item": ["a", "b", "c"], "date": pd.to_datetime(CLOCKS)})


def in_zone(zone, unit="us"):
    return NAIVE.assign(date=NAIVE.date.astype(f"datetime64[{unit}]").dt.tz_localize(zone))


def assert_in_march(read, source, **options):
    assert read(source, **LINES, **options)[1]["period"] == MARCH
    assert read(source, **LINES, **options, time="date", until="2024-03-01")[0] == [["a"]]
    assert read(source, **LINES, **options, time="date", since="2024-03-31 23:00")[0] == [["c"]]


@pytest.fixture
def elsewhere(set_conf):
    set_conf({"spark.sql.session.timeZone": "America/Los_Angeles"})


@pytest.mark.slow
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "UTC", "-03:30", None])
def test_a_frame_and_its_csv_agree(read, elsewhere, tmp_path, zone):
    frame = in_zone(zone)
    frame.to_csv(tmp_path / "log.csv", index=False)
    for source in (frame, tmp_path / "log.csv"):
        assert_in_march(read, source)
        assert read(source, **LINES, where="date >= '2024-03-01' and date < '2024-03-02'")[0] == [["a"]]


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["us", "ns"])
def test_parquet_is_read_in_the_zone_that_it_states(read, elsewhere, either_reader, tmp_path, unit):
    in_zone("Asia/Tokyo", unit).to_parquet(tmp_path / "log.parquet")
    assert_in_march(read, tmp_path)
    assert read(tmp_path, **LINES, where="day(date) = 1")[0] == [["a"]]


def test_the_zone_is_found_beside_a_type_that_arrow_lacks(read, elsewhere, either_reader, tmp_path):
    frame = pl.from_pandas(in_zone("Asia/Tokyo")).with_columns(big=pl.lit(1).cast(pl.Int128))
    frame.write_parquet(tmp_path / "log.parquet")
    assert_in_march(read, tmp_path)


def test_each_file_has_its_own_zone(read, elsewhere, either_reader, tmp_path):
    in_zone("Asia/Tokyo")[:2].to_parquet(tmp_path / "far east.parquet")
    in_zone("Pacific/Honolulu")[2:].to_parquet(tmp_path / "far west.parquet")
    assert_in_march(read, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("zone", ["GMT+8", "PST", "Asia/Kolkata"])
def test_an_instant_with_no_zone_is_read_in_the_sessions(
    spark, read, set_conf, either_reader, tmp_path, zone
):
    set_conf({"spark.sql.session.timeZone": zone})
    rows = spark.createDataFrame(
        zip([1, 2, 3], "abc", CLOCKS, strict=True), "order int, item string, date string"
    )
    rows.withColumn("date", rows.date.cast("timestamp")).write.parquet(path := str(tmp_path / "log"))
    assert_in_march(read, path)
    assert read(spark.read.parquet(path), **LINES)[1]["period"] == MARCH


@pytest.mark.parametrize(
    ("pattern", "zones"), [("%z", ["+0900", "Z", "-05:00"]), (" %Z", [" JST", " UTC", " EST"])]
)
def test_a_pattern_with_a_zone_keeps_the_clock(read, pattern, zones):
    frame = NAIVE.assign(date=[clock + zone for clock, zone in zip(CLOCKS, zones, strict=True)])
    assert_in_march(read, frame, time_format=f"%Y-%m-%d %H:%M:%S{pattern}")


def test_a_joined_table_and_a_key_keep_the_clock(spark, read, elsewhere):
    frame = in_zone("Asia/Tokyo")
    assert_in_march(read, frame[["order", "item"]], join=frame[["order", "date"]])
    assert read(frame, basket=["order", "date"], item="item")[1]["period"] == MARCH
    keyed = rulesift.read_baskets(spark, frame, basket="date", item="item").selectExpr("unix_seconds(date)")
    assert sorted(row[0] for row in keyed.collect()) == [each.timestamp() for each in frame.date]
