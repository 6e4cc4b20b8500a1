"""Hashes of rows by content. They replace row order and random draws, which partitioning would change."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

_ODD = np.uint64(0x9E3779B97F4A7C15)


def hash_rows(columns: Iterable[NDArray], n_rows: int, seed: int) -> NDArray:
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


def _stir(hashes: NDArray) -> None:
    hashes += _ODD
    hashes ^= hashes >> np.uint64(32)
    hashes *= _ODD
    hashes ^= hashes >> np.uint64(29)
