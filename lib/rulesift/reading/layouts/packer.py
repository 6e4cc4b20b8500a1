"""The last step of the one pass over a log: baskets become blocks, and what was counted goes with them."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.baskets.block import BLOCK_SCHEMA, Block
from rulesift.baskets.block_kernels import Int32s, recode
from rulesift.engine.transfer import Batches, gathered, to_cell
from rulesift.errors import LimitError
from rulesift.reading.rows import Tallies
from rulesift.reading.values.cleaning import Coded, Spelling, clean_text

PACKED_SCHEMA = f"{BLOCK_SCHEMA}, keys binary, summary string"
# Large enough that a block's own item list is a small part of it.
BLOCK_ITEMS = 2_000_000


@dataclass(frozen=True)
class Lists:
    """Basket i has the key keys[i] and items.codes[offsets[i]:offsets[i + 1]], perhaps blank or repeated."""

    offsets: Int32s
    items: Coded
    keys: dict[str, pa.Array]


@dataclass(frozen=True)
class Packer:
    # None to take items as they are.
    spelling: Spelling | None = None
    max_size: int | None = None
    # The name that a user knows each key field by.
    key_names: dict[str, str] = field(default_factory=dict)
    keeps_keys: bool = False

    def pack_arrays(self, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
        """The step for rows that each hold a basket, in the array column `items`."""
        runs = gathered(batches, lambda batch: len(batch["items"].values) + batch.num_rows, BLOCK_ITEMS)
        return self.blocks((self._from_arrays(run, tallies) for run in runs), tallies)

    def blocks(self, all_lists: Iterable[Lists], tallies: Tallies) -> Iterator[pa.RecordBatch]:
        """A row for each of the lists, which are already as `tidy` leaves them."""
        for lists in all_lists:
            yield self._row(lists, tallies)
        if tallies.total():
            no_items = Coded.of(pa.array([], pa.string()))
            yield self._row(Lists(np.zeros(1, np.int32), no_items, {}), tallies)

    def tidy(self, lists: Lists, tallies: Tallies, blank: str, repeated: str) -> Lists:
        """Without blank and repeated items, which are tallied under the names given."""
        raw, n_names = lists.items, len(lists.items.names)
        # Blanks are -1, which reads the last of the new codes.
        new_code = np.append(np.arange(n_names, dtype=np.int32), np.int32(-1))
        offsets, codes = recode(lists.offsets, raw.codes, new_code, n_names)
        n_blank = int(np.count_nonzero(raw.codes < 0))
        tallies.update({blank: n_blank, repeated: len(raw.codes) - len(codes) - n_blank})
        tallies["tidied_items"] += raw.n_tidied
        tidied = Lists(offsets, Coded(codes, raw.names), lists.keys)
        self._check_sizes(tidied)
        return tidied

    def _from_arrays(self, rows: pa.Table, tallies: Tallies) -> Lists:
        arrays = rows["items"].combine_chunks()
        if self.spelling is None:
            items = Coded.of(arrays.flatten())
            items = Coded(items.codes, items.names.cast(pa.string()))
        else:
            items = self.spelling.code(arrays.flatten())
        offsets = np.zeros(len(arrays) + 1, np.int32)
        np.cumsum(arrays.value_lengths().fill_null(0), out=offsets[1:])
        keys = {name: rows[name].combine_chunks() for name in self.key_names}
        lists = self.tidy(Lists(offsets, items, keys), tallies, "blank_items", "repeated_items")
        tallies["no_item"] += int(np.count_nonzero(np.diff(lists.offsets) == 0))
        return lists

    def _check_sizes(self, lists: Lists) -> None:
        sizes = np.diff(lists.offsets)
        if self.max_size is None or sizes.max(initial=0) <= self.max_size:
            return
        at = int(sizes.argmax())
        key = " and ".join(
            f"{name} = {lists.keys[field][at].as_py()!r}" for field, name in self.key_names.items()
        )
        first_item = lists.items.names[lists.items.codes[lists.offsets[at]]].as_py()
        raise LimitError(
            f"The basket with {key or f'the item {first_item!r}'} has at least {sizes[at]:,} items, and "
            f"--max-basket-size is {self.max_size:,}. If it is no real basket, remove it or leave it out "
            "with --where; otherwise raise the limit."
        )

    def _row(self, lists: Lists, tallies: Tallies) -> pa.RecordBatch:
        filled = np.diff(lists.offsets) > 0
        block = Block(lists.items.names, lists.offsets[np.append(True, filled)], lists.items.codes)
        tallies.update(items_used=len(block.codes), empty_baskets=len(filled) - len(block.sizes))
        summary = {
            "sizes": np.column_stack(np.unique(block.sizes, return_counts=True)).tolist(),
            "tallies": +tallies,
            "n_items": len(block.items),
            "has_capitals": not pc.utf8_lower(block.items).equals(block.items),
        }
        tallies.clear()
        keys = None
        if self.keeps_keys and filled.any():
            keys = to_cell(
                pa.table({name: clean_text(key.filter(filled)) for name, key in lists.keys.items()})
            )
        extras = {"keys": pa.array([keys], pa.binary()), "summary": pa.array([json.dumps(summary)])}
        return pa.RecordBatch.from_pydict(block.as_columns() | extras)
