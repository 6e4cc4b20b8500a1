"""From a table of itemsets back to ranks, the form in which they are counted and made into rules."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.batches import split_by
from rulesift.engine.rows import SparkRows
from rulesift.engine.transfer import collect_arrow
from rulesift.mining.itemsets import Itemsets
from rulesift.mining.tables import TABLE_SCHEMA, ItemsetTable
from rulesift.mining.vocabulary import ItemCounts, Vocabulary


def ranked_itemsets(named: DataFrame) -> tuple[Itemsets, dict[int, int]]:
    """`items` and `count` as ranks, with the number of itemsets of each length."""
    # One row per length.
    lengths = dict(map(tuple, named.groupBy(F.size("items")).count().collect()))
    # The frequent items, which mining held to MAX_FREQUENT_ITEMS.
    singles = collect_arrow(
        named.where(F.size("items") == 1).select(F.col("items")[0].alias("item"), "count")
    )
    vocabulary = ItemCounts(singles, len(singles)).ranked([], [])
    return as_ranks(named, vocabulary), lengths


def as_ranks(named: DataFrame, vocabulary: Vocabulary) -> Itemsets:
    """`items` and `count`, of items that are all in the vocabulary."""
    cells = SparkRows.of(named.select("items", "count")).map(
        partial(_rank, names=vocabulary.names), TABLE_SCHEMA
    )
    return Itemsets(cells, vocabulary, 0, max(len(vocabulary), 1))


def _rank(batches: Iterable[pa.RecordBatch], names: pa.Array) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for length, rows in split_by(np.array(batch["items"].value_lengths())):
            ranks = pc.index_in(batch["items"].take(rows).flatten(), value_set=names)
            yield ItemsetTable(np.array(ranks).reshape(-1, length), np.array(batch["count"])[rows]).as_batch()
