"""Labelled rows inside one process, as an Arrow table or as NumPy arrays, and their hashes.

An Arrow table of raw rows has a float64 or a string column for each feature, and then CLASS. A hash of a
row's content takes the place of its position and of a random draw, which partitioning would change.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.reading.values.cleaning import clean_cell

# The column that holds the code of each row's class.
CLASS = "class"
# Text that stands for a missing value, as in the UCI and Weka tables. So does blank text.
MISSING_TEXT = ("?",)
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class LabelledArrays:
    """A row of each array for each row of the table. A missing number is NaN, and a category is a code."""

    numbers: NDArray[np.float64]
    categories: NDArray[np.int64]
    classes: NDArray[np.int64]

    @classmethod
    def of(cls, rows: pa.Table) -> "LabelledArrays":
        numbers, categories = [], []
        for cells in rows.columns[:-1]:
            if pa.types.is_floating(cells.type):
                numbers.append(cells.to_numpy())
            else:
                names, indices = category_names(cells)
                _, codes = np.unique(np.array(names, object), return_inverse=True)
                categories.append(codes[indices])
        return cls(
            np.array(numbers, np.float64).reshape(-1, rows.num_rows).T,
            np.array(categories, np.int64).reshape(-1, rows.num_rows).T,
            rows[CLASS].to_numpy().astype(np.int64),
        )

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, chosen: NDArray | slice) -> "LabelledArrays":
        return LabelledArrays(self.numbers[chosen], self.categories[chosen], self.classes[chosen])


def category_names(
    cells: pa.ChunkedArray, missing: Sequence[str] = MISSING_TEXT
) -> tuple[list[str], NDArray]:
    """Cleaned names, which may repeat, and each cell's index among them. A missing cell is named ''."""
    encoded = pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode")
    names = (category_name(text or "") for text in encoded.dictionary.to_pylist())
    return ["" if name in missing else name for name in names], encoded.indices.to_numpy()


def category_name(text: str) -> str:
    """One spelling for what file formats write in several ways: 3 and 3.0, true and TRUE."""
    text = clean_cell(text)
    if text.lower() in ("true", "false"):
        return text.lower()
    whole = _WHOLE_WITH_POINT.fullmatch(text)
    return whole[1] if whole else text


def hash_rows(rows: pa.Table, seed: int) -> NDArray:
    return hash_words(map(_as_words, rows.columns), rows.num_rows, seed)


def hash_words(columns: Iterable[NDArray], n_rows: int, seed: int) -> NDArray:
    """One 64-bit hash for each row of some columns of unsigned integers."""
    hashes = np.full(n_rows, seed, np.uint64)
    _stir(hashes)
    for column in columns:
        hashes += column
        _stir(hashes)
    _stir(hashes)
    return hashes


def as_fraction(hashes: NDArray) -> NDArray:
    """Each hash as a number in [0, 1)."""
    return (hashes >> np.uint64(11)) / 2.0**53


def _as_words(cells: pa.ChunkedArray) -> NDArray:
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        # Adding zero turns -0.0 into 0.0, and NaN has many bit patterns.
        values = cells.to_numpy() + 0.0
        values[np.isnan(values)] = np.nan
        return values.view(np.uint64)
    names, indices = category_names(cells)
    return pd.util.hash_array(np.array(names, object), categorize=False)[indices]


def _stir(hashes: NDArray) -> None:
    hashes += _ODD
    hashes ^= hashes >> np.uint64(32)
    hashes *= _ODD
    hashes ^= hashes >> np.uint64(29)
