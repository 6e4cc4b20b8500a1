"""The contestants. On Spark they go from Parquet to itemsets as Parquet, each in its own session."""

import hashlib
import os
import sys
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
# Each has all the log's baskets. Spark tests the filter on the items themselves, which is the dearest kind.
VIEWS: dict[str, Callable[[DataFrame], DataFrame]] = {
    "behind a filter": lambda baskets: baskets.where("size(items) > 0"),
    "through the JVM": lambda baskets: baskets.withColumnRenamed("items", "basket"),
}


def rulesift(
    log: Path | str,
    support: float,
    warm_support: float,
    master: str | None = None,
    itemsets: str = "all",
    *,
    view: str | None = None,
    saves: bool = False,
) -> Iterator[Any]:
    """Its itemsets go to Spark's writer as MLlib's do, unless it `saves` its result as a command would."""
    import rulesift

    def mine(baskets: DataFrame, support: float, out: str) -> None:
        baskets = baskets if view is None else VIEWS[view](baskets)
        mined = rulesift.mine(baskets, min_support=support, max_length=0, itemsets=itemsets, no_rules=True)
        if saves:
            mined.save(Path(out).parent, overwrite=True)
        else:
            mined.itemsets.write.parquet(Path(out).as_uri(), mode="overwrite")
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


def rusket(log: Path, min_count: int, method: str) -> Iterator[Any]:
    """From reading the Parquet to a frame in memory, on all cores, by its stream of integer codes."""
    from rusket import FPMiner

    found: dict[str, Any] = {}

    def mine() -> None:
        baskets = pq.read_table(log)["items"].combine_chunks()
        items = baskets.flatten().dictionary_encode()
        miner = FPMiner(len(items.dictionary), hint_n_transactions=len(baskets))
        miner.add_chunk(baskets.value_parent_indices().to_numpy(), items.indices.to_numpy())
        # Half a basket below, so that rounding cannot move the threshold. It counts no empty basket.
        n, names = miner.n_transactions, items.dictionary.to_pylist()
        found.update(n=n, frame=miner.mine((min_count - 0.5) / n, column_names=names, method=method))

    yield mine
    counts = (found["frame"]["support"] * found["n"]).round().astype(int).tolist()
    yield _fingerprint(zip(found["frame"]["itemsets"], counts, strict=True))


def copy_to_store(log: Path, uri: str) -> Iterator[Any]:
    with stock_session() as spark:
        hadoop, settings = spark._jvm.org.apache.hadoop.fs, spark._jsc.hadoopConfiguration()
        target = hadoop.Path(uri)
        target.getFileSystem(settings).copyFromLocalFile(hadoop.Path(log.as_uri()), target)
        yield lambda: None


def pass_through(log: Path | str) -> Iterator[Any]:
    """The floor for any miner in Python: the baskets reach a task, which does nothing with them."""

    def ignore(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        yield pa.RecordBatch.from_pydict({"n": pa.array([sum(map(len, batches))], pa.int64())})

    with stock_session() as spark:
        _sample(spark, log).mapInArrow(ignore, "n long").collect()
        yield lambda: _read(spark, log).mapInArrow(ignore, "n long").collect()
        yield None


@contextmanager
def session(master: str | None = None, memory: str = "8g") -> Iterator[SparkSession]:
    with spark_session("benchmark", SessionSettings(master=master, driver_memory=memory)) as spark:
        yield spark


def stock_session() -> SparkSession:
    """With Spark's defaults but for the memory. The JVM flags of rulesift's session would slow MLlib."""
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {"spark.driver.memory": "8g", "spark.driver.host": "127.0.0.1"}
    settings |= {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()


def _on_spark(
    mine: Callable[[DataFrame, float, str], None],
    log: Path | str,
    support: float,
    warm_support: float,
    started: AbstractContextManager[SparkSession],
) -> Iterator[Any]:
    with started as spark, tempfile.TemporaryDirectory() as folder:
        out = f"{folder}/result/itemsets"
        for _ in range(3):
            mine(_sample(spark, log), warm_support, out)
        yield lambda: mine(_read(spark, log), support, out)
        items, counts = pq.read_table(out).columns
        yield _fingerprint(zip(items.to_pylist(), counts.to_pylist(), strict=True))


def _read(spark: SparkSession, log: Path | str) -> DataFrame:
    return spark.read.parquet(log.as_uri() if isinstance(log, Path) else log)


def _sample(spark: SparkSession, log: Path | str) -> DataFrame:
    return _read(spark, log).limit(_WARM_UP_BASKETS).repartition(2)


def _fingerprint(itemsets: Iterable[tuple[Iterable[str], int]]) -> tuple[int, int]:
    """The number of itemsets, and a hash of their items and counts that ignores all order."""
    hashes = [
        int.from_bytes(hashlib.blake2b(repr((sorted(items), count)).encode(), digest_size=8).digest(), "big")
        for items, count in itemsets
    ]
    return len(hashes), sum(hashes)
