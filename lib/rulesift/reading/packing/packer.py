"""The last step of the pass over a log: baskets become blocks, and what was counted goes with them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine import sizing
from rulesift.engine.batches import Batches, gathered, with_columns
from rulesift.engine.rows import Tallies
from rulesift.engine.transfer import VALUE_SCHEMA, value_batch
from rulesift.errors import LimitError
from rulesift.log.block import BLOCK_SCHEMA, Block
from rulesift.log.block_kernels import Int32s, Int64s, recode, recode_values
from rulesift.log.roles import CUSTOMER, DAY, GROUP, HOUR, ROLES, WHEN, WHO
from rulesift.log.time_groups import BY_HOUR, group_of
from rulesift.reading.roles.cells import OFF_PROMOTION, VALUE, without_returns
from rulesift.reading.roles.judging import VisitTally, tally_visits
from rulesift.reading.roles.sample import merged_samples
from rulesift.reading.roles.visits import Visits
from rulesift.reading.values.cleaning import Coded, clean_text, code_ids

MAX_GROUPS = 50_000
GROUP_KEY = "_key_group"
# The group of the lines that have no value in the column.
NO_VALUE = "(none)"
# No item is spelt so.
NOTHING = "\x02"
# Each block travels with its Summary.
PACKED_SCHEMA = f"{BLOCK_SCHEMA}, {VALUE_SCHEMA}"
NO_BASKETS = Block(pa.array([], pa.string()), np.zeros(1, np.int32), np.zeros(0, np.int32))


def add_group_key(field: str, batches: Batches) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        groups = code_ids(batch[field]).values().cast(pa.string())
        yield with_columns(batch, {GROUP_KEY: groups.fill_null(NO_VALUE)})


def _purchases_by_group(block: Block) -> Counter[str]:
    """Empty for a log that has no groups."""
    if block.known(GROUP) is None:
        return Counter()
    coded = block.groups
    purchases = np.bincount(coded.indices, block.sizes, len(coded.dictionary)).astype(np.int64)
    return _checked(Counter(dict(zip(coded.dictionary.to_pylist(), purchases.tolist(), strict=True))))


def _checked(groups: Counter[str]) -> Counter[str]:
    if len(groups) > MAX_GROUPS:
        raise LimitError(f"--by has more than {MAX_GROUPS:,} values. Name a coarser column.")
    return groups


class UnnamedBasketError(LimitError):
    """A basket is over the limit, and its key was not read."""


@dataclass
class Summary:
    """What the driver learns of some blocks."""

    # How many baskets hold each number of items.
    sizes: Counter[int] = field(default_factory=Counter)
    tallies: Tallies = field(default_factory=Counter)
    visits: VisitTally = field(default_factory=VisitTally)
    n_blocks: int = 0
    # The lengths of the blocks' item lists, added up.
    n_block_items: int = 0
    # The purchases in each group.
    groups: Counter[str] = field(default_factory=Counter)
    # In parts of VALUE_SCALE.
    money: int = 0
    # Of order lines, by their fields.
    sample: pa.Table | None = None

    def add(self, other: "Summary") -> None:
        self.sizes += other.sizes
        self.tallies += other.tallies
        self.visits.add(other.visits)
        self.n_blocks += other.n_blocks
        self.money += other.money
        self.sample = merged_samples(self.sample, other.sample)
        self.n_block_items += other.n_block_items
        self.groups.update(other.groups)
        _checked(self.groups)


def packed_row(
    block: Block, tallies: Tallies, visits: VisitTally | None = None, sample: pa.Table | None = None
) -> pa.RecordBatch:
    """A row of PACKED_SCHEMA. The tallies leave with it."""
    sizes = Counter(block.size_counts)
    summary = Summary(
        sizes,
        +tallies,
        visits or VisitTally(),
        min(len(block), 1),
        len(block.items),
        _purchases_by_group(block),
        0 if block.values is None else int(block.values.sum()),
        sample,
    )
    tallies.clear()
    return pa.RecordBatch.from_pydict(block.as_columns() | {"value": value_batch(summary)["value"]})


@dataclass(frozen=True)
class Lists:
    """Basket i has the key keys[i] and items.codes[offsets[i]:offsets[i + 1]], perhaps blank or repeated."""

    offsets: Int32s
    items: Coded
    keys: dict[str, pa.Array]
    visits: Visits
    # Any AMOUNTS beside each of the items' codes.
    amounts: dict[str, Int64s] = field(default_factory=dict)


@dataclass(frozen=True)
class Packer:
    # False to take items as they are.
    cleans: bool = False
    ignore_case: bool = False
    max_size: int | None = None
    # The name that a user knows each key field by.
    key_names: dict[str, str] = field(default_factory=dict)
    # Whether a block's context is its baskets' keys, in place of what their roles give.
    keeps_keys: bool = False
    # Whether it has each one's customer beside those.
    keeps_customers: bool = False
    # The roles of which one receipt has one value.
    places: list[str] = field(default_factory=list)
    # Whether a basket with no item stays, with the item NOTHING.
    keeps_empty: bool = False
    # One of TIME_GROUPS.
    time_group: str | None = None

    def code(self, values: pa.Array) -> Coded:
        """Raw values as items."""
        coded = Coded.of(values)
        if not self.cleans:
            return Coded(coded.codes, coded.names.cast(pa.string()))
        coded = coded.cleaned()
        return coded.respelt(pc.utf8_lower(coded.names)) if self.ignore_case else coded

    def pack_arrays(self, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
        """The step for rows that each hold a basket, in the array column `items`."""
        runs = gathered(
            batches, lambda batch: len(batch["items"].values) + batch.num_rows, sizing.BLOCK_PURCHASES
        )
        return self.blocks((self._from_arrays(run, tallies) for run in runs), tallies)

    def blocks(self, all_lists: Iterable[Lists], tallies: Tallies) -> Iterator[pa.RecordBatch]:
        """A row for each of the lists, which are already as `tidy` leaves them."""
        for lists in all_lists:
            yield self._row(lists, tallies)
        if tallies.total():
            yield packed_row(NO_BASKETS, tallies)

    def tidy(self, lists: Lists, tallies: Tallies, blank: str, repeated: str) -> Lists:
        """Without blank and repeated items, which are tallied under the names given."""
        raw, n_names = lists.items, len(lists.items.names)
        # Blanks are -1, which reads the last of the new codes.
        new_code = np.append(np.arange(n_names, dtype=np.int32), np.int32(-1))
        recoding = lists.offsets, raw.codes, new_code, n_names
        offsets, codes = recode(*recoding)
        amounts = {name: recode_values(*recoding, each) for name, each in lists.amounts.items()}
        n_blank = int(np.count_nonzero(raw.codes < 0))
        tallies.update({blank: n_blank, repeated: len(raw.codes) - len(codes) - n_blank})
        tallies["tidied_items"] += raw.n_tidied
        tidied = replace(lists, offsets=offsets, items=Coded(codes, raw.names), amounts=amounts)
        self._check_sizes(tidied)
        return tidied

    def _from_arrays(self, rows: pa.Table, tallies: Tallies) -> Lists:
        rows, _ = without_returns(rows, tallies)
        arrays = rows["items"].combine_chunks()
        offsets = np.zeros(len(arrays) + 1, np.int32)
        np.cumsum(arrays.value_lengths().fill_null(0), out=offsets[1:])
        keys = {name: rows[name].combine_chunks() for name in self.key_names}
        raw = Lists(offsets, self.code(arrays.flatten()), keys, Visits.of(rows))
        lists = self.tidy(raw, tallies, "blank_items", "repeated_items")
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
        raise (LimitError if key else UnnamedBasketError)(
            f"The basket with {key or f'the item {first_item!r}'} has at least {sizes[at]:,} items, and "
            f"--max-basket-size is {self.max_size:,}. If it is no real basket, remove it or leave it out "
            "with --where; otherwise raise the limit."
        )

    def _row(self, lists: Lists, tallies: Tallies) -> pa.RecordBatch:
        lists = _with_nothing(lists) if self.keeps_empty else lists
        filled = np.diff(lists.offsets) > 0
        offsets = lists.offsets[np.append(True, filled)]
        keys = {name: key.filter(filled) for name, key in lists.keys.items()}
        visits = lists.visits.take(filled)
        context = {name: clean_text(key) for name, key in keys.items()} if self.keeps_keys else _known(visits)
        if self.keeps_customers:
            context[WHO] = _known(visits)[CUSTOMER]
            context |= {WHEN: pa.array(visits.span[0], mask=~visits.is_dated)} if visits.span else {}
        if GROUP_KEY in keys:
            context[GROUP] = keys[GROUP_KEY]
        if self.time_group is not None:
            numbers = context.get(
                HOUR if self.time_group in BY_HOUR else DAY, pa.nulls(len(offsets) - 1, pa.int32())
            )
            coded = numbers.dictionary_encode()
            names = pa.array(
                [group_of(self.time_group, each) for each in coded.dictionary.to_pylist()], pa.string()
            )
            context[GROUP] = names.take(coded.indices).fill_null(NO_VALUE)
        block = Block(
            lists.items.names,
            offsets,
            lists.items.codes,
            pa.table(context) if context else None,
            lists.amounts.get(VALUE),
            lists.amounts.get(OFF_PROMOTION),
        )
        if not block.item_counts.all():
            # An item that only lines without a key hold is no item.
            block = block.take(np.arange(len(block)))
        tallies["empty_baskets"] += len(filled) - len(block)
        if not visits.labels and not visits.span:
            return packed_row(block, tallies)
        named_keys = {self.key_names[field]: key for field, key in keys.items()}
        return packed_row(block, tallies, tally_visits(visits, self.places, named_keys, len(block)))


def _with_nothing(lists: Lists) -> Lists:
    is_empty, names = np.diff(lists.offsets) == 0, lists.items.names
    if not is_empty.any():
        return lists
    codes = np.insert(lists.items.codes, lists.offsets[:-1][is_empty], len(names))
    offsets = (lists.offsets + np.append(0, np.cumsum(is_empty))).astype(np.int32)
    items = Coded(codes, pa.concat_arrays([names.cast(pa.string()), pa.array([NOTHING])]))
    return replace(lists, offsets=offsets, items=items, amounts={})


def _known(visits: Visits) -> dict[str, pa.Array]:
    """A block's context. Its customers are still their ids, until `finishing` numbers them."""
    known = {
        role: Coded(coded.codes, clean_text(coded.names)).values()
        for role, coded in visits.labels.items()
        if ROLES[role].is_stored
    }
    return known | (visits.calendar() if visits.span else {})
