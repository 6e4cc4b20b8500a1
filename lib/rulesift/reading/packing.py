"""Cleaned baskets in compact form, and what was counted while they were packed."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.block import BLOCK_COLUMNS, blocks_in
from rulesift.engine.materialise import materialise, release
from rulesift.engine.transfer import Batches, collect_arrow, from_cell
from rulesift.reading.accounting import account
from rulesift.reading.columns import column
from rulesift.reading.layouts.packer import PACKED_SCHEMA, Packer
from rulesift.reading.rows import Rows, Tallies, kept_rows
from rulesift.reading.sources.source import FrameSource
from rulesift.reading.values.cleaning import clean_cell

# The item counts of a small log come back with its summaries, which saves a job.
_TASKS_AT_HAND = 8
_ITEMS_AT_HAND = 20_000


@dataclass(frozen=True)
class Baskets:
    blocks: DataFrame
    # How many baskets hold each number of items.
    sizes: dict[int, int]
    # Where the input's rows and cells went, for run.json and the report.
    tallies: dict[str, int]
    # How the input was read.
    facts: dict[str, Any] = field(default_factory=dict)
    # The lengths of the blocks' item lists, added up.
    n_block_items: int = sys.maxsize
    # Each block's `item` and `count`, one after another, if the log is small.
    counts_at_hand: pa.Table | None = None
    has_capitals: bool = True

    @classmethod
    def from_stored(cls, blocks: DataFrame, record: dict[str, Any]) -> "Baskets":
        """The baskets of an earlier run, from its `baskets/` and its record."""
        tallies = {"rows": record["rows"], **record["rows_left_out"], **record["counts"]}
        return cls(blocks, dict(record["sizes"]), tallies, record)

    @property
    def n(self) -> int:
        return sum(self.sizes.values())

    def record(self) -> dict[str, Any]:
        """What run.json holds under `input`."""
        sizes = [list(pair) for pair in self.sizes.items()]
        return {
            "layout": "arrays",
            "notices": [],
            **self.facts,
            **account(self.tallies),
            "n": self.n,
            "sizes": sizes,
        }

    def spelling(self, item: str) -> str:
        """An item that a user typed, as these baskets spell it."""
        item = clean_cell(item)
        return pc.utf8_lower(item).as_py() if self.facts.get("ignore_case") else item

    def item_counts(self) -> DataFrame:
        """`item`, and the `count` of baskets that hold it."""
        per_block = self.blocks.select(F.inline(F.arrays_zip("items", "counts")))
        return per_block.groupBy(F.col("items").alias("item")).agg(F.sum("counts").alias("count"))

    def commonest(self, top: int) -> tuple[int, list[tuple[str, int]]]:
        """The number of distinct items, and the `top` commonest with their counts."""
        counts = self.item_counts()
        rows = counts.orderBy(F.desc("count"), "item").limit(top).collect()
        return counts.count(), [(item, count) for item, count in rows]

    def to_frame(self, key_fields: Sequence[str] = ()) -> DataFrame:
        """One row per basket: the array column `items`, after the keys, as text, if they were kept."""
        columns = ["items", "offsets", "codes", *(["keys"] if key_fields else [])]
        schema = ", ".join([*(f"{name} string" for name in key_fields), "items array<string>"])
        return self.blocks.select(columns).mapInArrow(partial(_unpack, list(key_fields)), schema)

    def release(self) -> None:
        release(self.blocks)


def pack_baskets(frame: DataFrame, name: str = "items") -> Baskets:
    """Pack an array column of strings or integers as it is. Only null items and null baskets are dropped."""
    source = FrameSource(frame.select(column(name)), {})
    source.expect_items_in(name)
    return collect_baskets(source.select([name]).then(_present).then(kept_rows).then(Packer().pack_arrays))


def _present(batches: Batches, _tallies: Tallies) -> Iterator[pa.RecordBatch]:
    return (pa.record_batch([batch.column(0).drop_null()], ["items"]) for batch in batches)


def collect_baskets(packed: Rows) -> Baskets:
    """Run the pass whose last step is a Packer's."""
    blocks = materialise(packed.frame(PACKED_SCHEMA))
    is_small = (F.spark_partition_id() < _TASKS_AT_HAND) & (F.size("items") <= _ITEMS_AT_HAND)
    at_hand = [F.when(is_small, F.col(name)).alias(name) for name in ("items", "counts")]
    try:
        # One short row per block of two million items, and the item lists within the bounds above.
        rows = collect_arrow(blocks.select("summary", *at_hand))
    except BaseException:
        release(blocks)
        raise
    summaries = [json.loads(summary) for summary in rows["summary"].to_pylist()]
    sizes: Counter[int] = Counter()
    tallies: Counter[str] = Counter()
    for summary in summaries:
        sizes.update(dict(summary["sizes"]))
        tallies.update(summary["tallies"])
    counts = pa.table({"item": pc.list_flatten(rows["items"]), "count": pc.list_flatten(rows["counts"])})
    return Baskets(
        blocks,
        dict(sorted(sizes.items())),
        dict(tallies),
        n_block_items=sum(summary["n_items"] for summary in summaries),
        counts_at_hand=None if rows["items"].null_count else counts,
        has_capitals=any(summary["has_capitals"] for summary in summaries),
    )


def stored_blocks(baskets: Baskets) -> DataFrame:
    """The columns that `baskets/` keeps."""
    return baskets.blocks.select(BLOCK_COLUMNS)


def _unpack(key_fields: list[str], batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for at, block in enumerate(blocks_in([batch])):
            if len(block.codes):
                items = pa.ListArray.from_arrays(block.offsets, block.items.take(block.codes))
                keys = from_cell(batch["keys"][at]).select(key_fields).columns if key_fields else []
                table = pa.table([*keys, items], [*key_fields, "items"])
                yield from table.to_batches(max_chunksize=10_000)
