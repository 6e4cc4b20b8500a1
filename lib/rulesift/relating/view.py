"""The item or category that was asked about, and the log as seen from it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.errors import InputError
from rulesift.log.baskets import Baskets, summed_by_item
from rulesift.log.block import Block
from rulesift.log.block_kernels import Int64s
from rulesift.log.counter import BasketCounter, band_starts_of
from rulesift.log.labels import Categories
from rulesift.log.roles import CUSTOMER
from rulesift.log.sides import Sides
from rulesift.mining.typed_items import find_categories, find_items, suggestion
from rulesift.reading.values.cleaning import SEPARATOR, clean_cell
from rulesift.reading.values.spelling import Spelling
from rulesift.stats.promotions import PromotionTester
from rulesift.stats.size_correction import COMMON_ITEMS
from rulesift.stats.tester import RuleTester, strata_columns

_LISTED = 20
# A part of a name is looked for among this many of the commonest items.
_SEARCHED = 2_000_000
# No item is spelt so. An item with no category starts with it, and stays only to keep its baskets' sizes.
SUBJECT = SEPARATOR


@dataclass(frozen=True)
class Subject:
    code: str
    name: str
    # For a category, its column.
    level: str | None
    # The items that it stands for.
    members: list[str]


def find_subject(baskets: Baskets, typed: str) -> Subject:
    """By an item's code or name, a category's name, or words that only one item's name holds."""
    codes = find_items(baskets, typed)
    if not codes and baskets.categories and (found := find_categories(baskets, typed)):
        level, names = found
        if len(names) > 1 and typed not in names:
            listed = "".join(f"\n  {name}" for name in names[:_LISTED])
            raise InputError(f"{typed!r} fits {len(names):,} values of {level}. Give one, such as:{listed}")
        name = typed if typed in names else names[0]
        return Subject(name, name, level, baskets.categories.members(level, [name]))
    if len(codes) != 1:
        codes = [_only_match(baskets, typed, codes)]
    return Subject(codes[0], baskets.labels.of(codes)[0] if baskets.labels else codes[0], None, codes)


def _only_match(baskets: Baskets, typed: str, namesakes: list[str]) -> str:
    items = baskets.commonest(_SEARCHED)
    codes = items["item"].combine_chunks().cast(pa.string())
    items = items.append_column("name", baskets.labels.shown(codes) if baskets.labels else codes)
    if namesakes:
        items = items.filter(pc.is_in(codes, value_set=pa.array(namesakes, pa.string())))
    else:
        loose = Spelling(padding=False)
        for word in loose.key(pa.array(clean_cell(typed).split(), pa.string())).to_pylist():
            items = items.filter(pc.match_substring(loose.key(items["name"]), word))
    if not len(items):
        raise InputError(f"{typed!r} is in no basket.{suggestion(baskets, typed)}")
    if len(items) == 1:
        return items["item"][0].as_py()
    lines = [
        "  ".join(["", *dict.fromkeys([row["item"], row["name"]]), f"({row['count']:,} baskets)"])
        for row in items.slice(0, _LISTED).to_pylist()
    ]
    more = [f"  and {len(items) - _LISTED:,} rarer ones"] if len(items) > _LISTED else []
    raise InputError("\n".join([f"{typed!r} fits {len(items):,} items. Give one of these:", *lines, *more]))


