"""Quantity, customer, store, time and money: how they are found, and what the baskets then know."""

import random
from collections import defaultdict

import pandas as pd
import pytest

import rulesift
from rulesift.engine import sizing
from rulesift.errors import InputError
from rulesift.log.block import VALUE_SCALE, blocks_in
from rulesift.log.roles import CUSTOMER, MONTH, STORE
from rulesift.reading.baskets import load_baskets
from rulesift.reading.settings import InputSettings

LINES = {"basket": "order", "item": "item"}


def shop_lines(seed):
    chance, rows = random.Random(seed), []
    for order in range(150):
        customer = chance.choice([None, "guest", *(f"secret-{number}" for number in range(15))])
        store = chance.choice(["North", "NORTH", "Quay", None])
        when = pd.Timestamp(2024, chance.randint(1, 4), chance.randint(1, 28), 23, 58)
        for line in range(chance.randint(1, 5)):
            item, quantity = (
                chance.choice(["tea", "Tea", "tea", "jam", "figs"]),
                chance.choice([1, 2, 3, -1, None]),
            )
            rows.append(
                (order, item, quantity, customer, store, when + pd.Timedelta(minutes=line), 0.25 * line)
            )
    chance.shuffle(rows)
    return pd.DataFrame(
        rows, columns=["order", "item", "Qty", "Customer ID", "shop", "order_date", "UnitPrice"]
    )


@pytest.mark.parametrize("block_items", [10**6, 100])
def test_baskets_know_their_customer_store_month_and_money(spark, monkeypatch, block_items):
    monkeypatch.setattr(sizing, "ONE_TASK_LINES", block_items)
    monkeypatch.setattr(sizing, "BLOCK_PURCHASES", block_items)
    lines = shop_lines(3)
    expected = defaultdict(list)
    for order, basket in lines.groupby("order"):
        signed = pd.DataFrame({"n": basket.Qty.fillna(1), "money": basket.Qty.fillna(1) * basket.UnitPrice})
        net = signed.groupby(basket["item"]).sum().query("n > 0")
        if net.empty:
            continue
        money, basket = net.money.groupby(net.index.str.lower()).sum(), basket[~(basket.Qty <= 0)]
        month = 12 * (2024 - 1970) + basket.order_date.min().month - 1
        customer = basket["Customer ID"].iloc[0]
        voter = order if pd.isna(customer) or customer == "guest" else customer
        expected[voter].append((sorted(money.items()), basket.shop.fillna("").iloc[0].lower(), month))

    baskets = load_baskets(spark, lines, InputSettings(store="shop", **LINES))
    blocks = list(blocks_in(baskets.rows.collect().to_batches()))
    found = defaultdict(list)
    for number, block in enumerate(blocks):
        items, money = block.items.take(block.codes).to_pylist(), (block.values / VALUE_SCALE).tolist()
        spans = map(slice, block.offsets, block.offsets[1:])
        for voter, span, known in zip(block.voters(), spans, block.context.to_pylist(), strict=True):
            bought = sorted(zip(items[span], money[span], strict=True))
            found[number, voter].append((bought, known[STORE] or "", known[MONTH]))
            assert not isinstance(known[CUSTOMER], str)
    assert (len(blocks) > 1) == (block_items == 100)
    assert sorted(map(sorted, found.values())) == sorted(map(sorted, expected.values()))
    assert list(baskets.roles.values()) == ["Qty", "Customer ID", "shop", "order_date", "UnitPrice"]
    baskets.release()


def test_no_guess_takes_only_what_is_named(read):
    lines = shop_lines(4)
    found, record = read(lines, no_guess=True, store="shop", **LINES)
    assert (len(found), record["roles"]) == (150, {"store": "shop"})


def test_a_found_column_that_does_not_fit_is_passed_over(read, write):
    rows = [
        f"{order},{item},-1,{kind},{item}land,{order},lots"
        for order, kind in enumerate(["Member", "Normal"] * 10)
        for item in ("tea", "jam")
    ]
    found, record = read(
        write("log.csv", "\n".join(["order,item,qty,customer,country,day,price", *rows])), **LINES
    )
    assert (found, record["roles"]) == ([["jam", "tea"]] * 20, {})
    assert set(record["passed_over"]) == {"qty", "customer", "country", "price"}


