import random
from operator import itemgetter

import pytest
from pyspark.sql import functions as F

import rulesift
from rulesift.recommending import collecting
from rulesift.recommending.matching import all_consequents
from twins import recommending as twin

RULE_SCHEMA = (
    "rule_id string, antecedent array<string>, consequent array<string>, "
    "n long, n_antecedent long, n_consequent long, n_both long, confidence double"
)
_draw = random.Random(0)
MINED, BASKETS = (
    [[str(item) for item in _draw.sample(range(12), _draw.randint(1, 4))] for _ in range(n)] for n in (25, 60)
)
RULES = twin.rules_of(MINED, max_consequent=2)


@pytest.fixture(scope="module")
def rules(spark):
    return spark.createDataFrame(RULES, RULE_SCHEMA)


@pytest.fixture(scope="module")
def baskets(spark):
    rows = [(key, [int(item) for item in basket], "north") for key, basket in enumerate(BASKETS)]
    return spark.createDataFrame(rows, "key long, Cart array<int>, shop string").toDF("a.b", "Cart", "s`p")


@pytest.fixture(scope="module")
def item_counts(spark):
    counts = [(item, sum(item in basket for basket in MINED)) for item in twin.by_popularity(MINED)]
    return spark.createDataFrame(counts[::-1], "item string, count long")


def expected_rows(rules, top, score, **options):
    return [
        (key, "north", rank, *offer)
        for key, basket in enumerate(BASKETS)
        for rank, offer in enumerate(twin.recommendations(rules, basket, top, score, **options), 1)
    ]


def test_baskets_get_their_best_items_with_their_keys(rules, baskets):
    result = rulesift.recommend(rules, baskets, items="cart", top=3)
    assert result.columns == ["a.b", "s`p", "rank", "item", "score", "rule_id"]
    assert sorted(map(tuple, result.collect())) == expected_rows(RULES, 3, itemgetter("confidence"))


def test_a_measure_that_is_not_stored_ranks_in_its_direction_and_lists_are_filled(
    rules, baskets, item_counts
):
    options = {"measure": "ralambondrainy", "min_confidence": 0.5, "min_lift": 2.5, "fill_from": item_counts}
    result = rulesift.recommend(rules, baskets, items="Cart", **options)
    kept = [
        rule
        for rule in RULES
        if rule["confidence"] >= 0.5
        and 25 * rule["n_both"] >= 2.5 * rule["n_antecedent"] * rule["n_consequent"]
    ]
    assert sorted(map(tuple, result.collect())) == expected_rows(
        kept,
        5,
        lambda rule: (rule["n_antecedent"] - rule["n_both"]) / 25,
        lower_is_better=True,
        popular=twin.by_popularity(MINED),
    )


def test_a_column_of_ones_own_ranks_and_undefined_scores_are_left_out(rules, baskets):
    margin = F.when(F.col("n_both") > 1, F.col("n_consequent")).when(F.col("n_antecedent") > 2, float("nan"))
    result = rulesift.recommend(rules.withColumn("margin", margin), baskets, items="Cart", measure="Margin")
    kept = [rule for rule in RULES if rule["n_both"] > 1]
    assert sorted(map(tuple, result.collect())) == expected_rows(kept, 5, itemgetter("n_consequent"))


def test_no_rules_give_no_rows(rules, baskets):
    assert rulesift.recommend(rules, baskets, items="Cart", min_lift=1000).collect() == []


def test_all_consequents_keeps_every_row_and_column(spark, rules):
    rows = list(enumerate([*BASKETS, None, [], [None, "3", "3"]]))
    frame = spark.createDataFrame(rows, "key long, `the.items` array<string>")
    result = all_consequents(frame, rules.select("antecedent", "consequent"), "the.items", "prediction")
    assert result.dtypes == [*frame.dtypes, ("prediction", "array<string>")]
    expected = [(key, basket, twin.consequents(RULES, basket)) for key, basket in rows]
    assert sorted(map(tuple, result.collect())) == expected


def test_an_evaluation_does_not_depend_on_partitioning(rules, baskets, item_counts):
    one, other = (
        rulesift.recommend(rules, frame, items="Cart", top=3, fill_from=item_counts, evaluate=True).evaluation
        for frame in (baskets.coalesce(1), baskets.repartition(3))
    )
    assert one == other
    assert (one.baskets, one.tested) == (60, sum(len(basket) > 1 for basket in BASKETS))
    assert 0 < one.hits == round(one.hit_rate * one.tested) < one.tested


def test_too_many_rules_are_refused(rules, baskets, monkeypatch):
    monkeypatch.setattr(collecting, "MAX_RULES", 10)
    with pytest.raises(rulesift.LimitError, match=f"{len(RULES)} rules.*at most 10.*--min-confidence"):
        rulesift.recommend(rules, baskets, items="Cart")


def test_wrong_input_is_named(rules, baskets):
    for frames, options, message in [
        ((rules, baskets), {"items": "carts"}, "Did you mean 'Cart'"),
        ((rules, baskets), {"items": "a.b"}, "of type bigint"),
        ((rules, baskets.toDF("Rank", "items", "shop")), {}, "key column 'Rank'"),
        ((rules.drop("n_both"), baskets), {"items": "Cart"}, "lack the columns n_both"),
        ((rules, baskets), {"items": "Cart", "measure": "lfit"}, "Did you mean 'lift'"),
    ]:
        with pytest.raises(rulesift.InputError, match=message):
            rulesift.recommend(*frames, **options)
