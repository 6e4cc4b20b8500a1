"""Finding the border with rulesift and with scikit-learn's NearestNeighbors, on the same cores.

The majority is standard normal, and 1% of the rows are a minority whose mean is moved by --shift in every
column. rulesift is timed from Parquet to the counts, with Spark warm. scikit-learn is timed on rows that are
already in memory and standardised.
"""

import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import click
import numpy as np
import pandas as pd
from miners import session
from pyspark.sql import SparkSession
from sklearn.neighbors import NearestNeighbors
from trials import watched_memory

import rulesift

K = 5
N_COLUMNS = 20
_ROWS_PER_FILE = 250_000


def write_table(folder: Path, n_rows: int, shift: float) -> Path:
    folder.mkdir()
    generator = np.random.default_rng(0)
    for start in range(0, n_rows, _ROWS_PER_FILE):
        rare = np.arange(start, min(start + _ROWS_PER_FILE, n_rows)) % 100 == 0
        values = generator.normal(size=(len(rare), N_COLUMNS)) + shift * rare[:, None]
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


@click.command(help=__doc__)
@click.option("--rows", default=1_000_000)
@click.option("--shift", "shifts", type=float, multiple=True, default=(0.0, 0.8, 2.0))
@click.option("--alone", is_flag=True, help="Leave scikit-learn out, and measure memory.")
def main(rows: int, shifts: tuple[float, ...], alone: bool) -> None:
    with session(memory="2g") as spark, tempfile.TemporaryDirectory() as scratch:
        warm_up = write_table(Path(scratch, "warm-up"), 300_000, 0.5)
        for _ in range(1 if alone else 2):
            with_rulesift(spark, warm_up)
        for shift in shifts:
            table = write_table(Path(scratch, str(shift)), rows, shift)
            with watched_memory() if alone else nullcontext("") as peaks:
                seconds, counts = with_rulesift(spark, table)
            print(f"shift {shift}: {dict(counts)}; rulesift {seconds:.1f} s {peaks}", flush=True)
            if not alone:
                peer_seconds, peer_counts = with_scikit_learn(table)
                assert counts == peer_counts, f"scikit-learn found {peer_counts}"
                print(
                    f"  scikit-learn {peer_seconds:.1f} s: {peer_seconds / seconds:.2f} times ours",
                    flush=True,
                )


if __name__ == "__main__":
    main()
