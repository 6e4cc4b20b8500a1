"""--by: each group as if it were mined alone, and the rules that differ between groups."""

import numpy as np
import pandas as pd
import pytest

import rulesift
from rulesift.engine import sizing
from rulesift.reading.packing import packer as groups
from twins import voting as twin
from twins.shops import LINES, SHOPS, assert_same_rows, log_of, priced, table_of

OPTIONS = LINES | {"max_length": 3, "item_name": "label"}


@pytest.fixture(scope="module")
def chain(spark):
    """Gin goes with tonic only in store 0. Store 9 has three baskets."""
    lines, _ = SHOPS["shop_log"](3, n_patterns=4, n_customers=700)
    lines.loc[lines["order"] < 3, "store"] = 9
    lines = priced(SHOPS["with_local_tie"](lines, 0, [0]))
    lines = lines.assign(label=lines["item"].str.title())
    return lines, rulesift.run(lines, by="store", **OPTIONS)


def of_group(frame, group, by="store"):
    table = frame if isinstance(frame, pd.DataFrame) else frame.toPandas()
    assert table.columns[0] == by
    return table[table[by] == group].drop(columns=by)


@pytest.mark.slow
@pytest.mark.parametrize("store", [0, 3])
def test_a_group_equals_a_run_with_where(chain, store):
    lines, found = chain
    alone = rulesift.run(lines, where=f"store = {store}", **OPTIONS)
    for name in ("itemsets", "rules", "items"):
        assert_same_rows(of_group(getattr(found.mined, name), str(store)), getattr(alone.mined, name))
    assert_same_rows(of_group(found.sifted.sound_rules, str(store)), alone.sifted.sound_rules)
    assert_same_rows(
        of_group(found.sifted.shortlist.to_pandas(), str(store)), alone.sifted.shortlist.to_pandas()
    )
    assert found.mined.groups[str(store)] == alone.mined.summary
    by_measures = (rulesift.sift(each, rank_by="measures").shortlist.to_pandas() for each in (found, alone))
    assert_same_rows(of_group(next(by_measures), str(store)), next(by_measures))
    alone.release()


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"min_support": 0.005, "max_consequent": 2, "measures": "improvement,std_lift"},
        {"min_count": 8, "itemsets": "closed", "max_consequent": 0, "measures": "std_lift"},
        {"consequent": "item 1", "exclude": "item 0"},
        {"antecedent": "gin", "itemsets": "maximal", "min_count": 5},
    ],
    ids=str,
)
def test_so_it_does_with_any_option_and_where_baskets_span_groups(chain, options):
    lines = chain[0].query("order < 1500")
    lines = lines.assign(count=np.where(lines["quantity"] < 3, "few", None))
    found = rulesift.mine(lines, by="count", **LINES | options)
    assert list(found.groups) == ["(none)", "few"]
    alone = rulesift.mine(lines, where="count = 'few'", **LINES | options)
    assert_same_rows(of_group(found.rules, "few", "by_count"), alone.rules)


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["HELD_GROUP_PURCHASES", "HELD_GROUP_ITEMSETS"])
def test_a_large_group_and_tiny_sizes_give_the_same(chain, tiny_sizes, monkeypatch, limit):
    lines, found = chain
    sizes = {
        "HELD_GROUP_PURCHASES": found.mined.baskets.groups.values(),
        "HELD_GROUP_ITEMSETS": [each.n_itemsets for each in found.mined.groups.values()],
    }
    # Each large group takes many jobs, so there is only one.
    for name, of_groups in sizes.items():
        monkeypatch.setattr(sizing, name, sorted(of_groups)[-2 if name == limit else -1])
    spread = rulesift.run(lines.sample(frac=1, random_state=0), by="store", **OPTIONS)
    assert_same_rows(spread.mined.rules, found.mined.rules)
    for name in ("sound_rules", "differences"):
        assert_same_rows(getattr(spread.sifted, name), getattr(found.sifted, name))
    assert spread.sifted.groups == found.sifted.groups
    spread.release()


def test_a_reopened_result_equals_the_fresh_one(chain, tmp_path):
    chain[1].sifted.save(tmp_path / "out")
    assert rulesift.open(tmp_path / "out") == chain[1].sifted


def test_only_the_planted_pair_differs_and_the_tiny_store_is_named(chain):
    _, found = chain
    rows = found.sifted.differences.toPandas()
    assert {frozenset([*row.antecedent, *row.consequent]) for row in rows.itertuples()} == {
        frozenset(["Gin", "Tonic"])
    }
    assert rows.iloc[0][["store", "rank", "direction"]].tolist() == ["0", 1, "stronger"]
    assert set(rows["direction"][rows["store"] != "0"]) <= {"weaker"}
    assert found.sifted.groups.too_small == ["9"]
    assert "Too small to tell" in found.report()


def test_the_page_counts_the_groups_that_have_no_list(chain):
    lines, found = chain
    n_groups, n_listed = lines["store"].nunique(), found.sifted.shortlist.to_pandas()["store"].nunique()
    assert f"{n_groups - n_listed} of the {n_groups} groups have no list" in found.report()


