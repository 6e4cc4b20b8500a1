"""--by: the group that each basket is in."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from rulesift.baskets.block import GROUP, Block
from rulesift.engine.transfer import Batches
from rulesift.errors import LimitError
from rulesift.reading.rows import Tallies, with_columns
from rulesift.reading.values.cleaning import code_ids

MAX_GROUPS = 50_000
GROUP_KEY = "_key_group"
# The group of the lines that have no value in the column.
NO_VALUE = "(none)"


def add_group_key(field: str, batches: Batches, _tallies: Tallies) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        groups = code_ids(batch[field]).values().cast(pa.string())
        yield with_columns(batch, {GROUP_KEY: groups.fill_null(NO_VALUE)})


def purchases_by_group(block: Block) -> Counter[str]:
    """Empty for a log that has no groups."""
    if block.known(GROUP) is None:
        return Counter()
    coded = block.groups
    purchases = np.bincount(coded.indices, block.sizes, len(coded.dictionary)).astype(np.int64)
    return checked(Counter(dict(zip(coded.dictionary.to_pylist(), purchases.tolist(), strict=True))))


def checked(groups: Counter[str]) -> Counter[str]:
    if len(groups) > MAX_GROUPS:
        raise LimitError(f"--by has more than {MAX_GROUPS:,} values. Name a coarser column.")
    return groups
