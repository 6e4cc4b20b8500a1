"""The pages of real results, in a browser: whole answers, downloads, paper and phones."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import rulesift
from rulesift.mining import fair_share
from twins.shops import LINES, SHOPS, priced

# What the picker shows for each product: its pairs, and its line on completeness.
_EVERY_ANSWER = """names => names.map((name) => {
  const search = document.querySelector("#products input");
  tables.delete("companions");
  search.value = name;
  search.dispatchEvent(new Event("input"));
  search.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter" }));
  const pairs = tables.get("companions")?.found.map(([other, baskets]) => [other[0], baskets]) ?? [];
  const textOf = (selector) => document.querySelector(selector).textContent;
  return [textOf(".answer h3"), pairs, textOf("#completeness")];
})"""
# Whatever reaches past the page or its own box, but a chart may scroll on a screen.
_CUT = """() => [...document.querySelectorAll("body, .scroll, td, th, .card, .picture, .chart, .network")]
  .filter((each) => matchMedia("print").matches || !each.closest(".scroll:has(.chart, .network)"))
  .filter((each) => each.checkVisibility({ visibilityProperty: true }))
  .filter((each) => each.getBoundingClientRect().right > innerWidth + 1
    || (!each.matches(":has(.picture)") && each.scrollWidth > each.clientWidth + 1))
  .map((each) => each.outerHTML.slice(0, 120))"""
_CELLS = """box => [...document.querySelector(box).querySelector("tbody").rows]
  .map((row) => [...row.cells].map((cell) => cell.textContent))"""
# A4, less the margins that browsers give it, in CSS pixels.
_A4_WIDTH = 718


@pytest.fixture(scope="module")
def large(spark):
    """600 products in 75 ranges, each of which is bought in parts."""
    chance = np.random.default_rng(0)
    ranges = chance.integers(75, size=(6000, 2)).repeat(8, axis=1)
    items = 8 * ranges + np.tile(np.arange(8), 2)
    orders, places = np.nonzero(chance.random(items.shape) < 0.5)
    lines = pd.DataFrame({"order": orders, "item": items[orders, places]}).drop_duplicates()
    lines["name"] = [f'=Tea, n° {item} "{"ab"[item % 2]}"' for item in lines["item"]]
    found = rulesift.run(priced(lines), item_name="name", max_length=3, min_count=10, **LINES)
    return found, found.sifted.sound_rules.toPandas()


@pytest.fixture(scope="module")
def pages(spark):
    lines = priced(SHOPS["with_rivals"](SHOPS["with_local_tie"](SHOPS["shop_log"](5, 8, 600)[0], 0, [0]), 0))
    lines = lines.assign(
        kind=lines["item"].str[-2:], name="A long name for the product called " + lines["item"]
    )
    options = LINES | {"item_name": "name", "max_length": 2}
    run = rulesift.run(lines, category="kind", **options | {"measures": "default"})
    halves = (rulesift.mine(lines, where=where, **options) for where in ("store = 0", "store > 0"))
    chance = np.random.default_rng(0)
    table = pd.DataFrame(chance.normal(size=(400, 4))).add_prefix("a measurement of kind ")
    table["label"] = np.where(table.prod(axis=1) + table.iloc[:, 0] > 0.8, "rare", "common")
    return {
        "run": run.report(),
        "groups": rulesift.run(lines, by="store", **options).report(),
        "related": rulesift.related(run, "cola").report(),
        "compare": rulesift.compare(*halves).report(),
        "mine": run.mined.report(),
        "train": rulesift.train(table, label="label").report(),
        "cross-validate": rulesift.cross_validate(
            table, label="label", folds=2, repeats=2, oversample="ros"
        ).report(),
        "samplers": rulesift.compare_samplers(
            table, label="label", folds=2, repeats=2, neighbors=3, percent=100
        ).report(),
    }


@pytest.mark.parametrize("room", [fair_share.MOST_RULES, 700])
def test_each_products_list_is_whole_or_says_how_many_rules_are_missing(open_page, large, monkeypatch, room):
    found, sound = large
    monkeypatch.setattr(fair_share, "MOST_RULES", room)
    page = open_page(found.report())
    on_page = Counter(
        page.evaluate("tables.get('sound-rules').rows.flatMap((row) => [...row[0], ...row[1]])")
    )
    n_rules, pairs = Counter(), {}
    for rule in sound.itertuples():
        n_rules.update(items := [*rule.antecedent, *rule.consequent])
        for one, other in (items, items[::-1]) if len(items) == 2 else ():
            pairs.setdefault(one, {})[other] = rule.n_both
    assert len(sound) > 4000 and len(n_rules) == 600
    for name, (title, shown, remark) in zip(
        n_rules, page.evaluate(_EVERY_ANSWER, list(n_rules)), strict=True
    ):
        assert title == name and f"It is in {n_rules[name]} sound rules" in remark
        missing = int(stated[1]) if (stated := re.search(r"(\d+) of them did not fit", remark)) else 0
        assert missing == n_rules[name] - on_page[name] and (missing == 0 or room < len(sound))
        assert len(dict(shown)) == len(shown) > 0
        assert dict(shown).items() <= pairs[name].items() and (missing or dict(shown) == pairs[name])


@pytest.mark.usefixtures("chromium_only")
def test_a_download_equals_the_filtered_table(open_page, large):
    found, sound = large
    page = open_page(found.report())
    table = page.locator("#sound-rules")
    table.get_by_role("searchbox").fill('12 "a"')
    table.locator("th button", has_text="Baskets").click()
    with page.expect_download() as started:
        table.get_by_role("button", name="Download CSV").click()
    saved = pd.read_csv(started.value.path(), encoding="utf-8-sig")
    wanted = sound[(sound.if_items + " + " + sound.then_items).str.contains(r'12\d* "a"')]
    assert table.locator("output").inner_text() == f"Showing 20 of {len(saved)}" and len(saved) == len(wanted)
    assert list(saved["Baskets"][:20]) == list(map(int, table.locator("td:nth-child(3)").all_inner_texts()))
    # The apostrophe keeps a spreadsheet from running the name.
    both = wanted.assign(If="'" + wanted.if_items, Then="'" + wanted.then_items).merge(
        saved, on=["If", "Then"]
    )
    assert len(both) == len(wanted)
    for ours, theirs in {
        "n_both": "Baskets",
        "confidence": "Confidence",
        "adjusted_lift": "Adjusted lift",
        "value": "Value",
    }.items():
        assert list(both[theirs]) == pytest.approx(list(both[ours]), rel=1e-4)
    with page.expect_download() as started:
        page.get_by_text("Download this list").click()
    assert list(pd.read_csv(started.value.path())["value"]) == pytest.approx(
        list(found.sifted.shortlist.to_pandas()["value"])
    )


def test_a_picks_related_rules_all_open_and_copy_with_their_names_apart(open_page, large):
    found, _ = large
    page, pick = open_page(found.report()), found.sifted.shortlist.picks[0]
    page.locator("#rule-1 summary").click()
    page.locator("#rule-1").get_by_role("button", name=f"Show all {len(pick.rule.related_ids)}").click()
    assert len(pick.rule.related_ids) > 10 and page.inner_text("#sound-rules output").endswith(
        f" of {len(pick.rule.related_ids)}"
    )
    assert page.evaluate("cellOf([['a', 'b'], ['c']], 'rule').textContent") == "a + b → c"


def test_a_products_substitutes_are_those_of_related(open_page, pages):
    page = open_page(pages["run"])
    page.fill("#products input", "A long name for the product called cola")
    page.keyboard.press("Enter")
    [cells] = page.evaluate("tables.get('rivals').rows")
    row = open_page(pages["related"]).locator("h2:text('Bought instead') + .table td").all_inner_texts()
    assert [cells[0][0], *cells[1:]] == [
        row[0],
        int(row[1]),
        int(row[2]),
        pytest.approx(float(row[3]), rel=0.01),
    ]


@pytest.mark.parametrize(
    "kind", ["run", "groups", "related", "compare", "mine", "train", "cross-validate", "samplers"]
)
def test_nothing_is_cut_on_paper_or_on_a_phone(open_page, pages, kind, pytestconfig):
    page = open_page(pages[kind])
    if kind == "run":
        page.evaluate(_EVERY_ANSWER, ["called gin"])
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("details:not([open])").count() == 0
    page.emulate_media(media="print")
    page.set_viewport_size({"width": _A4_WIDTH, "height": 1000})
    assert page.evaluate(_CUT) == []
    # Playwright cannot make Debian's Firefox show the printed style.
    if not pytestconfig.option.firefox:
        assert page.locator(".picture:visible").count() == page.locator(".chart").count()
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 390, "height": 800})
    # Tables and charts take some frames to follow.
    for _ in range(50):
        if page.evaluate(_CUT):
            page.wait_for_timeout(200)
    assert page.evaluate(_CUT) == []


def test_the_classifiers_rules_sort_by_number_and_filter_by_class(open_page, pages):
    page = open_page(pages["train"])
    table = page.locator("#rule-table")
    table.locator("th button").first.click()
    assert table.locator("td:first-child").all_inner_texts()[:11] == [f"R{number}" for number in range(1, 12)]
    table.get_by_role("combobox").select_option("rare")
    assert set(table.locator("bdi.then").all_inner_texts()) == {"rare"}


def test_test_rows_have_only_their_own_figures_and_samplers_are_spelt_out(open_page, pages):
    page = open_page(pages["cross-validate"])
    assert page.locator("#class-table th").all_inner_texts() == [
        "Class",
        "Rows",
        "Recall",
        "Precision",
        "F1",
        "ROC AUC",
        "Average precision",
    ]
    assert "Random Over-Sampling (ROS)" in page.inner_text("main")
    sizes = {row[0]: int(row[1]) for row in page.evaluate(_CELLS, "#class-table")}
    for name, _, times, share in page.evaluate(_CELLS, "h4 + .table"):
        assert int(times) / sizes[name] == pytest.approx(float(share[:-1]) / 100, abs=0.02)
    assert "Random Border Over-Sampling (RBOS)" in pages["samplers"]


@pytest.mark.parametrize("kind", ["related", "samplers", "compare"])
@pytest.mark.usefixtures("chromium_only")
def test_every_table_downloads_under_a_name_of_its_own(open_page, pages, kind):
    page, names = open_page(pages[kind]), []
    for table in page.locator(".table:visible").all():
        with page.expect_download() as started:
            table.get_by_role("button", name="Download CSV").click()
        names.append(started.value.suggested_filename)
        saved = pd.read_csv(started.value.path(), encoding="utf-8-sig")
        assert len(saved) >= table.locator("tbody tr").count() > 0
        assert len(saved.select_dtypes("number").columns) >= 2
    assert len(set(names)) == len(names) > 0


def test_a_product_is_found_by_code_or_category_and_a_rare_one_shows_its_categorys_rules(open_page, spark):
    chance = np.random.default_rng(0)
    others = [
        (order, f"other{code}", f"K{code}")
        for order in range(3000)
        for code in chance.choice(20, 2 if order < 300 else 4, False)
    ]
    pairs = [
        (order, f"{kind}{chance.integers(200)}", kind) for order in range(300) for kind in ("PASTA", "SAUCE")
    ]
    lines = pd.DataFrame([*others, *pairs, (0, "X-17", "SAUCE")], columns=["order", "item", "kind"])
    lines["name"] = lines["item"].replace("X-17", "Nonna’s own")
    page = open_page(rulesift.run(lines, item_name="name", category="kind", max_length=2, **LINES).report())
    for typed in ("nonna's", "x-17", "sauce nonnas"):
        page.fill("#products input", typed)
        assert page.locator(".suggestions button").all_inner_texts() == ["Nonna’s own"]
    page.keyboard.press("Enter")
    assert page.evaluate(_CELLS, "#category-companions")[0][:2] == ["PASTA", "300"]
