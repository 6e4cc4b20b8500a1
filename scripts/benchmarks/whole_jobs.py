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
from synthetic_logs import chain_log, click_log, dense_table, labelled_table, order_lines, tiny_files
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

# What a team would write without rulesift. It finds no longer rule, and tests nothing.
_PAIR_COUNT = """
with items as (select product_id, count(*) as n_item from lines group by product_id),
pairs as (
    select a.product_id as x, b.product_id as y, count(*) as n_both
    from lines a join lines b on a.basket_id = b.basket_id and a.product_id < b.product_id
    group by a.product_id, b.product_id having count(*) >= 10
)
select x, y, n_both, n_both / a.n_item as confidence, n_both / b.n_item as reverse_confidence,
    n_both / a.n_item / b.n_item * (select count(distinct basket_id) from lines) as lift
from pairs join items a on x = a.product_id join items b on y = b.product_id
"""
_STOCK_SESSION = """
import sys
from pyspark.sql import SparkSession

settings = {"spark.ui.enabled": "false", "spark.driver.memory": "8g", "spark.sql.shuffle.partitions": "16"}
spark = SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()
rows = spark.read.parquet(sys.argv[1])
"""
_SPARK_PAIRS = f"""{_STOCK_SESSION}
rows.select("basket_id", "product_id").distinct().cache().createTempView("lines")
spark.sql({_PAIR_COUNT!r}).write.parquet(sys.argv[2], mode="overwrite")
"""
_DUCKDB_PAIRS = f"""
import sys, duckdb
duckdb.sql(f"create table lines as select distinct basket_id, product_id from '{{sys.argv[1]}}/*/*.parquet'")
duckdb.sql({_PAIR_COUNT!r}).write_parquet(sys.argv[2])
"""
_SPARK_COPY = f'{_STOCK_SESSION}rows.write.parquet(sys.argv[2], mode="overwrite")'
_CHAIN = ["--basket", "basket_id", "--item", "product_id"]


def chain_jobs(work: Path) -> None:
    """Each job once, on a million baskets."""
    log, products = chain_log(work, 10**6)
    levels = ["--join", products, "--item-name", "name", "--category", "type", "--category", "aisle"]
    with tempfile.TemporaryDirectory() as folder:
        out = ["--out", f"{folder}/out", "--overwrite"]
        jobs = {
            "the last 28 days": ["run", log, *_CHAIN, "--time", "day", "--since", "2024-12-02", *out],
            "run": ["run", log, *_CHAIN, *out],
            "with names and two levels": ["run", log, *_CHAIN, *levels, *out],
            "related": ["related", f"{folder}/out", 100_050],
        }
        peer, duckdb = (
            _timed([sys.executable, "-c", script, str(log), f"{folder}/{at}"])[0]
            for at, script in enumerate((_SPARK_PAIRS, _DUCKDB_PAIRS))
        )
        print(f"  the pair count: {peer:.1f} s in Spark SQL, and {duckdb:.1f} s in DuckDB")
        for name, arguments in jobs.items():
            seconds, peaks = timed_command(*arguments, "--driver-memory", "2g")
            print(f"  {name}: {seconds:.1f} s ({peaks}), Spark SQL over ours {peer / seconds:.2f}")


def chain_on_store(work: Path, store: str) -> None:
    """Under scripts/test-bed, whose servers share the cores."""
    log, uri = chain_log(work, 10**6)[0], f"{store.rstrip('/')}/chain"
    copy = f'{_STOCK_SESSION}rows.repartition("day").write.parquet(sys.argv[2], "overwrite", "day")'
    _timed([sys.executable, "-c", copy, log.as_uri(), uri])
    with tempfile.TemporaryDirectory() as folder:
        peer, _ = _timed([sys.executable, "-c", _SPARK_PAIRS, uri, f"file://{folder}/pairs"])
    print(f"  Spark SQL: {peer:.1f} s, over ours {peer / _large_job(uri, 'run', uri, *_CHAIN):.2f}")


def chain_at_scale(work: Path) -> None:
    small, large = (
        _large_job(f"{n:,} baskets", "run", chain_log(work, n)[0], *_CHAIN) for n in (10**6, 10**7)
    )
    print(f"  ten times the lines cost {large / small:.1f} times the time")


def table_jobs(work: Path) -> None:
    """`train` and `predict` on a million rows."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    table = labelled_table(work, 10**6)
    with tempfile.TemporaryDirectory() as folder:
        timed_command("train", table, "--label", "label", "--out", f"{folder}/model")
        stages = json.loads(Path(folder, "model/run.json").read_text())["stages"]
        train = sum(stage["seconds"] for stage in stages if stage["name"] != "Starting Spark")
        rows = pd.read_parquet(table)
        rows = rows.astype({name: "category" for name in rows if name.startswith("kind")})
        started = time.perf_counter()
        HistGradientBoostingClassifier(random_state=0).fit(rows.drop(columns="label"), rows["label"])
        fit = time.perf_counter() - started
        print(f"  train: {train:.1f} s, HistGradientBoosting's fit {fit:.1f} s: {train / fit:.2f}")
        predict, _ = timed_command("predict", f"{folder}/model", table, "--out", f"{folder}/out")
        copy, _ = _timed([sys.executable, "-c", _SPARK_COPY, str(table), f"{folder}/copy"])
        print(f"  predict: {predict:.1f} s, Spark's copy {copy:.1f} s: {predict / copy:.2f}")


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
