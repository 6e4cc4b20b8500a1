"""How often a hidden item is recommended back, beside the most popular items and item cosine."""

import math
from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.quoting import column
from rulesift.engine.rows import SparkRows
from rulesift.errors import InputError
from rulesift.recommending.hits import count_hits
from rulesift.recommending.ranker import PAST, Ranker
from rulesift.recommending.recommender import popular_only

_Z_95 = 1.96


@dataclass(frozen=True)
class Evaluation:
    """Rates are shares of the tested baskets: those with two items or more."""

    top: int
    baskets: int
    tested: int
    hits: int
    hit_rate: float
    popular_hits: int
    popular_hit_rate: float
    # Half the width of a 95% interval around hit_rate - popular_hit_rate.
    margin: float
    # The share for which a rule offered at least one item.
    coverage: float
    # The mean of 1 / rank, where a miss counts 0. An evaluation of the first release has none from here on.
    mrr: float | None = None
    # The share of the mined log's items that were offered to any basket.
    catalogue_coverage: float | None = None
    popular_mrr: float | None = None
    popular_catalogue_coverage: float | None = None
    # Item cosine needs the mined baskets, which a frame of rules lacks.
    cosine_hit_rate: float | None = None
    cosine_mrr: float | None = None
    cosine_catalogue_coverage: float | None = None


def evaluate(
    ranker: Ranker, popular: pa.Array, cosine: Ranker | None, n_items: int, keyed: DataFrame, seed: int
) -> Evaluation:
    keys = [column(name).cast("string") for name in keyed.columns if name not in ("items", PAST)]
    drawn = keyed.select(
        "items", F.xxhash64(F.lit(str(seed)), *keys).alias("draw"), *({PAST} & set(keyed.columns))
    )
    rankers = [ranker, popular_only(ranker.matcher(popular), ranker.top), *([cosine] if cosine else [])]
    # A few counts for each rank, and a flag for each item.
    totals = SparkRows.of(drawn).fold(
        partial(count_hits, rankers), lambda one, other: list(map(add, one, other))
    )
    if totals is None or not totals[1].by_rank.any():
        raise InputError(
            "An evaluation hides one item of a basket and recommends from the rest, but no basket has "
            "two items. Check what was read as a basket with `rulesift inspect`."
        )
    n_baskets, ours, of_popular, *_ = totals
    tested = int(ours.by_rank.sum())
    hits, popular_hits = (int(each.by_rank[1:].sum()) for each in (ours, of_popular))
    figures: dict[str, Any] = {}
    for prefix, each in zip(("", "popular_", "cosine_"), totals[1:], strict=False):
        figures |= {
            f"{prefix}hit_rate": float(each.by_rank[1:].sum() / tested),
            f"{prefix}mrr": float(each.by_rank[1:] @ (1 / np.arange(1, ranker.top + 1)) / tested),
            f"{prefix}catalogue_coverage": float(each.was_offered.sum() / max(n_items, 1)),
        }
    # Both lists are tried on the same baskets, so only those on which they differ add to the variance.
    differing = (hits + popular_hits - 2 * of_popular.shared) / tested
    lead = (hits - popular_hits) / tested
    return Evaluation(
        top=ranker.top,
        baskets=n_baskets,
        tested=tested,
        hits=hits,
        popular_hits=popular_hits,
        margin=_Z_95 * math.sqrt((differing - lead**2) / tested),
        coverage=ours.served / tested,
        **figures,
    )
