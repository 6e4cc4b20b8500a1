"""Made-up shops, and rules in a form that two results can be compared in."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd

SHOPS = runpy.run_path(str(Path(__file__).resolve().parents[2] / "scripts/benchmarks/shop_logs.py"))
LINES = SHOPS["LINES"] | {"measures": "confidence,lift,cosine,support"}


def priced(lines, seed=0):
    """With a quantity for each line, and a price for each item."""
    chance = np.random.default_rng(seed)
    items = sorted(set(lines["item"]))
    prices = dict(zip(items, chance.integers(20, 2000, len(items)) / 100, strict=True))
    return lines.assign(quantity=chance.integers(1, 4, len(lines)), price=lines["item"].map(prices))


def log_of(lines):
    """Baskets as the twin of voting takes them."""
    return [
        (
            set(own["item"]),
            None if pd.isna(first.customer_id) else first.customer_id,
            first.store,
            first.date.month,
            first.date.day_of_year,
        )
        for _, own in lines.groupby("order")
        for first in [own.iloc[0]]
    ]


def table_of(frame):
    """In order, with lists as tuples."""
    table = frame if isinstance(frame, pd.DataFrame) else frame.toPandas()
    table = table.map(lambda cell: tuple(cell) if isinstance(cell, list | np.ndarray) else cell)
    keys = [name for name in table if table[name].map(type).isin([str, tuple]).all()]
    return table.sort_values(keys, ignore_index=True)


def assert_same_rows(found, expected):
    expected = table_of(expected)
    assert len(expected)
    pd.testing.assert_frame_equal(table_of(found), expected, rtol=1e-9, check_dtype=False)
