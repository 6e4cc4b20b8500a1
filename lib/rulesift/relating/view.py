"""The log as one product sees it: that product, among the other items or among their categories."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.baskets.baskets import Baskets
from rulesift.baskets.block import Block
from rulesift.baskets.categories import Categories
from rulesift.baskets.counter import BasketCounter, band_starts
from rulesift.baskets.evidence.voting import Poll
from rulesift.baskets.evidence.weighing import Scales
from rulesift.baskets.sides import Sides
from rulesift.reading.values.cleaning import SEPARATOR
from rulesift.relating.subject import Subject

# No item is spelt so. An item with no category starts with it, and stays only to keep its baskets' sizes.
SUBJECT = SEPARATOR


@dataclass(frozen=True)
class View:
    baskets: Baskets
    subject: Subject
    # The category's column, or None for the items themselves.
    level: str | None
    scales: Scales
    # The baskets that hold the subject.
    n_subject: int
    # Every other `item` of the level, with its baskets `n`, and those `n_both` that hold the subject too.
    others: pa.Table

    @classmethod
    def of(cls, baskets: Baskets, counter: BasketCounter, subject: Subject, level: str | None) -> "View":
        is_table = baskets.facts.get("layout") == "table"
        starts = None if is_table else np.array(band_starts(range(1, max(baskets.sizes) + 1)))
        members = pa.array(subject.members, pa.string())
        counter = counter.changed(partial(_as_seen, members, baskets.categories, level), starts)
        # A row for each item of the level.
        counts = counter.total(_counts, _added).sort_by("item")
        n_subject = counts.filter(pc.equal(counts["item"], SUBJECT))["n"][0].as_py()
        others = counts.filter(pc.invert(pc.starts_with(counts["item"], SUBJECT))).combine_chunks()
        scales = Scales(counter, Poll.of(counter) if baskets.has_context else None)
        return cls(baskets, subject, level, scales, n_subject, others)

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


def _added(*counts: pa.Table) -> pa.Table:
    sums = (
        pa.concat_tables(counts)
        .group_by("item", use_threads=False)
        .aggregate([("n", "sum"), ("n_both", "sum")])
    )
    return pa.table({"item": sums["item"], "n": sums["n_sum"], "n_both": sums["n_both_sum"]})
