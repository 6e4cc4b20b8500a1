"""The kernels, from ranked baskets to itemsets, with no JVM."""

import os
import random
import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulesift.engine.placement import deal
from rulesift.log.block import Block
from rulesift.mining import search as search_module
from rulesift.mining.budget import lowest_threshold, rung, search_within
from rulesift.mining.counting import count_in_shard
from rulesift.mining.heavy_keys import HeavySearch, count_in_block
from rulesift.mining.search import ShardSearch
from rulesift.mining.search_kernels import Goal
from rulesift.mining.settings import ITEMSET_KINDS
from rulesift.mining.shards import ShardPlan, key_loads
from rulesift.mining.vocabulary import Vocabulary
from twins import mining as twin

NO_LIMIT = 2**31


def block_of(baskets, names):
    offsets = np.cumsum([0, *map(len, baskets)]).astype(np.int32)
    return Block(names, offsets, np.array([item for basket in baskets for item in basket], np.int32))


def shards_of(baskets, n_shards, n_blocks=1, **plan_options):
    """Item i has rank i, whatever its count: the search must be right in any order."""
    n_items = 1 + max(item for basket in baskets for item in basket)
    counts = np.bincount([item for basket in baskets for item in basket], minlength=n_items)
    names = pa.array([str(item) for item in range(n_items)])
    vocabulary = Vocabulary(names, counts, plan_options.pop("n_targets", 0))
    plan = ShardPlan(vocabulary, np.arange(n_items, dtype=np.int32) % n_shards, n_shards, **plan_options)
    cells = defaultdict(bytearray)
    for start in range(n_blocks):
        for group, rows in plan.cut(block_of(baskets[start::n_blocks], names)):
            cells[group].extend(rows.tobytes())
    return plan, {group: plan.rows_in(parts) for group, parts in cells.items()}


def listed(tables, max_length=NO_LIMIT):
    return [
        (tuple(ranks), count)
        for table in tables
        for part in table.expanded(max_length)
        for ranks, count in zip(part.ascending().ranks.tolist(), part.counts.tolist(), strict=True)
    ]


def search(baskets, min_count, max_length=0, kind="all", n_targets=0, n_shards=2, n_blocks=1, n_records=64):
    plan, shards = shards_of(
        baskets, n_shards, n_blocks, n_targets=n_targets, whole_baskets=kind != "all", targeted=n_targets > 0
    )
    goal = Goal(ITEMSET_KINDS.index(kind), min_count, max_length or NO_LIMIT, n_targets)
    found = []
    for group, rows in shards.items():
        for tables in ShardSearch(
            rows, plan.vocabulary.counts, plan.shard_of == group, goal, n_records
        ).batches():
            found += listed(tables, goal.max_length)
    return sorted(found)


def search_as_heavy(baskets, goal, n_records=64):
    plan, _ = shards_of(baskets, 1)
    names, counts = plan.vocabulary.names, plan.vocabulary.counts
    blocks = [block_of(baskets[start::3], names) for start in range(3)]
    return HeavySearch(
        lambda asked: sum(count_in_block(names, asked, block) for block in blocks),
        counts,
        np.arange(len(counts), dtype=np.int32),
        goal,
        n_records,
    )


def seeded_baskets(seed, n, n_items, density):
    chance = random.Random(seed)
    rates = [density * chance.uniform(0.2, 1.6) for _ in range(n_items)]
    return [{item for item, rate in enumerate(rates) if chance.random() < rate} or {0} for _ in range(n)]


small_logs = st.lists(
    st.tuples(st.sets(st.integers(0, 8), min_size=1), st.sampled_from([1, 1, 1, 2, 3, 7])),
    min_size=1,
    max_size=20,
).map(lambda rows: [basket for basket, copies in rows for _ in range(copies)])


@settings(max_examples=400)
@given(
    small_logs,
    st.integers(1, 8),
    st.integers(0, 4),
    st.sampled_from(ITEMSET_KINDS),
    st.integers(0, 2),
    st.integers(1, 3),
    st.sampled_from([4, 1024]),
)
def test_search_equals_brute_force(baskets, min_count, max_length, kind, n_targets, n_shards, n_records):
    expected = twin.itemsets(baskets, min_count, max_length, kind, range(n_targets))
    found = search(baskets, min_count, max_length, kind, n_targets, n_shards, 2, n_records)
    assert found == sorted(expected.items())


@pytest.mark.parametrize("kind", ITEMSET_KINDS)
@pytest.mark.parametrize(("n", "n_items", "density", "min_count"), [(900, 11, 0.5, 6), (4000, 400, 0.012, 2)])
@pytest.mark.parametrize("bitset_words", [0, 300, 1 << 20])
def test_lists_and_bitsets_agree_with_brute_force(
    monkeypatch, kind, n, n_items, density, min_count, bitset_words
):
    monkeypatch.setattr(search_module, "_BITSET_WORDS", bitset_words)
    baskets = seeded_baskets(n, n, n_items, density)
    expected = twin.itemsets(baskets, min_count, kind=kind)
    assert search(baskets, min_count, kind=kind, n_records=4096) == sorted(expected.items())


