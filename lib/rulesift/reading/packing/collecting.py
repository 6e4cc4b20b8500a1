"""Running a pass that packs baskets, and learning what it counted."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.baskets import Baskets
from rulesift.engine.folding import values_in
from rulesift.engine.materialise import materialise, release
from rulesift.engine.quoting import column
from rulesift.engine.transfer import Batches, collect_arrow
from rulesift.reading.accounting import account
from rulesift.reading.packing.packer import PACKED_SCHEMA, Packer, Summary
from rulesift.reading.rows import Rows, Tallies, kept_rows
from rulesift.reading.sources.frames import FrameSource

# The item counts of a small log come back with its summaries, which saves a job.
_TASKS_AT_HAND = 8
_ITEMS_AT_HAND = 20_000
# The driver holds this many item counts: the blocks' own, which saves a shuffle, or else their sums.
DIRECT_COUNTS = 4_000_000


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
    source = FrameSource(frame.select(column(name)), {})
    source.expect_items_in(name)
    rows = source.select([name]).then(_present).then(kept_rows)
    baskets, summary = collect_baskets(rows.then(Packer().pack_arrays))
    baskets.facts.update(layout="arrays", notices=[], overlooked=[], **account(summary.tallies))
    return baskets


def _present(batches: Batches, _tallies: Tallies) -> Iterator[pa.RecordBatch]:
    return (pa.record_batch([batch.column(0).drop_null()], ["items"]) for batch in batches)


def _added_up(blocks: pa.Table) -> pa.Table:
    parts = pa.table({"item": pc.list_flatten(blocks["items"]), "count": pc.list_flatten(blocks["counts"])})
    totals = parts.group_by("item", use_threads=False).aggregate([("count", "sum")])
    return pa.table({"item": totals["item"].cast(pa.string()), "count": totals["count_sum"]})
