"""How often a hidden item is recommended back, beside a list of the most popular items."""

import math
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.quoting import column
from rulesift.errors import InputError
from rulesift.recommending.hits import COUNTS, count_hits
from rulesift.recommending.recommender import Recommender, popular_only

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


def evaluate(recommender: Recommender, popular: pa.Array, keyed: DataFrame, seed: int) -> Evaluation:
    keys = [column(name).cast("string") for name in keyed.columns[:-1]]
    drawn = keyed.select("items", F.xxhash64(F.lit(str(seed)), *keys).alias("draw"))
    count = partial(count_hits, recommender, popular_only(recommender.matcher(popular), recommender.top))
    counts = drawn.mapInArrow(count, ", ".join(f"{name} long" for name in COUNTS))
    # One row.
    total = counts.select(*(F.sum(name).alias(name) for name in COUNTS)).collect()[0]
    if not total.tested:
        raise InputError(
            "An evaluation hides one item of a basket and recommends from the rest, but no basket has "
            "two items. Check what was read as a basket with `rulesift inspect`."
        )
    # Both lists are tried on the same baskets, so only those on which they differ add to the variance.
    differing = (total.hits + total.popular_hits - 2 * total.shared_hits) / total.tested
    lead = (total.hits - total.popular_hits) / total.tested
    return Evaluation(
        top=recommender.top,
        baskets=total.baskets,
        tested=total.tested,
        hits=total.hits,
        hit_rate=total.hits / total.tested,
        popular_hits=total.popular_hits,
        popular_hit_rate=total.popular_hits / total.tested,
        margin=_Z_95 * math.sqrt((differing - lead**2) / total.tested),
        coverage=total.served / total.tested,
    )
