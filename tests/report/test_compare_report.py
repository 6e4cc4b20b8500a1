from rulesift.comparing.headlines import headlines
from rulesift.report.compare_report import render_compare_report

MINED = {
    "started": "2024-01-01T00:00:00+00:00",
    "input": {"rows": 1000, "rows_used": 1000, "rows_left_out": {}, "counts": {}, "n": 1000},
    "mining": {"n": 1000, "min_count": 5, "min_confidence": 0.1},
}


def report_on(antecedents, top=20):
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
    record = {"old": MINED, "new": MINED, "warnings": [], "settings": {"alpha": 0.05}}
    record["changes"] = tallies | {"changed": len(changes)}
    record["item_changes"] = {"new": 1, "gone": 0, "more": 0, "less": 0}
    item = {
        "name": "<i>figs",
        "old_baskets": 0,
        "new_baskets": 50,
        "old_support": 0,
        "new_support": 0.05,
        "p_value": 1e-9,
    }
    return render_compare_report(headlines(changes, top), changes, {"new": [item]}, record)


def test_the_page_tells_a_change_in_counts_and_keeps_items_as_text(open_page):
    page = open_page(report_on([["<script>alert(1)</script>"], ["phở"]]))
    headline = " ".join(page.locator(".card").first.inner_text().split())
    assert "<script>alert(1)</script> → 牛奶" in headline
    assert "Now, 80 of 100 baskets with the left side also had the right: 80.0%" in headline
    assert "<i>figs" in page.locator("#new").inner_text()
    page.fill("#changes input", "phở")
    assert page.locator("#changes tbody tr:visible").count() == 1


def test_the_page_stays_small_and_says_what_it_left_out():
    html = report_on([[f"{row} {item} " + "x" * 200 for item in range(4)] for row in range(2000)], top=500)
    assert len(html.encode()) < 5_000_000 and "of 2,000" in html
