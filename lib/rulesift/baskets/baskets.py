"""A whole log of packed baskets, spread over Spark."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.baskets.block import (
    BLOCK_SCHEMA,
    ITEM_COLUMNS,
    WHOLE_COLUMNS,
    Block,
    blocks_in,
)
from rulesift.baskets.categories import Categories
from rulesift.baskets.labels import Labels, translated
from rulesift.engine.chains import chained
from rulesift.engine.materialise import release
from rulesift.engine.transfer import Batches, collect_arrow, map_batches


class Log:
    """What is known of some baskets, wherever they are."""

    # How many baskets hold each number of items.
    sizes: dict[int, int]
    # How the input was read and where its rows went, for run.json and the report.
    facts: dict[str, Any]

    @property
    def n(self) -> int:
        return sum(self.sizes.values())

    @property
    def n_purchases(self) -> int:
        """The baskets' sizes, added up."""
        return sum(size * count for size, count in self.sizes.items())

    @property
    def roles(self) -> dict[str, str]:
        """The column that was taken for each of quantity, customer, store, time, value and price."""
        return self.facts.get("roles", {})

    @property
    def has_context(self) -> bool:
        return any(role in self.roles for role in ("customer", "store", "time"))

    @property
    def has_money(self) -> bool:
        return "value" in self.roles or "price" in self.roles


@dataclass(frozen=True)
class HeldBaskets(Log):
    """Baskets that are few enough for one task: those of a small group."""

    block: Block
    sizes: dict[int, int]
    facts: dict[str, Any]
    # Each `item` with its `count`.
    totals: pa.Table

    @classmethod
    def of(cls, block: Block, facts: dict[str, Any]) -> "HeldBaskets":
        return cls(
            block, block.size_counts, facts, pa.table({"item": block.items, "count": block.item_counts})
        )


@dataclass(frozen=True)
class Baskets(Log):
    # Rows of BLOCK_SCHEMA.
    blocks: DataFrame
    sizes: dict[int, int]
    facts: dict[str, Any] = field(default_factory=dict)
    # Each `item` with its `count`, if they are few enough to be on the driver.
    totals: pa.Table | None = None
    labels: Labels | None = None
    categories: Categories | None = None
    # The same log with each category in place of the items, by the category's column.
    levels: dict[str, "Baskets"] = field(default_factory=dict)
    # With --by, the number of purchases in each group.
    groups: dict[str, int] = field(default_factory=dict)

    def record(self) -> dict[str, Any]:
        """What run.json holds under `input`."""
        return {**self.facts, "n": self.n, "sizes": [list(pair) for pair in self.sizes.items()]}

    def item_counts(self) -> DataFrame:
        """`item`, and the `count` of baskets that hold it."""
        per_block = self.blocks.select(F.inline(F.arrays_zip("items", "counts")))
        return per_block.groupBy(F.col("items").alias("item")).agg(F.sum("counts").alias("count"))

    def commonest(self, top: int) -> pa.Table:
        """The first `top` rows of `item_counts`, by falling count."""
        if self.totals is not None:
            counts = self.totals["count"].to_numpy()
            least = np.partition(counts, -top)[-top] if top < len(counts) else 0
            contenders = self.totals.filter(counts >= least)
            return contenders.sort_by([("count", "descending"), ("item", "ascending")]).slice(0, top)
        return collect_arrow(self.item_counts().orderBy(F.desc("count"), "item").limit(top))

    def count_distinct_items(self) -> int:
        return self.item_counts().count() if self.totals is None else len(self.totals)

    def items_where(self, is_wanted: Callable[[pa.Array], pa.Array]) -> list[str]:
        """The items that a test lets through, which the caller knows to be few."""
        if self.totals is not None:
            items = self.totals["item"].combine_chunks()
            return sorted(items.filter(is_wanted(items)).to_pylist())
        found = map_batches(self.blocks.select("items"), partial(_wanted_items, is_wanted), "item string")
        return sorted(row.item for row in found.distinct().collect())

    def renamed(self, old: pa.Array, new: pa.Array) -> "Baskets":
        """With new[i] in place of each item old[i]. If two items become one, `sizes` is out of date."""
        blocks = map_batches(self.blocks.select(WHOLE_COLUMNS), partial(_renamed, old, new), BLOCK_SCHEMA)
        return replace(self, blocks=blocks, totals=None)

    def to_frame(self, key_fields: Sequence[str] = ()) -> DataFrame:
        """A row for each basket: those columns of its context as text, and the array `items`.

        Where items have names, those are in `items`, and `item_codes` follows.
        """
        arrays = ["items"] if self.labels is None else ["items", "item_codes"]
        schema = [*(f"{name} string" for name in key_fields), *(f"{name} array<string>" for name in arrays)]
        blocks = self.blocks.select(WHOLE_COLUMNS if key_fields else ITEM_COLUMNS)
        return map_batches(blocks, partial(_unpack, list(key_fields), self.labels), ", ".join(schema))

    def as_stored(self) -> DataFrame:
        """The rows of baskets/."""
        return chained(self.blocks.select(WHOLE_COLUMNS), _as_stored, BLOCK_SCHEMA)

    def release(self) -> None:
        release(self.blocks)


def summed_by_item(counts: pa.Table) -> pa.Table:
    """One row for each `item`, with the sum of its `count`."""
    sums = counts.group_by("item", use_threads=False).aggregate([("count", "sum")])
    return pa.table({"item": sums["item"], "count": sums["count_sum"]})


def _wanted_items(is_wanted: Callable[[pa.Array], pa.Array], batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        items = batch["items"].flatten()
        yield pa.record_batch([items.filter(is_wanted(items))], ["item"])


def _renamed(old: pa.Array, new: pa.Array, batches: Batches) -> Iterator[pa.RecordBatch]:
    for block in blocks_in(batches):
        yield pa.RecordBatch.from_pydict(block.renamed(translated(block.items, old, new)).as_columns())


def _as_stored(batches: Batches) -> Iterator[pa.RecordBatch]:
    return (pa.RecordBatch.from_pydict(block.as_columns(to_be_stored=True)) for block in blocks_in(batches))


def _unpack(key_fields: list[str], labels: Labels | None, batches: Batches) -> Iterator[pa.RecordBatch]:
    for block in blocks_in(batches):
        columns = {name: block.known(name) for name in key_fields}
        spellings = {"items": block.items}
        if labels is not None:
            spellings = {"items": labels.shown(block.items), "item_codes": block.items}
        for name, items in spellings.items():
            columns[name] = pa.ListArray.from_arrays(block.offsets, items.take(block.codes))
        yield from pa.table(columns).to_batches(max_chunksize=10_000)
