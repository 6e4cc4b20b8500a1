from collections import Counter

from rulesift.comparing.headlines import headlines
from rulesift.report.compare_report import render_compare_report

MINED = {
    "started": "2024-01-01T00:00:00+00:00",
    "input": {
        "rows": 1000,
        "rows_used": 1000,
        "rows_left_out": {},
        "counts": {},
        "n": 1000,
        "source": "data/march.csv",
    },
    "mining": {"n": 1000, "min_count": 5, "min_confidence": 0.1},
}


def report_on(antecedents, top=20, room=None):
    before = {"n": 1000, "n_antecedent": 100, "n_consequent": 100, "n_both": 10, "support": 0.01}
    now = before | {"n_both": 80, "support": 0.08}
    figures = {
        "old_confidence": 0.1,
        "old_adjusted_lift": 1.0,
        "old_customers": 9,
        "new_customers": 70,
        "new_confidence": 0.8,
        "new_adjusted_lift": 8.0,
        "p_value": 1e-20,
    }
    figures |= {f"old_{name}": before[name] for name in before} | {f"new_{name}": now[name] for name in now}
    changes = [
        {
            "rank": rank,
            "change": "changed",
            "antecedent": items,
            "consequent": ["牛奶"],
            "direction": "stronger",
        }
        | figures
        for rank, items in enumerate(antecedents, 1)
    ]
    tallies = dict.fromkeys(("appeared", "vanished", "slipped_in", "slipped_out", "steady"), 0)
    april = MINED | {"input": MINED["input"] | {"period": "2024-04-01 to 2024-04-30", "source": "april.csv"}}
    record = {"old": MINED, "new": april, "warnings": [], "settings": {"alpha": 0.05}}
    record["changes"] = tallies | {"changed": len(changes)}
    record["item_changes"] = {"new": 1, "gone": 0, "more": 0, "less": 0}
    item = {
        "name": "<i>figs",
        "code": "F7",
        "change": "new",
        "old_baskets": 0,
        "new_baskets": 50,
        "old_support": 0,
        "new_support": 0.05,
        "p_value": 1e-9,
    }
    n_changes_of = Counter(item for change in changes for item in change["antecedent"] + change["consequent"])
    steady = item | {"change": None, "old_baskets": 50, "old_support": 0.05}
    items = [item, *(steady | {"name": name, "code": name} for name in n_changes_of)]
    return render_compare_report(headlines(changes, top), changes[:room], n_changes_of, items, record)


def test_the_page_tells_a_change_in_counts_and_keeps_items_as_text(open_page):
    page = open_page(report_on([["<script>alert(1)</script>"], ["phở"]]))
    headline = " ".join(page.locator("div.card").first.inner_text().split())
    assert "<script>alert(1)</script> → 牛奶" in headline
    assert "Now, 80 of 100 baskets with the left side also had the right: 80.0%" in headline
    assert "<i>figs" in page.locator("#item-changes").inner_text()
    page.fill("#changes input", "phở")
    assert page.locator("#changes tbody tr:visible").count() == 1


def test_the_periods_lead_and_a_product_has_its_whole_answer_or_what_is_missing(open_page):
    page = open_page(report_on([["tea"], ["tea", "cup"], ["jam"], ["tea", "pot"]], room=3))
    assert page.inner_text(".lede").splitlines() == [
        "Before: march.csv (1,000 baskets).",
        "Now: 2024-04-01 to 2024-04-30, april.csv (1,000 baskets).",
    ]
    for name, answer in {
        "tea": "in 3 rules with it. 1 of them did not fit",
        "f7": "0% of the baskets before (0), and is in 5.0% now (50). That is more than chance.",
        "jam": "5.0% of the baskets before (50), and is in 5.0% now (50). That is no sure change",
    }.items():
        page.fill("#products input", name)
        page.keyboard.press("Enter")
        assert answer in page.inner_text(".answer")
    page.fill("#changes input", "pot")
    assert (
        page.inner_text("#changes output") == "Nothing matches on this page. Another 1 are only in changes/"
    )


def test_the_page_stays_small():
    html = report_on([[f"{row} {item} " + "x" * 200 for item in range(4)] for row in range(2000)], top=500)
    assert len(html.encode()) < 5_000_000
