"""A category is its path."""

import pandas as pd
import pyarrow as pa
import pytest

import rulesift
from rulesift.errors import InputError

PRODUCTS = pd.DataFrame(
    [
        ("cone", "PREMIUM", "ICE CREAM", "FROZEN"),
        ("rasher", "PREMIUM", "BACON", "MEAT"),
        ("bits", "Premium", "BACON", "SALAD"),
        ("pesto", "PREMIUM", "SAUCE", "GROCERY"),
        ("egg", "LARGE", "EGGS", "DAIRY"),
        ("duck egg", "LARGE", None, None),
    ],
    columns=["item", "type", "aisle", "department"],
)
BASKETS = [["rasher", "egg"]] * 5 + [["cone", "pesto"]] * 3 + [["bits", "duck egg"]] * 2
LINES = pd.DataFrame(
    [(order, item) for order, items in enumerate(BASKETS) for item in items], columns=["order", "item"]
)
OPTIONS = {"basket": "order", "item": "item", "join": PRODUCTS, "category": ["type", "aisle", "department"]}


@pytest.fixture(scope="module")
def mined(spark):
    return rulesift.mine(LINES, **OPTIONS, min_count=1, measures="lift")


def test_a_name_under_several_parents_is_several_categories(mined):
    assert {row.code: row.baskets for row in mined.levels["type"].items.collect()} == {
        "ICE CREAM > PREMIUM": 3,
        "MEAT > BACON > PREMIUM": 5,
        "SALAD > BACON > PREMIUM": 2,
        "SAUCE > PREMIUM": 3,
        "LARGE": 7,
    }
    assert mined.items.where("code = 'pesto'").first().type == "SAUCE > PREMIUM"
    assert not mined.record["warnings"]


@pytest.mark.slow
def test_an_option_takes_a_path_or_every_category_of_a_name(spark):
    for typed, members in {
        "premium": ["bits", "cone", "pesto", "rasher"],
        "bacon > premium": ["bits", "rasher"],
    }.items():
        found = rulesift.mine(LINES, **OPTIONS, min_count=1, antecedent=typed, measures="lift")
        assert found.summary.antecedents == members
        found.release()


def test_a_type_is_shown_under_its_parent_and_not_its_department(mined):
    shown = mined.baskets.categories.parents(pa.array(["egg", "cone", "rasher"])).to_pylist()
    assert shown == ["EGGS > LARGE", "ICE CREAM > PREMIUM", "MEAT > BACON > PREMIUM"]


def test_related_asks_which_one_is_meant(mined):
    with pytest.raises(InputError, match=r"(?s)fits 4 values of type.*SAUCE > PREMIUM"):
        rulesift.related(mined, "PREMIUM")
    assert rulesift.related(mined, "sauce > premium").record["related"]["baskets"] == 3
