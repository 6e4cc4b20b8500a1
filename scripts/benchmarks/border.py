"""Finding the border with rulesift and with scikit-learn's NearestNeighbors, on the same cores.

The majority is standard normal, and 1% of the rows are a minority whose mean is moved by --shifts in every
column. rulesift is timed from Parquet to the counts, with Spark warm. scikit-learn is timed on rows that are
already in memory and standardised.
"""

import argparse
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from pyspark.sql import SparkSession
from sklearn.neighbors import NearestNeighbors

import rulesift

K = 5
_ROWS_PER_FILE = 250_000


def write_table(folder: Path, n_rows: int, n_columns: int, shift: float) -> Path:
    folder.mkdir()
    generator = np.random.default_rng(0)
    for start in range(0, n_rows, _ROWS_PER_FILE):
        rare = np.arange(start, min(start + _ROWS_PER_FILE, n_rows)) % 100 == 0
        values = generator.normal(size=(len(rare), n_columns)) + shift * rare[:, None]
        part = pd.DataFrame(values).add_prefix("x").assign(rare=rare)
        part.to_parquet(folder / f"{start:010}.parquet", use_dictionary=False)
    return folder


def with_rulesift(spark: SparkSession, table: Path) -> tuple[float, Counter]:
    started = time.perf_counter()
    border = rulesift.find_border(spark.read.parquet(str(table)), "rare", neighbors=K)
    counts = Counter({row[0]: row[1] for row in border.groupBy("neighbourhood").count().collect()})
    return time.perf_counter() - started, counts


def with_scikit_learn(table: Path) -> tuple[float, Counter]:
    rows = pd.read_parquet(table)
    rare = rows.pop("rare").to_numpy()
    points = np.ascontiguousarray((rows - rows.mean()) / rows.std(ddof=0))
    started = time.perf_counter()
    search = NearestNeighbors(n_neighbors=K + 1, n_jobs=-1).fit(points)
    m = (~rare[search.kneighbors(points[rare], return_distance=False)[:, 1:]]).sum(axis=1)
    counts = Counter(np.select([m == K, m >= K / 2], ["noise", "border"], "safe").tolist())
    return time.perf_counter() - started, counts


@contextmanager
def peak_memory() -> Iterator[Counter]:
    """The largest resident size, in MB, of this process, the JVM and any one Python worker."""
    peaks: Counter = Counter()
    done, own = threading.Event(), psutil.Process()

    def watch() -> None:
        while not done.wait(0.2):
            for process in [own, *own.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    role = "Python driver" if process == own else "JVM" if process.name() == "java" else "worker"
                    peaks[role] = max(peaks[role], process.memory_info().rss // 10**6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--shifts", type=float, nargs="+", default=[0.0, 0.8, 2.0])
    parser.add_argument("--alone", action="store_true", help="leave scikit-learn out, and measure memory")
    arguments = parser.parse_args()
    os.environ["PYSPARK_PYTHON"] = sys.executable
    conf = {"spark.driver.memory": "2g", "spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    spark = SparkSession.builder.master("local[*]").config(map={**conf, "spark.log.level": "ERROR"}).getOrCreate()
    with tempfile.TemporaryDirectory() as scratch:
        warm_up = write_table(Path(scratch, "warm-up"), 300_000, arguments.columns, 0.5)
        for _ in range(1 if arguments.alone else 2):
            with_rulesift(spark, warm_up)
        for shift in arguments.shifts:
            table = write_table(Path(scratch, str(shift)), arguments.rows, arguments.columns, shift)
            if arguments.alone:
                with peak_memory() as peaks:
                    seconds, counts = with_rulesift(spark, table)
                print(f"shift {shift}: {dict(counts)}; rulesift {seconds:.1f} s; peak MB {dict(peaks)}")
                continue
            (seconds, counts), (peer_seconds, peer_counts) = with_rulesift(spark, table), with_scikit_learn(table)
            print(
                f"shift {shift}: {dict(counts)}; rulesift {seconds:.1f} s, scikit-learn {peer_seconds:.1f} s, "
                f"ratio {peer_seconds / seconds:.2f}; same counts: {counts == peer_counts}",
                flush=True,
            )


if __name__ == "__main__":
    main()
