"""The contestants. On Spark they go from Parquet to itemsets as Parquet, each in its own session."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from rulesift.engine.sessions.settings import SessionSettings
from rulesift.engine.sessions.starting import spark_session

DATA = Path(__file__).resolve().parents[3] / "shared/data"
# Any miner finishes this many of a log's baskets quickly, and has then run all its code.
_WARM_UP_BASKETS = 20_000


def rulesift(
    log: Path, support: float, warm_support: float, master: str | None = None, itemsets: str = "all"
) -> Iterator[Any]:
    import rulesift

    def mine(baskets: DataFrame, support: float, out: str) -> None:
        mined = rulesift.mine(baskets, min_support=support, max_length=0, itemsets=itemsets, no_rules=True)
        mined.itemsets.write.parquet(out, mode="overwrite")
        mined.release()

    return _on_spark(mine, log, support, warm_support, session(master))


def mllib(log: Path, support: float, warm_support: float, partitions: int) -> Iterator[Any]:
    from pyspark.ml.fpm import FPGrowth

    def mine(baskets: DataFrame, threshold: float, out: str) -> None:
        # A thousand empty tasks would make the warm-up take minutes, and warm nothing more.
        n_tasks = partitions if threshold == support else min(partitions, 40)
        model = FPGrowth(minSupport=threshold, numPartitions=n_tasks).fit(baskets)
        model.freqItemsets.write.parquet(out, mode="overwrite")

    return _on_spark(mine, log, support, warm_support, stock_session())


def pyfim(log: Path, min_count: int) -> Iterator[Any]:
    """From reading the Parquet to a list in memory, on the one core that it can use."""
    import fim

    found: list[Any] = []

    def mine() -> None:
        # pyfim leaves out an itemset that every basket holds, unless one basket is empty.
        baskets = [*pq.read_table(log)["items"].to_pylist(), []]
        found[:] = fim.fpgrowth(baskets, target="s", supp=-min_count, report="a")

    yield mine
    yield _fingerprint(found)


def pass_through(log: Path) -> Iterator[Any]:
    """The floor for any miner in Python: the baskets reach a task, which does nothing with them."""

    def ignore(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        yield pa.RecordBatch.from_pydict({"n": pa.array([sum(map(len, batches))], pa.int64())})

    with session() as spark:
        _sample(spark, log).mapInArrow(ignore, "n long").collect()
        yield lambda: spark.read.parquet(str(log)).mapInArrow(ignore, "n long").collect()
        yield None


@contextmanager
def session(master: str | None = None, memory: str = "8g") -> Iterator[SparkSession]:
    with spark_session("benchmark", SessionSettings(master=master, driver_memory=memory)) as spark:
        yield spark


def stock_session() -> SparkSession:
    """With Spark's defaults but for the memory. The JVM flags of rulesift's session would slow MLlib."""
    settings = {"spark.driver.memory": "8g", "spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()


def _on_spark(
    mine: Callable[[DataFrame, float, str], None],
    log: Path,
    support: float,
    warm_support: float,
    started: AbstractContextManager[SparkSession],
) -> Iterator[Any]:
    with started as spark, tempfile.TemporaryDirectory() as folder:
        out = f"{folder}/itemsets"
        for _ in range(3):
            mine(_sample(spark, log), warm_support, out)
        yield lambda: mine(spark.read.parquet(str(log)), support, out)
        items, counts = pq.read_table(out).columns
        yield _fingerprint(zip(items.to_pylist(), counts.to_pylist(), strict=True))


def _sample(spark: SparkSession, log: Path) -> DataFrame:
    return spark.read.parquet(str(log)).limit(_WARM_UP_BASKETS).repartition(2)


def _fingerprint(itemsets: Iterable[tuple[Iterable[str], int]]) -> tuple[int, int]:
    """The number of itemsets, and a hash of their items and counts that ignores all order."""
    hashes = [
        int.from_bytes(hashlib.blake2b(repr((sorted(items), count)).encode(), digest_size=8).digest(), "big")
        for items, count in itemsets
    ]
    return len(hashes), sum(hashes)
