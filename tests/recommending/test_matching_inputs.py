"""The baskets, their history and the mined log must speak of the same items and customers."""

import pandas as pd
import pytest

import rulesift
from rulesift.errors import InputError

LINES = {"basket": "order", "item": "item"}
ITEMS = [f"{number:03}" for number in range(12)]


def lines(first_order, item_of, status="paid"):
    """A basket for each of twelve customers, with the item that everybody buys and one more."""
    rows = [
        (first_order + at, str(1230 + at), item, status) for at in range(12) for item in {"bag", item_of(at)}
    ]
    return pd.DataFrame(rows, columns=["order", "customer_id", "item", "status"])


PAID = pd.concat(lines(100 * trip, ITEMS.__getitem__) for trip in range(2))
CANCELLED = pd.concat(lines(1000 + 100 * trip, lambda at: ITEMS[at - 1], "cancelled") for trip in range(2))
NEW = lines(5000, lambda at: "bag")


@pytest.fixture(scope="module")
def mined(spark):
    return rulesift.mine(PAID, **LINES, min_count=1, measures="lift")


def bought_before(mined, history, **options):
    found = rulesift.recommend(mined, NEW, **LINES, history=history, **options)
    return sorted((row.order, row.item) for row in found.where("because = 'bought before'").collect())


FAVOURITES = [(5000 + at, item) for at, item in enumerate(ITEMS)]


@pytest.mark.slow
def test_cancelled_orders_are_no_history(mined):
    history = pd.concat([PAID, CANCELLED])
    assert bought_before(mined, history, where="status = 'paid'") == FAVOURITES
    assert bought_before(mined, history, where="order >= 5000", history_where="status = 'paid'") == FAVOURITES


def test_customers_match_whatever_their_leading_zeros(mined):
    assert bought_before(mined, PAID.assign(customer_id="000" + PAID.customer_id)) == FAVOURITES


def test_a_history_of_other_customers_is_refused(mined):
    with pytest.raises(InputError, match=r"knows none of the 12 customers.*'1230'.*'C1230'"):
        bought_before(mined, PAID.assign(customer_id="C" + PAID.customer_id))


def test_baskets_of_unknown_items_are_refused(spark, mined):
    without_zeros = PAID[PAID["item"] != "bag"].astype({"item": int})
    for baskets, options in (
        (without_zeros, LINES),
        (rulesift.read_baskets(spark, without_zeros, **LINES), {}),
    ):
        with pytest.raises(InputError, match=r"Only 0% of these baskets' items.*'0'.*'000'"):
            rulesift.recommend(mined, baskets, **options)
