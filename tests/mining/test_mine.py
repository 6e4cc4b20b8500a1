"""Mining on Spark against brute force."""

import logging
import random

import pyarrow as pa
import pytest
from chispa import assert_df_equality

import rulesift
from rulesift.engine import sizing
from rulesift.mining import budget, itemsets, shards
from rulesift.mining.heavy_keys import HeavySearch
from rulesift.mining.naming import rule_id
from rulesift.mining.rule_ids import rule_ids
from twins import mining as twin

COUNTS = ["n", "n_antecedent", "n_consequent", "n_both"]


def messy_log(seed):
    """25 baskets with repeated and null items, an item in all, and two that hold nothing."""
    chance = random.Random(seed)
    names = ["tea", "Tea", "007", "7", "bánh mì", "茶", "milk"]
    baskets = [["bag", *chance.choices([*names, None], k=chance.randint(0, 7))] for _ in range(25)]
    return [*baskets, [], None]


def cleaned(log):
    return [{item for item in basket if item} for basket in log if basket]


def frame_of(spark, log, partitions=1):
    return spark.createDataFrame([(basket,) for basket in log], "items array<string>").repartition(partitions)


def itemsets_of(mined):
    return sorted((tuple(row["items"]), row["count"]) for row in mined.itemsets.collect())


def rules_of(mined):
    rows = mined.rules.select("antecedent", "consequent", *COUNTS).collect()
    return sorted(((tuple(row[0]), tuple(row[1])), tuple(row[2:])) for row in rows)


@pytest.fixture
def many_shards(monkeypatch):
    """Small logs take the paths of large ones."""
    monkeypatch.setattr(sizing, "SHARD_BYTES", 300)
    monkeypatch.setattr(shards, "_KEY_SHARE", 1)
    monkeypatch.setattr(sizing, "RULE_SHARD_RANKS", 400)
    monkeypatch.setattr(sizing, "HELD_ITEM_COUNTS", -1)


def assert_like_twin(spark, seed, partitions, **options):
    log = messy_log(seed)
    mined = rulesift.mine(frame_of(spark, log, partitions), exact_items=True, **options)
    targets = options.get("consequent", ())
    expected = twin.itemsets(
        cleaned(log),
        options["min_count"],
        options.get("max_length", 0),
        options.get("itemsets", "all"),
        targets,
        options.get("exclude", ()),
    )
    expected_rules = twin.rules(
        cleaned(log), expected, options.get("min_confidence", 0.1), options.get("max_consequent", 1), targets
    )
    assert expected_rules
    assert itemsets_of(mined) == sorted(expected.items())
    assert rules_of(mined) == sorted(expected_rules.items())
    assert mined.summary.n_itemsets == len(expected)
    mined.release()


@pytest.mark.parametrize(
    "options",
    [
        {"min_count": 2, "max_length": 3, "min_confidence": 0.5},
        {"min_count": 3, "itemsets": "maximal"},
        {"min_count": 2, "max_length": 4, "consequent": ["milk"], "exclude": ["7"]},
    ],
    ids=str,
)
def test_one_partition_equals_brute_force(spark, options):
    assert_like_twin(spark, 1, 1, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"min_count": 2, "max_length": 0, "min_confidence": 0.4, "max_consequent": 0},
        {"min_count": 2, "itemsets": "closed", "max_consequent": 2, "consequent": ["tea", "茶"]},
    ],
    ids=str,
)
def test_many_partitions_and_groups_equal_brute_force(spark, many_shards, options):
    assert_like_twin(spark, 2, 5, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shard_bytes", "options"),
    [
        (300, {"min_count": 2, "max_length": 0, "min_confidence": 0.4}),
        (200, {"min_count": 2, "itemsets": "closed", "max_consequent": 2}),
        (300, {"min_count": 3, "itemsets": "maximal"}),
        (240, {"min_count": 2, "max_length": 4, "consequent": ["milk"]}),
    ],
    ids=str,
)
def test_keys_too_heavy_for_a_shard_equal_brute_force(spark, monkeypatch, shard_bytes, options):
    heavy_keys = []

    def noted(count, item_counts, keys, *rest):
        heavy_keys.extend(keys)
        return HeavySearch(count, item_counts, keys, *rest)

    monkeypatch.setattr(sizing, "SHARD_BYTES", shard_bytes)
    monkeypatch.setattr(itemsets, "HeavySearch", noted)
    assert_like_twin(spark, 2, 3, **options)
    assert heavy_keys


def test_counts_exactly_on_a_threshold_are_kept(spark):
    log = [["a", "b"]] * 7 + [["c", "d"]] * 9 + [["c"]] * 3 + [["e"]] * 6
    mined = rulesift.mine(frame_of(spark, log), min_support=0.28, min_confidence=0.75)
    expected = [(["a"], ["b"], 1.0), (["b"], ["a"], 1.0), (["c"], ["d"], 0.75), (["d"], ["c"], 1.0)]
    found = mined.rules.select("antecedent", "consequent", "confidence")
    assert_df_equality(found, spark.createDataFrame(expected, found.schema), ignore_row_order=True)
    assert mined.rules.columns[:7] == ["rule_id", "antecedent", "consequent", *COUNTS]
    assert len(mined.rules.columns) == 47


