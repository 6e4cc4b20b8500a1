"""What a user should be told about baskets that were read as asked."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from rulesift.baskets.baskets import Baskets
from rulesift.reading.packing.twins import examples
from rulesift.reading.values.spelling import Spelling, are_repeated

# Look-alikes are looked for only where that costs next to nothing.
_FEW_ITEMS = 50_000


def basket_notices(baskets: Baskets) -> list[str]:
    notices = []
    if alike := _look_alikes(baskets):
        notices.append(f"Some items differ only in punctuation, and are kept apart {examples(alike)}.")
    if keyless := baskets.facts["rows_left_out"].get("no_key"):
        notices.append(f"The basket key is empty on {keyless:,} of the lines, which are left out.")
    if list(baskets.sizes) == [1] and baskets.n > 1:
        notices.append(
            "Every basket has a single item, so no rule can be found. Check --basket or --delimiter."
        )
    return notices


def _look_alikes(baskets: Baskets) -> list[list[str]]:
    if baskets.totals is None or len(baskets.totals) > _FEW_ITEMS:
        return []
    items = baskets.totals["item"].combine_chunks()
    keys = Spelling().key(items)
    as_typed = _as_typed(keys)
    is_alike = are_repeated(as_typed)
    columns = (each.filter(is_alike).to_pylist() for each in (as_typed, keys, items))
    spellings: dict[str, dict[str, str]] = defaultdict(dict)
    for typed, key, item in sorted(zip(*columns, strict=True)):
        spellings[typed].setdefault(key, item)
    return [list(by_key.values()) for by_key in spellings.values() if len(by_key) > 1]


def _as_typed(items: pa.Array) -> pa.Array:
    text = pc.utf8_normalize(items, "NFKC")
    for pattern, plain in (("[‘’]", "'"), ("[“”]", '"'), (r"(\S)[\s–—-]+(\pL)", r"\1 \2"), (r"\.$", "")):
        text = pc.replace_substring_regex(text, pattern, plain)
    return text
