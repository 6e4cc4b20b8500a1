"""What a user should be told about baskets that were read as asked."""

from collections import defaultdict

import pyarrow.compute as pc
from pyspark.sql import functions as F

from rulesift.reading.columns import listed
from rulesift.reading.packing import Baskets

_TWINS_SHOWN = 5
_MOST_TWINS = 10_000


def basket_notices(baskets: Baskets, quantity: str | None) -> list[str]:
    notices = []
    if twins := _case_twins(baskets):
        count = f"{len(twins):,}" if len(twins) < _MOST_TWINS else f"at least {_MOST_TWINS:,}"
        examples = listed([" and ".join(map(repr, names)) for names in twins], _TWINS_SHOWN)
        notices.append(
            f"Some items differ only in letter case, and are kept apart ({count} in all): {examples}. "
            "--ignore-case merges them."
        )
    if returns := baskets.tallies.get("negative_quantities"):
        notices.append(
            f"{quantity} is negative on {returns:,} of the lines, which count as purchases. "
            f"If they are returns, leave them out with --quantity {quantity!r}."
        )
    if keyless := baskets.tallies.get("no_key"):
        notices.append(f"The basket key is empty on {keyless:,} of the lines, which are left out.")
    if list(baskets.sizes) == [1] and baskets.n > 1:
        notices.append(
            "Every basket has a single item, so no rule can be found. Check --basket or --delimiter."
        )
    return notices


def _case_twins(baskets: Baskets) -> list[list[str]]:
    if not baskets.has_capitals:
        return []
    if baskets.counts_at_hand is None:
        items = baskets.blocks.select(F.explode("items").alias("item"))
        groups = items.groupBy(F.lower("item").alias("lower")).agg(F.collect_set("item").alias("names"))
        twins = groups.where(F.size("names") > 1).orderBy("lower").limit(_MOST_TWINS)
        return [sorted(row.names) for row in twins.collect()]
    distinct = baskets.counts_at_hand["item"].unique()
    spellings = defaultdict(list)
    for lower, item in sorted(zip(pc.utf8_lower(distinct).to_pylist(), distinct.to_pylist(), strict=True)):
        spellings[lower].append(item)
    return [names for names in spellings.values() if len(names) > 1][:_MOST_TWINS]
