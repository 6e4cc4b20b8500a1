"""Exports as tills and web shops write them. Each gives the right baskets and money, or names the choice."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import rulesift
from rulesift.errors import InputError
from rulesift.log.block import blocks_in

EXAMPLES = Path(__file__).parents[2] / "examples"
LINES = {"basket": "order_id", "item": "product"}
ORDERS = pd.read_csv(EXAMPLES / "orders.csv")
MONEY = 35_903.60


@pytest.fixture
def exports(shared):
    return shared / "cases" / "exports"


@pytest.fixture
def books(spark, tmp_path):
    """The baskets, customers and money of some lines, once they are saved as CSV."""

    def of(lines, **options):
        lines.to_csv(tmp_path / "log.csv", index=False)
        record = rulesift.inspect(tmp_path / "log.csv", **LINES | options).record["input"]
        return record["n"], record["counts"].get("customers"), round(record.get("money", 0), 2)

    return of


def expected(lines):
    sold = lines[lines.quantity > 0]
    return sold.order_id.nunique(), sold.customer_id.nunique(), round((sold.quantity * sold.price).sum(), 2)


def by_order(values, seed=0):
    """One of the values for each order."""
    codes, orders = pd.factorize(ORDERS.order_id)
    return np.random.default_rng(seed).choice(values, len(orders))[codes]


def with_first(name, values):
    return pd.concat([pd.DataFrame({name: values}), ORDERS], axis=1)


def advised(message, start):
    return shlex.split(re.search(f"{start}.*", message)[0])


@pytest.mark.parametrize(
    ("name", "options", "n", "money", "items"),
    [
        ("count-column.csv", {"basket": "Bill Id", "item": "Product Name"}, 3, 30, None),
        ("web-shop.csv", {"basket": "Name", "item": "Lineitem name"}, 3, 102, None),
        ("product-price.csv", {"basket": "invoice", "item": "description"}, 2, 16, None),
        ("refund-lines.csv", {"basket": "Order ID", "item": "Product"}, 3, 44, None),
        (
            "times-prefix.csv",
            {"items": "Description", "item_separator": ","},
            3,
            None,
            {"Mocha (Small)": 3, "Bagel (Plain)": 3},
        ),
        ("nested-items.jsonl", {"items": "items.item_name"}, 3, 15, {"mug": 3, "pen": 2, "cap": 1}),
        ("json-array.json", {}, 2, None, {"mug": 2, "pen": 1}),
    ],
)
def test_an_export_gives_its_baskets_and_money(spark, exports, name, options, n, money, items):
    mined = rulesift.mine(exports / name, min_count=1, no_rules=True, **options)
    found = mined.items.toPandas()
    assert mined.record["input"]["n"] == n
    assert (found["value"].sum() if money else mined.record["input"].get("money")) == money
    assert items in (None, dict(zip(found["code"], found["baskets"], strict=True)))


def test_a_run_says_what_it_read(rulesift_cli, exports, tmp_path):
    options = ["--basket", "Name", "--item", "Lineitem name", "--out", tmp_path / "out"]
    code, printed, told = rulesift_cli("run", exports / "web-shop.csv", *options)
    assert code == 0
    assert (
        "Read 3 baskets (Name), 2 customers (Email), 2024-03-01 to 2024-04-02 (Created at), "
        "money 102.00 (Lineitem price times Lineitem quantity)."
    ) in told
    assert "too small: it has 3 baskets" in told and " of 3 baskets" not in told + printed


def test_refunds_are_counted(read, exports):
    _, record = read(str(exports / "refund-lines.csv"), basket="Order ID", item="Product")
    assert record["rows_left_out"] == {"refund": 2}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("web-shop.csv", "--basket Name --item 'Lineitem name'"),
        ("claims.csv", "--items 'DiagnosisCode_*'"),
        ("nested-items.jsonl", "--items items.item_name"),
        (
            "quoted-header.csv",
            "--basket receipt_id --basket sold_on --basket sales_outlet_id --item product_id",
        ),
    ],
)
def test_inspect_ends_with_the_command_to_run(rulesift_cli, exports, name, options):
    code, printed, _ = rulesift_cli("inspect", exports / name)
    assert (code, printed.splitlines()[-1]) == (0, f"rulesift run {exports / name} {options} --out out")


def test_advice_on_reused_receipts_gives_the_right_baskets(rulesift_cli, exports):
    log = [exports / "quoted-header.csv", "--item", "product_id"]
    code, _, told = rulesift_cli("inspect", *log, "--basket", "receipt_id")
    assert code == 2
    assert "Read 6 baskets" in rulesift_cli("inspect", *log, *advised(told, "--basket receipt_id"))[2]


def test_orders_are_joined_on_their_key(read, exports):
    _, record = read(
        str(exports / "join-lines.csv"), basket="order_id", item="item", join=str(exports / "join-orders.csv")
    )
    assert [(join["on"], join["unmatched"]) for join in record["joins"]] == [(["order_id"], 0)]
    assert (record["money"], record["counts"]["customers"]) == (100, 2)


def test_advice_on_a_stray_cell_lets_predict_run(rulesift_cli, exports, tmp_path):
    rulesift_cli("train", exports / "ages-train.csv", "--label", "band", "--out", tmp_path / "model")
    predict = ["predict", tmp_path / "model", exports / "ages-new.csv", "--out", tmp_path / "out"]
    code, _, told = rulesift_cli(*predict)
    assert code == 2
    assert rulesift_cli(*predict, *advised(told, "--where"))[0] == 0
    assert len(pd.read_parquet(tmp_path / "out" / "predictions")) == 200


PACKS = ORDERS["product"].str.len() % 4 * 6
TOTALS = (ORDERS.quantity * ORDERS.price).groupby(ORDERS.order_id).transform("sum").round(2)
WRITTEN = ORDERS.price.map("{:.2f}".format)
MISLEADING = {
    "cashier": with_first("user_id", by_order(range(6))),
    "pack size": with_first("units", PACKS),
    "pack size above 0": with_first("units", PACKS + 6),
    "order's total": with_first("revenue", TOTALS),
    "flag": with_first("sales", (ORDERS.index % 9 == 0).astype(int)),
    "a word in one store": ORDERS.assign(price=WRITTEN.where(ORDERS.store != "Market", WRITTEN + " zł")),
    "a word everywhere": ORDERS.assign(price=WRITTEN + " kr"),
    "one currency": ORDERS.assign(price="$" + WRITTEN, currency="USD"),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", MISLEADING)
def test_a_misleading_column_changes_nothing(books, change):
    assert books(MISLEADING[change]) == expected(ORDERS) and expected(ORDERS)[2] == MONEY


def test_cashiers_are_no_customers(books):
    assert books(MISLEADING["cashier"].drop(columns="customer_id"))[1] is None


@pytest.mark.parametrize("nobody", ["1", "C0000", "Retail Customer", "00000000-0000-0000-0000-000000000000"])
def test_an_id_on_most_baskets_is_the_walk_ins(books, nobody):
    is_known = by_order(range(100)) < 3
    without = ORDERS.assign(customer_id=ORDERS.customer_id.where(is_known))
    assert books(without.fillna({"customer_id": nobody})) == expected(without)


@pytest.mark.parametrize("stated", [None, ","])
def test_decimal_marks_that_differ_between_files_never_lose_money(spark, tmp_path, stated):
    first, second = ORDERS[ORDERS.order_id % 5 > 0], ORDERS[ORDERS.order_id % 5 == 0]
    first.to_csv(tmp_path / "a.csv", index=False)
    second.to_csv(tmp_path / "b.csv", index=False, decimal=",")
    try:
        money = rulesift.inspect(tmp_path, decimal=stated, **LINES).record["input"]["money"]
    except InputError as stop:
        assert "'price'" in str(stop) and "--decimal" in str(stop)
    else:
        assert round(money, 2) == MONEY


def test_a_joined_table_has_its_own_decimal_mark(books, tmp_path):
    prices = ORDERS.groupby("product").price.first()
    prices.to_csv(tmp_path / "prices.csv")
    found = books(ORDERS.drop(columns="price"), join=tmp_path / "prices.csv", decimal=",")
    assert found == expected(ORDERS.assign(price=ORDERS["product"].map(prices)))


@pytest.mark.parametrize(
    "change",
    [{"price": by_order(["$", "¥"]) + WRITTEN}, {"currency": by_order(["USD", "JPY"])}],
    ids=["signs", "column"],
)
def test_two_currencies_are_not_added(books, change):
    with pytest.raises(InputError, match=r"several currencies \(JPY, USD\).*--where.*--ignore price"):
        books(ORDERS.assign(**change))
    assert books(ORDERS.assign(**change), ignore="price")[2] == 0


@pytest.mark.parametrize(
    "undone",
    [[{}, {"quantity": -1}], [{}, {"price": -90.0}], [{"price": -90.0}], [{"status": "VOID"}]],
    ids=["returned", "refunded", "only refunded", "void"],
)
def test_what_was_not_sold_is_not_bought(read, undone):
    orders = ORDERS[ORDERS.quantity > 0].drop_duplicates("order_id").head(40).assign(quantity=1, price=90.0)
    more = [orders.assign(product=item, **each) for item in ("caviar", "champagne") for each in undone]
    found, record = read(pd.concat([ORDERS, *more]), **LINES)
    assert not {"caviar", "champagne"} & {item for basket in found for item in basket}
    assert round(record["money"], 2) == MONEY


@pytest.mark.parametrize("date", ["date", "created_at", "Business Date", "Sold On", "when"])
def test_any_column_of_dates_shows_that_receipts_start_again(books, date):
    receipts = ORDERS.assign(order_id=ORDERS.groupby("date").order_id.rank("dense").astype(int))
    receipts = receipts.rename(columns={"date": date})
    with pytest.raises(InputError, match="span several days") as refused:
        books(receipts)
    assert books(receipts, basket=refused.value.options[1::2]) == expected(ORDERS)


def test_a_column_of_places_shows_it_under_any_name(books):
    receipts = ORDERS.assign(order_id=ORDERS.groupby(["date", "store"]).order_id.rank("dense").astype(int))
    receipts = receipts.rename(columns={"store": "plant"})
    with pytest.raises(InputError, match="span several days") as refused:
        books(receipts)
    assert books(receipts, basket=refused.value.options[1::2]) == expected(ORDERS)


def test_a_product_table_is_joined_on_the_product_alone(read):
    products = pd.read_csv(EXAMPLES / "products.csv").assign(price=1.2)
    _, record = read(ORDERS, join=products, **LINES)
    assert [(join["on"], join["unmatched"]) for join in record["joins"]] == [(["product"], 0)]
    assert round(record["money"], 2) == MONEY


def test_a_join_keeps_apart_what_the_log_does(read):
    lines = pd.DataFrame({"order_id": [1, 1, 2], "product": ["7", "007", "7"]})
    found, record = read(lines, join=pd.DataFrame({"product": ["7"], "aisle": "tea"}), **LINES)
    assert (found, record["joins"][0]["unmatched"]) == ([["007", "7"], ["7"]], 1)


def test_a_join_that_matches_nearly_nothing_stops(read):
    with pytest.raises(InputError, match="which is nearly all"):
        read(ORDERS, join=pd.DataFrame({"product": ["P1", "P2"], "aisle": "dairy"}), **LINES)


@pytest.mark.parametrize("n_addresses", [40, 2000])
def test_a_guessed_store_is_stored_as_a_number(spark, tmp_path, n_addresses):
    addresses = by_order([f"{number} Elm Street" for number in range(n_addresses)])
    mined = rulesift.mine(ORDERS.drop(columns="store").assign(location=addresses), **LINES)
    mined.save(tmp_path / "out")
    contexts = [
        block.context.to_pydict()
        for block in blocks_in(pq.read_table(tmp_path / "out" / "baskets").to_batches())
    ]
    assert contexts and "elm street" not in json.dumps([contexts, mined.record]).lower()


@pytest.mark.parametrize("name", ["customer", "who"])
def test_customers_are_no_groups_under_any_name(books, name):
    with pytest.raises(InputError, match="put their ids into the result"):
        books(ORDERS.rename(columns={"customer_id": name}), by=name)


def test_a_window_uses_the_time_that_was_found(books):
    assert books(ORDERS, since="2024-03-01") == expected(ORDERS[ORDERS.date >= "2024-03-01"])
    with pytest.raises(InputError, match="need --time"):
        books(ORDERS.drop(columns="date"), since="2024-03-01")
