"""`rulesift.recommend`: its speed beside MLlib's `transform`, and its hit rate beside EASE's."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from miners import DATA, session, stock_session
from pyspark.ml.fpm import FPGrowth, FPGrowthModel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from scipy import linalg, sparse
from synthetic_logs import array_log, chain_log
from trials import run_trial

import rulesift
from rulesift.recommending.matching import all_consequents
from rulesift.serving import Recommender

N_RULES = 100_000
MINED_BASKETS = 20_000
MIN_COUNT = 8
TOP = 5
DENSE_ITEMS = 10_000
LINES = {"basket": "order", "item": "item"}
_WARM_UP_BASKETS = 200


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["speed", "hit-rate", "next-basket", "look-up"]))
@click.option("--data", type=Path, default=DATA, help="Holds logs/.")
@click.option("--work", type=Path, default="out/benchmarks", help="Where the synthetic logs are kept.")
@click.option("--small", default=10_000, help="Baskets for all three.")
@click.option("--large", default=1_000_000, help="Baskets for rulesift alone.")
def main(parts: tuple[str, ...], data: Path, work: Path, small: int, large: int) -> None:
    with session() as spark:
        if "speed" in parts or not parts:
            speed(spark, work.resolve(), small, large)
        if "hit-rate" in parts or not parts:
            hit_rate(data)
        if "next-basket" in parts or not parts:
            next_basket(data)
        if "look-up" in parts or not parts:
            look_up(work.resolve())


def next_basket(data: Path) -> None:
    """Recall at 10 of each customer's last basket. No learned weight takes part."""
    journey = {"history": data / "logs/journey/transactions.parquet", "basket": "basket_id"}
    logs = {
        "the Journey's products": journey | {"item": "product_id"},
        "its types": journey | {"item": "product_type", "join": data / "logs/journey/products.parquet"},
        "Online Retail": {"history": data / "logs/online_retail", "basket": "InvoiceNo", "item": "StockCode"},
    }
    for name, options in logs.items():
        log = options.pop("history")
        mined = rulesift.mine(log, max_length=2, min_count=100, measures="lift", **options)
        found = rulesift.recommend(mined, history=log, top=10, evaluate=True, **options)
        print(f"{name}: {found.evaluation}; {found.record['recommending']}", flush=True)


def look_up(work: Path) -> None:
    """Among the 30,000 items of the chain's log, and then its million baskets in a batch."""
    (log, _), lines = chain_log(work, 10**6), {"basket": "basket_id", "item": "product_id"}
    mined = rulesift.mine(log, max_length=2, min_count=100, measures="lift", **lines)
    rulesift.recommend(mined).save(work / "recommender", overwrite=True)
    started = time.perf_counter()
    recommender = Recommender.load(work / "recommender")
    print(f"loading: {time.perf_counter() - started:.1f} s")
    baskets = pd.read_parquet(next(log.glob("day=*"))).groupby("basket_id")["product_id"].agg(list).tolist()
    started = time.perf_counter()
    for basket in baskets:
        recommender.recommend(basket)
    print(f"a look-up: {1000 * (time.perf_counter() - started) / len(baskets):.2f} ms")
    for name, origin in {"learning anew": mined, "stored": work / "recommender"}.items():
        started = time.perf_counter()
        rulesift.recommend(origin, log, **lines).save(work / "offers", overwrite=True)
        print(f"{name}: {time.perf_counter() - started:.1f} s", flush=True)


