"""One log, written by Spark, pandas, Polars and DuckDB with all that each offers beside it."""

import uuid
from datetime import date, time, timedelta
from decimal import Decimal
from unittest.mock import Mock

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyspark
import pytest
import xlwt

import rulesift
from rulesift.ml import FPGrowth
from rulesift.reading.sources import frames, local_parquet

# Spark 3.5 cannot open a file that has half floats.
SMALL_FLOAT = "float32" if pyspark.__version__ < "4" else "float16"
WRITES_UUIDS = hasattr(pa, "uuid")
LINES = {"basket": "order_id", "item": "item"}


def make_lines(n_baskets=60):
    chance = np.random.default_rng(24)
    order = np.arange(n_baskets).repeat(chance.integers(1, 6, n_baskets))
    moments = pd.Timestamp("2024-02-27") + pd.to_timedelta(chance.integers(0, 6 * 86_400, n_baskets), "s")
    return pd.DataFrame(
        {
            "order_id": order,
            "item": chance.choice(["tea", "milk", "茶", "jam", "007", "7", "bread"], len(order)),
            "customer_id": [f"c{each}" for each in chance.integers(0, 15, n_baskets)[order]],
            "timestamp": moments[order].astype("datetime64[us]"),
            "quantity": chance.integers(1, 4, len(order)),
            "price": chance.integers(50, 900, len(order)) / 100,
        }
    )


LOG = make_lines()
EXPECTED = (
    sorted(sorted(set(items)) for _, items in LOG.groupby("order_id")["item"]),
    f"{LOG.timestamp.min():%Y-%m-%d} to {LOG.timestamp.max():%Y-%m-%d}",
    LOG.customer_id.nunique(),
    round((LOG.quantity * LOG.price).sum(), 2),
)

SPARKS_TYPES = [
    *(f"cast(1 as {kind})" for kind in ("byte", "short", "int", "float", "decimal(5, 2)", "decimal(30, 2)")),
    *("true", "X'ff00'", "date'0001-01-01'", "timestamp'9999-12-31'", "timestamp_ntz'2024-01-01'"),
    *("interval 1 day", "interval 1 year", "array(now())", "map('a', 1)", "named_struct('at', now())"),
]
DUCKDBS_TYPES = [
    *(f"1::{kind}" for kind in ("utinyint", "uinteger", "ubigint", "hugeint", "float", "decimal(30, 2)")),
    *(f"'2024-01-01'::{kind}" for kind in ("date", "timestamp_s", "timestamp_ns", "timestamptz")),
    *(
        "uuid()",
        "[uuid()]",
        "interval 1 day",
        "time '10:00'",
        "[time '10:00']",
        "'\\xFF'::blob",
        "'{}'::json",
    ),
    *(
        "'a'::enum('a')",
        "'101'::bit",
        "map {'a': 1}",
        "{'at': now()::timestamp_ns}",
        "union_value(a := 1)",
        "null",
    ),
]


def beside(columns):
    return {f"other {at}": cells for at, cells in enumerate(columns)}


def with_pandas_types():
    n = len(LOG)
    counts = pd.Series(np.arange(n))
    typed = [
        counts.astype(kind) for kind in ("uint8", "uint64", SMALL_FLOAT, "Int32", "bool", "timedelta64[ns]")
    ]
    objects = [Decimal("1.5"), b"\xff", date(1, 1, 1), time(10), [1, 2], {"a": 1}, None]
    objects += [uuid.UUID(int=7)] if WRITES_UUIDS else []
    times = [
        LOG.timestamp.dt.to_period("M"),
        LOG.timestamp.astype("datetime64[ns]").dt.tz_localize("Asia/Tokyo"),
    ]
    ranges = pd.arrays.IntervalArray.from_breaks(range(n + 1))
    return LOG.assign(**beside([*typed, *([each] * n for each in objects), *times, ranges]))


def with_polars_types():
    kinds = [
        pl.UInt64,
        pl.Int128,
        pl.Float32,
        pl.Decimal(30, 2),
        pl.Date,
        pl.Time,
        pl.Duration("ns"),
        pl.Boolean,
    ]
    kinds += [pl.Datetime("ns", "Asia/Tokyo"), pl.Datetime("ms")]
    columns = [pl.lit(1).cast(kind) for kind in kinds]
    columns += [pl.lit("a").cast(kind) for kind in (pl.Categorical, pl.Enum(["a"]), pl.Binary)]
    columns += [pl.lit(None), pl.lit([1, 2]).list.to_array(2), pl.struct(big=pl.lit(1).cast(pl.Int128))]
    return pl.from_pandas(LOG).with_columns(**beside(columns))


