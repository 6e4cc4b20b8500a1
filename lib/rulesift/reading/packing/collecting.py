"""The passes that pack baskets, and what they count.

A second pass, over the packed blocks, is for what only the whole log could decide. It gives each item its one
spelling and drops the roles that did not fit. It also brings each customer's baskets into one block, so that
whatever is counted by customer adds up across blocks. There the customers' ids give way to bare numbers.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine import sizing
from rulesift.engine.batches import Batches
from rulesift.engine.materialise import can_cache
from rulesift.engine.one_state import failing_on_change, total_of
from rulesift.engine.quoting import column
from rulesift.engine.rows import Rows, SparkRows, Tallies
from rulesift.engine.transfer import collect_arrow, values_in
from rulesift.log.baskets import Baskets, summed_by_item
from rulesift.log.block import ADDRESSED_SCHEMA, WHOLE_COLUMNS, Block, addressed, block_at, blocks_in, joined
from rulesift.log.roles import CUSTOMER, GROUP
from rulesift.reading.accounting import account
from rulesift.reading.packing.grouping import task_of
from rulesift.reading.packing.packer import PACKED_SCHEMA, Packer, Summary, packed_row
from rulesift.reading.packing.twins import Merging
from rulesift.reading.rows import kept_rows
from rulesift.reading.sources.failures import ReadHints, read_with_retries
from rulesift.reading.sources.frames import FrameSource

# The item counts of a small log come back with its summaries, which saves a job.
_TASKS_AT_HAND = 8
_ITEMS_AT_HAND = 20_000
_BLOCKS_PER_TASK = 8


def collect_input(packed: SparkRows) -> tuple[Baskets, Summary]:
    """As `collect_baskets`, for the pass over the input. The blocks stay those of the input as it is now."""
    if not (packed.may_change and can_cache(packed.base.sparkSession)):
        return collect_baskets(packed)
    first = packed.map(_with_checksums, f"{PACKED_SCHEMA}, checksum long").cached()
    try:
        # A second cache holds the check, so that it runs only if Spark has to compute the blocks again.
        checked = failing_on_change(first.base.drop("checksum"), first.base, total_of(first.base))
        return collect_baskets(packed.continued_in(checked, packed.schema))
    finally:
        first.release()


def collect_baskets(packed: Rows) -> tuple[Baskets, Summary]:
    """Run the pass whose last step gives rows of PACKED_SCHEMA. Spark keeps the blocks."""
    kept = packed.cached()
    blocks = kept.frame()
    is_small = (F.spark_partition_id() < _TASKS_AT_HAND) & (F.size("items") <= _ITEMS_AT_HAND)
    at_hand = [F.when(is_small, F.col(name)).alias(name) for name in ("items", "counts")]
    try:
        # One short row per block of two million items, and the item lists within the bounds above.
        rows = collect_arrow(blocks.select("value", *at_hand))
        whole = Summary()
        for summary in values_in(rows.to_batches()):
            whole.add(summary)
    except BaseException:
        kept.release()
        raise
    sizes, groups = dict(sorted(whole.sizes.items())), dict(sorted(whole.groups.items()))
    baskets = Baskets(_in_long_tasks(kept, whole.n_blocks), sizes, groups=groups)
    if whole.n_block_items <= sizing.HELD_ITEM_COUNTS:
        totals = _added_up(
            collect_arrow(blocks.select("items", "counts")) if rows["items"].null_count else rows
        )
    else:
        totals = collect_arrow(baskets.item_counts().limit(sizing.HELD_ITEM_COUNTS + 1))
        totals = totals.cast(pa.schema({"item": pa.string(), "count": pa.int64()}))
    return replace(baskets, totals=totals if len(totals) <= sizing.HELD_ITEM_COUNTS else None), whole


def pack_baskets(frame: DataFrame, name: str = "items") -> Baskets:
    """Pack an array column of strings or integers as it is. Only null items and null baskets are dropped."""
    return read_with_retries(partial(_pack, frame, name))


def _pack(frame: DataFrame, name: str, hints: ReadHints) -> Baskets:
    source = FrameSource(frame.select(column(name)), {})
    source.may_use_arrow = not hints.without_arrow
    source.expect_items_in(name)
    rows = source.select([name]).map(_present).map_counting(kept_rows)
    baskets, summary = collect_input(rows.map_counting(Packer().pack_arrays, PACKED_SCHEMA))
    baskets.facts.update(account(summary.tallies) | {"layout": "arrays", "notices": [], "overlooked": []})
    return baskets


def _with_checksums(batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        checksums = [block_at(batch, row).checksum() for row in range(len(batch))]
        yield batch.append_column("checksum", pa.array(checksums, pa.int64()))


def _present(batches: Batches) -> Iterator[pa.RecordBatch]:
    return (pa.record_batch([batch.column(0).drop_null()], ["items"]) for batch in batches)


def _added_up(blocks: pa.Table) -> pa.Table:
    return summed_by_item(
        pa.table({"item": pc.list_flatten(blocks["items"]), "count": pc.list_flatten(blocks["counts"])})
    )


@dataclass(frozen=True)
class Finish:
    # Gives the packed items their final names. None if they have them.
    rename: Callable[[pa.Array], pa.Array] | None
    # The columns of the context that go.
    dropped: list[str]
    # The ids that stand for nobody. None if the blocks are to have no customers.
    guests: list[str] | None
    group_merging: Merging = field(default_factory=Merging)
    # By role, the sorted labels of a column that was only guessed. Each gives way to its number.
    numbered: dict[str, pa.Array] = field(default_factory=dict)

    @property
    def changes_anything(self) -> bool:
        renames = self.rename is not None or self.group_merging.changes_anything
        return renames or bool(self.dropped or self.numbered) or self.guests is not None

    def apply(self, block: Block) -> Block:
        if self.rename is not None:
            block = block.renamed(self.rename(block.items))
        if self.group_merging.changes_anything:
            block = block.with_known(GROUP, self.group_merging.apply(block.known(GROUP)))
        for name in self.dropped:
            block = block.with_known(name, None)
        for role, labels in self.numbered.items():
            block = block.with_known(role, pc.index_in(block.known(role), value_set=labels))
        if self.guests:
            ids = block.known(CUSTOMER)
            is_guest = pc.is_in(ids, value_set=pa.array(self.guests, pa.string()))
            block = block.with_known(CUSTOMER, pc.if_else(is_guest, None, ids))
        return block


def finish_baskets(baskets: Baskets, n_blocks: int, finish: Finish) -> tuple[Baskets, Summary]:
    rows = baskets.rows.select(WHOLE_COLUMNS)
    if finish.guests is None or n_blocks == 1:
        return collect_baskets(rows.map_counting(partial(_finish_each, finish), PACKED_SCHEMA))
    n_parts = math.ceil(baskets.n_purchases / sizing.BLOCK_PURCHASES)
    pieces = rows.map(partial(_cut_by_customer, finish, n_parts), ADDRESSED_SCHEMA)
    placed = pieces.select([*WHOLE_COLUMNS, "task"]).placed("task", n_parts)
    return collect_baskets(_in_long_tasks(placed, n_parts).map_counting(_join_pieces, PACKED_SCHEMA))


def _in_long_tasks(rows: Rows, n_blocks: int) -> Rows:
    """Spark keeps a Python task's buffers for two seconds after it ends, so short tasks fill the heap."""
    return rows.in_at_most(rows.count_tasks(n_blocks / _BLOCKS_PER_TASK, n_useful=max(n_blocks, 1)))


def _finish_each(finish: Finish, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
    return (_numbered(finish.apply(block), tallies) for block in blocks_in(batches))


def _cut_by_customer(finish: Finish, n_tasks: int, batches: Batches) -> Iterator[pa.RecordBatch]:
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
    """A block for each `task`. Its pieces were one partition, so they arrive together."""
    rows = (batch.slice(row, 1) for batch in batches for row in range(len(batch)))
    for _, pieces in groupby(rows, lambda row: row["task"][0].as_py()):
        yield _numbered(joined(list(blocks_in(pieces))), tallies)


def _numbered(block: Block, tallies: Tallies) -> pa.RecordBatch:
    if (ids := block.known(CUSTOMER)) is not None:
        coded = ids.dictionary_encode()
        tallies.update(customers=len(coded.dictionary), guest_baskets=ids.null_count)
        block = block.with_known(CUSTOMER, coded.indices)
    return packed_row(block, tallies)