def test_amounts_and_returns_are_read_as_people_write_them(spark, write):
    log = "order;item;Menge;line_total\n1;a;1;1.234,50 €\n1;b;2;€2,39\n"
    log += "2;a;(1);3\n2;b;viel;EUR 0,61\n3;a;-1,5;9\n"
    mined = rulesift.mine(write("log.csv", log), min_count=1, no_rules=True, **LINES)
    assert sorted((row.code, row.baskets, row.value) for row in mined.items.collect()) == [
        ("a", 1, 1234.5),
        ("b", 2, 3),
    ]


def receipts(rows):
    return "order,date,store,customer_id,item\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


REUSED = [
    (number, f"2024-05-0{day} 1{number}:0{line}", "North", "", item)
    for day in (1, 2, 3)
    for number in (1, 2)
    for line, item in enumerate(["tea", f"cake {day}"])
]


def test_receipt_numbers_that_start_again_are_refused_until_the_user_says_what_they_mean(read, write):
    log = write("log.csv", receipts(REUSED))
    with pytest.raises(
        InputError, match=r"order = '1' has lines from 2024-05-01 to 2024-05-03.*--reused-keys split"
    ):
        read(log, **LINES)
    assert read(log, reused_keys="split", **LINES)[0] == sorted(
        [[f"cake {day}", "tea"] for day in (1, 2, 3)] * 2
    )
    assert read(log, reused_keys="merge", **LINES)[0] == [["cake 1", "cake 2", "cake 3", "tea"]] * 2


def test_dates_that_could_be_in_either_order_still_show_reuse(read, write):
    rows = [(1, f"0{day}/05/2024", "North", "", item) for day in (1, 2, 3) for item in ("tea", "jam")]
    with pytest.raises(InputError, match=r"from 2024-05-01 to 2024-05-03.*--basket order --basket date"):
        read(write("log.csv", receipts(rows)), **LINES)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("2024-05-31 23:50", "North", ""), ("2024-06-01 00:20", "North", "")),
        (("2024-05-31", "North", ""), ("2024-06-01", "North", "")),
        (("2024-05-01 10:00", "North", ""), ("2024-05-01 10:00", "Quay", "")),
        (("2024-05-01", "North", "ann"), ("2024-05-09", "Quay", "ann")),
    ],
    ids=["past midnight", "past midnight with no clock", "two sellers", "amended"],
)
def test_one_order_is_not_taken_for_two(read, write, first, second):
    others = [(order, "2024-05-01", "North", f"c{order}", "figs") for order in range(2, 6)]
    found, _ = read(write("log.csv", receipts([(1, *first, "tea"), (1, *second, "jam"), *others])), **LINES)
    assert found == [["figs"]] * 4 + [["jam", "tea"]]


def test_a_few_long_orders_get_a_notice_that_names_no_key(read, write):
    rows = [(f"key{order}", "2024-05-01", "North", "", "tea") for order in range(100)]
    _, record = read(write("log.csv", receipts([*rows, ("key7", "2024-05-09", "North", "", "jam")])), **LINES)
    assert "1 of the 100 basket keys span" in record["notices"][0] and "key7" not in str(record)


def test_a_customer_may_be_the_basket(read, write):
    log = write("log.csv", receipts([(*row[:3], f"c{row[0]}", row[4]) for row in REUSED]))
    assert len(read(log, basket="customer_id", item="item")[0]) == 2


def test_customer_zero_is_somebody_unless_it_is_far_too_common(read):
    def n_guests(ids):
        lines = pd.DataFrame({"order": range(len(ids)), "item": "tea", "customer_id": ids})
        return read(lines, **LINES)[1]["counts"].get("guest_baskets", 0)

    assert n_guests(list(range(40)) * 2) == 0
    assert n_guests(list(range(40)) + [0] * 39) == 40
