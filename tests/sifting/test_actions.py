"""Opportunities, bundles, trends, groups from the time, the news and the workbook, against pandas."""

from itertools import combinations

import numpy as np
import openpyxl
import pandas as pd
import pytest

import rulesift
from twins import voting as twin
from twins.shops import LINES, SHOPS, assert_same_rows, log_of, priced

FORMULA = "=HYPERLINK(1)"


@pytest.fixture(scope="module")
def shop(spark):
    lines, patterns = SHOPS["shop_log"](1, n_patterns=6, n_customers=500)
    lines = SHOPS["with_tie"](lines, "item 20", "item 200", 0.3)
    names = {each: each for each in lines["item"]} | {min(patterns[0]): FORMULA}
    lines = priced(lines.assign(item=lines["item"].map(names))).reset_index(drop=True)
    return lines, patterns, rulesift.run(lines, min_count=15, max_length=2, **LINES)


def test_opportunities_equal_pandas(shop):
    lines, _, found = shop
    by_customer = lines.assign(spent=lines.price * lines.quantity).groupby(["item", "customer_id"])
    times, spent, expected = by_customer.order.nunique(), by_customer.spent.sum(), {}
    for rule in found.sifted.sound_rules.collect():
        regulars = times[rule.if_items].loc[lambda n: n >= 2].index
        others = spent[rule.then_items].reindex(regulars).dropna()
        if len(regulars) > len(others) >= 5:
            prospects = len(regulars) - len(others)
            expected[rule.rule_id] = pytest.approx(
                [len(regulars), prospects, others.median(), prospects * others.median()]
            )
    rows = found.sifted.opportunities.set_index("rule_id")
    assert expected and rows.opportunity.is_monotonic_decreasing
    assert rows[["regulars", "prospects", "spend", "opportunity"]].T.to_dict("list") == expected


def test_bundles_are_the_planted_sets_with_their_figures(shop):
    lines, patterns, found = shop
    bundles, log = found.sifted.bundles, log_of(lines)
    assert sorted(sum(set(items) <= each for items in bundles["items"]) for each in patterns) == [
        0,
        0,
        1,
        1,
        1,
        1,
    ]
    assert all(len({*one} & {*other}) < 2 for one, other in combinations(bundles["items"], 2))
    spent = (lines.price * lines.quantity).groupby([lines["order"], lines["item"]]).sum().unstack()
    for bundle in bundles[:2].itertuples():
        together, lift = spent[bundle.items].dropna(), 1
        items = sorted(bundle.items, key=lambda item: (spent[item].count(), item))
        for at in range(1, len(items)):
            *_, expected, _, _, hits, _ = twin.evidence(log, set(), set(items[:at]), {items[at]})
            lift *= hits / expected
        customers = lines[lines["order"].isin(together.index)].customer_id.nunique()
        assert (bundle.baskets, bundle.customers) == (len(together), customers)
        assert [bundle.adjusted_lift, bundle.value] == pytest.approx(
            [lift, together.to_numpy().sum() * (1 - 1 / lift)]
        )


def test_trends_equal_the_slow_twin(shop):
    lines, _, found = shop
    rule, log = found.sifted.shortlist.picks[0].rule, log_of(lines)
    cause, effect = set(rule.antecedent), set(rule.consequent)
    corrections = twin.corrections_in(log, set(), cause, effect)
    trials = [
        (basket[3], effect <= basket[0], corrections[twin.band_of(basket)](chance))
        for basket, chance in zip(log, twin.chances(log, effect), strict=True)
        if cause <= basket[0]
    ]
    months = pd.DataFrame(trials, columns=["month", "hit", "chance"]).groupby("month")
    rows = found.sifted.trends.query("rule_id == @rule.rule_id")
    assert list(rows.period) == [f"2024-{month:02}" for month in range(1, 13)]
    assert (list(rows.n_antecedent), list(rows.n_both)) == (list(months.size()), list(months.hit.sum()))
    assert list(rows.adjusted_lift) == pytest.approx(list(months.hit.sum() / months.chance.sum()))


@pytest.mark.slow
def test_the_lists_do_not_depend_on_the_partitioning(shop, tiny_sizes):
    lines, _, whole = shop
    found = rulesift.run(lines.sample(frac=1, random_state=0), min_count=15, max_length=2, **LINES)
    for name in ("opportunities", "bundles", "trends"):
        assert_same_rows(getattr(found.sifted, name), getattr(whole.sifted, name))


