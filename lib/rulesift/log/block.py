"""The compact form of baskets: many to a row, as integer codes into the row's own list of items."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.engine.batches import binary_cell, cell_array, from_cell, list_column, split_by, to_cell
from rulesift.log.block_kernels import (
    Int32s,
    Int64s,
    count_codes,
    group_lines,
    places_of,
    recode,
    recode_values,
    renumbered,
)
from rulesift.log.roles import CUSTOMER, GROUP

BLOCK_SCHEMA = (
    "items array<string>, counts array<long>, offsets binary, codes binary, context binary, values binary, "
    "off_promotion binary"
)
ADDRESSED_SCHEMA = f"{BLOCK_SCHEMA}, task int"
BLOCK_COLUMNS = ["items", "counts", "offsets", "codes", "context", "values", "off_promotion"]
# What a task needs of a block to see its items, and to see all that it knows.
ITEM_COLUMNS = ["items", "offsets", "codes"]
WHOLE_COLUMNS = [*ITEM_COLUMNS, "context", "values", "off_promotion"]

# Money is held in whole parts of a unit, so that its sums do not depend on the order of the lines.
VALUE_SCALE = 10_000


@dataclass(frozen=True)
class Block:
    """Basket i holds items[codes[offsets[i]:offsets[i + 1]]]. No basket is empty or repeats an item."""

    items: pa.Array
    offsets: Int32s
    codes: Int32s
    # A row for each basket, with the columns that its roles give. Each is null where it is unknown.
    context: pa.Table | None = None
    # The money beside each code, if the log has money.
    values: Int64s | None = None
    # Beside each code, 0 if all its lines were on promotion, if the log has promotions.
    off_promotion: Int64s | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> Int32s:
        return np.diff(self.offsets)

    @property
    def owners(self) -> NDArray[np.int64]:
        """The basket that each code is in."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @property
    def size_counts(self) -> dict[int, int]:
        """How many baskets hold each number of items."""
        return dict(np.column_stack(np.unique(self.sizes, return_counts=True)).tolist())

    @cached_property
    def item_counts(self) -> Int64s:
        return count_codes(self.codes, len(self.items))

    def checksum(self) -> int:
        """It adds up across blocks, whatever the order of the baskets and of their items."""
        purchases = hashed(self.items)[self.codes]
        if self.values is not None:
            purchases *= (2 * self.values + 1).view(np.uint64)
        baskets = np.add.reduceat(purchases, self.offsets[:-1]) if len(self) else purchases
        for known in self.context.columns if self.context else []:
            coded = known.combine_chunks().cast(pa.string()).fill_null("").dictionary_encode()
            baskets = baskets * np.uint64(31) + hashed(coded.dictionary)[np.asarray(coded.indices)]
        return int((hashed(pa.array(baskets)) >> np.uint64(32)).sum())

    def known(self, name: str) -> pa.Array | None:
        """A column of the context, if there is one."""
        if self.context is None or name not in self.context.column_names:
            return None
        return self.context[name].combine_chunks()

    @property
    def groups(self) -> pa.DictionaryArray:
        """Each basket's group, for a log that has them."""
        assert self.context is not None
        return self.context[GROUP].combine_chunks().dictionary_encode()

    def voters(self) -> Int32s:
        """A number for each basket's customer. A basket with no customer has a number of its own."""
        customers = self.known(CUSTOMER)
        if customers is None:
            return np.arange(len(self), dtype=np.int32)
        numbers = np.array(customers.fill_null(-1), np.int32)
        is_guest = numbers < 0
        numbers[is_guest] = numbers.max(initial=-1) + 1 + np.arange(np.count_nonzero(is_guest))
        return numbers

    def purchases_by_voter(self) -> tuple[Int32s, Int64s]:
        """For each voter and each item that they bought: its code, and how many of their baskets hold it."""
        voters = self.voters()
        by_voter = group_lines(voters.repeat(self.sizes), self.codes, int(voters.max(initial=-1)) + 1)
        recoding = *by_voter, np.arange(len(self.items), dtype=np.int32), len(self.items)
        return recode(*recoding)[1], recode_values(*recoding, np.ones(len(self.codes), np.int64))

    def squared_purchases(self) -> Int64s:
        """For each item, the sum over the voters of the square of their number of baskets with it."""
        if self.known(CUSTOMER) is None:
            return self.item_counts
        items, times = self.purchases_by_voter()
        return np.bincount(items, times**2, len(self.items)).astype(np.int64)

    def restricted_to(self, vocabulary: pa.Array) -> tuple[Int32s, Int32s]:
        """Offsets, and positions in `vocabulary`, without other items. Every basket keeps its place."""
        return recode(self.offsets, self.codes, self.positions_in(vocabulary), len(vocabulary))

    def positions_in(self, vocabulary: pa.Array) -> Int32s:
        """That of each of the block's items, or -1."""
        return np.array(pc.index_in(self.items, value_set=vocabulary).fill_null(-1), np.int32)

    def renamed(self, names: pa.Array) -> "Block":
        """With a new name for each item. Items that get the same name become one, and those with none go."""
        merged = names.dictionary_encode()
        if len(merged.dictionary) == len(names):
            return replace(self, items=names)
        new_codes = np.array(merged.indices.fill_null(-1), np.int32)
        recoding = self.offsets, self.codes, new_codes, len(merged.dictionary)
        amounts = self._amounts(partial(recode_values, *recoding))
        block = Block(merged.dictionary, *recode(*recoding), self.context, *amounts)
        return block.take(np.flatnonzero(block.sizes)) if names.null_count else block

    def take(self, baskets: NDArray[np.int64]) -> "Block":
        """Those baskets, in that order, with only the items that they hold."""
        offsets, places = places_of(self.offsets, np.asarray(baskets, np.int64))
        codes, used = renumbered(self.codes[places], len(self.items))
        return Block(
            self.items.take(used),
            offsets,
            codes,
            None if self.context is None else self.context.take(baskets),
            *self._amounts(lambda each: each[places]),
        )

    def with_only(self, *, promoted: bool) -> "Block":
        """The purchases on promotion, or the others, in the baskets that have any."""
        assert self.off_promotion is not None
        is_kept = (self.off_promotion == 0) == promoted
        offsets = np.append(0, np.cumsum(is_kept))[self.offsets].astype(np.int32)
        block = Block(self.items, offsets, self.codes[is_kept], self.context)
        return block.take(np.flatnonzero(block.sizes))

    def _amounts(self, change: Callable[[Int64s], Int64s]) -> list[Int64s | None]:
        return [None if each is None else change(each) for each in (self.values, self.off_promotion)]

    def by_group(self) -> Iterator[tuple[str, "Block"]]:
        """Each group's name and baskets."""
        coded = self.groups
        for code, baskets in split_by(np.asarray(coded.indices)):
            yield coded.dictionary[code].as_py(), self.take(baskets)

    def with_known(self, name: str, column: pa.Array | None) -> "Block":
        """With another column of that name in the context, or with none."""
        context = (
            {}
            if self.context is None
            else dict(zip(self.context.column_names, self.context.columns, strict=True))
        )
        columns = {key: each for key, each in (context | {name: column}).items() if each is not None}
        return replace(self, context=pa.table(columns) if columns else None)

    def as_batch(self, **more: pa.Array) -> pa.RecordBatch:
        return pa.RecordBatch.from_pydict(self.as_columns() | more)

    def as_columns(self, *, to_be_stored: bool = False) -> dict[str, pa.Array]:
        """One row of BLOCK_SCHEMA. Inside a job, codes and values have half their bits where they fit."""
        codes, values = self.codes, self.values
        if not to_be_stored:
            codes, values = (
                _narrowed(codes, np.uint16),
                None if values is None else _narrowed(values, np.int32),
            )
        flags = None if self.off_promotion is None else (self.off_promotion > 0).view(np.uint8)
        whole = np.array([0, len(self.items)])
        return {
            "items": list_column(whole, self.items.cast(pa.string())),
            "counts": list_column(whole, pa.array(self.item_counts, pa.int64())),
            "offsets": binary_cell(self.offsets),
            "codes": binary_cell(codes),
            "context": pa.array([None if self.context is None else to_cell(self.context)], pa.binary()),
            "values": pa.nulls(1, pa.binary()) if values is None else binary_cell(values),
            "off_promotion": pa.nulls(1, pa.binary()) if flags is None else binary_cell(flags),
        }


