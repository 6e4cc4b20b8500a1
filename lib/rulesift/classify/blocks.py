"""Rows in blocks. Training sees a table only through summaries of blocks, which merge in any order."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from rulesift.engine.folding import VALUE_SCHEMA, fold, value_batch, values_in
from rulesift.engine.materialise import materialised
from rulesift.engine.placement import parallelism, place
from rulesift.engine.transfer import Batches, gathered, map_batches
from rulesift.labelled.rows import CLASS, hash_words

BLOCK_BYTES = 32 << 20


Part = TypeVar("Part", covariant=True)
Summary = TypeVar("Summary")


class BinnedBlock(NamedTuple):
    """Binned rows. Equal rows stand once, with their number of copies, and in one block only."""

    codes: NDArray  # [column, row]
    labels: NDArray
    copies: NDArray

    def hashes(self, seed: int) -> NDArray:
        return hash_words([*self.codes, self.labels.astype(np.uint64)], len(self.labels), seed)

    def take(self, rows: NDArray) -> "BinnedBlock":
        return BinnedBlock(self.codes.take(rows, axis=1), self.labels[rows], self.copies[rows])

    def confusion(self, predicted: NDArray, n_classes: int) -> NDArray:
        """The rows counted by [true class, predicted class]."""
        counts = np.bincount(self.labels * n_classes + predicted, self.copies, n_classes**2)
        return counts.reshape(n_classes, n_classes).astype(np.int64)

    def pieces(self, cells_per_row: int) -> Iterator["BinnedBlock"]:
        """Slices small enough for work arrays with this many cells a row."""
        for rows in row_slices(len(self.labels), cells_per_row):
            yield BinnedBlock(self.codes[:, rows], self.labels[rows], self.copies[rows])


def row_slices(n_rows: int, cells_per_row: int) -> Iterator[slice]:
    step = min(16_384, 8_000_000 // max(cells_per_row, 1))
    return (slice(start, start + step) for start in range(0, max(n_rows, 1), step))


def merge_blocks(blocks: Sequence[BinnedBlock]) -> BinnedBlock:
    """All rows in one block, in an order that depends on their content alone."""
    whole = BinnedBlock(*(np.concatenate(arrays, axis=-1) for arrays in zip(*blocks, strict=True)))
    whole = whole.take(np.argsort(whole.hashes(0)))
    codes, labels, copies = whole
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
    """Labelled rows that are not binned yet, in one process or on a cluster."""

    @property
    def class_counts(self) -> NDArray: ...

    def binned(
        self, encode: Callable[[pa.Table], BinnedBlock]
    ) -> AbstractContextManager[Parts[BinnedBlock]]: ...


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
        return np.bincount(self.table[CLASS].to_numpy(), minlength=self.n_classes)

    def summarise(
        self, summary: Callable[[pa.Table], Summary], merge: Callable[[Sequence[Summary]], Summary]
    ) -> Summary:
        return merge([summary(self.table)])

    def binned(self, encode: Callable[[pa.Table], BinnedBlock]) -> AbstractContextManager[Parts[BinnedBlock]]:
        return nullcontext(LocalParts([merge_blocks([encode(self.table)])]))


@dataclass(frozen=True)
class SparkRows:
    """Raw labelled rows of any number."""

    frame: DataFrame
    class_counts: NDArray

    def summarise(
        self, summary: Callable[[pa.Table], Summary], merge: Callable[[Sequence[Summary]], Summary]
    ) -> Summary:
        return _summarise(self.frame, _tables, summary, merge)

    @contextmanager
    def binned(self, encode: Callable[[pa.Table], BinnedBlock]) -> Iterator[Parts[BinnedBlock]]:
        cores = parallelism(self.frame.sparkSession)
        size = int(self.class_counts.sum()) * (len(self.frame.columns) + 16)
        n_blocks = cores * math.ceil(size / BLOCK_BYTES / cores)
        pieces = map_batches(self.frame, partial(_scatter, encode, n_blocks), f"{VALUE_SCHEMA}, block int")
        blocks = map_batches(place(pieces, "block", n_blocks), _joined, VALUE_SCHEMA)
        with materialised(blocks) as kept:
            yield _SparkBlocks(kept)


@dataclass(frozen=True)
class _SparkBlocks:
    frame: DataFrame

    def summarise(
        self, summary: Callable[[BinnedBlock], Summary], merge: Callable[[Sequence[Summary]], Summary]
    ) -> Summary:
        return _summarise(self.frame, values_in, summary, merge)


def _summarise(
    frame: DataFrame, read: Callable[[Batches], Iterator], summary: Callable, merge: Callable
) -> Any:
    """A summary is counts by rule or class, or a sample within MAX_SAMPLE_CELLS."""
    return fold(frame, lambda batches: map(summary, read(batches)), lambda one, other: merge([one, other]))


def _joined(batches: Batches) -> Iterator[pa.RecordBatch]:
    if pieces := list(values_in(batches)):
        yield value_batch(merge_blocks(pieces))


def _tables(batches: Batches) -> Iterator[pa.Table]:
    """Spark's small batches, gathered up to the size of a block."""
    return filter(len, gathered(batches, lambda batch: batch.nbytes, BLOCK_BYTES))


def _scatter(
    encode: Callable[[pa.Table], BinnedBlock], n_blocks: int, batches: Batches
) -> Iterator[pa.RecordBatch]:
    """Bin the rows, and send equal ones to one block."""
    for rows in _tables(batches):
        block = encode(rows)
        targets = (block.hashes(0) % np.uint64(n_blocks)).astype(np.min_scalar_type(n_blocks))
        order = np.argsort(targets, kind="stable")
        for chosen in np.split(order, np.flatnonzero(np.diff(targets[order])) + 1):
            target = pa.array([int(targets[chosen[0]])], pa.int32())
            yield pa.record_batch([value_batch(block.take(chosen))[0], target], ["value", "block"])
