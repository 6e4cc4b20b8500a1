"""A known log gets other names, another order and more columns. It is read right, or not at all."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark.sql.types import StringType

import rulesift
from rulesift.errors import InputError
from rulesift.log.roles import ROLES
from rulesift.reading.roles.finding import RoleFinder
from rulesift.reading.settings import InputSettings

# The last of each says nothing of its role.
NAMES = {
    "quantity": ["Qty", "Count", "Lineitem quantity", "units", "Menge", "Amount", "n"],
    "price": ["Unit Price", "price", "Product Price", "Lineitem price", "Rate", "each"],
    "total": ["Subtotal", "line_total", "Net Sales", "Total", "revenue", "Betrag", "x"],
    "customer": ["customer_id", "Email", "Member No", "user_id", "household_key", "Loyalty Card Number"],
    "date": ["date", "Created at", "Business Date", "Sold On", "when"],
}
MISLEADING = {
    "pack size": ["units", "Pack Size", "count", "pack_qty"],
    "order's total": ["revenue", "Total", "order_total", "amount", "Net Sales"],
    "order's units": ["item_count", "total_quantity"],
    "flag": ["sales", "sold", "is_sale"],
    "cost": ["cost", "unit_cost", "cost_price"],
    "tax": ["tax", "Tax Amount", "vat"],
    "discount": ["discount", "Discount Amount"],
    "list price": ["list_price", "MRP", "original_price"],
    "stock": ["stock", "quantity_on_hand"],
    "line number": ["line", "position", "line_no"],
    "cashier": ["user_id", "user", "cashier_id", "client_id"],
    "birthday": ["birth_date", "customer_since", "dob"],
}


def log_with(seed):
    """Columns by what they are."""
    chance = np.random.default_rng(seed)
    n_orders = chance.choice([60, 400])
    sizes = chance.integers(1, 6, n_orders)
    order = np.arange(n_orders).repeat(sizes)
    item = np.concatenate([chance.choice(30, size, replace=False) for size in sizes])
    customer = chance.integers(0, n_orders // 3, n_orders)[order]
    quantity, price = (
        chance.choice([1, 1, 1, 2, 2, 3, 6], len(order)),
        chance.integers(50, 2000, 30)[item] / 100,
    )
    total = (quantity * price).round(2)

    def days(since, numbers):
        return (np.datetime64(since) + numbers).astype(str)

    return {
        "order": order + 1000,
        "item": np.char.add("item ", item.astype(str)),
        "quantity": quantity,
        "price": price,
        "total": total,
        "customer": np.char.add("c", customer.astype(str)),
        "date": days("2024-01-01", order * 90 // n_orders),
        "pack size": chance.choice([1, 4, 6, 12], 30)[item],
        "order's total": np.bincount(order, total).round(2)[order],
        "order's units": np.bincount(order, quantity).astype(int)[order],
        "flag": chance.integers(0, 2, len(order)),
        "cost": (price * 0.6).round(2),
        "tax": (total * 0.2).round(2),
        "discount": chance.choice([0, 0, 0, 0.5], len(order)),
        "list price": (price * 1.25).round(2),
        "stock": chance.integers(1, 90, len(order)),
        "line number": np.concatenate([np.arange(size) + 1 for size in sizes]),
        "cashier": chance.integers(1, 7, n_orders)[order],
        "birthday": days("1970-01-01", customer * 97),
    }


@st.composite
def exports(draw):
    """The lines, each column's meaning, and the true columns."""
    true = log_with(draw(st.integers(0, 1000)))
    money = draw(
        st.sampled_from(
            [["quantity", "price"], ["quantity", "total"], ["quantity", "price", "total"], ["total"]]
        )
    )
    meanings = {"order": "order", "item": "item"}
    for meaning in (*money, "customer", "date"):
        # With no product to confirm it, money under a name that says nothing cannot be known.
        is_needed = meaning in ("price", "total") and len(money) < 3
        meanings[draw(st.sampled_from(NAMES[meaning][: -1 if is_needed else None]))] = meaning
    for meaning in draw(st.lists(st.sampled_from(list(MISLEADING)), max_size=5, unique=True)):
        name = draw(st.sampled_from(MISLEADING[meaning]))
        if name.lower() not in map(str.lower, meanings):
            meanings[name] = meaning
    lines = pd.DataFrame({name: true[meanings[name]] for name in draw(st.permutations(list(meanings)))})
    return lines.sample(frac=1, random_state=0) if draw(st.booleans()) else lines, meanings, true


@pytest.mark.slow
@settings(max_examples=250)
@given(exports())
def test_the_columns_that_are_chosen_are_the_true_ones(export):
    lines, meanings, true = export
    source = Mock(single_valued=list(lines), types=dict.fromkeys(lines, StringType()), joined_on={})
    source.decimal_marks = lambda names, _: dict.fromkeys(names, ".")
    finder = RoleFinder(source, InputSettings(), ROLES, ROLES, ["item"], ["order"], "item")
    roles = finder.choose(
        pa.table({name: pa.array(lines[name].astype(str), pa.string()) for name in lines}), {}
    )
    found = {role: meanings[name] for role, name in roles.columns.items()}
    assert (found["customer"], found["time"]) == ("customer", "date")
    if roles.doubts:
        assert all(" --" in doubt for doubt in roles.doubts)
    else:
        money = true[found["value"]] if "value" in found else true[found["price"]] * true[found["quantity"]]
        assert money == pytest.approx(true["total"])
        assert found.get("quantity", "quantity") == "quantity"


@pytest.mark.slow
@settings(max_examples=12)
@given(export=exports())
def test_the_books_are_right_or_the_choice_is_named(spark, tmp_path_factory, export):
    lines, _, true = export
    lines.to_csv(path := tmp_path_factory.mktemp("export") / "log.csv", index=False)
    try:
        record = rulesift.inspect(path, basket="order", item="item").record["input"]
    except InputError as stop:
        assert any(f"--{role} " in str(stop) for role in ("quantity", "price", "value"))
    else:
        books = record["n"], record["counts"]["customers"], record["money"]
        assert books == (
            len(set(true["order"])),
            len(set(true["customer"])),
            pytest.approx(true["total"].sum()),
        )
