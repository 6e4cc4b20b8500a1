"""What a rule is worth, and at which level."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulesift
from rulesift.log.block import VALUE_SCALE, Block
from rulesift.log.sides import Sides
from rulesift.sifting.sifted import rules_in
from twins.held import counter_for
from twins.shops import LINES, SHOPS, assert_same_rows, priced, table_of

OPTIONS = LINES | {"min_count": 15, "max_length": 3}
LEVELS = {"category": ["kind", "aisle"], "item_name": "label"}


@pytest.fixture(scope="module")
def shop(spark):
    """The first pattern is inside one kind, and the second has an item with no kind."""
    lines, patterns = SHOPS["shop_log"](1, n_patterns=6, n_customers=400)
    numbers = np.arange(SHOPS["N_ITEMS"])
    products = pd.DataFrame(
        {"item": [f"item {n}" for n in numbers], "kind": [f"kind {n % 100}" for n in numbers]}
    ).assign(label=lambda table: table["item"].str.upper() + "!")
    products.loc[products["item"].isin(patterns[0]), "kind"] = "kind 0"
    products["aisle"] = "aisle " + (products["kind"].str[5:].astype(int) % 40).astype(str)
    products.loc[products["item"] == min(patterns[1]), ["kind", "aisle"]] = None
    lines = priced(lines)
    return lines, products, patterns, rulesift.run(lines, join=products, **LEVELS, **OPTIONS)


def items_of(pick):
    return {item for side in pick.rule.item_codes for item in side}


@given(
    st.lists(st.dictionaries(st.integers(0, 4), st.integers(-5, 50), min_size=1), min_size=1),
    st.lists(st.sets(st.integers(0, 5), min_size=1, max_size=3), min_size=1),
)
def test_spending_equals_a_loop(baskets, itemsets):
    block = Block(
        pa.array(list("abcde")),
        np.cumsum([0, *map(len, baskets)]).astype(np.int32),
        np.array([item for basket in baskets for item in basket], np.int32),
        values=np.array([value * VALUE_SCALE for basket in baskets for value in basket.values()]),
    )
    padded = np.array([[*items, -1, -1][:3] for items in itemsets], np.int32)
    expected = [
        sum(each[item] for each in baskets if items <= set(each) for item in items) for items in itemsets
    ]
    rules = Sides(pa.array(list("abcdef")), padded[:, 1:], padded[:, :1])
    on_first = [sum(each[next(iter(items))] for each in baskets if items <= set(each)) for items in itemsets]
    assert np.array(counter_for(block).spent(rules)).tolist() == [expected, on_first]


def test_values_equal_pandas(shop):
    lines, _, _, found = shop
    spent = lines.assign(spent=lines.price * lines.quantity).pivot(
        index="order", columns="item", values="spent"
    )
    rules = found.sifted.sound_rules.toPandas()
    assert set(rules.antecedent.map(len)) == {1, 2}
    lifts = {}
    # A pair's value comes from its direction of higher confidence.
    for rule in rules.sort_values("confidence", ascending=False).itertuples():
        items = [*rule.antecedent_codes, *rule.consequent_codes]
        lift = lifts.setdefault(frozenset(items) if len(items) == 2 else rule.rule_id, rule.adjusted_lift)
        assert rule.value == pytest.approx(spent[items].dropna().to_numpy().sum() * (1 - 1 / lift))


def test_the_shortlist_crosses_categories_in_order_of_value_and_variants_have_their_own(shop):
    _, _, patterns, found = shop
    shortlist = found.sifted.shortlist
    assert [items_of(pick) for pick in shortlist.variants] == [patterns[0]]
    assert [sum(items_of(pick) <= pattern for pick in shortlist.picks) for pattern in patterns] == [0] + [
        1
    ] * 5
    table = shortlist.to_pandas()
    assert table["value"].is_monotonic_decreasing and set(table["chosen_by"]) == {"value"}
    assert list(table["rank"]) == [1, 2, 3, 4, 5]


@pytest.mark.slow
def test_rank_by_takes_the_medoids_or_one_measure(shop):
    mined = shop[3].mined
    by_measures = rulesift.sift(mined, rank_by="Measures")
    assert {pick.chosen_by for pick in by_measures.shortlist.picks} <= {
        each.medoid for each in by_measures.strong.clusters
    }
    by_lift = rulesift.sift(mined, rank_by="LIFT", across="aisle")
    assert by_lift.shortlist.to_pandas()["lift"].is_monotonic_decreasing
    assert [each.shortlist.across for each in (by_lift, *by_lift.levels.values())] == ["aisle", "aisle", None]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank_by": "profit"}, "Use value, measures"),
        ({"across": "label"}, "no --category. Those are kind, aisle"),
    ],
)
def test_a_wrong_order_or_category_is_named(shop, options, message):
    with pytest.raises(rulesift.InputError, match=message):
        rulesift.sift(shop[3], **options)


def test_amounts_are_read_as_people_write_them(spark, tmp_path):
    for name, amounts in {"dollars": ["$2.39", "$1,234.50"], "euros": ["2,39 €", "1.234,50 €"]}.items():
        pd.DataFrame({"order": 1, "item": ["a", "b"], "sales_value": amounts}).to_csv(
            tmp_path / f"{name}.csv", index=False
        )
        items = rulesift.mine(tmp_path / f"{name}.csv", basket="order", item="item").items
        assert list(table_of(items)["value"]) == [2.39, 1234.5]


@pytest.mark.slow
@pytest.mark.parametrize(("level", "coarser"), [("kind", ["aisle"]), ("aisle", [])])
def test_a_level_equals_a_run_on_its_column(shop, level, coarser):
    lines, products, _, found = shop
    alone = rulesift.run(lines.merge(products), **OPTIONS | {"item": level, "category": coarser})
    own = found.levels[level]
    for name in ("itemsets", "rules", "items"):
        assert_same_rows(getattr(own.mined, name), getattr(alone.mined, name))
    assert_same_rows(own.sifted.sound_rules, alone.sifted.sound_rules)
    for key in ("n", "sizes", "rows_left_out"):
        assert own.record["input"][key] == alone.record["input"][key]
    alone.release()


def test_an_item_in_two_categories_counts_in_each_and_is_listed_under_its_commonest(spark):
    lines = pd.DataFrame({"order": [1, 2, 3, 4], "item": "tea", "name": ["Hot", "hot", "cold", None]})
    mined = rulesift.mine(lines, basket="order", item="item", category="name", min_count=1)
    assert table_of(mined.items)[["code", "by_name", "baskets"]].to_numpy().tolist() == [["tea", "hot", 4]]
    assert table_of(mined.levels["name"].itemsets).to_numpy().tolist() == [[("cold",), 1], [("hot",), 2]]


def test_a_rule_of_categories_has_the_rules_of_its_items_beneath_it(shop):
    _, products, _, found = shop
    kind_of = dict(zip(products["label"], products["kind"], strict=True))
    sound = found.sifted.sound_rules.toPandas()
    sound = sound[sound.antecedent.map(len) == 1]
    shortlist = found.sifted.levels["kind"].shortlist
    assert any(pick.rule.n_beneath for pick in shortlist.picks)
    for pick in shortlist.picks:
        pairs = [{*rule.antecedent, *rule.consequent} for rule in sound.itertuples()]
        pairs = [pair for pair in pairs if {kind_of[item] for item in pair} == items_of(pick)]
        assert pick.rule.n_beneath == len(pairs)
        beneath = rules_in(shortlist.listed("beneath", pick.rule.rule_id))
        shown = [frozenset(rule.antecedent + rule.consequent) for rule in beneath if rule.adjusted_lift]
        assert sorted(map(sorted, shown)) == sorted(map(sorted, set(map(frozenset, pairs))))
    assert "The products beneath it" in found.report()


def test_the_pairs_beneath_a_rule_are_the_commonest_in_the_baskets(shop):
    lines, products, _, found = shop
    bought = lines[["order", "item"]].drop_duplicates().merge(products)
    shortlist = found.sifted.levels["aisle"].shortlist
    picks = [pick for pick in shortlist.picks if len(items_of(pick)) == 2]
    assert picks
    for pick in picks:
        one, other = (bought[bought["aisle"] == aisle] for aisle in items_of(pick))
        counts = one.merge(other, on="order").value_counts(["item_x", "item_y"])
        beneath = rules_in(shortlist.listed("beneath", pick.rule.rule_id))
        assert [rule.n_both for rule in beneath] == counts[counts > 1].head(10).tolist()


@pytest.mark.slow
def test_levels_are_whole_results_that_are_opened_sifted_and_replaced(shop, rulesift_cli, tmp_path):
    found = shop[3]
    found.save(tmp_path / "out")
    opened, level = rulesift.open(tmp_path / "out"), rulesift.open(tmp_path / "out/levels/kind")
    assert_same_rows(level.mined.rules, found.levels["kind"].mined.rules)
    assert_same_rows(
        opened.sifted.shortlist.variants_to_pandas(), found.sifted.shortlist.variants_to_pandas()
    )
    assert list(opened.mined.items.columns) == [
        "code",
        "name",
        "kind",
        "aisle",
        "baskets",
        "customers",
        "value",
    ]
    opened.save(tmp_path / "again")
    code, printed, _ = rulesift_cli("sift", tmp_path / "out", "--out", tmp_path / "again", "--overwrite")
    assert code == 0 and "Shortlist by kind" in printed and "Inside one kind" in printed
    for name in ("shortlist.csv", "variants.csv", "levels/kind/shortlist.csv", "levels/aisle/shortlist.csv"):
        assert (tmp_path / "again" / name).read_text() == (tmp_path / "out" / name).read_text()


@pytest.mark.slow
def test_tiny_sizes_give_the_same_at_each_level(shop, tiny_sizes):
    lines, products, _, found = shop
    shuffled = lines.sample(frac=1, random_state=0)
    spread = rulesift.run(shuffled, join=products, **LEVELS | {"category": "kind"}, **OPTIONS)
    assert_same_rows(spread.sifted.sound_rules, found.sifted.sound_rules)
    assert_same_rows(spread.levels["kind"].mined.rules, found.levels["kind"].mined.rules)
    spread.release()


def test_a_reopened_result_equals_the_fresh_one_and_gives_its_report(shop, tmp_path):
    found = shop[3]
    found.save(tmp_path / "out")
    opened = rulesift.open(tmp_path / "out")
    lists = {
        each
        for level in (found, *found.levels.values())
        for each in level.sifted.shortlist.rules["list"].to_pylist()
    }
    assert lists == {"shortlist", "variants", "related", "beneath", "unconfirmed", "opportunities"}
    assert opened.sifted == found.sifted
    assert opened.sifted.shortlist.picks == found.sifted.shortlist.picks
    assert opened.report() == found.report() == found.sifted.report() == opened.sifted.report()
    assert opened.levels["kind"].report() == found.levels["kind"].report()


@pytest.mark.slow
@pytest.mark.parametrize("more", [{}, {"max_consequent": 2}, {"itemsets": "closed"}])
def test_antecedent_keeps_the_rules_that_hold_it_on_the_left(shop, more):
    lines, _, patterns, _ = shop
    wanted = sorted(patterns[2])[:2]
    every = rulesift.mine(lines, **OPTIONS, **more).rules.toPandas()
    expected = every[every.antecedent.map(lambda side: bool({*side} & {*wanted}))]
    assert_same_rows(rulesift.mine(lines, antecedent=wanted, **OPTIONS, **more).rules, expected)


def test_an_item_stands_for_its_category_at_a_level_and_a_category_for_its_items(shop):
    lines, products, _, _ = shop
    options = {"antecedent": "ITEM 1!", "exclude": ["kind 2", "item 3"]}
    mined = rulesift.mine(lines, join=products, **options, **LEVELS, **OPTIONS)
    assert mined.summary.excluded == sorted({*products["item"][products["kind"] == "kind 2"], "item 3"})
    by_kind = mined.levels["kind"].summary
    assert (by_kind.antecedents, by_kind.excluded) == (["kind 1"], ["kind 2"])
