"""The surroundings of every minority row in a table of any size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import functions as F

from rulesift.engine.materialise import materialised
from rulesift.errors import InputError, LimitError
from rulesift.sampling.features import find_features
from rulesift.sampling.labelled import Labelled
from rulesift.sampling.metric import Integers
from rulesift.sampling.neighbourhoods import Neighbourhoods, own_rows_when_safe
from rulesift.sampling.scanning import query_blocks, scan
from rulesift.sampling.search import BorderSearch, NearestSearch
from rulesift.sampling.settings import SamplerSettings
from rulesift.sampling.space import measure_space

# The driver keeps each searched row's id and its answer until the search ends: this many values, 400 MB.
MAX_KEPT_VALUES = 50_000_000


@dataclass(frozen=True)
class Survey:
    """The distinct rows of one class within one block of queries."""

    code: int
    ids: Integers
    # Only for a sampler that draws from the border: each row's kind, and the counts with duplicates included.
    kinds: NDArray[np.int8] | None
    neighbourhoods: Neighbourhoods
    # The ids of each row's nearest own rows. It has no columns unless the sampler interpolates.
    partners: Integers


def survey(table: Labelled, minority: Sequence[int], settings: SamplerSettings) -> Iterator[Survey]:
    """First each row's nearest own rows; they then bound its search among the other classes."""
    sampler, k = settings.sampler, settings.neighbors
    n_queries, n_partners = sum(table.sizes[code] for code in minority), k if sampler.interpolates else 0
    check_kept_values(n_queries, 1 + n_partners)
    if sampler.from_border:
        check_enough_rows(sum(table.sizes), k)
    codes = range(len(table.sizes))
    features = find_features(table.source, settings, [table.label])
    space = measure_space(table.labelled_rows, features, settings.scale)
    # Counting needs no ids, and a lone minority class has been searched already.
    others = table.rows_of(code for code in codes if [code] != minority).withColumn("id", F.lit(0))
    depth = max(n_partners, own_rows_when_safe(k)) + 1
    with materialised(space.spread(space.points(table.rows_of(minority)))) as own_points:
        for block, repeats in query_blocks(space, own_points, n_queries, depth):
            queries = {code: block[block.classes == code] for code in np.unique(block.classes).tolist()}
            near = {
                code: NearestSearch(rows.points, space.metric.weights, depth)
                for code, rows in queries.items()
            }
            scan(space, own_points, near, np.equal)
            own = {code: near[code].found.without(rows.ids) for code, rows in queries.items()}
            border = {}
            if sampler.from_border:
                for code, rows in queries.items():
                    border[code] = BorderSearch(rows.points, space.metric.weights, own[code], k)
                scan(space, space.spread(space.points(others)), border, np.not_equal)
            for code, rows in queries.items():
                kinds = border[code].kinds().astype(np.int8) if border else None
                counts = (
                    Neighbourhoods()
                    if kinds is None
                    else Neighbourhoods.count(kinds, repeats[block.classes == code])
                )
                partners = own[code].ids[:, : min(n_partners, table.sizes[code] - 1)].copy()
                yield Survey(code, rows.ids, kinds, counts, partners)


def neighbourhoods_by_class(surveys: Sequence[Survey]) -> dict[int, Neighbourhoods]:
    counts: dict[int, Neighbourhoods] = {}
    for part in surveys:
        counts[part.code] = counts.get(part.code, Neighbourhoods()) + part.neighbourhoods
    return counts


def check_enough_rows(n_rows: int, k: int) -> None:
    if n_rows <= k:
        way_out = f"Use --neighbors {n_rows - 1} or fewer" if n_rows > 2 else "Give more rows"
        raise InputError(f"neighbors is {k}, but the table has only {n_rows} rows to search. {way_out}.")


def check_kept_values(n_queries: int, values_each: int) -> None:
    if n_queries * values_each > MAX_KEPT_VALUES:
        raise LimitError(
            f"{n_queries:,} rows need a neighbour search, and the limit with these settings is "
            f"{MAX_KEPT_VALUES // values_each:,}. Search for fewer rows or fewer --neighbors, "
            "or use --method ros or rus, which have no such limit."
        )