def test_a_differences_figures_equal_the_slow_twin(chain):
    lines, found = chain
    log = log_of(lines)
    row = found.sifted.differences.toPandas().iloc[0]
    cause, effect = set(row.antecedent_codes), set(row.consequent_codes)
    chances = twin.chances([(*basket[:3], *basket[2:]) for basket in log], effect, n_unshrunk=2)
    corrections = twin.corrections_in(log, set(), cause, effect)
    trials = [
        (basket, corrections[twin.band_of(basket)](chance))
        for basket, chance in zip(log, chances, strict=True)
        if cause <= basket[0]
    ]
    for prefix, is_own in (("", True), ("rest_", False)):
        own = [(basket, chance) for basket, chance in trials if (basket[2] == 0) == is_own]
        hits = [basket[1] for basket, _ in own if effect <= basket[0]]
        assert (row[f"{prefix}n_antecedent"], row[f"{prefix}n_both"]) == (len(own), len(hits))
        assert row[f"{prefix}adjusted_lift"] == pytest.approx(len(hits) / sum(chance for _, chance in own))
        assert row[f"{prefix}customers"] == len(set(hits) - {None})


@pytest.mark.slow
def test_groups_from_a_joined_table_are_stored_sifted_and_opened(chain, rulesift_cli, tmp_path):
    lines = chain[0].assign(kind=chain[0]["item"].str[:7])
    lines.to_parquet(tmp_path / "lines.parquet")
    (tmp_path / "stores.csv").write_text("store,sales.region\n0,=North\n1,South\n2,SOUTH\n3,South\n4,007\n")
    reading = [
        "--basket",
        "order",
        "--item",
        "item",
        "--join",
        tmp_path / "stores.csv",
        "--by",
        "sales.region",
    ]
    mining = ["--category", "kind", "--max-length", 2, "--measures", "lift"]
    assert (
        rulesift_cli("mine", tmp_path / "lines.parquet", *reading, *mining, "--out", tmp_path / "mined")[0]
        == 0
    )
    code, printed, errors = rulesift_cli("sift", tmp_path / "mined", "--out", tmp_path / "out")
    assert code == 0, errors
    assert "The surest differences" in printed and "Too small to tell" in printed
    opened = rulesift.open(tmp_path / "out")
    sizes = opened.groups.sizes.to_pydict()
    assert sizes["sales.region"] == ["(none)", "007", "=North", "South"]
    assert sizes["n"][-1] == lines[lines["store"].isin([1, 2, 3])]["order"].nunique()
    assert {pick.group for pick in opened.shortlist.picks} == {"007", "=North", "South"}
    assert table_of(opened.levels["kind"].differences).sort_values("rank")["sales.region"].iloc[0] == "=North"
    code, _, errors = rulesift_cli(
        "compare", tmp_path / "mined", tmp_path / "mined", "--out", tmp_path / "no"
    )
    assert code == 2 and "was mined with --by" in errors


def test_whole_baskets_have_groups_too(spark):
    baskets = pd.DataFrame({"shop": ["a", "a", "b"], "items": [["x", "y"], ["x"], ["x", "y"]]})
    rules = table_of(rulesift.mine(baskets, by="shop", min_count=1, consequent="y").rules)
    assert rules[["shop", "n", "confidence"]].to_numpy().tolist() == [["a", 2, 0.5], ["b", 1, 1]]
    nothing = rulesift.run(baskets, by="shop")
    assert nothing.sifted.differences.count() == nothing.sifted.sound_rules.count() == 0
    assert "No group has a rule" in nothing.report()


@pytest.mark.parametrize("by", ["customer_id", "order"])
def test_ids_are_no_groups(chain, by):
    with pytest.raises(rulesift.InputError, match="put their ids into the result"):
        rulesift.mine(chain[0], by=by, **LINES)


def test_limits_name_the_group_or_the_option(chain, monkeypatch):
    with pytest.raises(rulesift.LimitError, match=r"In the group '\d', of .* --max-length 3"):
        rulesift.mine(chain[0], by="store", min_count=1, max_itemsets=1000, **LINES)
    monkeypatch.setattr(groups, "MAX_GROUPS", 5)
    with pytest.raises(rulesift.LimitError, match="--by has more than 5 values"):
        rulesift.mine(chain[0], by="store", **LINES)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["@store", "=store"])
def test_a_column_whose_name_a_spreadsheet_would_run_opens_again(spark, tmp_path, name):
    lines = pd.DataFrame(
        {"order": [1, 1, 2, 2], "item": ["tea", "milk"] * 2, name: ["007", "007", "-a", "-a"]}
    )
    rulesift.run(lines, basket="order", item="item", by=name, min_count=1).save(tmp_path / "out")
    assert rulesift.open(tmp_path / "out").sifted.groups.sizes[name].to_pylist() == ["-a", "007"]


def test_groups_share_the_budget_when_the_data_chooses_their_thresholds(spark):
    chance = np.random.default_rng(0)
    held = np.nonzero(chance.random((1200, 12)) < 0.7)
    lines = pd.DataFrame({"order": held[0], "item": held[1], "shop": held[0] % 12})
    alone = rulesift.mine(
        lines[lines.shop == 0], basket="order", item="item", max_itemsets=6000, no_rules=True
    )
    assert 12 * alone.summary.n_itemsets > 6000
    mined = rulesift.mine(lines, basket="order", item="item", by="shop", max_itemsets=6000, no_rules=True)
    assert 4000 < mined.itemsets.count() == mined.summary.n_itemsets <= 6000