def hashed(values: pa.Array) -> NDArray[np.uint64]:
    """The same in every process."""
    from pandas.util import hash_array

    return hash_array(values.to_numpy(zero_copy_only=False), categorize=False)


def block_at(batch: pa.RecordBatch, row: int) -> Block:
    """Beside its items, a block has only the columns that were selected."""
    cells = {name: batch[name][row] for name in WHOLE_COLUMNS if name in batch.schema.names}
    cells = {name: cell for name, cell in cells.items() if cell.is_valid}
    offsets = cell_array(cells["offsets"], np.int32)
    n_purchases = int(offsets[-1])
    return Block(
        cells["items"].values.cast(pa.string()),
        offsets,
        _widened(cells["codes"], n_purchases, np.uint16, np.int32),
        from_cell(cells["context"]) if "context" in cells else None,
        _widened(cells["values"], n_purchases, np.int32, np.int64) if "values" in cells else None,
        cell_array(cells["off_promotion"], np.uint8).astype(np.int64) if "off_promotion" in cells else None,
    )


def _narrowed(numbers: NDArray, narrow: type[np.integer]) -> NDArray:
    bounds = np.iinfo(narrow)
    fits = bounds.min <= numbers.min(initial=0) and numbers.max(initial=0) <= bounds.max
    return numbers.astype(narrow) if fits else numbers


