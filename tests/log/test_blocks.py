"""Blocks and their kernels, without a JVM."""

from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulesift.log.block import Block, blocks_in, joined
from rulesift.log.counting_kernel import TILE_WORDS, count_itemsets
from rulesift.log.labels import Labels
from rulesift.log.roles import CUSTOMER, GROUP, MONTH, STORE

visits = st.fixed_dictionaries(
    {
        CUSTOMER: st.none() | st.integers(0, 3),
        STORE: st.sampled_from(["North", "Quay"]),
        MONTH: st.integers(600, 603),
        GROUP: st.sampled_from("xy"),
    }
)
logs = st.lists(
    st.tuples(st.dictionaries(st.sampled_from("abAB"), st.integers(-9, 9), min_size=1), visits), min_size=1
)
CONTEXT = pa.schema({CUSTOMER: pa.int32(), STORE: pa.string(), MONTH: pa.int32(), GROUP: pa.string()})


def block_of(log):
    coded = pa.array([item for money, _ in log for item in money]).dictionary_encode()
    return Block(
        coded.dictionary,
        np.cumsum([0, *(len(money) for money, _ in log)]).astype(np.int32),
        np.array(coded.indices),
        pa.Table.from_pylist([visit for _, visit in log], CONTEXT),
        np.array([value for money, _ in log for value in money.values()], np.int64),
    )


def log_of(block):
    items, values = block.items.take(block.codes).to_pylist(), block.values.tolist()
    spans = map(slice, block.offsets, block.offsets[1:])
    money = [dict(zip(items[span], values[span], strict=True)) for span in spans]
    assert sum(map(len, money)) == len(items)
    return list(zip(money, block.context.to_pylist(), strict=True))


def without_customers(log):
    return [(money, visit | {CUSTOMER: visit[CUSTOMER] is None}) for money, visit in log]


@given(logs, logs)
def test_baskets_keep_their_context_and_money_when_stored_joined_and_taken(one, other):
    stored = [pa.RecordBatch.from_pydict(block_of(log).as_columns()) for log in (one, other)]
    both = joined(list(blocks_in(stored)))
    assert set(both.voters()[: len(one)]).isdisjoint(both.voters()[len(one) :])
    log = one + other
    assert without_customers(log_of(both)) == without_customers(log)
    assert log_of(both.take(np.arange(len(both))[::-2])) == log_of(both)[::-2]


@given(logs)
def test_items_that_become_one_add_up_their_money(log):
    block = block_of(log)
    expected = []
    for money, visit in log:
        merged = Counter()
        for item, value in money.items():
            merged[item.lower()] += value
        expected.append((dict(merged), visit))
    assert log_of(block.renamed(pa.array([item.lower() for item in block.items.to_pylist()]))) == expected


@given(logs)
def test_two_baskets_share_a_voter_only_if_they_share_a_customer(log):
    voters = block_of(log).voters()
    for (at, (_, one)), (other_at, (_, other)) in combinations(enumerate(log), 2):
        assert (voters[at] == voters[other_at]) == (one[CUSTOMER] == other[CUSTOMER] is not None)


def test_a_block_that_knows_nothing_more_stores_nothing_more():
    columns = Block(pa.array(["a"]), np.array([0, 1], np.int32), np.zeros(1, np.int32)).as_columns()
    assert columns["context"].null_count == columns["values"].null_count == 1


def test_names_are_sorted_and_codes_follow_them():
    labels = Labels(pa.array(["1", "2"]), pa.array(["tea", "jam"]))
    names, codes = labels.shown_lists(pa.array([["1", "2", "x"], ["1"]]))
    assert (names.to_pylist(), codes.to_pylist()) == (
        [["jam", "tea", "x"], ["tea"]],
        [["2", "1", "x"], ["1"]],
    )


@pytest.mark.parametrize("compiled", [True, False])
@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([0, 1, 64, 65, 64 * TILE_WORDS, 64 * TILE_WORDS + 500]))
def test_the_kernel_counts_rare_and_common_itemsets_like_numpy(compiled, seed, n_chosen):
    random = np.random.default_rng(seed)
    held = random.random((4500, 4)) < [0.002, 0.05, 0.5, 1]
    chosen = random.permutation(len(held))[:n_chosen]
    itemsets = [itemset for length in range(4) for itemset in combinations(range(4), length)]
    padded = np.array([[*itemset, -1, -1, -1][:3] for itemset in itemsets], np.int32)
    offsets, codes = np.append(0, held.sum(axis=1).cumsum()).astype(np.int32), np.nonzero(held)[1]
    slot_of = np.zeros(4, np.int32)
    count = count_itemsets if compiled else count_itemsets.py_func
    counts = count(offsets[chosen], offsets[chosen + 1], codes.astype(np.int32), padded, slot_of)
    assert counts.tolist() == [held[chosen][:, list(itemset)].all(axis=1).sum() for itemset in itemsets]
    assert not slot_of.any()
