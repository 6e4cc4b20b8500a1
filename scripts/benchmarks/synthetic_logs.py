"""Seeded logs of any size, in the manner of the IBM Quest generator.

A basket has about 11 of 50,000 items, whose weights are 1 / (rank + 10). Four draws in ten add one of 5,000
patterns of about 4.5 items, each kept with a chance of 0.6 to 0.95; the others add one item.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

N_ITEMS = 50_000
N_PATTERNS = 5_000
_BASKETS_PER_FILE = 250_000
_LONGEST_PATTERN = 12
_LINES_PER_CUSTOMER, _N_STORES = 50, 1_000
_N_TYPES, _N_DEPARTMENTS = 2_000, 40
_N_PAGES = 5_000_000


def array_log(folder: Path, n_baskets: int) -> Path:
    """Parquet with the array column `items`."""
    return _written(folder / f"baskets-{n_baskets}", _array_tables(n_baskets))


def order_lines(folder: Path, n_lines: int) -> Path:
    """A year's lines as Parquet, shuffled within each file. One item is in 90% of the orders.

    They have `order`, `item`, `type`, `department`, `customer_id`, `store_id`, `date` and `price`.
    """
    return _written(folder / f"order-lines-{n_lines}", _line_tables(n_lines))


def click_log(folder: Path, n_visits: int) -> Path:
    """`visit` and `page`. A visit has about 8 pages, by Zipf's law, and half follow from the one before."""
    return _written(folder / f"clicks-{n_visits}", _click_tables(n_visits))


def dense_table(folder: Path, n_rows: int) -> Path:
    """30 columns of 4 values each. Every column leans on one of 5 hidden ones."""
    return _written(folder / f"table-{n_rows}", _dense_tables(n_rows))


def tiny_files(folder: Path, n_files: int) -> Path:
    """CSV files of 100 order lines each."""
    path = folder / f"tiny-{n_files}"
    path.mkdir(parents=True, exist_ok=True)
    lines = next(_line_tables(100 * n_files)).select(["order", "item"]).sort_by("order")
    for number in range(n_files):
        pyarrow.csv.write_csv(lines.slice(100 * number, 100), path / f"{number:05}.csv")
    return path


def labelled_table(folder: Path, n_rows: int) -> Path:
    """15 columns of numbers, 5 of eight categories, and a `label` whose rare class follows from a few."""

    def part(seed: int) -> pa.Table:
        chance, n = np.random.default_rng(seed), n_rows // 4
        numbers, kinds = chance.normal(size=(15, n)), chance.integers(8, size=(5, n))
        risk = (
            numbers[0]
            + numbers[1] * numbers[2]
            - np.abs(numbers[3])
            + 1.5 * (kinds[0] < 2) * (numbers[4] > 0)
        )
        columns = {f"number_{at}": each for at, each in enumerate(numbers)}
        columns |= {f"kind_{at}": np.array(list("abcdefgh"))[each] for at, each in enumerate(kinds)}
        return pa.table(columns | {"label": np.where(risk + chance.logistic(size=n) > 3.5, "rare", "usual")})

    return _written(folder / f"labelled-{n_rows}", map(part, range(4)))


