"""A second pass, over the packed blocks, for what only the whole log could decide.

It gives each item its one spelling and drops the roles that did not fit. It also brings each customer's
baskets into one block, so that whatever is counted by customer adds up across blocks. There the customers'
ids give way to bare numbers.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.baskets.baskets import Baskets
from rulesift.baskets.block import (
    ADDRESSED_SCHEMA,
    CUSTOMER,
    GROUP,
    WHOLE_COLUMNS,
    Block,
    addressed,
    blocks_in,
    joined,
)
from rulesift.engine.placement import place
from rulesift.engine.transfer import Batches
from rulesift.reading.packing.collecting import collect_baskets
from rulesift.reading.packing.grouping import task_of
from rulesift.reading.packing.packer import BLOCK_ITEMS, Summary, packed_row
from rulesift.reading.packing.twins import Merging
from rulesift.reading.rows import Rows, Tallies


@dataclass(frozen=True)
class Finish:
    # Gives the packed items their final names. None if they have them.
    rename: Callable[[pa.Array], pa.Array] | None
    # The columns of the context that go.
    dropped: list[str]
    # The ids that stand for nobody. None if the blocks are to have no customers.
    guests: list[str] | None
    group_merging: Merging = field(default_factory=Merging)

    @property
    def changes_anything(self) -> bool:
        renames = self.rename is not None or self.group_merging.changes_anything
        return renames or bool(self.dropped) or self.guests is not None

    def apply(self, block: Block) -> Block:
        if self.rename is not None:
            block = block.renamed(self.rename(block.items))
        if self.group_merging.changes_anything:
            block = block.with_known(GROUP, self.group_merging.apply(block.known(GROUP)))
        for name in self.dropped:
            block = block.with_known(name, None)
        if self.guests:
            ids = block.known(CUSTOMER)
            is_guest = pc.is_in(ids, value_set=pa.array(self.guests, pa.string()))
            block = block.with_known(CUSTOMER, pc.if_else(is_guest, None, ids))
        return block


def finish_baskets(baskets: Baskets, n_blocks: int, finish: Finish) -> tuple[Baskets, Summary]:
    rows = Rows(baskets.blocks.select(WHOLE_COLUMNS), {})
    if finish.guests is None or n_blocks == 1:
        return collect_baskets(rows.then(partial(_finish_each, finish)))
    n_tasks = math.ceil(baskets.n_purchases / BLOCK_ITEMS)
    pieces = rows.then(partial(_cut_by_customer, finish, n_tasks)).frame(ADDRESSED_SCHEMA)
    return collect_baskets(Rows(place(pieces.drop("counts"), "task", n_tasks), {}).then(_join_pieces))


def _finish_each(finish: Finish, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
    return (_numbered(finish.apply(block), tallies) for block in blocks_in(batches))


def _cut_by_customer(
    finish: Finish, n_tasks: int, batches: Batches, _tallies: Tallies
) -> Iterator[pa.RecordBatch]:
    for block in filter(len, map(finish.apply, blocks_in(batches))):
        yield from addressed(block, _task_of_baskets(block, n_tasks))


def _task_of_baskets(block: Block, n_tasks: int) -> NDArray[np.int64]:
    """A guest's basket goes by its items. Its place in the block may differ when a lost task is run again."""
    ids = block.known(CUSTOMER)
    assert ids is not None
    coded = ids.dictionary_encode()
    by_id = pa.array(task_of([coded.dictionary], n_tasks), pa.int64()).take(coded.indices)
    of_items = task_of([block.items], n_tasks).astype(np.int64)[block.codes]
    return np.asarray(pc.coalesce(by_id, np.add.reduceat(of_items, block.offsets[:-1]) % n_tasks))


def _join_pieces(batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
    if pieces := list(blocks_in(batches)):
        yield _numbered(joined(pieces), tallies)


def _numbered(block: Block, tallies: Tallies) -> pa.RecordBatch:
    if (ids := block.known(CUSTOMER)) is not None:
        coded = ids.dictionary_encode()
        tallies.update(customers=len(coded.dictionary), guest_baskets=ids.null_count)
        block = block.with_known(CUSTOMER, coded.indices)
    return packed_row(block, tallies)