@settings(max_examples=400)
@given(
    small_logs,
    st.integers(1, 8),
    st.integers(0, 4),
    st.sampled_from(ITEMSET_KINDS),
    st.integers(0, 2),
    st.sampled_from([1, 1024]),
)
def test_heavy_keys_equal_brute_force(baskets, min_count, max_length, kind, n_targets, n_records):
    goal = Goal(ITEMSET_KINDS.index(kind), min_count, max_length or NO_LIMIT, n_targets)
    heavy = search_as_heavy(baskets, goal, n_records)
    found = listed(table for tables in heavy.batches() for table in tables)
    assert sorted(found) == sorted(
        twin.itemsets(baskets, min_count, max_length, kind, range(n_targets)).items()
    )
    if kind == "all" and not n_targets:
        assert heavy.top_count_at_limit == max(
            (n for items, n in found if len(items) == max_length), default=0
        )


@pytest.mark.parametrize("kind", ITEMSET_KINDS)
@pytest.mark.parametrize(("n_items", "density", "min_count"), [(8, 0.5, 60), (400, 0.008, 3)])
def test_heavy_keys_equal_brute_force_over_several_tiles(kind, n_items, density, min_count):
    baskets = seeded_baskets(1, 13_000, n_items, density)
    heavy = search_as_heavy(baskets, Goal(ITEMSET_KINDS.index(kind), min_count, NO_LIMIT, 0), 1 << 15)
    found = listed(table for tables in heavy.batches() for table in tables)
    assert sorted(found) == sorted(twin.itemsets(baskets, min_count, kind=kind).items())


def test_more_perfect_extensions_than_a_record_holds():
    baskets = [set(range(15))] * 2 + [{3, 14}]
    assert search(baskets, 2) == sorted(twin.itemsets(baskets, 2).items())


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_two_copies_of_a_long_basket_are_one_itemset(kind):
    assert search([set(range(60))] * 2, 2, kind=kind) == [(tuple(range(60)), 2)]


def test_a_maximal_search_skips_the_closed_subsets_of_a_long_pattern():
    pattern = set(range(60))
    baskets = [pattern] * 2 + [pattern - {item} for item in pattern]
    assert search(baskets, 2, kind="maximal") == [(tuple(range(60)), 2)]


def test_copies_beyond_the_largest_weight_all_count():
    assert search([{0, 1}] * 70_000, 1) == [((0,), 70_000), ((0, 1), 70_000), ((1,), 70_000)]


@pytest.mark.slow
def test_ranks_beyond_sixteen_bits_survive():
    assert search([{5, 70_000}] * 2, 2) == [((5,), 2), ((5, 70_000), 2), ((70_000,), 2)]


def test_an_item_in_most_baskets_costs_its_shard_almost_nothing():
    baskets = [{0, 1}] * 9000 + [{0, 2}] * 10 + [{0}] * 5000
    _, shards = shards_of(baskets, 3)
    assert [shards[group].tolist() for group in range(3)] == [[], [9000, 2, 0, 1], [10, 2, 0, 2]]


@given(small_logs, st.integers(1, 60), st.sampled_from(["all", "closed"]), st.booleans())
def test_a_budget_keeps_the_commonest_itemsets_that_fit(baskets, budget, kind, is_heavy):
    every = twin.itemsets(baskets, 1, kind=kind)
    threshold = next(t for t in range(1, 200) if sum(count >= t for count in every.values()) <= budget)
    plan, shards = shards_of(baskets, 1, whole_baskets=kind != "all")
    goal = Goal(ITEMSET_KINDS.index(kind), 1, NO_LIMIT, 0)
    one = ShardSearch(shards[0], plan.vocabulary.counts, plan.shard_of == 0, goal, 4)
    if is_heavy:
        one = search_as_heavy(baskets, goal, 1)
    found = listed(search_within(one, budget))
    assert one.goal.min_count == threshold
    assert sorted(found) == sorted((items, count) for items, count in every.items() if count >= threshold)


def test_large_thresholds_have_three_significant_digits():
    assert rung(np.array([7, 999, 1000, 1009, 67_557])).tolist() == [7, 999, 1000, 1000, 67_500]
    assert lowest_threshold({67_500: 3, 9990: 5, 12: 1}, budget=7, least=2) == 10_000


@pytest.mark.parametrize("n", [30, 6000])
def test_given_itemsets_are_counted_as_by_brute_force(n):
    baskets = seeded_baskets(n, n, 13, 0.35) + [{1, 2, 12}] * 5
    counts = twin.count_subsets(baskets)
    _, shards = shards_of(baskets, 1)
    wanted = [np.array([items for items in counts if len(items) == k][:200], np.int32) for k in (2, 3, 5)]
    found = listed(count_in_shard(shards[0], wanted, 13))
    assert found == [(tuple(items), counts[tuple(items)]) for ranks in wanted for items in ranks.tolist()]


def test_keys_are_dealt_so_that_groups_carry_like_loads():
    counts = (1e8 / (np.arange(50_000) + 10)).astype(np.int64)
    loads = key_loads(counts, Counter({11: int(counts.sum()) // 11}), whole_baskets=False)
    per_group = np.bincount(deal(loads, 200), loads)
    assert per_group.max() < 1.05 * per_group.mean()


@pytest.mark.skipif("NUMBA_DISABLE_JIT" in os.environ, reason="this is the uncompiled run")
def test_the_kernels_also_pass_uncompiled_where_every_index_is_checked():
    chosen = "search_equals_brute_force or two_copies or (given_itemsets and 30)"
    finished = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", chosen],
        env={**os.environ, "NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout
