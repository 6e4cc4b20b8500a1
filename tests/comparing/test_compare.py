import json
import random
import runpy
from pathlib import Path

import pandas as pd
import pytest

import rulesift
from twins.changes import changes_between, rules_of

THRESHOLDS = {"min_count": 25, "min_confidence": 0.2, "max_length": 3}
COUNTS = [f"{side}_{name}" for side in ("old", "new") for name in ("n_antecedent", "n_consequent", "n_both")]


def log_of(n, seed, patterns):
    chance = random.Random(seed)
    baskets = [{item for item in "abcdefgé" if chance.random() < 0.2} | {"bag"} for _ in range(n)]
    for pattern, share in patterns.items():
        for basket in chance.sample(baskets, int(share * n)):
            basket.update(pattern)
    return baskets


@pytest.mark.slow
def test_changes_equal_brute_force(spark):
    # x is withdrawn and y is launched. c and d come together, as do f and h, while g and k part.
    old = log_of(900, 1, {"ax": 0.1, "cd": 0.02, "h": 0.1, "gk": 0.1})
    new = log_of(1300, 2, {"béy": 0.1, "cd": 0.1, "fh": 0.1, "k": 0.06})
    frames = (spark.createDataFrame([(sorted(b),) for b in log], "items array<string>") for log in (old, new))
    mined = [rulesift.mine(frame.repartition(3), **THRESHOLDS) for frame in frames]
    changes = rulesift.compare(*mined, min_ratio=1)
    rows = changes.orderBy("rank").collect()

    expected, crossed = changes_between(old, new, **THRESHOLDS, alpha=0.05)
    found = {
        (tuple(row.antecedent), tuple(row.consequent)): (
            row.change,
            pytest.approx(row.p_value, rel=1e-4),
            [row[name] for name in COUNTS],
        )
        for row in rows
    }
    assert found == expected
    assert {row.change for row in rows} == {"appeared", "vanished", "changed"}
    assert crossed - set(expected), "some rules should merely slip under a threshold"
    assert [row["rank"] for row in rows] == list(range(1, len(rows) + 1))
    assert [row.p_value for row in rows] == sorted(row.p_value for row in rows)
    assert not {"x", "y"} & {item for row in rows for item in row.antecedent + row.consequent}
    assert sum(changes.tallies.values()) == len(
        rules_of(old, *THRESHOLDS.values()) | rules_of(new, *THRESHOLDS.values())
    )
    items = {row.code: row.change for row in changes.item_changes.collect()}
    assert {"x": "gone", "y": "new", "c": "more", "k": "less"}.items() <= items.items()


@pytest.mark.slow
def test_two_rare_items_that_come_together_are_an_association_and_two_that_both_sell_more_are_not(spark):
    old = log_of(6000, 3, {"p": 0.01, "q": 0.01, "r": 0.1, "s": 0.1})
    new = log_of(6000, 4, {"p": 0.01, "q": 0.01, "pq": 0.03, "r": 0.4, "s": 0.4})
    # Other items make room, so that baskets keep their sizes.
    for basket, other in zip(old, log_of(6000, 5, {"t": 0.3, "u": 0.3}), strict=True):
        basket |= other & {"t", "u"}
    logs = (pd.DataFrame({"items": [sorted(basket) for basket in log]}) for log in (old, new))
    changes = rulesift.compare(*(rulesift.mine(log, max_length=2, measures="lift") for log in logs))
    assert {frozenset(row.antecedent + row.consequent) for row in changes.collect()} == {frozenset("pq")}


@pytest.mark.slow
def test_items_that_stop_avoiding_each_other_have_no_association(spark):
    old, new = (log_of(6000, seed, {"p": 0.3, "q": 0.3}) for seed in (6, 7))
    old = [basket - {"q"} if "p" in basket else basket for basket in old]
    logs = (pd.DataFrame({"items": [sorted(basket) for basket in log]}) for log in (old, new))
    changes = rulesift.compare(*(rulesift.mine(log, max_length=2, measures="lift") for log in logs))
    assert changes.count() == 0
    assert {row.code: row.change for row in changes.item_changes.collect()} == {"q": "more"}


