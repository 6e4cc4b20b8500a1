"""Benchmarks of whole commands, from the shell's point of view: Spark's start counts."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
from synthetic_logs import click_log, dense_table, order_lines, tiny_files
from trials import Peaks

_BARE_SCRIPT = """
import sys
import pandas as pd
from pyspark.sql import SparkSession, functions as F

spark = SparkSession.builder.master("local[*]").config("spark.ui.enabled", "false").getOrCreate()

@F.pandas_udf("double")
def halve(numbers: pd.Series) -> pd.Series:
    return numbers / 2

spark.range(1000).select(halve("id").alias("half")).write.parquet(sys.argv[1], mode="overwrite")
spark.stop()
"""


def real_jobs(data: Path) -> None:
    """Each is the median of three runs, in turn with the bare script. The very first compiles the kernels."""
    jobs = {
        "Groceries": [data / "logs/groceries.csv", "--layout", "lines"],
        "the Journey": _journey(data),
        "Online Retail": [data / "logs/online_retail", "--basket", "InvoiceNo", "--item", "StockCode"],
    }
    jobs["Online Retail"] += ["--item-name", "Description"]
    with tempfile.TemporaryDirectory() as folder:
        out, kernels = ["--out", f"{folder}/out", "--overwrite"], {"NUMBA_CACHE_DIR": f"{folder}/kernels"}
        bare = [sys.executable, "-c", _BARE_SCRIPT, f"{folder}/bare"]
        for name, options in jobs.items():
            run = partial(timed_command, "run", *options, *out, **kernels)
            first, _ = run()
            pairs = [(run()[0], _timed(bare)[0]) for _ in range(3)]
            later, floor = map(statistics.median, zip(*pairs, strict=True))
            print(f"  {name}: {later:.1f} s ({first:.1f} at first), bare {floor:.1f} s: {later / floor:.2f}")
            print(f"    {_stages(folder)}")


def order_line_jobs(work: Path) -> None:
    options = ["--basket", "order", "--item", "item", "--category", "type", "--category", "department"]
    _large_job("compiling", "run", order_lines(work, 10**5), *options)
    small, large = (_large_job(f"{n:,} lines", "run", order_lines(work, n), *options) for n in (10**7, 10**8))
    print(f"  ten times the lines cost {large / small:.1f} times the time")


def odd_jobs(work: Path) -> None:
    _large_job("2 million visits", "run", click_log(work, 2 * 10**6), "--basket", "visit", "--item", "page")
    for n_rows in (5 * 10**6, 20 * 10**6):
        _large_job(f"{n_rows:,} rows", "mine", dense_table(work, n_rows), "--layout", "table")
    _large_job("3,000 files", "mine", tiny_files(work, 3_000), "--basket", "order", "--item", "item")


def group_jobs(data: Path, work: Path) -> None:
    """`mine --by`: on the Complete Journey's stores, and on one log cut into more and more groups."""
    journey = _journey(data)
    lines = pd.read_parquet(journey[0], columns=["basket_id", "product_id"])
    work.mkdir(parents=True, exist_ok=True)
    cuts = {f"of_{n}": lines["basket_id"].rank(method="dense").astype(int) % n for n in (100, 1_000, 10_000)}
    lines.assign(**cuts).to_parquet(work / "journey-groups.parquet")
    names = ["--join", data / "logs/journey/products.parquet", "--item-name", "product_type"]
    jobs = {
        "the Journey": journey,
        "with names": [*journey, *names],
        "by store_id": [*journey, "--by", "store_id"],
    }
    jobs |= {f"by {name}": [work / "journey-groups.parquet", *journey[1:], "--by", name] for name in cuts}
    for name, options in jobs.items():
        _large_job(name, "mine", *options)


def _journey(data: Path) -> list:
    return [data / "logs/journey/transactions.parquet", "--basket", "basket_id", "--item", "product_id"]


def _large_job(name: str, *arguments: object) -> float:
    """Once, with a 2 GB driver."""
    with tempfile.TemporaryDirectory() as folder:
        seconds, peaks = timed_command(*arguments, "--driver-memory", "2g", "--out", f"{folder}/out")
        print(f"  {name}: {seconds:.1f} s ({peaks})\n    {_stages(folder)}")
    return seconds


def timed_command(*arguments: object, **environment: str) -> tuple[float, Peaks]:
    return _timed([sys.executable, "-m", "rulesift", *map(str, arguments)], **environment)


def _timed(command: list[str], **environment: str) -> tuple[float, Peaks]:
    environment = {
        **os.environ,
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        **environment,
    }
    peaks, started = Peaks(), time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
        while True:
            try:
                code = process.wait(0.5)
                break
            except psutil.TimeoutExpired:
                peaks.sample(process)
        seconds = time.perf_counter() - started
        if code:
            output.seek(0)
            sys.exit(output.read())
    return seconds, peaks


def _stages(folder: str) -> str:
    record = json.loads(Path(folder, "out/run.json").read_text())
    seconds: Counter[str] = Counter()
    for stage in record["stages"]:
        seconds[stage["name"]] += stage["seconds"]
    stages = ", ".join(f"{name} {own:.1f}" for name, own in seconds.items())
    rules = f", {record['sifting']['n_rules']:,} rules" if "sifting" in record else ""
    return (
        f"{record['mining']['n_items']:,} items, {record['mining']['n_itemsets']:,} itemsets{rules}. {stages}"
    )