def chain_log(folder: Path, n_baskets: int) -> tuple[Path, Path]:
    """A year's order lines as a chain keeps them, in a folder for each day, and its product table.

    A basket has about 11 of 30,000 items. A fifth of the lines are among a customer's twelve favourites, and
    3,000 items draw a partner 15% of the time. There are 200 stores, and a customer for every 15 baskets.
    """
    path, products, n_items = folder / f"chain-{n_baskets}", folder / "chain-products.parquet", 30_000
    if (path / "_SUCCESS").exists():
        return path, products
    chance, n_customers = np.random.default_rng(0), n_baskets // 15
    popularity = np.cumsum(1 / (np.arange(n_items) + 20))

    def drawn(sums: NDArray, size: int | tuple[int, int]) -> NDArray:
        return np.searchsorted(sums, chance.random(size) * sums[-1])

    prices, types = chance.integers(50, 1500, n_items) / 100, chance.integers(1_500, size=n_items)
    partners = np.where(chance.random(n_items) < 0.1, drawn(popularity, n_items), -1)
    loyalty, favourites = (
        np.cumsum(chance.lognormal(0, 1.2, n_customers)),
        drawn(popularity, (n_customers, 12)),
    )
    homes, n = chance.integers(200, size=n_customers), n_baskets // 364
    for day in range(364):
        customers, seconds = drawn(loyalty, n), chance.integers(8 * 3600, 21 * 3600, n)
        baskets = np.arange(n).repeat(1 + chance.negative_binomial(2, 2 / 11.7, n))
        own = favourites[customers[baskets], chance.integers(12, size=len(baskets))]
        items = np.where(chance.random(len(baskets)) < 0.2, own, drawn(popularity, len(baskets)))
        draws = (partners[items] >= 0) & (chance.random(len(items)) < 0.15)
        keys = np.sort(
            np.append(baskets * n_items + items, baskets[draws] * n_items + partners[items[draws]])
        )
        (baskets, items), date = np.divmod(keys, n_items), np.datetime64("2024-01-01") + day
        lines = {
            "basket_id": day * n + baskets,
            "product_id": 100_000 + items,
            "customer_id": customers[baskets],
            "store_id": homes[customers[baskets]],
            "timestamp": (date + seconds[baskets].astype("m8[s]")).astype("M8[us]"),
            "quantity": chance.geometric(0.75, len(items)),
            "price": prices[items],
        }
        (path / f"day={date}").mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(lines), path / f"day={date}" / "lines.parquet")
    names = {"name": np.arange(n_items), "type": types, "aisle": types % 100}
    columns = {name: np.char.add(f"{name} ", numbers.astype(str)) for name, numbers in names.items()}
    pq.write_table(pa.table({"product_id": 100_000 + np.arange(n_items), **columns}), products)
    (path / "_SUCCESS").touch()
    return path, products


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
    n_customers = n_lines // _LINES_PER_CUSTOMER
    homes = chance.integers(_N_STORES, size=n_customers)
    types = chance.integers(_N_TYPES, size=len(names))
    products = pa.table(
        {
            "item": names,
            "type": np.char.add("type ", types.astype(str)),
            "department": np.char.add("department ", (types % _N_DEPARTMENTS).astype(str)),
            "price": chance.lognormal(1, 0.8, len(names)).round(2),
        }
    )
    for number, (owners, items) in enumerate(_purchases()):
        with_bag = np.flatnonzero(chance.random(_BASKETS_PER_FILE) < 0.9)
        owners, items = np.append(owners, with_bag), np.append(items, np.full(len(with_bag), N_ITEMS))
        lines = chance.permutation(np.argsort(owners, kind="stable")[:n_lines])
        customers = chance.integers(n_customers, size=_BASKETS_PER_FILE)
        is_away = chance.random(_BASKETS_PER_FILE) < 0.2
        baskets = {
            "order": np.arange(_BASKETS_PER_FILE) + number * _BASKETS_PER_FILE,
            "customer_id": customers,
            "store_id": np.where(is_away, chance.permutation(homes[customers]), homes[customers]),
            "date": np.datetime64("2024-01-01") + chance.integers(366, size=_BASKETS_PER_FILE),
        }
        bought = products.take(items[lines])
        yield pa.table(
            {name: column[owners[lines]] for name, column in baskets.items()}
            | dict(zip(bought.column_names, bought.columns, strict=True))
        )
        n_lines -= len(lines)
        if not n_lines:
            return


def _click_tables(n_visits: int) -> Iterator[pa.Table]:
    chance = np.random.default_rng(3)
    for start in range(0, n_visits, _BASKETS_PER_FILE):
        visits = np.arange(start, min(start + _BASKETS_PER_FILE, n_visits))
        visits = visits.repeat(chance.geometric(1 / 8, len(visits)))
        pages = (_N_PAGES ** chance.random(len(visits))).astype(np.int64)
        follows = chance.random(len(visits)) < 0.5
        pages = np.where(follows, np.roll(pages, 1) + chance.integers(1, 4, len(visits)), pages)
        yield pa.table({"visit": visits, "page": np.char.add("/page/", pages.astype(str))})


def _dense_tables(n_rows: int) -> Iterator[pa.Table]:
    chance, values = np.random.default_rng(4), pa.array(list("abcd"))
    for start in range(0, n_rows, _BASKETS_PER_FILE):
        drawn = chance.choice(4, (35, min(_BASKETS_PER_FILE, n_rows - start)), p=[0.6, 0.25, 0.1, 0.05])
        leaning = (
            np.where(chance.random(len(own)) < 0.6, drawn[30 + at % 5], own)
            for at, own in enumerate(drawn[:30])
        )
        yield pa.table({f"column {at}": values.take(codes) for at, codes in enumerate(leaning)})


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
