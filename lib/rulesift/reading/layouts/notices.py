"""What a user should be told about baskets that were read as asked."""

from collections import defaultdict
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from rulesift.reading.columns import listed
from rulesift.reading.packing import Baskets

_TWINS_SHOWN = 3
_MOST_TWINS = 10_000


def basket_notices(baskets: Baskets, quantity: str | None) -> list[str]:
    notices = []
    if twins := _case_twins(baskets):
        notices.append(
            f"Some items differ only in letter case, and are kept apart {_examples(twins)}. "
            "--ignore-case merges them."
        )
    if alike := _look_alikes(baskets):
        notices.append(
            f"Some items differ only in spacing or punctuation, and are kept apart {_examples(alike)}."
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
    if baskets.counts_at_hand is not None:
        return _alike(baskets.counts_at_hand["item"].unique(), pc.utf8_lower)
    items = baskets.blocks.select(F.explode("items").alias("item"))
    groups = items.groupBy(F.lower("item").alias("lower")).agg(F.collect_set("item").alias("names"))
    twins = groups.where(F.size("names") > 1).orderBy("lower").limit(_MOST_TWINS)
    return [sorted(row.names) for row in twins.collect()]


def _look_alikes(baskets: Baskets) -> list[list[str]]:
    """Looked for only where that costs no job."""
    if baskets.counts_at_hand is None:
        return []
    alike = _alike(baskets.counts_at_hand["item"].unique(), _as_typed)
    return [names for names in alike if len(set(map(str.lower, names))) > 1]


def _as_typed(items: pa.Array) -> pa.Array:
    text = pc.utf8_lower(pc.utf8_normalize(items, "NFKC"))
    for pattern, plain in (("[‘’]", "'"), ("[“”]", '"'), (r"(\S)[\s–—-]+(\pL)", r"\1 \2"), (r"\.$", "")):
        text = pc.replace_substring_regex(text, pattern, plain)
    return text


def _alike(items: pa.Array, fold: Callable[[pa.Array], pa.Array]) -> list[list[str]]:
    spellings = defaultdict(list)
    for folded, item in sorted(zip(fold(items).to_pylist(), items.to_pylist(), strict=True)):
        spellings[folded].append(item)
    return [names for names in spellings.values() if len(names) > 1][:_MOST_TWINS]


def _examples(groups: list[list[str]]) -> str:
    count = f"{len(groups):,}" if len(groups) < _MOST_TWINS else f"at least {_MOST_TWINS:,}"
    return f"({count} in all): {listed([' and '.join(map(repr, names)) for names in groups], _TWINS_SHOWN)}"
