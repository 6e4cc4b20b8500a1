import math
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rulesift import InputError, LimitError
from rulesift.mining.budget import least_significant_count
from rulesift.mining.rules import check_rule_count
from rulesift.mining.settings import MiningSettings, least_count
from rulesift.mining.splits import Splitter
from rulesift.mining.tables import ItemsetTable


@given(st.integers(1, 10_000), st.integers(1, 10**10))
def test_a_support_becomes_the_count_that_exact_fractions_give(ten_thousandths, n):
    support = Fraction(ten_thousandths, 10_000)
    assert least_count(float(support), n) == math.ceil(support * n)


@pytest.mark.parametrize(
    ("options", "way_out"),
    [
        ({"min_support": 5}, "use 0.05"),
        ({"min_support": 0}, r"\(0, 1\]"),
        ({"min_support": math.nan}, r"\(0, 1\]"),
        ({"min_confidence": 80}, "use 0.8"),
        ({"min_count": 0.01}, "a share is --min-support"),
        ({"min_count": 3, "min_support": 0.1}, "only one"),
        ({"max_length": -1}, "0 for no limit"),
        ({"max_length": 1}, "--no-rules"),
        ({"itemsets": "free"}, "all, closed, maximal"),
    ],
)
def test_a_wrong_setting_is_refused_with_the_way_out(options, way_out):
    with pytest.raises(InputError, match=way_out):
        MiningSettings(**options)


def test_the_floor_is_the_first_count_at_which_a_perfect_rule_is_significant():
    floor = least_significant_count(np.full(100, 500), n=10_000, n_items=100)
    assert 0.05**floor <= 0.05 / 4 / (100 * 99) < 0.05 ** (floor - 1)


@given(st.integers(2, 6), st.integers(0, 3), st.integers(0, 3), st.sampled_from([1, 1000]))
def test_every_split_comes_once(length, max_consequent, n_targets, chunk_slots):
    itemsets = list(combinations(range(7), length))
    table = ItemsetTable(np.array(itemsets, np.int32), np.ones(len(itemsets), np.int64))
    found = [
        (tuple(left), tuple(right))
        for splits in Splitter(max_consequent, n_targets).split(table, chunk_slots)
        for left, right in zip(splits.antecedents.tolist(), splits.consequents.tolist(), strict=True)
    ]
    assert sorted(found) == sorted(
        (tuple(item for item in items if item not in right), right)
        for items in itemsets
        for size in range(1, min(length - 1, max_consequent or length) + 1)
        for right in combinations(items, size)
        if not n_targets or max(right) < n_targets
    )


def test_a_long_itemset_with_any_consequent_is_refused():
    with pytest.raises(LimitError, match="--max-consequent"):
        check_rule_count(Splitter(0), {60: 1})