def test_they_are_stored_and_the_workbook_keeps_text_as_text(shop, tmp_path):
    found = shop[2]
    found.save(tmp_path / "out")
    assert rulesift.open(tmp_path / "out").sifted.bundles.equals(found.sifted.bundles)
    assert len(pd.read_csv(tmp_path / "out" / "opportunities.csv")) == len(found.sifted.opportunities)
    book = openpyxl.load_workbook(tmp_path / "out" / "results.xlsx")
    assert book.sheetnames == ["Shortlist", "Opportunities", "Bundles", "Trends"]
    cells = [cell for row in book["Shortlist"] for cell in row]
    assert [cell.data_type for cell in cells if cell.value == FORMULA] == ["s"]
    assert [cell.value for cell in cells[:3]] == ["#", "If", "Then"]
    assert "a ceiling, not a forecast" in found.report()


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        ("weekend", lambda times: np.where(times.dt.day_of_week > 4, "weekend", "weekday")),
        (
            "daypart",
            lambda times: pd.cut(times.dt.hour, [4, 11, 16, 21], labels=["morning", "afternoon", "evening"]),
        ),
        ("week", lambda times: times.dt.to_period("W").dt.start_time.dt.strftime("%Y-%m-%d")),
    ],
)
def test_groups_come_from_the_time(spark, by, groups):
    lines = SHOPS["cafe_log"](0, n=2000)[0]
    mined = rulesift.mine(lines, by=by, no_rules=True, max_length=1, **LINES)
    times = lines.groupby("order").time.first()
    assert {name: each.n for name, each in mined.groups.items()} == pd.Series(
        groups(times)
    ).value_counts().to_dict()


def test_one_unusual_store_does_not_make_the_others_differ(spark):
    lines = SHOPS["with_local_tie"](SHOPS["shop_log"](3, n_customers=2000)[0], 0, [0])
    lines = pd.concat([lines, lines[lines.store == 1].drop_duplicates("order").iloc[::2].assign(item="rum")])
    lines = pd.concat([lines, lines.drop_duplicates("order").iloc[::10].assign(item="rum")])
    found = rulesift.run(lines, by="store", max_length=2, min_count=30, **LINES).sifted
    assert {(row.store, row.direction) for row in found.differences.collect()} == {("0", "stronger")}
    [rum] = found.item_differences.query("code == 'rum'").itertuples()
    baskets = (
        lines.assign(has_rum=lines["item"] == "rum")
        .groupby("order")
        .agg({"has_rum": "any", "store": "first"})
    )
    shares = baskets.groupby(baskets.store == 1).has_rum.mean()
    assert (rum.store, rum.direction, rum.rest_support, rum.support) == (
        "1",
        "more",
        *map(pytest.approx, shares),
    )


@pytest.mark.slow
def test_a_tie_is_news_once_and_the_folder_may_be_replaced(rulesift_cli, shop, tmp_path):
    lines, patterns, _ = shop
    gone = patterns[3]
    later = SHOPS["with_tie"](lines[~lines["item"].isin(gone)], "item 30", "item 250", 0.5)
    printed, news, out = [], [], tmp_path / "out"
    for night in (lines, later, later):
        night.to_parquet(tmp_path / "log.parquet")
        options = "--basket order --item item --min-count 15 --max-length 2 --measures lift --overwrite"
        code, text, errors = rulesift_cli(
            "run", tmp_path / "log.parquet", *options.split(), "--out", out, "--previous", out
        )
        assert code == 0, errors
        printed.append(text.split()[:2])
        found = rulesift.open(out).sifted
        news.append(
            {(row.change, frozenset(row.antecedent + row.consequent)) for row in found.news.itertuples()}
        )
        assert found.shortlist.to_pandas().is_new.sum() == sum(change == "new" for change, _ in news[-1])
    assert news[0] == news[2] == set() and news[1] >= {
        ("new", frozenset(["item 30", "item 250"])),
        ("left", gone),
    }
    assert printed == [["No", "news:"], ["Newly", "sound"], ["No", "news:"]]
    assert {"first_seen", "is_new"} <= set(pd.read_csv(out / "shortlist.csv"))


def test_a_result_without_memory_can_be_the_previous(shop, tmp_path):
    shop[2].save(tmp_path / "first")
    assert rulesift.sift(shop[2], previous=tmp_path / "first").news.empty
