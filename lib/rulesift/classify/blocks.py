"""Rows in blocks. Training sees a table only through summaries of blocks, which merge in any order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.classify.hashing import hash_rows

LABEL = "label"
Part = TypeVar("Part", covariant=True)
Summary = TypeVar("Summary")


class Block(NamedTuple):
    """Binned rows. Equal rows stand once, with their number of copies, and in one block only."""

    codes: NDArray  # [column, row]
    labels: NDArray
    copies: NDArray

    def hashes(self, seed: int) -> NDArray:
        return hash_rows([*self.codes, self.labels.astype(np.uint64)], len(self.labels), seed)

    def take(self, rows: NDArray) -> "Block":
        return Block(self.codes.take(rows, axis=1), self.labels[rows], self.copies[rows])

    def pieces(self, cells_per_row: int) -> Iterator["Block"]:
        """Slices small enough for work arrays with this many cells a row."""
        for rows in row_slices(len(self.labels), cells_per_row):
            yield Block(self.codes[:, rows], self.labels[rows], self.copies[rows])


def row_slices(n_rows: int, cells_per_row: int) -> Iterator[slice]:
    step = min(16_384, 8_000_000 // max(cells_per_row, 1))
    return (slice(start, start + step) for start in range(0, max(n_rows, 1), step))


def merge_blocks(blocks: Sequence[Block]) -> Block:
    """All rows in one block, in an order that depends on their content alone."""
    whole = Block(*(np.concatenate(arrays, axis=-1) for arrays in zip(*blocks, strict=True)))
    codes, labels, copies = whole = whole.take(np.argsort(whole.hashes(0)))
    differs = np.ones(len(labels), np.bool_)
    differs[1:] = (codes[:, 1:] != codes[:, :-1]).any(axis=0) | (labels[1:] != labels[:-1])
    firsts = np.flatnonzero(differs)
    return whole.take(firsts)._replace(copies=np.add.reduceat(copies, firsts))


def add_up(summaries: Sequence[tuple[NDArray, ...]]) -> tuple[NDArray, ...]:
    """Merge summaries that are tuples of counts."""
    return tuple(np.sum(arrays, axis=0) for arrays in zip(*summaries, strict=True))


class Parts(Protocol[Part]):
    def summarise(
        self, summary: Callable[[Part], Summary], merge: Callable[[Sequence[Summary]], Summary]
    ) -> Summary:
        """One pass. `merge` gives the same result however the summaries are ordered and grouped."""


class RawRows(Parts[pa.Table], Protocol):
    """Labelled rows: a float64 or string column for each feature, then LABEL with the index of the class."""

    @property
    def class_counts(self) -> NDArray: ...

    def binned(self, encode: Callable[[pa.Table], Block]) -> AbstractContextManager[Parts[Block]]: ...


@dataclass(frozen=True)
class LocalParts(Generic[Part]):
    parts: Iterable[Part]

    def summarise(
        self, summary: Callable[[Part], Summary], merge: Callable[[Sequence[Summary]], Summary]
    ) -> Summary:
        return merge([summary(part) for part in self.parts])


@dataclass(frozen=True)
class LocalRows:
    """Rows that fit in one process, and so make one block."""

    table: pa.Table
    n_classes: int

    @property
    def class_counts(self) -> NDArray:
        return np.bincount(self.table[LABEL].to_numpy(), minlength=self.n_classes)

    def summarise(
        self, summary: Callable[[pa.Table], Summary], merge: Callable[[Sequence[Summary]], Summary]
    ) -> Summary:
        return merge([summary(self.table)])

    def binned(self, encode: Callable[[pa.Table], Block]) -> AbstractContextManager[Parts[Block]]:
        return nullcontext(LocalParts([merge_blocks([encode(self.table)])]))
