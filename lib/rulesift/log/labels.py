"""What describes an item: the name that it is shown by, and its categories. An item is its code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.log.block_kernels import Int64s

# Between a category and its parent, where the name alone does not say which category is meant.
PATH_SEPARATOR = " > "


@dataclass(frozen=True)
class Labels:
    """codes[i] is shown as names[i]. No two codes share a name."""

    codes: pa.Array
    names: pa.Array

    @classmethod
    def in_table(cls, table: pa.Table) -> "Labels":
        """From the columns `code` and `name`."""
        return cls(*(table[name].combine_chunks().cast(pa.string()) for name in ("code", "name")))

    def shown(self, codes: pa.Array) -> pa.Array:
        """A code without a name is shown as it is."""
        return translated(codes, self.codes, self.names)

    def of(self, codes: Sequence[str]) -> list[str]:
        return self.shown(pa.array(codes, pa.string())).to_pylist()

    def only(self, codes: pa.Array) -> "Labels":
        """The few that a task needs."""
        return Labels(codes, self.shown(codes))

    def shown_lists(self, lists: pa.ListArray) -> tuple[pa.ListArray, pa.ListArray]:
        """Lists of codes as sorted lists of names, and the codes in that same order."""
        sizes = np.asarray(lists.value_lengths())
        coded = lists.flatten().cast(pa.string()).dictionary_encode()
        names, codes = self.shown(coded.dictionary), np.asarray(coded.indices)
        places = np.argsort(np.asarray(pc.sort_indices(names)))
        in_order = codes[np.argsort(np.repeat(np.arange(len(sizes)), sizes) << 32 | places[codes])]
        offsets = pa.array(np.append(0, np.cumsum(sizes)), pa.int32())
        return (
            pa.ListArray.from_arrays(offsets, names.take(in_order)),
            pa.ListArray.from_arrays(offsets, coded.dictionary.take(in_order)),
        )


def translated(texts: pa.Array, old: pa.Array, new: pa.Array) -> pa.Array:
    """With new[i] in place of each old[i]."""
    return pc.coalesce(new.take(pc.index_in(texts, value_set=old)), texts.cast(pa.string()))


@dataclass(frozen=True)
class Categories:
    """The item codes[i] is in columns[level][i] at each level, from finest to coarsest. That may be null."""

    codes: pa.Array
    columns: dict[str, pa.Array]

    @property
    def finest(self) -> str:
        return next(iter(self.columns))

    def of(self, level: str, codes: pa.Array) -> pa.Array:
        return self.columns[level].take(pc.index_in(codes, value_set=self.codes))

    def coarsest(self, codes: pa.Array) -> pa.Array:
        """Of the categories that each item has."""
        return pc.coalesce(*(self.of(level, codes) for level in reversed(self.columns)))

    def parents(self, codes: pa.Array) -> pa.Array:
        """The two finest, as in PASTA SAUCE > MAINSTREAM. The finest alone may say little."""
        found = zip(*(self.of(level, codes).to_pylist() for level in list(self.columns)[:2]), strict=True)
        return pa.array(list(map(_path_of, found)), pa.string())

    def members(self, level: str, categories: list[str]) -> list[str]:
        is_member = pc.is_in(self.columns[level], value_set=pa.array(categories, pa.string()))
        return sorted(self.codes.filter(is_member).to_pylist())

    def from_level(self, level: str) -> "Categories":
        """Without the finer levels."""
        levels = list(self.columns)
        return Categories(self.codes, {name: self.columns[name] for name in levels[levels.index(level) :]})

    def families(self, codes: pa.Array) -> Int64s:
        """A number for each item, the same for those that share all their categories.

        PREMIUM bacon and PREMIUM ice cream differ at a coarser level. An item with no category at the finest
        level has a number of its own.
        """
        parts = [self.of(level, codes).dictionary_encode().indices.fill_null(-1) for level in self.columns]
        _, families = np.unique(np.column_stack(parts), axis=0, return_inverse=True)
        return np.where(np.asarray(parts[0]) < 0, len(codes) + np.arange(len(codes)), families.ravel())


def _path_of(categories: tuple[str | None, ...]) -> str | None:
    finest, parent = (*filter(None, categories), None, None)[:2]
    is_whole = finest is None or parent is None or finest == parent or finest.startswith(f"{parent} > ")
    return finest if is_whole else f"{parent} > {finest}"
