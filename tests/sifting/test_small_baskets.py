"""Cafés and web shops: small baskets, times of day, one-day events, promotions and guests."""

import numpy as np
import pandas as pd
import pytest

import rulesift
from twins import voting as twin
from twins.shops import LINES, SHOPS, assert_same_rows, priced


def pairs_in(rules):
    return {frozenset([*rule.antecedent, *rule.consequent]) for rule in rules.itertuples()}


@pytest.fixture(scope="module")
def cafe(spark):
    lines, planted, offers = SHOPS["cafe_log"](0, 5)
    lines = priced(lines)
    return lines, planted, offers, rulesift.run(lines, **LINES)


def test_a_cafe_lists_its_ties_and_keeps_its_offers_apart(cafe, tmp_path):
    _, planted, offers, found = cafe
    found.save(tmp_path / "out")
    shortlist = rulesift.open(tmp_path / "out").sifted.shortlist
    assert pairs_in(shortlist.to_pandas()) == set(planted)
    assert pairs_in(shortlist.promotions_to_pandas()) == set(offers)
    assert len(pd.read_csv(tmp_path / "out" / "promotions.csv")) == len(offers)
    assert "Only on promotion: 3 rules" in found.report()
    one, other = offers[0]
    assert other not in set(rulesift.related(found, one).companions["code"])


def test_its_figures_equal_the_slow_twin(cafe):
    lines, _, _, found = cafe

    def log_of(lines):
        by_order = lines.groupby("order").agg(items=("item", set), time=("time", "first"))
        return [(items, None, time.month, time.day_of_year, time.hour) for items, time in by_order.to_numpy()]

    whole, off, shortlist = log_of(lines), log_of(lines[~lines.on_promotion]), found.sifted.shortlist
    for rule in pd.concat([shortlist.to_pandas()[:1], shortlist.promotions_to_pandas()[:1]]).itertuples():
        for log, lift in ((whole, rule.adjusted_lift), (off, rule.lift_off_promotion)):
            *_, expected, _, _, hits, _ = twin.evidence(
                log, set(), set(rule.antecedent), set(rule.consequent)
            )
            assert lift == pytest.approx(hits / expected)
        own = lines[lines["item"].isin(rule.antecedent + rule.consequent)]
        own = own[own.duplicated("order", keep=False)]
        assert rule.promoted_share == pytest.approx(own.groupby("order").on_promotion.all().mean())
        beyond_chance = own.quantity * own.price * (1 - 1 / rule.adjusted_lift)
        assert rule.value == pytest.approx(beyond_chance.sum())
        assert rule.added_value == pytest.approx(beyond_chance[own["item"].isin(rule.consequent)].sum())


@pytest.mark.slow
def test_so_they_do_on_any_partitioning(cafe, tiny_sizes):
    lines, _, _, whole = cafe
    found = rulesift.run(lines.sample(frac=1, random_state=0), **LINES)
    assert_same_rows(found.sifted.sound_rules, whole.sifted.sound_rules)
    assert_same_rows(*(each.sifted.shortlist.promotions_to_pandas() for each in (found, whole)))


@pytest.mark.parametrize("rank_by", ["value", "measures", "lift"])
def test_a_pair_has_one_value_and_is_shown_the_surer_way(cafe, rank_by):
    sifted = rulesift.sift(cafe[3], rank_by=rank_by)
    assert all(pick.rule.n_antecedent <= pick.rule.n_consequent for pick in sifted.shortlist.picks)
    sound = sifted.sound_rules.toPandas()
    values = sound.groupby(
        [" ".join(sorted([*rule.antecedent, *rule.consequent])) for rule in sound.itertuples()]
    ).value
    assert values.size().max() == 2 and (values.nunique() == 1).all()


@pytest.mark.parametrize("mean_size", [1.5, 4])
def test_shuffled_baskets_give_no_rule_though_one_item_is_never_alone(spark, mean_size):
    found = rulesift.run(SHOPS["shuffled_log"](0, mean_size, 50_000), **LINES)
    assert found.sifted.shortlist.funnel.n_rules > 100 and not found.sifted.shortlist.picks


def test_guests_make_no_rule_well_backed(spark):
    chance = np.random.default_rng(0)
    baskets = [
        (f"c{at % 300}", [f"other {each}" for each in chance.choice(40, 2, replace=False)])
        for at in range(3000)
    ]
    baskets += [
        (None, [f"other {each}" for each in chance.choice(40, 2, replace=False)]) for _ in range(1000)
    ]
    baskets += (
        [(f"c{at}", ["tea", "jam"]) for at in range(40)]
        + [(None, ["gin", "tonic"])] * 90
        + [("c1", ["gin", "tonic"])]
    )
    lines = (
        pd.DataFrame(baskets, columns=["customer_id", "item"])
        .rename_axis("order")
        .explode("item")
        .reset_index()
    )
    found = rulesift.run(lines.assign(price=2.0), **LINES)
    picks = found.sifted.shortlist.to_pandas()
    assert picks[["customers", "guest_baskets"]].to_numpy().tolist() == [[40, 0], [1, 90]]
    assert picks.value[0] < picks.value[1]
    assert found.mined.items.where("code = 'gin'").first().customers == 1


def test_a_deli_gives_its_pasta_and_sauce(spark, shared):
    found = rulesift.run(shared / "cases" / "exports" / "small-baskets.csv", **LINES)
    assert pairs_in(found.sifted.shortlist.to_pandas()) == {frozenset(["pasta", "sauce"])}


def test_the_bread_basket_gives_toast_with_coffee_and_no_t_shirt(spark, shared):
    found = rulesift.run(shared / "data" / "logs" / "BreadBasket_DMS.csv", basket="Transaction", item="Item")
    sound = pairs_in(found.sifted.sound_rules.toPandas())
    assert frozenset(["Toast", "Coffee"]) in pairs_in(found.sifted.shortlist.to_pandas())
    assert not any("Tshirt" in pair for pair in sound) and frozenset(["Pastry", "Medialuna"]) not in sound
