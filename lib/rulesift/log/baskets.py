"""A whole log of packed baskets. Its blocks lie over Spark, or in one process if they are few."""

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.batches import Batches
from rulesift.engine.parts import Parts, Total
from rulesift.engine.rows import HeldRows, Rows
from rulesift.engine.transfer import collect_arrow
from rulesift.log.block import BLOCK_SCHEMA, ITEM_COLUMNS, WHOLE_COLUMNS, Block, blocks_in
from rulesift.log.labels import Categories, Labels
from rulesift.log.roles import CUSTOMER, MONEY_ROLES, PROMOTION, strata_of
from rulesift.records import InputFacts


@dataclass(frozen=True)
class Baskets:
    # Of BLOCK_SCHEMA.
    rows: Rows
    # How many baskets hold each number of items.
    sizes: dict[int, int]
    facts: InputFacts = field(default_factory=InputFacts)
    # Each `item` with its `count`, if they are few enough to be on the driver.
    totals: pa.Table | None = None
    labels: Labels | None = None
    categories: Categories | None = None
    # The same log with each category in place of the items, by the category's column.
    levels: dict[str, "Baskets"] = field(default_factory=dict)
    # With --by, the number of purchases in each group.
    groups: dict[str, int] = field(default_factory=dict)

    @classmethod
    def held(cls, block: Block, facts: InputFacts) -> "Baskets":
        return cls(HeldRows.of([block.as_batch()], BLOCK_SCHEMA), block.size_counts, facts, _totals_of(block))

    @property
    def n(self) -> int:
        return sum(self.sizes.values())

    @property
    def n_purchases(self) -> int:
        """The baskets' sizes, added up."""
        return sum(size * count for size, count in self.sizes.items())

    @property
    def roles(self) -> dict[str, str]:
        """The column that was taken for each role."""
        return self.facts.get("roles", {})

    @property
    def has_customers(self) -> bool:
        return CUSTOMER in self.roles

    @property
    def has_context(self) -> bool:
        return self.has_customers or bool(strata_of(self.facts))

    @property
    def has_money(self) -> bool:
        return any(role in self.roles for role in MONEY_ROLES)

    @property
    def has_promotions(self) -> bool:
        return PROMOTION in self.roles

    def blocks(self, columns: Sequence[str] = WHOLE_COLUMNS) -> Parts[Block]:
        return Parts(self.rows.select(columns), blocks_in)

    def record(self) -> InputFacts:
        """What run.json holds under `input`."""
        return {**self.facts, "n": self.n, "sizes": [list(pair) for pair in self.sizes.items()]}

    def item_counts(self) -> DataFrame:
        """`item`, and the `count` of baskets that hold it."""
        per_block = self.rows.frame().select(F.inline(F.arrays_zip("items", "counts")))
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

        def wanted_among(items: pa.Array) -> set[str]:
            return set(items.filter(is_wanted(items)).to_pylist())

        if self.totals is not None:
            return sorted(wanted_among(self.totals["item"].combine_chunks()))
        lists: Parts[pa.RecordBatch] = Parts(self.rows.select(["items"]), iter)
        wanted: set[str] = lists.total(lambda batch: wanted_among(batch["items"].flatten()), operator.or_)
        return sorted(wanted)

    def changed(self, change: Callable[[Block], Block]) -> "Baskets":
        """With that done to each block. If baskets go or shrink, follow with `recounted`."""
        return replace(self, rows=changed_blocks(self.rows.select(WHOLE_COLUMNS), change))

    def recounted(self) -> "Baskets":
        """With the sizes, and any totals, that the blocks have now. They are no more than before."""
        wanted: list[Total] = [Total(lambda block: Counter(block.size_counts))]
        if self.totals is not None:
            wanted.append(Total(_totals_of, summed_by_item))
        sizes, *totals = self.blocks(ITEM_COLUMNS).totals(*wanted)
        return replace(self, sizes=dict(sorted(sizes.items())), totals=next(iter(totals), None))

    def to_frame(self, key_fields: Sequence[str] = ()) -> DataFrame:
        """A row for each basket: those columns of its context as text, and the array `items`.

        Where items have names, those are in `items`, and `item_codes` follows.
        """
        arrays = ["items"] if self.labels is None else ["items", "item_codes"]
        schema = [*(f"{name} string" for name in key_fields), *(f"{name} array<string>" for name in arrays)]
        rows = self.rows.select(WHOLE_COLUMNS if key_fields else ITEM_COLUMNS)
        return rows.map(partial(_unpack, list(key_fields), self.labels), ", ".join(schema)).frame()

    def as_stored(self) -> DataFrame:
        """The rows of baskets/."""
        return self.rows.select(WHOLE_COLUMNS).map(_as_stored, BLOCK_SCHEMA).frame()

    def release(self) -> None:
        self.rows.release()


def changed_blocks(rows: Rows, change: Callable[[Block], Block]) -> Rows:
    return rows.map(partial(_changed, change), BLOCK_SCHEMA)


def summed_by_item(*tables: pa.Table) -> pa.Table:
    """One row for each `item`, with the sum of each of its other columns."""
    return summed_by(["item"], *tables)


def summed_by(keys: list[str], *tables: pa.Table) -> pa.Table:
    table = pa.concat_tables(tables)
    others = [name for name in table.column_names if name not in keys]
    sums = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in others])
    return sums.select([*keys, *(f"{name}_sum" for name in others)]).rename_columns([*keys, *others])


def _totals_of(block: Block) -> pa.Table:
    return pa.table({"item": block.items, "count": block.item_counts})


def _changed(change: Callable[[Block], Block], batches: Batches) -> Batches:
    return (change(block).as_batch() for block in blocks_in(batches))


def _as_stored(batches: Batches) -> Batches:
    return (pa.RecordBatch.from_pydict(block.as_columns(to_be_stored=True)) for block in blocks_in(batches))


def _unpack(key_fields: list[str], labels: Labels | None, batches: Batches) -> Batches:
    for block in blocks_in(batches):
        columns = {name: block.known(name) for name in key_fields}
        spellings = {"items": block.items}
        if labels is not None:
            spellings = {"items": labels.shown(block.items), "item_codes": block.items}
        for name, items in spellings.items():
            columns[name] = pa.ListArray.from_arrays(block.offsets, items.take(block.codes))
        yield from pa.table(columns).to_batches(max_chunksize=10_000)
