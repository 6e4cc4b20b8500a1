"""The compact form of baskets: many to a row, as integer codes into the row's own list of items."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.baskets.block_kernels import Int32s, recode
from rulesift.engine.transfer import binary_cells, cell_array, list_column

BLOCK_SCHEMA = "items array<string>, counts array<long>, offsets binary, codes binary"
BLOCK_COLUMNS = ["items", "counts", "offsets", "codes"]


@dataclass(frozen=True)
class Block:
    """Basket i holds items[codes[offsets[i]:offsets[i + 1]]]. No basket is empty or repeats an item."""

    items: pa.Array
    offsets: Int32s
    codes: Int32s

    @property
    def sizes(self) -> Int32s:
        return np.diff(self.offsets)

    def restricted_to(self, vocabulary: pa.Array) -> tuple[Int32s, Int32s]:
        """Offsets, and positions in `vocabulary`, without other items. Every basket keeps its place."""
        positions = pc.index_in(self.items, value_set=vocabulary).fill_null(-1)
        return recode(self.offsets, self.codes, np.array(positions, np.int32), len(vocabulary))

    def as_columns(self) -> dict[str, pa.Array]:
        whole = np.array([0, len(self.items)])
        counts = np.bincount(self.codes, minlength=len(self.items))
        return {
            "items": list_column(whole, self.items.cast(pa.string())),
            "counts": list_column(whole, pa.array(counts, pa.int64())),
            "offsets": binary_cells([self.offsets]),
            "codes": binary_cells([self.codes]),
        }


def blocks_in(batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    """The blocks that a `mapInArrow` task receives. The `counts` column is not needed."""
    for batch in batches:
        for items, offsets, codes in zip(batch["items"], batch["offsets"], batch["codes"], strict=True):
            yield Block(items.values, cell_array(offsets, np.int32), cell_array(codes, np.int32))
