"""--item-name and --category, read in the same pass as the items.

A line is first packed as its *description*: its code, its categories and its name, joined into one text.
The pass that finishes the blocks then keeps one part: the code for the items, or a category for its level.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine import sizing
from rulesift.engine.batches import Batches, gathered, with_columns
from rulesift.engine.rows import Tallies
from rulesift.errors import LimitError
from rulesift.log.baskets import Baskets, summed_by_item
from rulesift.log.labels import PATH_SEPARATOR, Labels
from rulesift.reading.packing.packer import Packer
from rulesift.reading.packing.twins import Merging
from rulesift.reading.values.cleaning import SEPARATOR, Coded, code_tuples, part_of
from rulesift.reading.values.spelling import are_repeated

MAX_DESCRIPTIONS = 2_000_000
DESCRIPTION = "_description"


@dataclass(frozen=True)
class Describer:
    """The step that adds each line's DESCRIPTION. It is given the fields that hold the parts."""

    item: str
    categories: list[str]
    names: list[str]
    packer: Packer

    def __call__(self, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
        for run in gathered(batches, len, sizing.BLOCK_PURCHASES // 4):
            for lines in run.combine_chunks().to_batches():
                item, *others = (
                    self.packer.code(lines[name]) for name in (self.item, *self.categories, *self.names)
                )
                tallies["tidied_items"] += item.n_tidied
                codes, parts = code_tuples([item, *map(_with_blank, others)])
                described = pa.DictionaryArray.from_arrays(
                    pa.array(codes, mask=codes < 0), self._joined(parts)
                )
                yield with_columns(lines, {DESCRIPTION: described})

    def _joined(self, parts: list[pa.Array]) -> pa.Array:
        parts = [pc.replace_substring(part, SEPARATOR, " ") for part in parts]
        n_levels = 1 + len(self.categories)
        name = pa.nulls(len(parts[0]), pa.string())
        for part in parts[n_levels:]:
            name = pc.coalesce(pc.binary_join_element_wise(name, part, ", "), name, part)
        return pc.binary_join_element_wise(*parts[:n_levels], name, SEPARATOR, null_handling="replace")


@dataclass(frozen=True)
class Descriptions:
    """All that a log holds, each with its number of baskets."""

    whole: pa.Array
    # The codes, and then each category from finest to coarsest. A part that a line lacks is null.
    levels: list[pa.Array]
    names: pa.Array
    counts: pa.Array

    @classmethod
    def of(cls, packed: Baskets, n_categories: int) -> "Descriptions":
        totals = packed.commonest(MAX_DESCRIPTIONS + 1) if packed.totals is None else packed.totals
        if len(totals) > MAX_DESCRIPTIONS:
            raise LimitError(
                f"The log has more than {MAX_DESCRIPTIONS:,} items with a name or a category. "
                "Give the column of names, or of categories, as --item."
            )
        whole = totals["item"].combine_chunks()
        *levels, names = (part_of(whole, at) for at in range(n_categories + 2))
        return cls(whole, levels, names, totals["count"].combine_chunks())

    def totals(self, level: int) -> pa.Table:
        """Each `item` of a level, with a `count` in which a basket may stand more than once."""
        return summed_by_item(pa.table({"item": self.levels[level], "count": self.counts}).drop_null())

    def n_lacking(self, level: int) -> int:
        """The purchases that have no category at that level."""
        return pc.sum(self.counts.filter(self.levels[level].is_null())).as_py() or 0

    def commonest(self, keys: pa.Array, values: pa.Array) -> dict[str, str]:
        """For each key that has any, its value in the most baskets. Both are by description."""
        pairs = pa.table({"key": keys, "value": values, "n": self.counts}).drop_null()
        sums = pairs.group_by(["key", "value"], use_threads=False).aggregate([("n", "sum")])
        commonest_last = sums.sort_by([("n_sum", "ascending"), ("value", "descending")])
        return dict(zip(commonest_last["key"].to_pylist(), commonest_last["value"].to_pylist(), strict=True))


@dataclass(frozen=True)
class LevelNames:
    """What each description is called at each level. Level 0 is the items, and the categories follow.

    A category is its path. A name that lies under several parents is written with each: BACON > PREMIUM.
    """

    mergings: list[Merging]
    # For each level of categories, the names that lie under more than one parent.
    namesakes: dict[int, pa.Array]

    @classmethod
    def of(cls, descriptions: pa.Array, mergings: list[Merging]) -> "LevelNames":
        names = cls(mergings, {})
        for level in range(len(mergings) - 2, 0, -1):
            pairs = pa.table(
                {"own": names.at(level, descriptions), "parent": names.at(level + 1, descriptions)}
            )
            own = pairs.drop_null().group_by(["own", "parent"], use_threads=False).aggregate([])["own"]
            if len(namesakes := own.filter(are_repeated(own.combine_chunks())).unique()):
                names = cls(mergings, names.namesakes | {level: namesakes})
        return names

    def at(self, level: int, descriptions: pa.Array) -> pa.Array:
        own = self.mergings[level].apply(part_of(descriptions, level))
        if level not in self.namesakes:
            return own
        path = pc.binary_join_element_wise(self.at(level + 1, descriptions), own, PATH_SEPARATOR)
        return pc.if_else(pc.is_in(own, value_set=self.namesakes[level]), pc.coalesce(path, own), own)


def distinct_labels(names: dict[str, str]) -> Labels:
    """Each code's name, with the code added where several share one."""
    shown = dict(names)
    while True:
        users = Counter(shown.values())
        clashing = [code for code, name in shown.items() if users[name] > 1 and name != code]
        if not clashing:
            return Labels(pa.array(list(shown), pa.string()), pa.array(list(shown.values()), pa.string()))
        for code in clashing:
            shown[code] += f" ({code})"


def _with_blank(part: Coded) -> Coded:
    """With a code for the empty cells too, whose name is null."""
    names = pa.concat_arrays([part.names, pa.nulls(1, pa.string())])
    return Coded(np.where(part.codes < 0, np.int32(len(part.names)), part.codes), names)
