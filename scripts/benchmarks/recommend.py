"""`rulesift.recommend` beside MLlib's `transform`, from the same 100,000 rules, and its hit rate."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import click
from miners import DATA, session
from pyspark.ml.fpm import FPGrowth, FPGrowthModel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from synthetic_logs import array_log

import rulesift
from rulesift.recommending.matching import all_consequents

N_RULES = 100_000
MINED_BASKETS = 20_000
MIN_COUNT = 8
TOP = 5


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["speed", "hit-rate"]))
@click.option("--data", type=Path, default=DATA, help="Holds logs/online_retail.")
@click.option("--work", type=Path, default="out/benchmarks", help="Where the synthetic logs are kept.")
@click.option("--small", default=10_000, help="Baskets for all three.")
@click.option("--large", default=1_000_000, help="Baskets for rulesift alone.")
def main(parts: tuple[str, ...], data: Path, work: Path, small: int, large: int) -> None:
    with session() as spark:
        if "speed" in parts or not parts:
            speed(spark, work.resolve(), small, large)
        if "hit-rate" in parts or not parts:
            hit_rate(spark, data / "logs/online_retail")


def hit_rate(spark: SparkSession, log: Path) -> None:
    """Rules with default thresholds from four fifths of the invoices, tried on the rest."""
    baskets = rulesift.read_baskets(spark, log, basket="InvoiceNo", item="Description", quantity="Quantity")
    held_out = F.pmod(F.xxhash64("InvoiceNo"), F.lit(5)) == 0
    mined = rulesift.mine(baskets.where(~held_out), measures="confidence,lift")
    rules, counts = mined.rules.cache(), mined.baskets.item_counts()
    for measure in ("confidence", "lift"):
        found = rulesift.evaluate_recommendations(rules, baskets.where(held_out), counts, measure=measure)
        print(f"{rules.count():,} rules by {measure}: {found}", flush=True)


def speed(spark: SparkSession, folder: Path, small: int, large: int) -> None:
    rules, model = rule_sets(spark, folder)
    print(f"{rules.count():,} rules; MLlib has {model.associationRules.count():,}")
    ways: dict[str, Callable[[DataFrame], DataFrame]] = {
        "recommend": lambda baskets: rulesift.recommend(rules, baskets, top=TOP),
        "all_consequents": lambda baskets: all_consequents(baskets, rules, "items", "prediction"),
        "mllib_transform": model.transform,
    }
    # The first size only warms the JVM and the Python workers.
    for n_baskets in (200, small, large):
        baskets = keyed_log(spark, folder, n_baskets)
        for name, way in ways.items():
            if n_baskets == large and name == "mllib_transform":
                continue
            started = time.perf_counter()
            way(baskets).write.parquet(str(folder / f"{name}-{n_baskets}"), mode="overwrite")
            print(f"{name:16} {n_baskets:>9,} baskets {time.perf_counter() - started:6.1f} s", flush=True)
    ours, theirs = (
        spark.read.parquet(str(folder / f"{name}-{small}")).select("key", F.array_sort("prediction"))
        for name in ("all_consequents", "mllib_transform")
    )
    print(f"Baskets whose predictions differ from MLlib's: {theirs.exceptAll(ours).count()}")
    print(f"Recommendations written: {spark.read.parquet(str(folder / f'recommend-{large}')).count():,}")


def rule_sets(spark: SparkSession, folder: Path) -> tuple[DataFrame, FPGrowthModel]:
    """Each tool's rules from one log, at the confidence that leaves N_RULES and their ties."""
    if not (folder / "model").exists():
        log = spark.read.parquet(str(array_log(folder, MINED_BASKETS)))
        mined = rulesift.mine(log, min_count=MIN_COUNT, min_confidence=0, max_length=0, measures="confidence")
        best = mined.rules.orderBy(F.desc("confidence")).limit(N_RULES)
        floor = math.floor(1e6 * best.agg(F.min("confidence")).first()[0]) / 1e6
        mined.rules.where(F.col("confidence") >= floor).write.parquet(str(folder / "rules"), mode="overwrite")
        peer = FPGrowth(minSupport=(MIN_COUNT - 0.5) / MINED_BASKETS, minConfidence=floor, numPartitions=16)
        peer.fit(log).save(str(folder / "model"))
    return spark.read.parquet(str(folder / "rules")), FPGrowthModel.load(str(folder / "model"))


def keyed_log(spark: SparkSession, folder: Path, n_baskets: int) -> DataFrame:
    """Baskets that were not mined, with a key, in enough files to keep every core busy."""
    path = folder / f"keyed-{n_baskets}"
    if not path.exists():
        log = spark.read.parquet(str(array_log(folder, MINED_BASKETS + n_baskets)))
        mined = spark.read.parquet(str(array_log(folder, MINED_BASKETS)))
        unseen = log.exceptAll(mined).repartition(2 * spark.sparkContext.defaultParallelism)
        unseen.withColumn("key", F.monotonically_increasing_id()).write.parquet(str(path))
    return spark.read.parquet(str(path))


if __name__ == "__main__":
    main()
