"""Seeded logs of any size, in the manner of the IBM Quest generator.

A basket has about 11 of 50,000 items, whose weights are 1 / (rank + 10). Four draws in ten add one of 5,000
patterns of about 4.5 items, each kept with a chance of 0.6 to 0.95; the others add one item.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

N_ITEMS = 50_000
N_PATTERNS = 5_000
_BASKETS_PER_FILE = 250_000
_LONGEST_PATTERN = 12


def array_log(folder: Path, n_baskets: int) -> Path:
    """Parquet with the array column `items`."""
    return _written(folder / f"baskets-{n_baskets}", _array_tables(n_baskets))


def order_lines(folder: Path, n_lines: int) -> Path:
    """Parquet with `order` and `item`, shuffled within each file. One item is in 90% of the orders."""
    return _written(folder / f"lines-{n_lines}", _line_tables(n_lines))


def _written(path: Path, tables: Iterator[pa.Table]) -> Path:
    if not (path / "_SUCCESS").exists():
        path.mkdir(parents=True, exist_ok=True)
        for number, table in enumerate(tables):
            pq.write_table(table, path / f"part-{number:05}.parquet")
        (path / "_SUCCESS").touch()
    return path


def _array_tables(n_baskets: int) -> Iterator[pa.Table]:
    names = _names()
    for start, (owners, items) in zip(range(0, n_baskets, _BASKETS_PER_FILE), _purchases(), strict=False):
        offsets = np.searchsorted(owners, np.arange(min(_BASKETS_PER_FILE, n_baskets - start) + 1))
        yield pa.table({"items": pa.ListArray.from_arrays(offsets.astype(np.int32), names.take(items))})


def _line_tables(n_lines: int) -> Iterator[pa.Table]:
    names, chance = _names(), np.random.default_rng(1)
    for number, (owners, items) in enumerate(_purchases()):
        with_bag = np.flatnonzero(chance.random(_BASKETS_PER_FILE) < 0.9)
        owners, items = np.append(owners, with_bag), np.append(items, np.full(len(with_bag), N_ITEMS))
        lines = chance.permutation(np.argsort(owners, kind="stable")[:n_lines])
        yield pa.table(
            {"order": owners[lines] + number * _BASKETS_PER_FILE, "item": names.take(items[lines])}
        )
        n_lines -= len(lines)
        if not n_lines:
            return


def _names() -> pa.Array:
    return pa.array([*(f"sku{code:05}" for code in np.random.default_rng(2).permutation(N_ITEMS)), "bag"])


def _purchases() -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """One file's distinct (basket, item) pairs after another, in order of basket."""
    chance = np.random.default_rng(0)
    item_weights = 1 / (np.arange(N_ITEMS) + 10)
    item_weights /= item_weights.sum()
    pattern_weights = chance.exponential(size=N_PATTERNS)
    patterns = chance.choice(N_ITEMS, (N_PATTERNS, _LONGEST_PATTERN), p=item_weights)
    in_pattern = np.arange(_LONGEST_PATTERN) < 2 + chance.poisson(2.5, (N_PATTERNS, 1))
    keep_chances = in_pattern * chance.uniform(0.6, 0.95, (N_PATTERNS, 1))
    while True:
        draws = np.arange(_BASKETS_PER_FILE).repeat(1 + chance.poisson(4.55, _BASKETS_PER_FILE))
        is_pattern = chance.random(len(draws)) < 0.4
        drawn = chance.choice(N_PATTERNS, is_pattern.sum(), p=pattern_weights / pattern_weights.sum())
        rows, places = np.nonzero(chance.random((len(drawn), _LONGEST_PATTERN)) < keep_chances[drawn])
        owners = np.append(draws[is_pattern][rows], draws[~is_pattern])
        items = np.append(
            patterns[drawn[rows], places], chance.choice(N_ITEMS, (~is_pattern).sum(), p=item_weights)
        )
        pairs = np.sort(owners * N_ITEMS + items)
        yield np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], N_ITEMS)
