"""A shortlist for a shop, whose customers come back and whose stores and months differ."""

from itertools import chain

import numpy as np
import pandas as pd
import pytest

import rulesift
from rulesift.engine import sizing
from twins import voting as twin
from twins.shops import LINES, SHOPS, assert_same_rows, log_of


def table_of(sifted):
    return sifted.sound_rules.toPandas().sort_values("rule_id", ignore_index=True)


@pytest.fixture(scope="module")
def planted(spark):
    lines, patterns = SHOPS["shop_log"](1, n_patterns=10, n_customers=500)
    return lines, patterns, rulesift.run(lines, max_consequent=2, min_count=15, **LINES)


@pytest.mark.slow
def test_favourites_ranges_seasons_and_guests_give_no_rule_though_they_fool_a_plain_test(spark):
    lines, _ = SHOPS["shop_log"](2)
    assert rulesift.run(lines, max_length=3, **LINES).sifted.shortlist.picks == []
    plain = rulesift.run(lines, max_length=2, no_guess=True, **LINES)
    assert len(plain.sifted.shortlist.picks) == 20
    assert "repeat buyers could not be allowed for" in plain.report()


def test_each_planted_pattern_is_picked_once_by_a_pair(planted):
    _, patterns, found = planted
    picks = [{*pick.rule.antecedent, *pick.rule.consequent} for pick in found.sifted.shortlist.picks]
    assert [sum(items <= pattern for items in picks) for pattern in patterns] == [1] * len(picks)
    assert set(map(len, picks)) == {2}
    led = [pick for pick in found.sifted.shortlist.picks if pick.related[0].resemblance == "longer"]
    assert led and all({*chain(*pick.rule.sides)} < {*chain(*pick.related[0].sides)} for pick in led)


def test_sound_rules_equal_the_slow_twin(planted):
    lines, _, found = planted
    assert_equal_to_the_twin(lines, found)


@pytest.mark.slow
def test_so_they_do_with_every_size_tiny_and_the_lines_in_another_order(planted, tiny_sizes):
    lines, _, whole = planted
    found = rulesift.run(lines.sample(frac=1, random_state=0), max_consequent=2, min_count=15, **LINES)
    assert found.mined.baskets.rows.frame().count() > 2
    assert_equal_to_the_twin(lines, found)
    for name in ("itemsets", "rules", "items"):
        assert_same_rows(getattr(found.mined, name), getattr(whole.mined, name))
    assert_same_rows(found.sifted.sound_rules, whole.sifted.sound_rules)
    assert found.sifted.cluster_rules == whole.sifted.cluster_rules
    found.release()


def assert_equal_to_the_twin(lines, found):
    log = log_of(lines)
    rules = table_of(found.sifted)
    assert list(rules.columns) == list(found.sifted.shortlist.to_pandas().columns)
    assert len(rules) == found.sifted.shortlist.funnel.n_sound
    assert sorted(rules["rank"].dropna()) == list(range(1, 11))
    shapes = rules.groupby([rules.antecedent.map(len), rules.consequent.map(len)])
    assert len(shapes) >= 3
    for rule in shapes.head(3).itertuples():
        *_, expected, voters, _, _, guests = twin.evidence(
            log, set(), set(rule.antecedent), set(rule.consequent)
        )
        assert rule.adjusted_lift == pytest.approx(rule.n_both / expected)
        assert (rule.customers, rule.guest_baskets) == (voters - guests, guests)
        assert rule.p_value == pytest.approx(twin.p_value(log, rule.antecedent, rule.consequent), rel=1e-6)


@pytest.mark.slow
def test_a_result_stored_in_many_blocks_is_sifted_alike(planted, monkeypatch, tmp_path):
    lines, _, found = planted
    monkeypatch.setattr(sizing, "ONE_TASK_LINES", 0)
    monkeypatch.setattr(sizing, "BLOCK_PURCHASES", len(lines) // 3)
    shuffled = lines.sample(frac=1, random_state=0)
    rulesift.mine(shuffled, max_consequent=2, min_count=15, **LINES).save(tmp_path / "mined")
    assert len(pd.read_parquet(tmp_path / "mined/baskets")) > 2
    assert rulesift.sift(tmp_path / "mined").shortlist.picks == found.sifted.shortlist.picks


@pytest.mark.slow
def test_an_item_with_too_many_baskets_for_one_task_gives_the_same_evidence(planted, monkeypatch):
    found = planted[2]
    monkeypatch.setattr(sizing, "HELD_LOG_BYTES", 0)
    monkeypatch.setattr(sizing, "GATHERED_PURCHASES", 0)
    pd.testing.assert_frame_equal(table_of(rulesift.sift(found)), table_of(found.sifted), rtol=1e-8)


@pytest.mark.slow
def test_long_baskets_give_their_planted_pairs_by_default(spark):
    chance = np.random.default_rng(0)
    held = chance.random((2000, 400)) < 0.3
    held[:, :20] = (chance.random((2000, 10)) < 0.015).repeat(2, axis=1)
    baskets = pd.DataFrame({"items": [np.flatnonzero(row) for row in held]})
    found = rulesift.run(baskets, measures="confidence,lift")
    summary = found.mined.summary
    assert summary.min_count < 20 < 50 < summary.min_count_longer
    pairs = {
        tuple(sorted(map(int, pick.rule.antecedent + pick.rule.consequent)))
        for pick in found.sifted.shortlist.picks
    }
    assert pairs == {(item, item + 1) for item in range(0, 20, 2)}
    found.release()


@pytest.mark.slow
def test_a_wide_table_gives_its_planted_rule_by_default(spark):
    chance = np.random.default_rng(0)
    table = pd.DataFrame(chance.choice(["a", "b"], (1000, 120), p=[0.7, 0.3])).add_prefix("c")
    table.loc[:99, ["c0", "c1"]] = "rare"
    found = rulesift.run(table, layout="table", measures="confidence,lift")
    first = found.sifted.shortlist.picks[0].rule
    assert {*first.antecedent, *first.consequent} == {"c0=rare", "c1=rare"}
    assert first.n_both < found.mined.summary.min_count_longer
    found.release()
