"""Bounded samples that depend on the rows' content alone. A table within the bound is its own sample."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.classify.blocks import BinnedBlock, merge_blocks
from rulesift.classify.raw_rows import RawRows
from rulesift.engine.parts import Parts
from rulesift.labelled.rows import CLASS, as_fraction, hash_rows

MAX_SAMPLE_ROWS = 50_000
MAX_SAMPLE_CELLS = 5_000_000


class RawSample(NamedTuple):
    """Distinct raw rows, in order of their hashes."""

    rows: pa.Table
    hashes: NDArray
    copies: NDArray

    def filter(self, is_kept: NDArray) -> "RawSample":
        return RawSample(self.rows.filter(is_kept), self.hashes[is_kept], self.copies[is_kept])

    def weights(self, class_counts: NDArray) -> NDArray:
        """How many of the table's rows each stands for."""
        labels = self.rows[CLASS].to_numpy()
        return self.copies * class_counts[labels] / np.bincount(labels, self.copies)[labels]


class BinnedSample(NamedTuple):
    """Binned rows. Each stands for `weights` rows of the table."""

    codes: NDArray
    labels: NDArray
    weights: NDArray


def class_quotas(class_counts: NDArray, n_columns: int) -> NDArray:
    """How many rows of each class a sample holds. Small classes stay whole, and the rest share alike."""
    left = min(MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS // max(n_columns, len(class_counts)))
    quotas = np.zeros_like(class_counts)
    for served, label in enumerate(np.argsort(class_counts, kind="stable")):
        quotas[label] = min(class_counts[label], max(1, left // (len(class_counts) - served)))
        left -= quotas[label]
    return quotas


def sample_raw(rows: RawRows, quotas: NDArray, seed: int) -> RawSample:
    """Of each class, the distinct rows with the lowest hashes."""
    return rows.tables.total(partial(_lowest_of, quotas, seed), partial(_keep_lowest, quotas))


def _lowest_of(quotas: NDArray, seed: int, rows: pa.Table) -> RawSample:
    return _keep_lowest(quotas, RawSample(rows, hash_rows(rows, seed), np.ones(rows.num_rows, np.int64)))


def _keep_lowest(quotas: NDArray, *samples: RawSample) -> RawSample:
    rows = pa.concat_tables([sample.rows for sample in samples])
    hashes, firsts, inverse = np.unique(
        np.concatenate([sample.hashes for sample in samples]), return_index=True, return_inverse=True
    )
    copies = np.bincount(inverse, np.concatenate([sample.copies for sample in samples])).astype(np.int64)
    labels = rows[CLASS].to_numpy()[firsts]
    by_class = np.argsort(labels, kind="stable")
    rank = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    kept = np.sort(by_class[rank < quotas[labels[by_class]]])
    return RawSample(rows.take(firsts[kept]), hashes[kept], copies[kept])


def sample_binned(
    blocks: Parts[BinnedBlock], class_counts: NDArray, quotas: NDArray, seed: int
) -> BinnedSample:
    """About `quotas` rows of each class. A row with many copies is drawn in proportion."""
    rates = np.maximum(quotas, 1) / np.maximum(class_counts, 1)
    drawn = blocks.total(partial(_draw, rates, seed), merge_blocks)
    codes, labels, _ = drawn.take(np.repeat(np.arange(len(drawn.labels)), drawn.copies))
    return BinnedSample(codes, labels, 1 / rates[labels])


def _draw(rates: NDArray, seed: int, block: BinnedBlock) -> BinnedBlock:
    # Not the hash that spreads rows over blocks.
    chance = as_fraction(block.hashes(seed + 1))
    whole, fraction = np.divmod(block.copies * rates[block.labels], 1)
    drawn = block._replace(copies=whole.astype(np.int64) + (chance < fraction))
    return drawn.take(np.flatnonzero(drawn.copies))
