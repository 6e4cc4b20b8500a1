"""The index and the hit counts, without Spark."""

import math
import pickle
import random
from collections import Counter
from operator import itemgetter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulesift.errors import InputError
from rulesift.recommending import match_kernels, tree
from rulesift.recommending.collecting import dictionary_encoded, rule_set
from rulesift.recommending.hits import count_hits, hide_one
from rulesift.recommending.matching import consequent_tree, predictions
from rulesift.recommending.recommender import build_recommender, popular_only
from rulesift.recommending.settings import RecommendSettings
from twins import recommending as twin

LISTS = pa.list_(pa.string())
SCHEMA = pa.schema(
    {
        "antecedent": LISTS,
        "consequent": LISTS,
        "rule_id": pa.string(),
        "n_both": pa.int64(),
        "score": pa.float64(),
    }
)
ITEMS = st.sampled_from(["a", "b", "c", "d", "e", "Z", "é", "茶"])
RULES = st.lists(
    st.fixed_dictionaries(
        {
            "antecedent": st.lists(ITEMS, max_size=3, unique=True),
            "consequent": st.lists(ITEMS, min_size=1, max_size=2, unique=True),
            "n_both": st.integers(1, 2),
            "score": st.sampled_from([-math.inf, 0.0, 0.5, 1.0, math.inf]),
        }
    ),
    max_size=25,
).map(lambda rules: [{**rule, "rule_id": f"r{place}"} for place, rule in enumerate(rules)])
BASKETS = st.lists(st.lists(ITEMS | st.just("unknown"), max_size=6), min_size=1, max_size=6)
score_of = itemgetter("score")


def coded(rules):
    halves = (rules[::2], rules[1::2])
    return rule_set([dictionary_encoded(pa.RecordBatch.from_pylist(half, SCHEMA)) for half in halves])


def recommender_of(rules, top, lower_is_better=False, popular=()):
    popular = pa.array(popular, pa.string())
    return build_recommender(coded(rules), lower_is_better=lower_is_better, popular=popular, top=top)


def served(recommender, baskets):
    batch = pa.RecordBatch.from_pydict({"key": range(len(baskets)), "items": pa.array(baskets, LISTS)})
    lists = [[] for _ in baskets]
    for rows in recommender.recommendations([batch]):
        for row in rows.to_pylist():
            lists[row["key"]].append((row["item"], row["score"], row["rule_id"]))
            assert row["rank"] == len(lists[row["key"]])
    return lists


def random_baskets(seed, n, n_items, largest):
    draw = random.Random(seed)
    return [[f"i{item}" for item in draw.sample(range(n_items), draw.randint(1, largest))] for _ in range(n)]


def scored(rules):
    return [{**rule, "score": rule["confidence"]} for rule in rules]


@settings(max_examples=150)
@given(RULES, BASKETS, st.integers(1, 5), st.booleans(), st.lists(ITEMS | st.just("new"), unique=True))
def test_recommendations_equal_brute_force(rules, baskets, top, lower_is_better, popular):
    expected = [
        twin.recommendations(rules, basket, top, score_of, lower_is_better, popular) for basket in baskets
    ]
    assert served(recommender_of(rules, top, lower_is_better, popular), baskets) == expected


