"""A table's columns as the classifier sees them: numbers in bins, and categories."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.classify.blocks import LABEL, Block
from rulesift.classify.rules import MISSING, UNSEEN

_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")


@dataclass(frozen=True)
class Feature:
    """A number has `cuts`, and level i holds cuts[i - 2] < value <= cuts[i - 1]. Else it has `categories`."""

    name: str
    cuts: tuple[float, ...] | None = None
    categories: tuple[str, ...] = ()

    @property
    def is_number(self) -> bool:
        return self.cuts is not None

    @property
    def n_levels(self) -> int:
        return len(self.categories) if self.cuts is None else len(self.cuts) + 1

    def encode(self, cells: pa.ChunkedArray) -> NDArray:
        if self.cuts is not None:
            values = cells.to_numpy()
            codes = np.searchsorted(self.cuts, values).astype(np.uint8) + np.uint8(1)
            codes[np.isnan(values)] = MISSING
            return codes
        code_of = {"": MISSING} | {name: level for level, name in enumerate(self.categories, 1)}
        names, indices = category_names(cells)
        return np.array([code_of.get(name, UNSEEN) for name in names], np.uint8)[indices]


def category_names(cells: pa.ChunkedArray) -> tuple[list[str], NDArray]:
    """Cleaned names, which may repeat, and each cell's index among them. A missing cell is named ''."""
    encoded = pc.dictionary_encode(cells.combine_chunks(), null_encoding="encode")
    return [_clean(text or "") for text in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()


def _clean(text: str) -> str:
    """One spelling for what file formats write in several ways: 3 and 3.0, true and TRUE."""
    text = unicodedata.normalize("NFC", text.strip())
    if text.lower() in ("true", "false"):
        return text.lower()
    whole = _WHOLE_WITH_POINT.fullmatch(text)
    return whole[1] if whole else text


def encode_rows(features: Sequence[Feature], positions: Sequence[int], rows: pa.Table) -> Block:
    """Bin labelled rows, in which each feature stands at its position."""
    codes = np.empty((len(features), rows.num_rows), np.uint8)
    for index, (feature, position) in enumerate(zip(features, positions, strict=True)):
        codes[index] = feature.encode(rows.column(position))
    return Block(codes, rows[LABEL].to_numpy().astype(np.int64), np.ones(rows.num_rows, np.int64))


@dataclass(frozen=True)
class Layout:
    """What the columns and class indices of raw rows stand for."""

    names: tuple[str, ...]
    label: str
    label_type: str  # as Spark SQL writes it
    classes: tuple[str, ...]

    def positions(self, features: Sequence[Feature]) -> list[int]:
        position = {name: index for index, name in enumerate(self.names)}
        return [position[feature.name] for feature in features]

    def narrowed(self, features: Sequence[Feature]) -> "Layout":
        return replace(self, names=tuple(feature.name for feature in features))