def in_duckdb():
    others = ", ".join(f'{cells} as "{name}"' for name, cells in beside(DUCKDBS_TYPES).items())
    connection = duckdb.connect()
    connection.register("log", pa.Table.from_pandas(LOG))
    return connection, f"select *, {others} from log"


def in_spark(spark):
    others = (f"{cells} as `{name}`" for name, cells in beside(SPARKS_TYPES).items())
    frame = spark.createDataFrame(LOG.astype({"timestamp": str}).to_dict("records"))
    return frame.withColumn("timestamp", frame["timestamp"].cast("timestamp")).selectExpr("*", *others)


def by_spark(settings=(), **options):
    def save(spark, set_conf, path):
        set_conf(dict(settings))
        in_spark(spark).write.options(**options).parquet(path)

    return save


def by_pandas(**options):
    return lambda _spark, _set_conf, path: with_pandas_types().to_parquet(path, row_group_size=70, **options)


def by_polars(**options):
    return lambda _spark, _set_conf, path: with_polars_types().write_parquet(
        path, row_group_size=70, **options
    )


def by_duckdb(options, columns="*"):
    def save(_spark, _set_conf, path):
        connection, query = in_duckdb()
        connection.execute(f"copy (select {columns} from ({query})) to '{path}' (format parquet, {options})")

    return save


ANY_YEAR = {f"spark.sql.parquet.{kind}RebaseModeInWrite": "CORRECTED" for kind in ("datetime", "int96")}
ENCODINGS = {"item": "DELTA_BYTE_ARRAY", "customer_id": "DELTA_LENGTH_BYTE_ARRAY"}
ENCODINGS |= {"order_id": "DELTA_BINARY_PACKED", "price": "BYTE_STREAM_SPLIT"}
WRITERS = {
    "Spark": by_spark(ANY_YEAR),
    "Spark, v2": by_spark(
        ANY_YEAR | {"spark.sql.parquet.outputTimestampType": "TIMESTAMP_MILLIS"},
        **{"parquet.writer.version": "v2", "parquet.enable.dictionary": "false", "compression": "lz4"},
    ),
    "Spark, legacy": by_spark(
        dict.fromkeys(ANY_YEAR, "LEGACY") | {"spark.sql.parquet.writeLegacyFormat": "true"},
        compression="gzip",
    ),
    "pandas": by_pandas(),
    "pandas, v2": by_pandas(
        data_page_version="2.0", use_dictionary=False, column_encoding=ENCODINGS, compression="zstd"
    ),
    "pandas, INT96": by_pandas(use_deprecated_int96_timestamps=True, compression="lz4"),
    "Polars": by_polars(),
    "Polars, partitioned": by_polars(partition_by="customer_id", compression="uncompressed"),
    "DuckDB": by_duckdb("compression snappy"),
    "DuckDB, v2": by_duckdb("parquet_version v2, dictionary_size_limit 0, compression zstd", ", ".join(LOG)),
}


def what_is_read(source):
    mined = rulesift.mine(source, **LINES, min_count=100, no_rules=True)
    baskets = sorted(sorted(row["items"]) for row in mined.baskets.to_frame().collect())
    money = sum(row.value for row in mined.items.collect())
    mined.release()
    record = mined.record["input"]
    return baskets, record["period"], record["counts"]["customers"], round(money, 2)


@pytest.mark.slow
@pytest.mark.parametrize("writer", WRITERS)
def test_every_writers_file_gives_the_same_log(spark, set_conf, either_reader, tmp_path, monkeypatch, writer):
    if spark.version < "4" and either_reader == "by Spark" and writer.startswith(("DuckDB", "pandas, v2")):
        pytest.skip("Spark 3.5 cannot read the newer encodings.")
    set_conf({"spark.sql.session.timeZone": "America/Los_Angeles"})
    WRITERS[writer](spark, set_conf, path := str(tmp_path / "log.parquet"))
    # An attempt that Arrow gave up, or never made, ends in Spark's scan.
    scans = Mock(wraps=frames.in_one_state)
    monkeypatch.setattr(frames, "in_one_state", scans)
    assert what_is_read(path) == EXPECTED
    assert scans.called == (either_reader == "by Spark" or writer == "Spark, legacy")


