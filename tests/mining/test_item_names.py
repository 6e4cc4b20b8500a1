"""An item is its code, whatever a log calls it."""

import json

import pandas as pd
import pytest

import rulesift

NAMED = {"basket": "order", "item": "code", "item_name": "name", "min_count": 1, "measures": "lift"}


@pytest.fixture(scope="module")
def new(spark, shared, tmp_path_factory):
    out = tmp_path_factory.mktemp("names") / "new"
    rulesift.run(shared / "cases/names_new.csv", **NAMED).save(out)
    return out


def test_rules_have_the_ids_of_their_codes_and_show_their_names(shared, new):
    bare = rulesift.mine(shared / "cases/names_new.csv", **NAMED | {"item_name": None}).rules.toPandas()
    rules, items = pd.read_parquet(new / "rules"), pd.read_parquet(new / "items").set_index("code")
    assert dict(zip(rules.rule_id, rules.antecedent_codes.map(sorted), strict=True)) == dict(
        zip(bare.rule_id, bare.antecedent.map(list), strict=True)
    )
    for names, codes in zip(rules.antecedent, rules.antecedent_codes, strict=True):
        assert list(names) == sorted(names) == list(items.name[codes])
    assert (items.name["12"], items.name["881"]) == ("tea (12)", "fig rolls")
    shortlist = pd.read_csv(new / "shortlist.csv")
    assert len(shortlist)
    assert [list(items.name[json.loads(codes)]) for codes in shortlist.consequent_codes] == list(
        shortlist.consequent.map(json.loads)
    )
    assert "fig rolls" not in (new / "run.json").read_text()


def test_a_renamed_product_is_no_change(shared, new):
    changes = rulesift.compare(rulesift.mine(shared / "cases/names_old.csv", **NAMED), new)
    assert (changes.count(), changes.tallies["slipped_out"]) == (0, 0)


@pytest.mark.slow
def test_another_commonest_spelling_is_no_change(spark):
    def mined(tea):
        return rulesift.mine(
            pd.DataFrame({"items": [[tea, "scones"], ["jam", "figs"]] * 100}), measures="lift"
        )

    changes = rulesift.compare(mined("Tea"), mined("tea"))
    assert (changes.count(), changes.tallies["steady"]) == (0, 4)


@pytest.mark.parametrize(("typed", "n_codes"), [("12", 1), ("tea (12)", 1), ("TEA", 2)])
def test_an_item_is_asked_for_by_code_or_by_name(spark, shared, typed, n_codes):
    mined = rulesift.mine(
        shared / "cases/names_new.csv", consequent=typed, exclude="fig rolls", no_rules=True, **NAMED
    )
    assert ("12" in mined.summary.consequents, len(mined.summary.consequents)) == (True, n_codes)
    assert mined.summary.excluded == ["881"]


def test_recommendations_go_by_code(spark, new):
    lines = pd.DataFrame({"order": [1], "code": [881], "name": ["dried figs"]})
    by_lines = rulesift.recommend(
        new, lines, basket="order", item="code", item_name="name", min_confidence=0.5
    )
    assert sorted((row.item, row.item_code) for row in by_lines.collect()) == [
        ("jam", "47"),
        ("oats", "9"),
        ("scones", "305"),
        ("tea (12)", "12"),
    ]
    baskets = spark.createDataFrame([(1, ["881"]), (2, ["fig rolls"])], "order int, items array<string>")
    by_frame = rulesift.recommend(spark.read.parquet(str(new / "rules")), baskets, min_confidence=0.5)
    assert by_frame.count() == 8


@pytest.mark.slow
def test_recommending_spells_items_as_mining_does(spark):
    numbers = spark.createDataFrame([([1.0, 2.0, 1e7],)] * 3, "items array<double>")
    new = spark.createDataFrame([(1, [2.0, 1e7])], "id int, items array<double>")
    rules = rulesift.mine(numbers, min_count=1, measures="lift").rules
    assert [row.item for row in rulesift.recommend(rules, new).collect()] == ["1"]

    words = spark.createDataFrame([(1, ["Tea", "Jam"]), (2, ["TEA"])], "id int, items array<string>")
    rules = rulesift.mine(words, min_count=1, ignore_case=True, measures="lift").rules
    assert [(row.id, row.item) for row in rulesift.recommend(rules, words).collect()] == [(2, "jam")]
    rules = rulesift.mine(words, min_count=1, exact_items=True, measures="lift").rules
    assert rulesift.recommend(rules, words).count() == 0


def test_maximal_itemsets_that_are_all_too_long_are_said_to_be(spark, caplog):
    rulesift.mine(pd.DataFrame({"items": [list("abcd")] * 3}), itemsets="maximal", max_length=2, min_count=3)
    assert "longer than --max-length 2" in caplog.text and "No item" not in caplog.text