@pytest.mark.slow
def test_halves_of_the_customers_do_not_differ_and_sales_are_told_from_associations(spark):
    shops = runpy.run_path(str(Path(__file__).resolve().parents[2] / "scripts/benchmarks/shop_logs.py"))
    lines, patterns = shops["shop_log"](5, n_patterns=3, n_customers=2000)
    old, same = shops["halves_by_customer"](lines, 0)
    thinned = min(patterns[0])
    new = same[(same["item"] != thinned) | (same.order % 3 == 0)]
    new = shops["with_tie"](new, "item 3", "item 40", 0.4).replace({"item": {"item 7": "renamed"}})
    old, same, new = (
        rulesift.mine(each, max_length=3, measures="lift", **shops["LINES"]) for each in (old, same, new)
    )

    none = rulesift.compare(old, same)
    assert (none.count(), none.item_changes.count()) == (0, 0)
    changes = rulesift.compare(old, new)
    assert [{*each.change["antecedent"], *each.change["consequent"]} for each in changes.headlines] == [
        {"item 3", "item 40"}
    ]
    items = {row.code: row.change for row in changes.item_changes.collect()}
    assert {"item 7": "gone", "renamed": "new", thinned: "less"}.items() <= items.items()


def test_a_planted_change_comes_first_and_random_halves_have_none(shared, rulesift_cli, tmp_path):
    baskets = (shared / "data/logs/groceries.csv").read_text().splitlines()
    chance = random.Random(7)
    chance.shuffle(baskets)
    baskets = [line.replace("sugar", "<b>honey") for line in baskets]
    planted = [
        f"{line},<b>honey" if "coffee" in line.split(",") and chance.random() < 0.3 else line
        for line in baskets[1::2]
    ]
    for name, lines in {"old": baskets[::2], "same": baskets[1::2], "planted": planted}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(lines))
        options = ["--layout", "lines", "--min-count", 8, "--measures", "lift", "--out", tmp_path / name]
        assert rulesift_cli("mine", tmp_path / f"{name}.csv", *options)[0] == 0

    code, out, _ = rulesift_cli("compare", tmp_path / "old", tmp_path / "same", "--out", tmp_path / "none")
    tallies = json.loads((tmp_path / "none/run.json").read_text())["changes"]
    assert code == 0 and "No change beyond chance" in out
    assert tallies["slipped_in"] > 1000 and tallies["slipped_out"] > 1000
    assert pd.read_parquet(tmp_path / "none/changes").empty

    code, out, _ = rulesift_cli("compare", tmp_path / "old", tmp_path / "planted", "--out", tmp_path / "one")
    changes = pd.read_parquet(tmp_path / "one/changes")
    first = changes.iloc[0]
    assert (first.direction, {*first.antecedent, *first.consequent}) == ("stronger", {"coffee", "<b>honey"})
    assert code == 0 and "<b>honey" in out
    report = (tmp_path / "one/report.html").read_text()
    assert "&lt;b&gt;honey" in report and "<b>honey" not in report


@pytest.mark.slow
def test_ranges_that_each_table_chose_for_itself_are_no_news(spark, caplog):
    def mined(lowest_age):
        rows = [(lowest_age + row % 40, "ab"[row % 2], "xy"[row % 2]) for row in range(400)]
        table = spark.createDataFrame(rows, "age int, left string, right string")
        return rulesift.mine(table, layout="table", min_count=20, max_length=2, measures=["lift"])

    assert rulesift.compare(mined(20), mined(21)).collect() == []
    assert "Rules on age are left out" in caplog.text


def test_a_folder_that_is_no_result_is_refused_before_anything_is_made(rulesift_cli, tmp_path):
    code, _, err = rulesift_cli("compare", tmp_path / "gone", tmp_path, "--out", tmp_path / "changes")
    assert code == 2 and "gone does not exist" in err
    assert list(tmp_path.iterdir()) == []
