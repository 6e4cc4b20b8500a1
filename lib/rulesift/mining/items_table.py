"""items/: what is known of each item."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql.types import DoubleType, LongType, StringType

from rulesift.engine import sizing
from rulesift.engine.batches import Batches
from rulesift.engine.rows import SparkRows
from rulesift.log.baskets import Baskets, summed_by
from rulesift.log.block import VALUE_SCALE, WHOLE_COLUMNS, Block, blocks_in
from rulesift.log.block_kernels import count_codes
from rulesift.log.groups import GROUP_COLUMN
from rulesift.log.labels import Categories, Labels
from rulesift.log.roles import CUSTOMER
from rulesift.mining.naming import free_name

# A task adds up at most about this many rows.
_TASK_PURCHASES = 8_000_000


def items_table(baskets: Baskets) -> DataFrame:
    """With groups, it has a row for each item of each group. What the log lacks is null."""
    keys = {GROUP_COLUMN: free_name(str(baskets.facts["by"]))} if baskets.groups else {}
    keys |= {"code": "code", "name": "name"}
    for at, level in enumerate(baskets.categories.columns if baskets.categories else []):
        # Where the groups are a category too, one column says both.
        if free_name(level) not in keys.values():
            keys[f"_level{at}"] = free_name(level)
    schema = ", ".join([*(f"{key} string" for key in keys), "baskets long, customers long, value long"])
    rows = partial(_rows, list(keys), baskets.labels, baskets.categories)
    per_block = baskets.rows.select(WHOLE_COLUMNS).map(rows, schema)
    if baskets.n_purchases <= sizing.ONE_TASK_PURCHASES:
        per_block = per_block.in_at_most(1)
    else:
        n_tasks = per_block.count_tasks(baskets.n_purchases / _TASK_PURCHASES)
        per_block = SparkRows.of(per_block.frame().repartition(n_tasks, *keys))
    kinds = {name: StringType() for name in keys.values()} | {
        "baskets": LongType(),
        "customers": LongType(),
        "value": DoubleType(),
    }
    return per_block.map(partial(_added_up, keys), kinds).frame()


def descriptions_in(
    items: pa.Table, has_names: bool, levels: list[str]
) -> tuple[Labels | None, Categories | None]:
    """The names and categories in such a table."""
    described = ["code", "name", *map(free_name, levels)]
    table = items.group_by(described, use_threads=False).aggregate([]).select(described).sort_by("code")
    codes, names, *columns = (each.combine_chunks().cast(pa.string()) for each in table.columns)
    categories = Categories(codes, dict(zip(levels, columns, strict=True))) if levels else None
    return Labels(codes, names) if has_names else None, categories


def _rows(
    keys: list[str], labels: Labels | None, categories: Categories | None, batches: Batches
) -> Iterator[pa.RecordBatch]:
    for block in blocks_in(batches):
        described = {"code": block.items, "name": labels.shown(block.items) if labels else block.items}
        if categories is not None:
            described |= {
                f"_level{at}": categories.of(level, block.items)
                for at, level in enumerate(categories.columns)
            }
        if GROUP_COLUMN not in keys:
            yield pa.RecordBatch.from_pydict({key: described[key] for key in keys} | item_sums(block))
            continue
        # Each item of each group counts as an item of its own.
        groups = block.groups
        pairs = pa.array(
            np.array(groups.indices, np.int64)[block.owners] << 32 | block.codes
        ).dictionary_encode()
        group_of, item_of = np.divmod(np.asarray(pairs.dictionary), 1 << 32)
        columns = {GROUP_COLUMN: groups.dictionary.take(group_of)}
        columns |= {key: described[key].take(item_of) for key in keys[1:]}
        apart = Block(
            pairs.dictionary, block.offsets, np.array(pairs.indices, np.int32), block.context, block.values
        )
        yield pa.RecordBatch.from_pydict(columns | item_sums(apart))


def _added_up(keys: dict[str, str], batches: Batches) -> Iterator[pa.RecordBatch]:
    if not (rows := list(batches)):
        return
    sums = summed_by(list(keys), pa.Table.from_batches(rows))
    columns = {keys.get(name, name): sums[name] for name in sums.column_names}
    columns["value"] = pc.divide(columns["value"].cast(pa.float64(), safe=False), VALUE_SCALE)
    yield from pa.table(columns).to_batches()


def item_sums(block: Block) -> dict[str, pa.Array]:
    """For each of the block's items, its `baskets`, `customers` and `value`, which add up across blocks."""
    n_items = len(block.items)
    customers = value = pa.nulls(n_items, pa.int64())
    if (known := block.known(CUSTOMER)) is not None:
        items_bought, _ = block.purchases_by_voter()
        of_guests = block.codes[np.asarray(known.is_null()).repeat(block.sizes)]
        customers = count_codes(items_bought, n_items) - count_codes(of_guests, n_items)
    if block.values is not None:
        value = np.zeros(n_items, np.int64)
        np.add.at(value, block.codes, block.values)
    return {"baskets": block.item_counts, "customers": customers, "value": value}
