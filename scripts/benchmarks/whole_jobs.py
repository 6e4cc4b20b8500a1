"""Benchmarks of whole commands, from the shell's point of view: Spark's start counts."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
from synthetic_logs import order_lines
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


def small_job(data: Path) -> None:
    """`rulesift run` on Groceries with default thresholds, first with nothing compiled."""
    with tempfile.TemporaryDirectory() as folder:
        job = [
            "run",
            data / "logs/groceries.csv",
            "--layout",
            "lines",
            "--out",
            f"{folder}/out",
            "--overwrite",
        ]
        run = partial(timed_command, *job, NUMBA_CACHE_DIR=f"{folder}/kernels")
        bare = [sys.executable, "-c", _BARE_SCRIPT, f"{folder}/bare"]
        first, _ = run()
        pairs = [(run()[0], _timed(bare)[0]) for _ in range(3)]
        later, floor = map(statistics.median, zip(*pairs, strict=True))
        print(f"  rulesift run {later:.1f} s, bare script {floor:.1f} s: ours over bare {later / floor:.2f}")
        print(f"  first run {first:.1f} s: {first - later:.1f} s more")
        print(f"  {_stages(folder)}")


def order_line_jobs(work: Path) -> None:
    """10 and 100 million order lines through all of `rulesift run`, with a 2 GB driver."""
    options = ["--basket", "order", "--item", "item", "--min-support", "0.0001", "--driver-memory", "2g"]
    times = []
    for n_lines in (10**7, 10**8):
        with tempfile.TemporaryDirectory() as folder:
            seconds, peaks = timed_command(
                "run", order_lines(work, n_lines), *options, "--out", f"{folder}/out"
            )
            times.append(seconds)
            print(f"  {n_lines:,} lines: {seconds:.1f} s ({peaks})\n    {_stages(folder)}")
    print(f"  ten times the lines cost {times[1] / times[0]:.1f} times the time")


def group_jobs(data: Path, work: Path) -> None:
    """`mine --by`: on the Complete Journey's stores, and on one log cut into more and more groups."""
    journey = [data / "logs/journey/transactions.parquet", "--basket", "basket_id", "--item", "product_id"]
    lines = pd.read_parquet(journey[0], columns=["basket_id", "product_id"])
    work.mkdir(parents=True, exist_ok=True)
    cuts = {f"of_{n}": lines["basket_id"].rank(method="dense").astype(int) % n for n in (100, 1_000, 10_000)}
    lines.assign(**cuts).to_parquet(work / "journey-groups.parquet")
    jobs = {"the Journey": journey, "by store_id": [*journey, "--by", "store_id"]}
    jobs |= {f"by {name}": [work / "journey-groups.parquet", *journey[1:], "--by", name] for name in cuts}
    for name, options in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds, peaks = timed_command("mine", *options, "--out", f"{folder}/out")
            print(f"  {name}: {seconds:.1f} s ({peaks})")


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
    stages = ", ".join(f"{stage['name']} {stage['seconds']:.1f}" for stage in record["stages"])
    return f"{record['mining']['n_itemsets']:,} itemsets, {record['sifting']['n_rules']:,} rules. {stages}"