def real_logs(data: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """As lines of `order`, `item` and, where known, `customer_id`. A fifth of the baskets is `is_test`."""

    def at_random(lines: pd.DataFrame) -> pd.DataFrame:
        return lines.assign(is_test=pd.util.hash_array(lines["order"].astype(str).to_numpy()) % 5 == 0)

    baskets = (data / "logs/groceries.csv").read_text().splitlines()
    groceries = [
        (order, item.strip()) for order, line in enumerate(baskets) for item in line.split(",") if item
    ]
    yield "Groceries", at_random(pd.DataFrame(groceries, columns=["order", "item"]))
    retail = rulesift.read_baskets(
        SparkSession.active(), data / "logs/online_retail", basket="InvoiceNo", item="StockCode"
    )
    yield "Online Retail", at_random(retail.toDF("order", "item").toPandas().explode("item"))
    journey = pd.read_parquet(data / "logs/journey/transactions.parquet").query("quantity > 0")
    journey = journey.merge(pd.read_parquet(data / "logs/journey/products.parquet"), how="left")
    times = journey.groupby("basket_id")["transaction_timestamp"].min()
    for column in ("product_type", "product_id"):
        lines = {
            "order": journey["basket_id"],
            "item": journey[column].astype("string").str.split().str.join(" "),
            "customer_id": journey["household_id"],
            "is_test": journey["basket_id"].map(times > times.quantile(0.8)),
        }
        yield f"Journey by {column}", pd.DataFrame(lines).dropna()


def hit_rate(data: Path) -> None:
    """Every list is asked for the same hidden items."""
    for name, lines in real_logs(data):
        lines = lines.drop_duplicates(["order", "item"])
        training, test = (lines[lines["is_test"] == side].drop(columns="is_test") for side in (False, True))
        test = test[test.groupby("order")["item"].transform("size") > 1].sample(frac=1, random_state=0)
        hidden, shown = test[~test.duplicated("order")], test[test.duplicated("order")]
        mined = rulesift.mine(training, measures="confidence", **LINES)
        ways = {"default": {}, "by confidence": {"measure": "confidence"}}
        if "customer_id" in lines:
            ways["with history"] = {"history": training}
        print(f"{name}: {len(hidden):,} baskets. {dense_ease(training, shown, hidden)}")
        for way, options in ways.items():
            found = rulesift.recommend(mined, shown, top=TOP, **LINES, **options)
            offers = found.select("order", "item").toPandas().astype(str)
            rate = len(offers.merge(hidden[["order", "item"]].astype(str))) / len(hidden)
            commonest = offers["item"].value_counts().iloc[0] / len(hidden)
            print(
                f"  {way}: {rate:.2%}; one item goes to {commonest:.0%}; {found.record['recommending']}",
                flush=True,
            )
        mined.release()


def dense_ease(training: pd.DataFrame, shown: pd.DataFrame, hidden: pd.DataFrame) -> str:
    """Steck's EASE on the commonest DENSE_ITEMS items, at the λ that does best on the test itself."""
    items = training["item"].value_counts().index[:DENSE_ITEMS]

    def matrix(lines: pd.DataFrame, orders: pd.Index) -> sparse.csr_matrix:
        lines = lines[lines["item"].isin(items)]
        places = orders.get_indexer(lines["order"]), items.get_indexer(lines["item"])
        return sparse.csr_matrix((np.ones(len(lines), np.float32), places), (len(orders), len(items)))

    baskets, asked = (
        matrix(training, pd.Index(training["order"].unique())),
        matrix(shown, pd.Index(hidden["order"])),
    )
    counts, wanted, rates = (baskets.T @ baskets).toarray(), items.get_indexer(hidden["item"]), {}
    for ridge in (30, 100, 300):
        inverse = linalg.inv(counts + ridge * np.eye(len(items), dtype=np.float32), overwrite_a=True)
        scores = asked @ np.ascontiguousarray(inverse / -inverse.diagonal())
        scores[asked.nonzero()] = -np.inf
        rates[ridge] = ((np.argpartition(-scores, TOP)[:, :TOP] == wanted[:, None]).any(axis=1)).mean()
    best = max(rates, key=rates.__getitem__)
    return f"Dense EASE on {len(items):,} items: {rates[best]:.2%} at λ = {best}"


def speed(spark: SparkSession, folder: Path, small: int, large: int) -> None:
    rules, model = rule_sets(spark, folder)
    print(f"{rules.count():,} rules; MLlib has {model.associationRules.count():,}")
    mined = rulesift.mine(str(array_log(folder, MINED_BASKETS)), min_count=MIN_COUNT, measures="confidence")
    ways: dict[str, Callable[[DataFrame], DataFrame]] = {
        "learned": lambda baskets: rulesift.recommend(mined, baskets, top=TOP),
        "recommend": lambda baskets: rulesift.recommend(rules, baskets, top=TOP),
        "all_consequents": lambda baskets: all_consequents(baskets, rules, "items", "prediction"),
    }
    # The first size only warms the JVM and the Python workers.
    for n_baskets in (_WARM_UP_BASKETS, small, large):
        baskets = keyed_log(spark, folder, n_baskets)
        for name, way in ways.items():
            started = time.perf_counter()
            way(baskets).write.parquet(str(folder / f"{name}-{n_baskets}"), mode="overwrite")
            print(f"{name:16} {n_baskets:>9,} baskets {time.perf_counter() - started:6.1f} s", flush=True)
    print(f"MLlib's transform {small:>8,} baskets {run_trial(partial(mllib_transform, folder, small))}")
    ours, theirs = (
        spark.read.parquet(str(folder / f"{name}-{small}")).select("key", F.array_sort("prediction"))
        for name in ("all_consequents", "mllib_transform")
    )
    print(f"Baskets whose predictions differ from MLlib's: {theirs.exceptAll(ours).count()}")
    print(f"Recommendations written: {spark.read.parquet(str(folder / f'recommend-{large}')).count():,}")


def mllib_transform(folder: Path, n_baskets: int) -> Iterator[Callable[[], None]]:
    with stock_session() as spark:
        model = FPGrowthModel.load(str(folder / "model"))

        def transform(n: int) -> None:
            predicted = model.transform(keyed_log(spark, folder, n))
            predicted.write.parquet(str(folder / f"mllib_transform-{n}"), mode="overwrite")

        transform(_WARM_UP_BASKETS)
        yield partial(transform, n_baskets)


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