def _widened(cell: pa.Scalar, n: int, narrow: type[np.integer], wide: type[np.integer]) -> NDArray:
    """The cell's size tells which of the two its n numbers are."""
    data = cell.as_buffer()
    return np.frombuffer(data, wide if len(data) == n * wide().itemsize else narrow).astype(wide)


def blocks_in(batches: Iterable[pa.RecordBatch]) -> Iterator[Block]:
    """The blocks that a `mapInArrow` task receives, but for any that hold no basket."""
    blocks = (block_at(batch, row) for batch in batches for row in range(batch.num_rows))
    return filter(len, blocks)


def addressed(block: Block, tasks: NDArray) -> Iterator[pa.RecordBatch]:
    """Rows of ADDRESSED_SCHEMA, in which basket i goes to tasks[i], or nowhere if that is -1."""
    for task, baskets in split_by(tasks):
        if task >= 0:
            yield block.take(baskets).as_batch(task=pa.array([task], pa.int32()))


def joined(blocks: Sequence[Block]) -> Block:
    """All their baskets as one block. Customers' numbers move up, so that those of two blocks stay apart."""
    if len(blocks) == 1:
        return blocks[0]
    names = pa.concat_arrays([block.items for block in blocks]).dictionary_encode()
    new_codes = np.split(np.asarray(names.indices), np.cumsum([len(block.items) for block in blocks]))
    contexts, n_customers = [], 0
    for block in blocks:
        customers = block.known(CUSTOMER)
        if customers is not None and pa.types.is_integer(customers.type):
            block = block.with_known(CUSTOMER, pc.add(customers, pa.scalar(n_customers, customers.type)))
            n_customers += (pc.max(customers).as_py() or 0) + 1
        if block.context is not None:
            contexts.append(block.context)
    amounts = zip(*((block.values, block.off_promotion) for block in blocks), strict=True)
    return Block(
        names.dictionary,
        np.cumsum(np.concatenate([[0], *(block.sizes for block in blocks)])).astype(np.int32),
        np.concatenate([new[block.codes] for new, block in zip(new_codes, blocks, strict=False)]),
        pa.concat_tables(contexts).combine_chunks() if contexts else None,
        *(None if each[0] is None else np.concatenate(each) for each in amounts),
    )