def untypable():
    """What no file could hold."""
    n = len(LOG)
    columns = [pd.cut(LOG.price, 3), [1j] * n, [2**70] * n, [object()] * n, [1, "a", [2]] * n, [{1: 2}] * n]
    return with_pandas_types().assign(**{f"odd {at}": cells[:n] for at, cells in enumerate(columns)})


FRAMES = {
    "pandas": lambda _: untypable(),
    "Polars": lambda _: with_polars_types().with_columns(
        odd=pl.Series([object()] * len(LOG), dtype=pl.Object)
    ),
    "Arrow": lambda _: duckdb.DuckDBPyConnection.sql(*in_duckdb()).to_arrow_table(),
    "Spark": in_spark,
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_librarys_frame_gives_the_same_log(spark, kind):
    frame = FRAMES[kind](spark)
    assert what_is_read(frame) == EXPECTED
    assert rulesift.read_table(spark, frame).count() == len(LOG)


def test_a_column_that_no_job_needs_is_not_converted(spark):
    class Unprintable:
        def __str__(self):
            raise AssertionError("It was converted.")

    many = pd.concat([LOG] * 10, ignore_index=True)
    many["note"] = pd.Series(["fine"] * (len(many) - 1) + [Unprintable()], dtype=object)
    assert rulesift.inspect(many, **LINES, where="quantity > 0").n == len(EXPECTED[0])


def test_what_spark_has_no_type_for_is_its_text(spark):
    frame = pd.DataFrame(
        {
            "band": pd.cut([5], [0, 10]),
            "month": pd.period_range("2024-03", periods=1, freq="M"),
            "id": [uuid.UUID(int=7)],
            "span": [timedelta(days=1)],
        }
    )
    assert tuple(rulesift.read_table(spark, frame).first()) == (
        "(0, 10]",
        "2024-03",
        str(uuid.UUID(int=7)),
        timedelta(days=1),
    )


@pytest.mark.parametrize("kind", ["binary", "UUID"])
@pytest.mark.parametrize("is_file", [False, True])
def test_keys_and_customers_may_be_bytes_or_uuids(spark, tmp_path, kind, is_file):
    if kind == "UUID" and is_file and not WRITES_UUIDS:
        pytest.skip("This PyArrow cannot write UUIDs.")

    def ids(cells):
        made = [uuid.uuid5(uuid.NAMESPACE_OID, str(each)) for each in cells]
        return made if kind == "UUID" else [each.bytes for each in made]

    source = frame = LOG.assign(order_id=ids(LOG.order_id), customer_id=ids(LOG.customer_id))
    if is_file:
        frame.to_parquet(source := tmp_path / "log.parquet")
    assert what_is_read(source) == EXPECTED
    keys = sorted(row.order_id for row in rulesift.read_baskets(spark, source, **LINES).collect())
    assert keys == sorted(set(map(str, frame.order_id) if kind == "UUID" else frame.order_id))


def test_an_unused_column_may_change_its_type_between_files(spark, either_reader, tmp_path):
    for at, note in enumerate([1.5, "text"]):
        LOG[LOG.order_id % 2 == at].assign(note=note).astype({"price": str}).to_parquet(
            tmp_path / f"{at}.parquet"
        )
    assert what_is_read(tmp_path) == EXPECTED


def test_the_drop_in_reads_delta_encoded_arrays(spark, tmp_path):
    baskets = spark.createDataFrame([(items,) for items in EXPECTED[0]], "items array<string>")
    options = {"parquet.writer.version": "v2", "parquet.enable.dictionary": "false"}
    baskets.write.options(**options).parquet(path := str(tmp_path / "baskets"))
    model = FPGrowth(minSupport=0.01).fit(spark.read.parquet(path))
    assert model.freqItemsets.where("items = array('tea')").first().freq == sum(
        "tea" in each for each in EXPECTED[0]
    )


def test_a_file_on_which_arrow_fails_is_left_to_spark(spark, tmp_path, monkeypatch):
    pq.write_table(pa.Table.from_pandas(LOG), tmp_path / "log.parquet")
    # The tasks then find that the file is not the one whose footer the driver read.
    monkeypatch.setattr(local_parquet, "_version", lambda path, footer: (0, 0))
    assert what_is_read(tmp_path) == EXPECTED


def test_a_workbook_of_the_old_format_is_read(spark, tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("orders")
    for at, row in enumerate([list(LOG), *LOG.astype({"timestamp": str}).to_numpy().tolist()]):
        for place, cell in enumerate(row):
            sheet.write(at, place, cell)
    book.save(tmp_path / "log.xls")
    assert what_is_read(tmp_path / "log.xls") == EXPECTED
