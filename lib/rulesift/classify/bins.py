"""Features as rules see them: a number is the bin that it falls in, and a category is a level."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.classify.blocks import BinnedBlock
from rulesift.classify.rules import MISSING, UNSEEN
from rulesift.labelled.rows import CLASS, MISSING_TEXT, category_name, category_names


@dataclass(frozen=True)
class BinnedFeature:
    """A number has `cuts`, and level i holds cuts[i - 2] < value <= cuts[i - 1]. Else it has `categories`."""

    name: str
    cuts: tuple[float, ...] | None = None
    categories: tuple[str, ...] = ()
    # Besides blank text, what a missing category looks like.
    missing_text: tuple[str, ...] = MISSING_TEXT
    # What training leads one to expect: of all cells, and of those that are present. Older models do not say.
    missing_share: float | None = None
    unseen_share: float | None = None

    @property
    def is_number(self) -> bool:
        return self.cuts is not None

    @property
    def n_levels(self) -> int:
        return len(self.categories) if self.cuts is None else len(self.cuts) + 1

    def encode(self, cells: pa.ChunkedArray) -> NDArray:
        if self.cuts is not None:
            values, codes = cells.to_numpy(), np.ones(len(cells), np.uint8)
            # For so few cuts, this is several times faster than a binary search.
            for cut in np.array(self.cuts):
                codes += values > cut
            codes[np.isnan(values)] = MISSING
            return codes
        names, indices = category_names(cells, self.missing_text)
        return np.array([self._code_of(name) for name in names], np.uint8)[indices]

    def spellings(self, levels: Sequence[int]) -> tuple[list[str], list[str]]:
        """What `encode` takes for those levels: as it is written, and in lower case without spaces."""
        exact = [name for name, level in self._levels.items() if level in levels]
        # Some engines write a whole number with a point, or a flag as a digit.
        exact += [f"{name}.0" for name in exact if name.lstrip("-").isdigit()]
        if self._levels.keys() <= {"false", "true"}:
            exact = [*exact, *(str(int(name == "true")) for name in exact)]
        loose = [name for name, alike in self._levels_alike.items() if len(alike) == 1 and alike[0] in levels]
        return exact, loose

    def _code_of(self, name: str) -> int:
        """A name that differs from just one category, and only in case or spacing, is that category."""
        if not name:
            return MISSING
        if name in self._levels:
            return self._levels[name]
        alike = self._levels_alike.get(_without_case_or_spaces(name), [])
        return alike[0] if len(alike) == 1 else UNSEEN

    @cached_property
    def _levels(self) -> dict[str, int]:
        return {category_name(name): level for level, name in enumerate(self.categories, 1)}

    @cached_property
    def _levels_alike(self) -> dict[str, list[int]]:
        levels: dict[str, list[int]] = defaultdict(list)
        for level, name in enumerate(self.categories, 1):
            levels[_without_case_or_spaces(name)].append(level)
        return levels


@dataclass(frozen=True)
class RowLayout:
    """What the columns and class indices of raw rows stand for."""

    names: tuple[str, ...]
    label: str
    label_type: str  # as Spark SQL writes it
    classes: tuple[str, ...]

    def positions(self, features: Sequence[BinnedFeature]) -> list[int]:
        position = {name: index for index, name in enumerate(self.names)}
        return [position[feature.name] for feature in features]

    def narrowed(self, features: Sequence[BinnedFeature]) -> "RowLayout":
        return replace(self, names=tuple(feature.name for feature in features))


def encode_rows(features: Sequence[BinnedFeature], positions: Sequence[int], rows: pa.Table) -> BinnedBlock:
    """Bin labelled rows, in which each feature stands at its position."""
    codes = np.empty((len(features), rows.num_rows), np.uint8)
    for index, (feature, position) in enumerate(zip(features, positions, strict=True)):
        codes[index] = feature.encode(rows.column(position))
    return BinnedBlock(codes, rows[CLASS].to_numpy().astype(np.int64), np.ones(rows.num_rows, np.int64))


def _without_case_or_spaces(name: str) -> str:
    return "".join(name.casefold().split())