@settings(max_examples=100)
@given(RULES, st.lists(st.none() | st.lists(st.none() | ITEMS | st.just(" a"), max_size=6), max_size=6))
def test_all_consequents_equal_brute_force(rules, baskets):
    found = predictions(consequent_tree(coded(rules)), pd.Series(baskets, dtype=object))
    assert [list(items) for items in found] == [twin.consequents(rules, basket) for basket in baskets]


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("top", [1, 4, 1000])
def test_a_wide_tree_is_searched_like_a_narrow_one(top, compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr(tree, "best_offers", getattr(tree.best_offers, "py_func", tree.best_offers))
    rules = scored(twin.rules_of(random_baskets(1, 150, 60, 4)))
    baskets = random_baskets(2, 230, 70, 9)
    recommender = pickle.loads(pickle.dumps(recommender_of(rules, top)))
    assert np.diff(recommender.tree.first_child).max() > 2 * match_kernels._SEARCH_STEPS
    assert served(recommender, baskets) == [twin.recommendations(rules, b, top, score_of) for b in baskets]


def test_items_are_cleaned_as_for_mining():
    rules = [{"antecedent": ["café"], "consequent": ["tea"], "rule_id": "r", "n_both": 1, "score": 0.5}]
    baskets = [[" cafe\u0301\t", None, ""], ["café", "tea "], None]
    assert served(recommender_of(rules, 3), baskets) == [[("tea", 0.5, "r")], [], []]


def hidden_from(baskets, draws):
    rest, hidden = hide_one(
        popular_only(pa.array([], pa.string()), 1).spelt(pa.array(baskets, LISTS)), np.array(draws, np.int64)
    )
    shown = pa.ListArray.from_arrays(rest.offsets, rest.names.take(rest.codes))
    return list(zip(shown.to_pylist(), hidden.to_pylist(), strict=True))


@given(BASKETS, st.integers(-(2**63), 2**63 - 1))
def test_the_hidden_item_depends_on_neither_order_nor_other_baskets(baskets, draw):
    together = hidden_from(baskets, [draw] * len(baskets))
    alone = [pair for basket in baskets for pair in hidden_from([[*basket[::-1], *basket, ""]], [draw])]
    assert together == alone
    whole = [sorted(set(basket)) for basket in baskets if len(set(basket)) >= 2]
    assert [sorted([*rest, item]) for rest, item in together] == whole


def test_each_item_is_hidden_about_equally_often():
    draws = np.random.default_rng(0).integers(-(2**63), 2**63, 4000)
    by_key = Counter(item for _, item in hidden_from([list("abcd")] * 4000, draws))
    keyless = Counter(item for _, item in hidden_from([[*"abc", f"x{n}"] for n in range(4000)], [7] * 4000))
    assert all(900 < counts[item] < 1100 for counts in (by_key, keyless) for item in "abc")


@pytest.mark.parametrize("fill", [False, True])
def test_hits_equal_brute_force(fill):
    mined, baskets = random_baskets(3, 12, 20, 4), random_baskets(4, 300, 22, 5)
    rules, popular = scored(twin.rules_of(mined)), twin.by_popularity(mined)
    filling = popular if fill else ()
    expected, by_rank, offered = Counter(baskets=len(baskets)), Counter(), set()
    for rest, item in hidden_from(baskets, range(300)):
        ours = twin.recommendations(rules, rest, 3, score_of, popular=filling)
        hit = item in [offer[0] for offer in ours]
        by_rank.update(rank for rank, offer in enumerate(ours, 1) if offer[0] == item)
        offered.update(offer[0] for offer in ours)
        popular_hit = item in [other for other in popular if other not in rest][:3]
        expected.update(tested=1, served=any(offer[2] for offer in ours), hits=hit)
        expected.update(popular_hits=popular_hit, shared_hits=hit and popular_hit)

    batch = pa.RecordBatch.from_pydict({"items": baskets, "draw": range(300)})
    baseline = popular_only(pa.array(popular), 3)
    [(n_baskets, ours, of_popular)] = count_hits(
        [recommender_of(rules, 3, popular=filling), baseline], [batch]
    )
    found = Counter(
        baskets=n_baskets, tested=ours.by_rank.sum(), served=ours.served, shared_hits=of_popular.shared
    )
    found.update(hits=ours.by_rank[1:].sum(), popular_hits=of_popular.by_rank[1:].sum())
    assert found == expected
    assert list(ours.by_rank[1:]) == [by_rank[rank] for rank in (1, 2, 3)]
    assert ours.was_offered.sum() == len(offered)
    assert 0 < expected["shared_hits"] < expected["hits"] < expected["served"] < expected["tested"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"top": 0}, "--top is 0"),
        ({"top": 1001}, "1 to 1,000"),
        ({"min_confidence": 50}, "use 0.5"),
        ({"min_lift": math.nan}, "--min-lift is nan"),
    ],
)
def test_a_wrong_setting_is_named(setting, message):
    with pytest.raises(InputError, match=message):
        RecommendSettings(**setting)
