"""Order lines into baskets, beside Spark's own reader and `collect_list`, in one warm session.

Spark's side only groups and discards the result. Ours also cleans, checks, counts and packs.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.parquet as pq
from miners import DATA
from pyarrow import csv
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from synthetic_logs import order_lines
from trials import Peaks, watched_memory

from rulesift.reading.baskets import load_baskets
from rulesift.reading.settings import InputSettings

RETAIL = DATA / "logs/online_retail"
# What Spark needs to read RFC 4180 with no quoted line breaks, and to notice an extra field.
STRICT_CSV = {"header": "true", "escape": '"', "mode": "FAILFAST"}
NOTE = 'A made-up note on the line, 7" wide, such as exports have'


def gigabyte_csv(work: Path) -> Path:
    path = work / "lines.csv"
    if not path.exists():
        files = sorted(order_lines(work, 13_000_000).glob("*.parquet"))
        schema = pa.schema({"order": pa.int64(), "item": pa.string(), "note": pa.string()})
        with csv.CSVWriter(path, schema) as writer:
            for lines in (pq.read_table(file, columns=["order", "item"]) for file in files):
                writer.write_table(lines.append_column("note", pa.repeat(NOTE, len(lines))))
    return path


def compare(spark: SparkSession, log: Path, columns: tuple[str, str], runs: int, with_peer: bool) -> None:
    basket, item = columns

    def ours() -> int:
        baskets = load_baskets(spark, str(log), InputSettings(basket=(basket,), item=item, no_guess=True))
        baskets.release()
        return baskets.n

    def sparks() -> int:
        lines: DataFrame = (
            spark.read.parquet(str(log))
            if any(log.glob("*.parquet"))
            else spark.read.csv(str(log), **STRICT_CSV)
        )
        grouped = lines.groupBy(basket).agg(F.collect_list(item).alias("items"))
        return grouped.where(F.size("items") > 0).count()

    seconds, n, peaks = best_of(runs, ours)
    tasks = "" if log.is_dir() else f" in {spark.read.text(str(log)).rdd.getNumPartitions()} parts"
    print(f"  rulesift {seconds:.1f} s{tasks}, {n:,} baskets ({peaks})", flush=True)
    if with_peer:
        peer_seconds, peer_n, _ = best_of(runs, sparks)
        assert peer_n == n, f"Spark found {peer_n:,} baskets"
        print(f"  collect_list {peer_seconds:.1f} s: {peer_seconds / seconds:.1f} times ours", flush=True)


def best_of(runs: int, work: Callable[[], int]) -> tuple[float, int, Peaks]:
    times = []
    with watched_memory() as peaks:
        for _ in range(runs):
            started = time.perf_counter()
            n = work()
            times.append(time.perf_counter() - started)
    return min(times), n, peaks


@click.command(help=__doc__)
@click.argument("workloads", nargs=-1, type=click.Choice(["retail", "10m", "csv", "100m"]))
@click.option("--work", type=Path, default="out/benchmarks", help="Where the synthetic logs are kept.")
def main(workloads: tuple[str, ...], work: Path) -> None:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": "8",
        "spark.sql.csv.parser.columnPruning.enabled": "false",
    }
    # The driver keeps Spark's default of 1 GB.
    spark = SparkSession.builder.master("local[*]").config(map=dict(settings)).getOrCreate()
    for name in workloads or ("retail", "10m", "csv", "100m"):
        print(name, flush=True)
        if name == "retail":
            compare(spark, RETAIL, ("InvoiceNo", "StockCode"), runs=3, with_peer=True)
        elif name == "10m":
            compare(spark, order_lines(work, 10**7), ("order", "item"), runs=2, with_peer=True)
        elif name == "csv":
            compare(spark, gigabyte_csv(work), ("order", "item"), runs=1, with_peer=True)
        else:
            compare(spark, order_lines(work, 10**8), ("order", "item"), runs=1, with_peer=False)


if __name__ == "__main__":
    main()
