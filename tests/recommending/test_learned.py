"""Learned weights, against EASE written out with dense matrices and against regressions one at a time."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import rulesift
from rulesift.recommending.learned import counting, fitting
from rulesift.recommending.learned.inputs import Inputs, for_kernels, largest
from rulesift.recommending.learned.kernels import BOUGHT_BEFORE, POPULAR, best_items
from rulesift.recommending.learned.weighted import as_cells, counts_in
from twins.shops import SHOPS, assert_same_rows

LINES = SHOPS["LINES"]


def ease(held, ridge):
    sizes = held.sum(axis=1, keepdims=True)
    counts = (held * (sizes > 1) * np.ceil(4096 / np.maximum(sizes, 1) ** 0.5) / 4096).T @ held
    inverse = np.linalg.inv(counts + ridge * np.eye(len(counts)))
    return counts, np.eye(len(counts)) - inverse / inverse.diagonal()


def themed(n_baskets, n_items, seed=0):
    """Each basket draws on one of many small themes, and on the best sellers."""
    chance = np.random.default_rng(seed)
    themes = chance.integers(n_items, size=(n_items // 3, 6))
    held = chance.random((n_baskets, n_items)) < 0.5 / (np.arange(n_items) + 3)
    held[np.arange(n_baskets)[:, None], themes[chance.integers(len(themes), size=n_baskets)]] |= (
        chance.random((n_baskets, 6)) < 0.5
    )
    return held[:, np.argsort(-held.sum(axis=0), kind="stable")].astype(float)


def lines_of(held):
    orders, items = np.nonzero(held)
    return pd.DataFrame({"order": orders, "item": [f"i{item:03}" for item in items]})


@given(st.integers(0, 10**6), st.integers(1, 6))
def test_the_best_items_equal_a_sort(seed, top):
    chance = np.random.default_rng(seed)
    held, weights = (
        chance.random((5, 8)) < 0.3,
        chance.integers(-2, 4, (8, 8)) * (chance.random((8, 8)) < 0.4),
    )
    shares, is_offered = (
        chance.integers(3, size=(5, 8)) * (chance.random((5, 8)) < 0.3) / 2,
        chance.random(8) < 0.8,
    )
    popular = chance.permutation(8)[:4].astype(np.int32)
    baskets, of_items, pasts = (
        for_kernels(sparse.csr_matrix(each), kind)
        for each, kind in ((held, np.int32), (weights, np.int32), (shares, float))
    )
    bounds, *offers = best_items(baskets, of_items, pasts, (4.0, 2.0), popular, top, is_offered)
    for row, basket in enumerate(held):
        plain = basket @ weights
        gains = shares[row] * (4 + 2 * np.maximum(plain, 0))
        expected = []
        for item in sorted(range(8), key=lambda item: -(plain + gains)[item]):
            if (plain + gains)[item] > 0 and is_offered[item] and not basket[item]:
                parts = basket * weights[:, item]
                expected.append(
                    (
                        item,
                        (plain + gains)[item],
                        parts.argmax() if parts.max() > gains[item] else BOUGHT_BEFORE,
                    )
                )
        offered = [item for item, *_ in expected[:top]]
        expected += [(item, 0, POPULAR) for item in popular if not basket[item] and item not in offered]
        assert (
            list(zip(*(each[bounds[row] : bounds[row + 1]] for each in offers), strict=True))
            == expected[:top]
        )


@given(st.lists(st.lists(st.integers(-3, 3), min_size=5, max_size=5), min_size=1), st.integers(1, 5))
def test_the_largest_of_each_row_are_kept_and_pasts_survive_packing(rows, limit):
    kept = largest(sparse.csr_matrix(rows), limit)
    for row, found in zip(rows, kept.toarray().tolist(), strict=True):
        places = sorted(range(5), key=lambda at: -abs(row[at]))[:limit]
        assert found == [value * (at in places) for at, value in enumerate(row)]
    cells = as_cells(kept, np.arange(len(rows)))
    counts, n_baskets = counts_in(
        pa.array([None, *(2 * cell for cell in cells.to_pylist())], pa.binary())[1:], 5
    )
    assert (counts.toarray() == 2 * kept.toarray()).all() and list(n_baskets) == list(
        range(0, 2 * len(rows), 2)
    )


def test_each_items_weights_are_its_ridge_regression_without_the_pairs_that_hold_it():
    held, pairs = themed(300, 9), np.array([[0, 1], [1, 4]])
    inputs = np.hstack([held, held[:, pairs].prod(axis=2)])
    weights = fitting.fit_dense(inputs.T @ inputs, pairs, 3.0)
    for item in range(9):
        free = [at for at in range(11) if at != item and (at < 9 or item not in pairs[at - 9])]
        expected = np.zeros(11)
        expected[free] = np.linalg.solve(
            inputs[:, free].T @ inputs[:, free] + 3 * np.eye(len(free)), inputs[:, free].T @ held[:, item]
        )
        assert weights[:, item] == pytest.approx(expected, abs=1e-9)


def test_a_small_tail_has_nearly_the_exact_weights(monkeypatch):
    monkeypatch.setattr(fitting, "HEAD_ITEMS", 40)
    counts, exact = ease(themed(60_000, 60), 300)
    assert counts.all(), "items that never meet get no weight in the tail"
    whole = sparse.csr_matrix(np.rint(counts * counting.BASKET_WEIGHT).astype(np.int64))
    narrowed = fitting.narrowed(np.arange(60) < 40, whole)
    ours = fitting.fit_weights(narrowed, Inputs(pa.array(map(str, range(60)))), 300.0, np.ones(60, bool))
    assert np.abs(ours.toarray() - exact).max() < 0.1 * exact.max()


def test_a_catalogue_that_is_mostly_tail_loses_few_hits_against_dense_ease(monkeypatch):
    monkeypatch.setattr(fitting, "HEAD_ITEMS", 60)
    held, test = np.split(themed(12_000, 600), [9_000])
    counts, exact = ease(held, 10)
    whole = sparse.csr_matrix(np.rint(counts * counting.BASKET_WEIGHT).astype(np.int64))
    narrowed = fitting.narrowed(np.arange(600) < 60, whole)
    ours = fitting.fit_weights(
        narrowed, Inputs(pa.array(map(str, range(600)))), 10.0, np.ones(600, bool)
    ).toarray()
    hidden = (test * np.random.default_rng(0).random(test.shape)).argmax(axis=1)
    test[np.arange(len(test)), hidden] = 0
    hits = [(np.argsort(test * 9 - test @ each)[:, :5] == hidden[:, None]).sum() for each in (ours, exact)]
    assert hits[0] >= 0.95 * hits[1] > 900


@pytest.fixture(scope="module")
def shop(spark):
    held, new = np.split(themed(3_200, 90), [3_000])
    return (
        held,
        new,
        rulesift.mine(lines_of(held), min_count=3, min_confidence=0, max_length=2, measures="lift", **LINES),
    )


def test_scores_are_eases_and_name_the_rule_that_counts_most(shop):
    held, new, mined = shop
    found = rulesift.recommend(mined, lines_of(new), top=3, **LINES)
    assert found.columns == ["order", "rank", "item", "score", "rule_id", "because"]
    _, weights = ease(held, found.record["recommending"]["lambda"])
    ids = {(rule.antecedent[0], rule.consequent[0]): rule.rule_id for rule in mined.rules.collect()}
    rows = found.collect()
    assert len(rows) == 3 * np.count_nonzero(new.any(axis=1))
    for row in rows:
        basket, item = new[row.order], int(row.item[1:])
        best = np.sort((basket @ weights)[basket == 0])[-row.rank]
        assert [row.score, best] == pytest.approx([basket @ weights[:, item]] * 2, abs=1e-5)
        assert row.because == f"i{(basket * weights[:, item]).argmax():03}"
        assert row.rule_id == ids[row.because, row.item]


def test_row_order_and_the_number_of_tasks_change_nothing(shop, monkeypatch):
    held, new, mined = shop
    expected = rulesift.recommend(mined, lines_of(new), **LINES).toPandas()
    monkeypatch.setattr(counting, "_TASK_COUNTS", 2_000)
    shuffled = rulesift.mine(
        lines_of(held).sample(frac=1, random_state=0), min_count=3, max_length=2, **LINES
    )
    found = rulesift.recommend(shuffled, lines_of(new), **LINES).toPandas()
    assert_same_rows(found.astype({"order": str}), expected.astype({"order": str}))


def test_longer_rules_stay_only_where_they_help(shop):
    """Two items lead to a third only together, and each has a partner of its own."""
    chance = np.random.default_rng(0)
    pairs = np.array([chance.choice(8, 2, replace=False) for _ in range(4_000)])
    held = np.zeros((4_000, 40))
    held[
        np.arange(4_000)[:, None],
        np.column_stack([pairs, 8 + (pairs.sum(axis=1) * 3 + pairs.prod(axis=1)) % 12]),
    ] = 1
    mined = rulesift.mine(lines_of(held), min_count=5, measures="lift", **LINES)
    found = rulesift.recommend(mined, pd.DataFrame({"order": 1, "item": ["i002", "i005"]}), top=1, **LINES)
    [row] = found.collect()
    assert (row.item, row.because) == (f"i{8 + 31 % 12:03}", "i002 + i005")
    assert mined.rules.where(f"rule_id = '{row.rule_id}'").first().antecedent == ["i002", "i005"]
    independent = lines_of(chance.random((4_000, 30)) < 0.15)
    plain = rulesift.recommend(
        rulesift.mine(independent, min_count=5, measures="lift", **LINES), independent, **LINES
    )
    assert plain.record["recommending"]["longer_antecedents"] == 0


def test_only_what_the_rules_could_offer_is_offered(shop):
    mined = rulesift.mine(
        lines_of(shop[0]), consequent=["i001", "i002"], exclude="i000", min_count=20, **LINES
    )
    found = rulesift.recommend(mined, lines_of(shop[1]), fill=True, **LINES).toPandas()
    assert set(found["item"]) == {"i001", "i002"} and "i000" not in set(found["because"])


@pytest.mark.slow
def test_history_finds_favourites_and_the_evaluation_has_both_baselines(rulesift_cli, tmp_path):
    lines = SHOPS["shop_log"](0, n_customers=400)[0].assign(name=lambda table: table["item"].str.upper())
    lines["customer_id"] = lines["customer_id"].astype("string").radd("c").fillna("guest")
    is_new = lines["order"] % 5 == 0
    lines[~is_new].to_csv(tmp_path / "old.csv", index=False)
    lines[is_new].to_csv(tmp_path / "new.csv", index=False)
    rulesift.mine(tmp_path / "old.csv", item_name="name", max_length=2, measures="lift", **LINES).save(
        tmp_path / "mined"
    )
    options = [tmp_path / "mined", tmp_path / "new.csv", "--basket", "order", "--item", "item", "--evaluate"]
    code, printed, errors = rulesift_cli(
        "recommend", *options, "--history", tmp_path / "old.csv", "--out", tmp_path / "out"
    )
    assert code == 0 and "item cosine" in printed, errors
    with_history = json.loads((tmp_path / "out/metrics.json").read_text())
    without = rulesift.recommend(tmp_path / "mined", tmp_path / "new.csv", evaluate=True, **LINES).evaluation
    assert with_history["hit_rate"] > 1.3 * without.hit_rate > 0
    assert (with_history["tested"], with_history["cosine_mrr"]) == (without.tested, without.cosine_mrr)
    assert without.hit_rate / 5 < without.mrr < without.hit_rate
    assert without.popular_catalogue_coverage < 0.05 < without.catalogue_coverage <= 1

    offers = pd.read_parquet(tmp_path / "out/recommendations")
    assert list(offers.columns) == ["order", "rank", "item", "score", "rule_id", "because", "item_code"]
    again = offers[offers["because"] == "bought before"].astype({"order": int})
    again = again.merge(lines[["order", "customer_id"]].drop_duplicates())
    bought = set(lines[~is_new][["customer_id", "item"]].itertuples(index=False, name=None))
    assert len(again) > 500 and "guest" not in set(again["customer_id"])
    assert set(zip(again["customer_id"], again["item_code"], strict=True)) <= bought


def test_item_cosine_equals_its_dense_form(shop):
    held, _, mined = shop
    items = [f"i{item:03}" for first in range(60) for item in (first, first + 7)]
    pairs = pd.DataFrame({"order": np.arange(60).repeat(2), "item": items})
    counts = held.T @ held
    cosines = counts / np.sqrt(np.outer(counts.diagonal(), counts.diagonal())) - np.eye(90)
    is_near = np.argsort(np.argsort(-cosines, kind="stable")) < 30
    either_way = np.array([(is_near[first, first + 7], is_near[first + 7, first]) for first in range(60)])
    found = rulesift.recommend(mined, pairs, top=30, evaluate=True, **LINES).evaluation
    assert either_way.all(axis=1).mean() <= found.cosine_hit_rate <= either_way.any(axis=1).mean()


def test_history_says_what_it_needs(shop):
    lines = lines_of(shop[1])
    with pytest.raises(rulesift.InputError, match="no column of customers"):
        rulesift.recommend(shop[2], lines, history=lines, **LINES)
    with pytest.raises(rulesift.InputError, match="goes without --measure"):
        rulesift.recommend(shop[2], lines, history=lines, measure="lift", **LINES)
