"""The categories that each item is in."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.baskets.block_kernels import Int64s

# Between a category and its parent, where the name alone does not say which category is meant.
PATH_SEPARATOR = " > "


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
