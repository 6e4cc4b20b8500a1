from dataclasses import astuple, fields

import numpy as np
import pandas as pd
import pytest

from rulesift import register_measure, unregister_measure
from rulesift.engine import rows, sizing
from rulesift.errors import InputError
from rulesift.measures.catalogue import find_measure
from rulesift.measures.counts import Counts
from rulesift.sifting.settings import SiftSettings
from rulesift.sifting.sift import sift
from twins import sifting as twin


def listed_for(sifted, branch, medoid, way):
    return sifted.cluster_rules.to_pandas().query("branch == @branch and medoid == @medoid and way == @way")


def plain(rule):
    return twin.Rule(*(getattr(rule, each.name) for each in fields(twin.Rule)))


@pytest.fixture(scope="module")
def rules(shop):
    # Every fifth is missing, as sub-rules are after closed or targeted mining.
    return [rule for at, rule in enumerate(twin.rules_of(shop, 12, 3, 2)) if at % 5]


@pytest.fixture(scope="module")
def merit_of(rules):
    counts = Counts(*np.array([astuple(rule)[3:7] for rule in rules]).T)

    def merit(name):
        measure = find_measure(name)
        return dict(zip(rules, measure(counts) * (-1 if measure.lower_is_better else 1), strict=True))

    return merit


@pytest.fixture(scope="module")
def mined(mined_from, shop, rules):
    return mined_from(shop, rules)


@pytest.fixture(scope="module")
def sifted(mined):
    return sift(mined)


def test_the_shortlist_equals_the_slow_twin(sifted, shop, rules, merit_of):
    log = twin.Log(shop, 3, 2)
    sound = list(filter(log.is_sound, rules))
    medoids = [cluster.medoid for cluster in sifted.strong.clusters]
    picks = sifted.shortlist.picks
    assert len(picks) > 5
    assert [plain(pick.rule) for pick in picks] == log.picks(sound, list(map(merit_of, medoids)), 20)
    assert [pick.chosen_by for pick in picks] == (medoids * 20)[: len(picks)]
    assert {row.rule_id for row in sifted.sound_rules.collect()} == {rule.rule_id for rule in sound}
    assert (
        sifted.shortlist.funnel.n_sound == len(sound) == sum(1 + len(pick.rule.related_ids) for pick in picks)
    )
    for pick in picks:
        for related in pick.related:
            if len(twin.items_of(related)) == 2:
                assert log.resemble(related, pick.rule) == (related.resemblance != "item_used_twice")


def test_a_short_list_says_why_and_sets_near_misses_apart(sifted):
    assert "Sound and distinct" in sifted.shortlist.why_short
    assert sifted.shortlist.unconfirmed
    assert all(rule.critical_value < rule.p_value <= 0.05 for rule in sifted.shortlist.unconfirmed)


def test_the_three_ways_equal_the_slow_twin(sifted, rules, merit_of):
    def ids(rules):
        return [rule.rule_id for rule in rules]

    for branch in (sifted.strong, sifted.weak):
        for cluster in branch.clusters:
            by_medoid, common, scaled = (
                listed_for(sifted, branch.name, cluster.medoid, way)["rule_id"].tolist()
                for way in ("medoid", "common", "scaled")
            )
            merits = {member: merit_of(member) for member in sorted(cluster.members)}
            assert by_medoid == ids(twin.in_order(rules, merits[cluster.medoid])[:15])
            in_common, depth = twin.common_rules(rules, merits.values())
            assert (common, cluster.extents["common"]) == (ids(in_common), depth)
            fewest = min((twin.scaled_rules(rules, merit) for merit in merits.values()), key=len)
            assert (scaled, cluster.extents["scaled"]) == (ids(fewest[:15]), len(fewest))


def test_the_correlation_is_that_of_the_stored_columns(sifted, mined):
    columns = mined.rules.select(sifted.correlation.measures).toPandas()
    expected = columns.astype(float).replace([np.inf, -np.inf], np.nan).corr()
    np.testing.assert_allclose(np.array(sifted.correlation.matrix, float), expected, atol=1e-8)


def test_the_shortlist_is_a_dataframe_too(sifted, spark):
    pd.testing.assert_frame_equal(
        sifted.shortlist.to_frame(spark).toPandas().astype({"customers": "Int64"}),
        sifted.shortlist.to_pandas(),
        check_dtype=False,
    )


@pytest.mark.slow
@pytest.mark.parametrize("portable_bytes", [0, sizing.HELD_LOG_BYTES])
def test_small_batches_and_a_log_too_large_to_travel_change_no_pick(
    mined, sifted, monkeypatch, portable_bytes
):
    monkeypatch.setattr(sizing, "HELD_LOG_BYTES", portable_bytes)
    monkeypatch.setattr(sizing, "FIRST_CANDIDATES", 15)
    again = sift(mined)
    assert again.shortlist.to_pandas().equals(sifted.shortlist.to_pandas())
    assert again.shortlist.unconfirmed == sifted.shortlist.unconfirmed


def test_partitioning_and_row_order_change_nothing(mined_from, shop, rules, sifted, monkeypatch):
    monkeypatch.setattr(rows, "parallelism", lambda spark, n_useful: 3)
    monkeypatch.setattr(sizing, "FAN_IN", 2)
    assert sift(mined_from(shop[::-1], rules[::-1], partitions=3)) == sifted


def test_a_registered_measure_is_clustered_from_its_column_in_its_own_direction(mined_from, shop, rules):
    register_measure(lambda t: t.b / t.nx, name="miss_rate", lower_is_better=True)
    try:
        mined = mined_from(shop, rules, ["miss_rate", "confidence", "laplace", "support"])
    finally:
        unregister_measure("miss_rate")
    sifted = sift(mined)
    assert sifted.correlation.matrix[0][:2] == [1, -1]
    values = listed_for(sifted, "weak", "miss_rate", "medoid")["value"].tolist()
    assert values == pytest.approx(sorted(1 - rule.n_both / rule.n_antecedent for rule in rules)[:15])


def test_one_rule_leaves_every_measure_constant_and_is_still_picked(mined_from):
    baskets = [{"tea", "lemon"}, {"bread", "jam"}] * 40
    sifted = sift(mined_from(baskets, twin.rules_of(baskets, 1, 2)[:1]))
    assert (sifted.strong.k, len(sifted.correlation.constant)) == (0, 40)
    assert [(pick.rule.rule_id, pick.chosen_by) for pick in sifted.shortlist.picks] == [("tea>lemon", "lift")]


@pytest.mark.parametrize(
    "setting", [{"top": 0}, {"alpha": 5}, {"min_adjusted_lift": 0.5}, {"weak_distance": float("nan")}]
)
def test_a_setting_out_of_range_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting)).replace("_", "-")):
        SiftSettings(**setting)


def test_a_perfect_rule_of_a_few_baskets_comes_after_a_good_one_of_many(mined_from):
    baskets = [{"tea", "lemon"}] * 60 + [{"tea", "bag"}] * 15 + [{"saffron", "truffle"}] * 8
    baskets += [{f"a{number % 7}", f"b{number % 11}"} for number in range(770)]
    picks = sift(mined_from(baskets, twin.rules_of(baskets, 8, 2), ["lift", "confidence"])).shortlist.picks
    assert [pick.rule.n_both for pick in picks] == [60, 15, 8]
