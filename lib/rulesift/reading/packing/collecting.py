"""Running a pass that packs baskets, and learning what it counted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.baskets import Baskets, summed_by_item
from rulesift.baskets.block import block_at
from rulesift.engine.folding import values_in
from rulesift.engine.materialise import can_cache, materialise, release
from rulesift.engine.one_state import failing_on_change, total_of
from rulesift.engine.quoting import column
from rulesift.engine.transfer import Batches, collect_arrow
from rulesift.reading.accounting import account
from rulesift.reading.packing.packer import PACKED_SCHEMA, Packer, Summary
from rulesift.reading.rows import Rows, Tallies, kept_rows
from rulesift.reading.sources.failures import Lessons, read_with_lessons
from rulesift.reading.sources.frames import FrameSource

# The item counts of a small log come back with its summaries, which saves a job.
_TASKS_AT_HAND = 8
_ITEMS_AT_HAND = 20_000
# The driver holds this many item counts: the blocks' own, which saves a shuffle, or else their sums.
DIRECT_COUNTS = 4_000_000


def collect_input(packed: Rows) -> tuple[Baskets, Summary]:
    """As `collect_baskets`, for the pass over the input. The blocks stay those of the input as it is now."""
    spark = packed.base.sparkSession
    if not (packed.may_change and can_cache(spark)):
        return collect_baskets(packed)
    first = materialise(packed.then(_with_checksums).frame(f"{PACKED_SCHEMA}, checksum long"))
    try:
        # A second cache holds the check, so that it runs only if Spark has to compute the blocks again.
        checked = failing_on_change(first.drop("checksum"), first, total_of(first))
        return collect_baskets(Rows(checked, {}))
    finally:
        release(first)


def collect_baskets(packed: Rows) -> tuple[Baskets, Summary]:
    """Run the pass whose last step gives rows of PACKED_SCHEMA. Spark keeps the blocks."""
    blocks = materialise(packed.frame(PACKED_SCHEMA))
    is_small = (F.spark_partition_id() < _TASKS_AT_HAND) & (F.size("items") <= _ITEMS_AT_HAND)
    at_hand = [F.when(is_small, F.col(name)).alias(name) for name in ("items", "counts")]
    try:
        # One short row per block of two million items, and the item lists within the bounds above.
        rows = collect_arrow(blocks.select("value", *at_hand))
        whole = Summary()
        for summary in values_in(rows.to_batches()):
            whole.add(summary)
    except BaseException:
        release(blocks)
        raise
    baskets = Baskets(blocks, dict(sorted(whole.sizes.items())), groups=dict(sorted(whole.groups.items())))
    if whole.n_block_items <= DIRECT_COUNTS:
        totals = _added_up(
            collect_arrow(blocks.select("items", "counts")) if rows["items"].null_count else rows
        )
    else:
        totals = collect_arrow(baskets.item_counts().limit(DIRECT_COUNTS + 1))
        totals = totals.cast(pa.schema({"item": pa.string(), "count": pa.int64()}))
    return replace(baskets, totals=totals if len(totals) <= DIRECT_COUNTS else None), whole


def pack_baskets(frame: DataFrame, name: str = "items") -> Baskets:
    """Pack an array column of strings or integers as it is. Only null items and null baskets are dropped."""
    return read_with_lessons(partial(_pack, frame, name))


def _pack(frame: DataFrame, name: str, lessons: Lessons) -> Baskets:
    source = FrameSource(frame.select(column(name)), {})
    source.may_use_arrow = not lessons.without_arrow
    source.expect_items_in(name)
    rows = source.select([name]).then(_present).then(kept_rows)
    baskets, summary = collect_input(rows.then(Packer().pack_arrays))
    baskets.facts.update(layout="arrays", notices=[], overlooked=[], **account(summary.tallies))
    return baskets


def _with_checksums(batches: Batches, _tallies: Tallies) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        checksums = [block_at(batch, row).checksum() for row in range(len(batch))]
        yield batch.append_column("checksum", pa.array(checksums, pa.int64()))


def _present(batches: Batches, _tallies: Tallies) -> Iterator[pa.RecordBatch]:
    return (pa.record_batch([batch.column(0).drop_null()], ["items"]) for batch in batches)


def _added_up(blocks: pa.Table) -> pa.Table:
    return summed_by_item(
        pa.table({"item": pc.list_flatten(blocks["items"]), "count": pc.list_flatten(blocks["counts"])})
    )
