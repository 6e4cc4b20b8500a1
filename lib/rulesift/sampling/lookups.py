"""What the neighbour search finds, as DataFrames."""

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.engine.materialise import materialised
from rulesift.errors import InputError
from rulesift.neighbours.settings import NeighbourSettings
from rulesift.reading.columns import column, find_column
from rulesift.sampling.amounts import smaller_classes
from rulesift.sampling.answers import answers_frame
from rulesift.sampling.features import find_features, positional
from rulesift.sampling.labelled import count_classes
from rulesift.sampling.neighbourhoods import KINDS
from rulesift.sampling.scanning import query_blocks, scan
from rulesift.sampling.search import NearestSearch
from rulesift.sampling.settings import SamplerSettings
from rulesift.sampling.space import measure_space
from rulesift.sampling.surveying import check_enough_rows, check_kept_values, survey


def minority_rows_with_kinds(frame: DataFrame, label: str, settings: SamplerSettings) -> DataFrame:
    table = count_classes(frame, label)
    minority = table.codes_of(settings.minority) or smaller_classes(table.sizes)
    if not minority:
        raise InputError("The classes are the same size. Name the one to examine with minority.")
    kinds = [(part.ids, np.asarray(part.kinds)) for part in survey(table, minority, settings)]
    rows = table.rows_of(minority).join(
        answers_frame(frame.sparkSession, kinds, id="long", kind="byte"), "id", "inner"
    )
    kind = F.lit(list(KINDS))[F.col("kind").cast("int")]
    return rows.select(*positional(frame).columns, kind).toDF(*frame.columns, "neighbourhood")


def neighbour_pairs(frame: DataFrame, key: str, queries: Column, settings: NeighbourSettings) -> DataFrame:
    k = settings.neighbors
    key = find_column(frame.columns, key, "key")
    n_queries = _count_queries(frame, key, queries, k)
    features = find_features(frame, settings, [key])
    aliases = positional(frame).columns
    key_alias = aliases[frame.columns.index(key)]
    rows = frame.select("*", queries, F.lit(0), F.xxhash64(column(key))).toDF(
        *aliases, "wanted", "class", "id"
    )
    space = measure_space(rows, features, settings.scale)
    found = []
    with materialised(space.points(rows.where("wanted"))) as query_points:
        for block, _ in query_blocks(space, query_points, n_queries, k + 1):
            search = NearestSearch(block.points, space.metric.weights, k + 1)
            scan(space, space.spread(space.points(rows)), {0: search}, np.equal)
            near, ranks = search.found.without(block.ids), np.arange(1, k + 1, dtype=np.int32)
            distances = np.sqrt(near.distances).ravel()
            found.append((block.ids.repeat(k), np.tile(ranks, len(block)), near.ids.ravel(), distances))
    pairs = answers_frame(frame.sparkSession, found, id="long", rank="int", other="long", distance="double")
    own = rows.select("id", F.col(key_alias).alias("key"))
    other = rows.select(F.col("id").alias("other"), F.col(key_alias).alias("neighbour"))
    return (
        pairs.join(own, "id", "inner")
        .join(other, "other", "inner")
        .select("key", "rank", "neighbour", "distance")
    )


def _count_queries(frame: DataFrame, key: str, queries: Column, k: int) -> int:
    # One row.
    [(n_rows, n_keys, n_queries)] = frame.select(
        F.count("*"), F.count_distinct(column(key)), F.count_if(queries)
    ).collect()
    if n_keys < n_rows:
        raise InputError(
            f"key is '{key}', which has {n_keys:,} different values in {n_rows:,} rows. "
            "Name a column that tells every row apart."
        )
    check_enough_rows(n_rows, k)
    check_kept_values(n_queries, 4 * k)
    return n_queries
