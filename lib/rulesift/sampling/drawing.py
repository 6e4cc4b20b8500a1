"""Exact numbers of random rows. A draw is a hash of the seed and the rows' content, never of their place."""

import math
from collections.abc import Mapping
from functools import reduce
from itertools import accumulate

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from rulesift.sampling.labelled import Labelled
from rulesift.sampling.order_statistics import Ranks, values_at

_ROWS_PER_BUCKET = 250_000
# A double holds this many bits of a hash exactly.
_UNIFORM_BITS = 52


def uniform(*parts: Column | str) -> Column:
    """A number in [0, 1) that depends on the parts alone."""
    return F.shiftrightunsigned(F.xxhash64(*parts), 64 - _UNIFORM_BITS) / float(2**_UNIFORM_BITS)


def draw_with_replacement(
    sources: DataFrame, sizes: Mapping[int, int], amounts: Mapping[int, int], seed: int
) -> DataFrame:
    """`amounts[c]` of the `sizes[c]` sources of each class c, each with a random `draw` of its own."""
    draws, first = [], 1
    for code in sorted(sizes):
        draw = F.xxhash64(F.lit(seed).cast("long"), F.lit(code), "id")
        number = first + F.pmod(draw, F.lit(sizes[code]))
        draws.append(
            sources.sparkSession.range(amounts[code]).select(draw.alias("draw"), number.alias("number"))
        )
        first += sizes[code]
    return _numbered(sources, sizes).join(
        reduce(lambda left, right: left.union(right), draws), "number", "inner"
    )


def keep_at_random(table: Labelled, amounts: Mapping[int, int], seed: int) -> DataFrame:
    """The table's rows, with only `amounts[c]` of those in class c."""
    if not amounts:
        return table.rows
    # Equal rows share an id, so they are numbered to give each a chance of its own.
    occurrence = F.row_number().over(Window.partitionBy("id").orderBy("class"))
    drawn = table.rows_of(amounts).withColumn("draw", uniform(F.lit(seed).cast("long"), "id", occurrence))
    draws = {code: F.when(F.col("class") == code, F.col("draw")) for code in amounts}
    last_kept = values_at(
        drawn, [Ranks(draws[code], table.sizes[code], (amounts[code] - 1,)) for code in amounts]
    )
    is_kept = F.coalesce(*(draws[code] <= last for code, [last] in zip(amounts, last_kept, strict=True)))
    untouched = table.rows.where(~F.col("class").isin(list(amounts)))
    return untouched.union(drawn.where(is_kept).drop("draw"))


def _numbered(sources: DataFrame, sizes: Mapping[int, int]) -> DataFrame:
    """With a `number` from 1, class after class. Each bucket of ids is sorted by a task of its own."""
    n_buckets = math.ceil(max(sizes.values()) / _ROWS_PER_BUCKET)
    sources = sources.withColumn("bucket", F.col("class") * n_buckets + F.pmod("id", F.lit(n_buckets)))
    counts = dict(sizes)
    if n_buckets > 1:
        # One row per class and bucket.
        counts = {row[0]: row[1] for row in sources.groupBy("bucket").count().collect()}
    before = list(accumulate((counts.get(bucket, 0) for bucket in range(max(counts))), initial=0))
    within = F.row_number().over(Window.partitionBy("bucket").orderBy("id"))
    return sources.withColumn(
        "number", F.lit(before).cast("array<long>")[F.col("bucket").cast("int")] + within
    )
