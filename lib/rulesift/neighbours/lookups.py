"""The questions that are asked of a whole table: a row's nearest rows, and what surrounds a minority row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.engine.materialise import materialised
from rulesift.engine.quoting import column
from rulesift.errors import InputError, LimitError
from rulesift.labelled.features import choose_features, columns_of, positional
from rulesift.labelled.rows import CLASS
from rulesift.labelled.table import LabelledTable
from rulesift.neighbours.border import NEIGHBOURHOODS, Neighbourhoods, own_rows_when_safe
from rulesift.neighbours.coordinates import find_coordinates
from rulesift.neighbours.distributed import answers_frame, query_blocks, search_table
from rulesift.neighbours.metric import Integers
from rulesift.neighbours.search import BorderSearch, NearestSearch
from rulesift.neighbours.settings import NeighbourSettings
from rulesift.neighbours.space import measure_space
from rulesift.reading.columns import find_column

# The driver keeps each searched row's id and its answer until the search ends: this many values, 400 MB.
MAX_KEPT_VALUES = 50_000_000


@dataclass(frozen=True)
class Surroundings:
    """Of the distinct rows of one class, within one block of queries."""

    code: int
    ids: Integers
    # The ids of each row's nearest own rows. It has no columns unless they were asked for.
    partners: Integers
    # Only if the border was asked for: each row's kind, and the counts with duplicates included.
    kinds: NDArray[np.int8] | None
    neighbourhoods: Neighbourhoods


def find_surroundings(
    table: LabelledTable,
    minority: Sequence[int],
    settings: NeighbourSettings,
    *,
    border: bool,
    partners: bool,
) -> Iterator[Surroundings]:
    """First each row's nearest own rows; they then bound its search among the other classes."""
    k, codes = settings.neighbors, range(len(table.sizes))
    n_queries, n_partners = sum(table.sizes[code] for code in minority), k if partners else 0
    _check_kept_values(n_queries, 1 + n_partners)
    if border:
        check_enough_rows(sum(table.sizes), k)
    coordinates = find_coordinates(table.rows, table.features(settings))
    space = measure_space(table.rows.where(F.col(CLASS) >= 0), coordinates, settings.scale)
    weights, depth = space.metric.weights, max(n_partners, own_rows_when_safe(k)) + 1
    # A minority class is a rival only to another one. Rivals are counted, which needs no ids.
    rival_codes = codes if len(minority) > 1 else [code for code in codes if code not in minority]
    rivals = space.spread(space.points(table.rows_of(rival_codes).withColumn("id", F.lit(0))))
    with materialised(space.spread(space.points(table.rows_of(minority)))) as own_points:
        for block, repeats in query_blocks(space, own_points, n_queries, depth):
            queries = {code: block[block.classes == code] for code in np.unique(block.classes).tolist()}
            near = {code: NearestSearch(rows.points, weights, depth) for code, rows in queries.items()}
            search_table(space, own_points, near, np.equal)
            own = {code: near[code].found.without(rows.ids) for code, rows in queries.items()}
            if border:
                tests = {code: BorderSearch(queries[code].points, weights, own[code], k) for code in queries}
                search_table(space, rivals, tests, np.not_equal)
            for code, rows in queries.items():
                kinds, counts = None, Neighbourhoods()
                if border:
                    kinds = tests[code].kinds().astype(np.int8)
                    counts = Neighbourhoods.count(kinds, repeats[block.classes == code])
                nearest_own = own[code].ids[:, : min(n_partners, table.sizes[code] - 1)].copy()
                yield Surroundings(code, rows.ids, nearest_own, kinds, counts)


def minority_rows_with_kinds(
    table: LabelledTable, named: Sequence[str], settings: NeighbourSettings
) -> DataFrame:
    minority = table.minority(named)
    if not minority:
        raise InputError("The classes are the same size. Name the one to examine with minority.")
    found = find_surroundings(table, minority, settings, border=True, partners=False)
    kinds = [(part.ids, np.asarray(part.kinds)) for part in found]
    answers = answers_frame(table.rows.sparkSession, kinds, id="long", kind="byte")
    rows = table.rows_of(minority).join(answers, "id", "inner")
    kind = F.lit(list(NEIGHBOURHOODS))[F.col("kind").cast("int")]
    return rows.select(*table.fields, kind).toDF(*table.columns, "neighbourhood")


def neighbour_pairs(frame: DataFrame, key: str, queries: Column, settings: NeighbourSettings) -> DataFrame:
    k = settings.neighbors
    key = find_column(frame.columns, key, "key")
    n_queries = _count_queries(frame, key, queries, k)
    table = positional(frame)
    columns = columns_of(table, frame.columns)
    coordinates = find_coordinates(table, choose_features(columns, key, settings))
    rows = frame.select("*", queries, F.lit(0), F.xxhash64(column(key))).toDF(
        *table.columns, "wanted", CLASS, "id"
    )
    space = measure_space(rows, coordinates, settings.scale)
    found = []
    with materialised(space.points(rows.where("wanted"))) as query_points:
        for block, _ in query_blocks(space, query_points, n_queries, k + 1):
            search = NearestSearch(block.points, space.metric.weights, k + 1)
            search_table(space, space.spread(space.points(rows)), {0: search}, np.equal)
            near, ranks = search.found.without(block.ids), np.arange(1, k + 1, dtype=np.int32)
            distances = np.sqrt(near.distances).ravel()
            found.append((block.ids.repeat(k), np.tile(ranks, len(block)), near.ids.ravel(), distances))
    pairs = answers_frame(frame.sparkSession, found, id="long", rank="int", other="long", distance="double")
    own = rows.select("id", columns[key].values.alias("key"))
    other = rows.select(F.col("id").alias("other"), columns[key].values.alias("neighbour"))
    return (
        pairs.join(own, "id", "inner")
        .join(other, "other", "inner")
        .select("key", "rank", "neighbour", "distance")
    )


def check_enough_rows(n_rows: int, k: int) -> None:
    if n_rows <= k:
        way_out = f"Use --neighbors {n_rows - 1} or fewer" if n_rows > 2 else "Give more rows"
        raise InputError(f"--neighbors is {k}, but the table has only {n_rows} rows to search. {way_out}.")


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
    _check_kept_values(n_queries, 4 * k)
    return n_queries


def _check_kept_values(n_queries: int, values_each: int) -> None:
    if n_queries * values_each > MAX_KEPT_VALUES:
        raise LimitError(
            f"{n_queries:,} rows need a neighbour search, and the limit with these settings is "
            f"{MAX_KEPT_VALUES // values_each:,}. Search for fewer rows or fewer --neighbors, "
            "or use --method ros or rus, which have no such limit."
        )