@dataclass(frozen=True)
class View:
    baskets: Baskets
    subject: Subject
    # The category's column, or None for the items themselves.
    level: str | None
    tester: RuleTester
    # The baskets that hold the subject.
    n_subject: int
    # Every other `item` of the level, with its baskets `n`, and those `n_both` that hold the subject too.
    others: pa.Table
    promotions: PromotionTester | None

    @classmethod
    def of(cls, baskets: Baskets, counter: BasketCounter, subject: Subject, level: str | None) -> "View":
        # Baskets shrink where items become one, so any smaller size may occur.
        starts = np.array(
            band_starts_of(replace(baskets, sizes=dict.fromkeys(range(1, max(baskets.sizes) + 1), 1)))
        )
        members = pa.array(subject.members, pa.string())
        counter = counter.changed(partial(_as_seen, members, baskets.categories, level), starts)
        # A row for each item of the level.
        counts = counter.blocks.total(_counts, summed_by_item).sort_by("item")
        n_subject = counts.filter(pc.equal(counts["item"], SUBJECT))["n"][0].as_py()
        others = counts.filter(pc.invert(pc.starts_with(counts["item"], SUBJECT))).combine_chunks()
        common = counts.sort_by([("n", "descending"), ("item", "ascending")])["item"][:COMMON_ITEMS]
        of_log = counter, common.combine_chunks(), strata_columns(baskets)
        promotions = PromotionTester.of(*of_log) if baskets.has_promotions else None
        return cls(baskets, subject, level, RuleTester.on(*of_log), n_subject, others, promotions)

    def close(self) -> None:
        self.tester.counter.release()

    def rules_to(self, others: pa.Table) -> Sides:
        """A rule from the subject to each of those."""
        vocabulary = pa.concat_arrays([pa.array([SUBJECT]), others["item"].combine_chunks()])
        consequents = np.arange(1, len(vocabulary), dtype=np.int32)[:, None]
        return Sides(vocabulary, np.zeros_like(consequents), consequents)


def _as_seen(members: pa.Array, categories: Categories | None, level: str | None, block: Block) -> Block:
    items = block.items
    if categories is not None and level is not None:
        items = pc.coalesce(categories.of(level, items), pc.binary_join_element_wise(SUBJECT, items, ""))
    return block.renamed(pc.if_else(pc.is_in(block.items, value_set=members), SUBJECT, items))


def _counts(block: Block) -> pa.Table:
    owners, has_subject = block.owners, np.zeros(len(block), bool)
    has_subject[owners[block.codes == block.items.index(SUBJECT).as_py()]] = True
    n_both = np.bincount(block.codes[has_subject[owners]], minlength=len(block.items))
    return pa.table({"item": block.items, "n": block.item_counts, "n_both": n_both})


def categories_of(baskets: Baskets, subject: Subject) -> list[str]:
    """From the finest to the coarsest."""
    above = (baskets if subject.level is None else baskets.levels[subject.level]).categories
    found = (above.of(level, pa.array([subject.code]))[0].as_py() for level in above.columns) if above else ()
    return list(filter(None, found))


def exclusive_share(baskets: Baskets, counter: BasketCounter, subject: Subject) -> float | None:
    """Of its sales to known customers, the share to those who buy nothing else in its category.

    Sales are money, or else baskets. None without customers or a category.
    """
    above = (baskets if subject.level is None else baskets.levels[subject.level]).categories
    category = above.of(above.finest, pa.array([subject.code]))[0].as_py() if above else None
    if above is None or baskets.categories is None or category is None or not baskets.has_customers:
        return None
    family = baskets.categories.members(above.finest, [category])
    own, others = (
        pa.array(each, pa.string()) for each in (subject.members, sorted({*family} - {*subject.members}))
    )
    exclusive, whole = counter.priced_blocks.total(partial(_sales_by_loyalty, own, others))
    return float(exclusive / whole) if whole else None


def _sales_by_loyalty(own: pa.Array, others: pa.Array, block: Block) -> Int64s:
    customers = np.asarray(block.known(CUSTOMER).fill_null(-1)).repeat(block.sizes)  # type: ignore[union-attr]
    is_own, is_other = (block.positions_in(each)[block.codes] >= 0 for each in (own, others))
    rows = np.flatnonzero(is_own & (customers >= 0))
    sales = np.ones(len(rows), np.int64) if block.values is None else block.values[rows]
    return np.array([sales[~np.isin(customers[rows], customers[is_other])].sum(), sales.sum()])