def test_a_rule_id_depends_on_the_items_and_their_sides_alone(spark):
    sides = [(["a", "b"], ["c"]), (["a"], ["b", "c"]), (["ab"], ["c"]), (["a", "b"], ["c"])]
    frame = spark.createDataFrame(sides, "x array<string>, y array<string>")
    ids = [row[0] for row in frame.select(rule_id(frame.x, frame.y)).collect()]
    assert len(set(ids)) == 3
    assert ids[0] == ids[3]


def test_a_task_gives_the_ids_that_spark_does(spark):
    chance = random.Random(0)
    words = ["".join(chance.choices("ab7 é茶", k=length)) for length in range(110)]
    sides = [(chance.sample(words, size), [word]) for word in words for size in (1, 3)] + [(words * 3, words)]
    frame = spark.createDataFrame(sides, "x array<string>, y array<string>")
    expected = [row[0] for row in frame.select(rule_id(frame.x, frame.y)).collect()]
    antecedents, consequents = map(pa.array, zip(*sides, strict=True))
    assert rule_ids(antecedents[5:], consequents[5:]).to_pylist() == expected[5:]


def test_no_frequent_itemset_gives_empty_tables_of_the_full_schema_and_a_hint(spark, caplog):
    with caplog.at_level(logging.WARNING, "rulesift"):
        mined = rulesift.mine(frame_of(spark, [["a"], ["b"]]), min_count=2)
    assert (mined.itemsets.count(), mined.rules.count()) == (0, 0)
    assert (mined.itemsets.columns, len(mined.rules.columns)) == (["items", "count"], 47)
    assert "lower --min-support" in caplog.text


@pytest.mark.parametrize(
    ("kind", "partitions", "shard_bytes"), [("all", 1, 10**6), ("all", 4, 10_000), ("maximal", 1, 10**6)]
)
def test_the_chosen_count_is_the_lowest_within_the_budget(spark, monkeypatch, kind, partitions, shard_bytes):
    # At 10,000, about half of the keys are heavy.
    monkeypatch.setattr(sizing, "SHARD_BYTES", shard_bytes)
    monkeypatch.setattr(budget, "ITEMSET_BUDGET", 60)
    chance = random.Random(3)
    log = [[item for item in "abcdefghij" if chance.random() < 0.45] or ["a"] for _ in range(400)]
    every = twin.itemsets(log, 1, 5, "all" if kind == "all" else "closed")
    lowest = next(count for count in range(1, 400) if sum(n >= count for n in every.values()) <= 60)
    mined = rulesift.mine(frame_of(spark, log, partitions), itemsets=kind, no_rules=True)
    summary, expected = mined.summary, twin.itemsets(log, lowest, 5, kind)
    if kind == "maximal":
        assert summary.min_count == lowest and "budget of 60" in summary.min_count_reason
    else:
        assert summary.min_count_longer == lowest and "chance" in summary.min_count_reason
        expected |= twin.itemsets(log, summary.min_count, 2, kind)
    assert itemsets_of(mined) == sorted(expected.items())
    assert summary.n_itemsets == len(expected)


def test_rules_of_both_thresholds_have_true_counts_and_pairs_have_a_budget_too(spark, monkeypatch):
    monkeypatch.setattr(budget, "ITEMSET_BUDGET", 40)
    monkeypatch.setattr(budget, "PAIR_BUDGET", 45)
    chance = random.Random(4)
    log = [
        {item for rank, item in enumerate("abcdefghij") if chance.random() < 0.8 - 0.07 * rank} | {"a"}
        for _ in range(400)
    ]
    mined = rulesift.mine(frame_of(spark, list(map(sorted, log))), measures="lift")
    summary = mined.summary
    pairs = twin.itemsets(log, summary.min_count, 2)
    assert len(pairs) <= 45 < len(twin.itemsets(log, summary.min_count - 1, 2))
    expected = pairs | twin.itemsets(log, summary.min_count_longer, 5)
    assert max(map(len, expected)) > 2
    assert rules_of(mined) == sorted(twin.rules(log, expected, 0.1, 1, ()).items())


def test_near_constant_items_shorten_the_itemsets_rather_than_raise_the_support(spark, monkeypatch):
    monkeypatch.setattr(budget, "ITEMSET_BUDGET", 600)
    log = [[*"abcdefghijkl", "xy"[row % 2]] for row in range(100)]
    summary = rulesift.mine(frame_of(spark, log), no_rules=True).summary
    assert (summary.max_length, summary.n_itemsets, summary.length_limit_reached) == (3, 298 + 2 * 79, True)


def test_an_explosion_is_refused_with_a_support_that_fits(spark):
    log = [[str(item) for item in range(60)]] * 2 + [["0", "1"]]
    with pytest.raises(rulesift.LimitError) as refused:
        rulesift.mine(frame_of(spark, log), min_count=2, max_length=0)
    for way_out in ("--min-count 3 ", "gives 3 itemsets", "--max-length", "--itemsets closed"):
        assert way_out in str(refused.value)


def test_a_misspelt_consequent_gets_the_nearest_item(spark):
    with pytest.raises(rulesift.InputError, match="Did you mean 'whole milk'"):
        rulesift.mine(frame_of(spark, [["whole milk", "tea"]]), min_count=1, consequent="Whole mlk")


def test_a_misspelt_option_gets_the_nearest_name():
    with pytest.raises(rulesift.InputError, match="Did you mean min_support"):
        rulesift.mine(None, minSupport=0.1)
