"""Two logs may write one item in different ways, or have different kinds of items."""

import pandas as pd
import pytest

import rulesift
from rulesift.errors import InputError

LINES = {"basket": "order", "item": "code", "min_count": 5, "measures": "lift"}


def lines_of(baskets, columns):
    rows = [(order, *line) for order, basket in enumerate(baskets) for line in basket]
    return pd.DataFrame(rows, columns=["order", *columns])


def cutlery(small_letters_name):
    plate, cup, jug = ("1A", "plate"), ("2B", "cup"), ("3C", "jug")
    big, small = ("84997D", "cutlery"), ("84997d", small_letters_name)
    baskets = [[big, plate]] * 100 + [[small, plate]] * 80 + [[big, small]] * 10 + [[cup, jug]] * 200
    return rulesift.mine(lines_of(baskets, ["code", "name"]), **LINES, item_name="name")


@pytest.mark.slow
def test_spellings_that_only_one_log_merged_are_one_item_in_both(spark):
    apart, merged = cutlery("old cutlery set"), cutlery("cutlery")
    assert (apart.summary.n_items, merged.summary.n_items) == (5, 4)
    for old, new in ((apart, merged), (merged, apart)):
        changes = rulesift.compare(old, new)
        assert changes.item_changes.count() == 0
        assert sum(changes.tallies.values()) == changes.tallies["steady"] == 4


def grocery(n_sauces):
    bacon, sauce, eggs = ("b", "PREMIUM", "BACON"), ("s", "PREMIUM", "SAUCE"), ("e", "LARGE", "EGGS")
    return lines_of([[bacon, eggs]] * 200 + [[sauce]] * n_sauces + [[eggs]] * 100, ["code", "type", "aisle"])


@pytest.mark.slow
def test_a_category_is_matched_by_its_path(spark):
    old, new = (
        rulesift.mine(grocery(n), **LINES, category=["type", "aisle"]).levels["type"] for n in (0, 25)
    )
    came_or_went = rulesift.compare(old, new).item_changes.where("change in ('new', 'gone')")
    assert [(row.change, row.code) for row in came_or_went.collect()] == [("new", "SAUCE > PREMIUM")]
    by_name = rulesift.mine(grocery(25), **LINES | {"item": "type"})
    assert rulesift.compare(by_name, new).item_changes.count() == 0


@pytest.mark.slow
def test_products_are_not_compared_with_categories(spark):
    by_product = rulesift.mine(grocery(25), **LINES, category="type")
    by_type = rulesift.mine(grocery(25).drop(columns="code").rename(columns={"type": "code"}), **LINES)
    for other in (by_product.levels["type"], by_type):
        with pytest.raises(InputError, match="different kinds of items"):
            rulesift.compare(by_product, other)
    renamed = rulesift.mine(grocery(25).rename(columns={"code": "sku"}), **LINES | {"item": "sku"})
    assert rulesift.compare(by_product, renamed).count() == 0
