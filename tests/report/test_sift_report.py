import html
import io
import re

import pytest
from pypdf import PdfReader

from rulesift.measures.catalogue import DEFAULT
from rulesift.report.measure_charts import REWARDED
from rulesift.report.sift_report import render_sift_report
from rulesift.sifting.sifted import Rule
from twins import sifted as made_up

HOSTILE = [
    "</script><script>alert(1)</script>",
    '"><img src=x onerror=alert(2)>',
    "<!--<script>",
    "{{ 7 * 7 }} @tip $$x$$",
]
NAMES = [*HOSTILE, "Cà phê sữa đá", "牛奶", "W" * 500, "茶" * 500, *(f"item {number}" for number in range(9))]
RULES = made_up.assessed_rules(NAMES, 150)
TEA = made_up.rule("tea", ("cup", "tea"), ("lemon",), 1015, 1200, 768, 4.0, 1e-40)


def words_of(page):
    text = re.sub(r"<(script|style)\b.*?</\1>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"</(td|dt)>", " ", text))).split())


@pytest.fixture(scope="module")
def full_page():
    record = made_up.record(source=f"s3a://me:hunter2@bucket/{HOSTILE[1]}", notices=HOSTILE, where=HOSTILE[0])
    return render_sift_report(made_up.sifted(RULES), record)


def test_a_rule_of_a_log_is_told_in_counts_against_baskets_of_like_size():
    words = words_of(render_sift_report(made_up.sifted([TEA], k=0), made_up.record()))
    assert (
        "What goes together in sales 1 rule worth a look, sifted from 90,000 found in 10,000 baskets."
        in words
    )
    assert (
        "Of 1,015 baskets with cup and tea, 768 also have lemon: 4.0 times as many as baskets of their size"
        in words
    )
    assert "These baskets76% Like baskets19%" in words
    assert "That is its adjusted lift (the plain lift is 6.31). It is beyond doubt, and covers 7.7%" in words
    assert "It was picked for how seldom one side comes without the other." in words


def test_every_default_measure_has_a_reason_in_plain_words():
    assert sorted(REWARDED) == [measure.name for measure in DEFAULT]


def test_a_rule_of_a_table_speaks_of_rows():
    words = words_of(
        render_sift_report(made_up.sifted([TEA], k=0, n_bands=1), made_up.record(layout="table"))
    )
    assert "Of 1,015 rows with cup and tea, 768 also have lemon: 4.0 times the rate among all rows." in words
    assert "basket" not in words.partition("What was read Of")[0].replace("no basket key", "").lower()


def test_every_input_row_and_every_rule_is_accounted_for(full_page):
    words = words_of(full_page)
    assert (
        "Left out of the 31,000 input rows: 900 (filtered out by --where), 100"
        in words.partition("Look up")[0]
    )
    assert "Of 31,000 rows in the input, 30,000 were used. Each of the other 1,000" in words
    assert "filtered out by --where 900" in words
    assert "no basket key 100" in words
    assert "worth a test 20,000 70,000 Sound 150 19,850 On the shortlist 20 130" in words


def test_a_password_in_the_source_is_not_shown(full_page):
    assert "hunter2" not in full_page


def test_an_empty_list_says_why_and_keeps_unconfirmed_rules_apart(open_page):
    nearly = [Rule(**vars(TEA) | {"p_value": 0.01})]
    page = open_page(render_sift_report(made_up.sifted([], k=0, unconfirmed=nearly), made_up.record()))
    assert page.inner_text("p.note:visible") == "The list is empty. Too few rules passed the test."
    assert page.locator(".pick, .network, #sound-rules").count() == 0
    cells = page.locator("#unconfirmed ~ .table").first.locator("td").all_inner_texts()
    assert cells == ["cup + tea → lemon", "768", "75.7%", "6.31", "4.00", "0.010", "1.0e-07"]


def test_the_page_draws_searches_and_sorts_offline_and_names_stay_text(open_page, full_page):
    page = open_page(full_page)
    assert page.locator("h2").evaluate_all("all => all.map(h => h.id)") == [
        "shortlist",
        "explore",
        "measures",
        "input",
    ]
    assert page.locator(".chart .bk-Figure").count() == 9
    assert set(HOSTILE) <= set(page.locator(".pick bdi").all_text_contents())
    assert page.locator("img").count() == 0

    table = page.locator("#sound-rules")
    counts = table.locator("td:nth-child(3)")
    assert table.locator("output").inner_text() == "Showing 20 of 150"
    table.get_by_role("button", name="Show more").click()
    assert counts.count() == 60

    table.get_by_role("searchbox").fill("ca phe DA")
    found = [rule for rule in RULES if "Cà phê sữa đá" in (*rule.antecedent, *rule.consequent)]
    assert 1 < len(found) < 60
    assert table.locator("output").inner_text() == f"Showing 20 of {len(found)}"
    table.get_by_role("searchbox").fill("ca phe DA + ITEM")
    found = [
        rule for rule in found if any(name.startswith("item") for name in rule.antecedent + rule.consequent)
    ]
    assert 0 < len(found) < 20 and sorted(counts.all_inner_texts()) == sorted(
        str(rule.n_both) for rule in found
    )
    table.get_by_role("searchbox").fill("ca phe item")
    assert table.locator("output").inner_text() == "Nothing matches"

    table.get_by_role("searchbox").fill("")
    for descending in (True, False):
        table.locator("th button").nth(2).click()
        expected = sorted((rule.n_both for rule in RULES), reverse=descending)[:20]
        assert counts.all_inner_texts() == list(map(str, expected))


def test_a_dot_shows_its_rule_as_text_and_leads_to_it(open_page):
    rule = Rule(**vars(TEA) | {"antecedent": (HOSTILE[1],)})
    page = open_page(render_sift_report(made_up.sifted([rule], k=0), made_up.record()))
    chart = page.locator(".chart").first
    chart.scroll_into_view_if_needed()
    # A single dot stands in the middle of its plot's frame.
    middle = page.evaluate(
        "() => { const box = Bokeh.index.roots[0].frame.bbox; return [box.hcenter, box.vcenter] }"
    )
    chart.hover(position=dict(zip("xy", middle, strict=True)))
    page.get_by_text(
        f"{HOSTILE[1]} → lemon 768 baskets; confidence 75.7%; adjusted lift 4.00; lift 6.31"
    ).wait_for()
    chart.click(position=dict(zip("xy", middle, strict=True)))
    page.get_by_role("button", name="Show this rule").click()
    assert (
        HOSTILE[1] in page.inner_text(".tapped") and page.get_by_role("button", name="One rule").is_visible()
    )
    assert page.locator("img").count() == 0


def test_the_chart_and_the_network_zoom(open_page, full_page):
    page = open_page(full_page)
    span = "() => { const { start, end } = Bokeh.index.roots[0].model.y_range; return end - start }"
    before, chart = page.evaluate(span), page.locator("#rule-chart .chart")
    chart.drag_to(chart, source_position={"x": 300, "y": 150}, target_position={"x": 500, "y": 250}, steps=5)
    assert page.evaluate(span) < before / 2
    assert page.inner_text("#drawn") == "150 of the 150 sound rules are drawn."
    before = page.locator(".network").bounding_box()["width"]
    page.get_by_role("button", name="Zoom in").first.click()
    assert page.locator(".network").bounding_box()["width"] == pytest.approx(1.5 * before, rel=0.01)


def test_the_keyboard_reaches_the_search_at_once(open_page, full_page):
    page = open_page(full_page)
    for keys in (["Tab", "Enter"], ["/"]):
        for key in keys:
            page.keyboard.press(key)
        assert page.evaluate(
            "document.activeElement.matches('#products input') && !document.activeElement.value"
        )
        page.evaluate("document.activeElement.blur()")


@pytest.mark.usefixtures("chromium_only")
def test_the_page_follows_dark_mode(open_page, full_page):
    page = open_page(full_page)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 23, 27)"


def test_tens_of_thousands_of_rules_fit():
    rules = made_up.assessed_rules([f"product number {number}" for number in range(5000)], 60_000)
    page = render_sift_report(made_up.sifted(rules, k=0), made_up.record())
    assert len(page.encode()) < 5_000_000 and "Every sound rule" in page


@pytest.mark.slow
@pytest.mark.parametrize(("length", "top", "n_measures"), [(5, 20, 40), (35, 200, 100)])
def test_the_page_stays_under_five_megabytes(length, top, n_measures):
    names = [f"{number}{'<&>' * 200}" for number in range(70)]
    sifted = made_up.sifted(made_up.assessed_rules(names, 3000, length), top, k=39, n_measures=n_measures)
    page = render_sift_report(sifted, made_up.record(notices=names))
    assert len(page.encode()) < 5_000_000
    n_shown = page.count('class="card pick"')
    assert n_shown == 20 if top == 20 else f"the other {top - n_shown} are only in" in page
    assert re.search(r"Every sound rule|[\d,]+ of the 3,000 sound rules|too long for", page)


def test_a_jump_takes_the_focus_and_is_undone_by_back_or_by_a_search(open_page, full_page):
    page = open_page(full_page)
    table = page.locator("#sound-rules")
    page.fill("#products input", "ca phe")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Show its rules").click()
    assert page.evaluate("document.activeElement.id") == "sound-rules"
    assert table.locator(".filter").text_content() == "Filter: With Cà phê sữa đá."
    page.go_back()
    page.wait_for_function("() => document.activeElement.textContent === 'Show its rules'")
    assert table.locator("output").inner_text() == "Showing 20 of 150"
    page.get_by_role("button", name="Show its rules").click()
    table.get_by_role("searchbox").fill("item")
    n_found = sum(any("item" in name for name in rule.antecedent + rule.consequent) for rule in RULES)
    assert table.locator("output").inner_text() == f"Showing 20 of {n_found}"


def test_sureness_sorts_by_how_sure(open_page, full_page):
    page = open_page(full_page)
    words = page.evaluate("""() => {
      const rows = [["sure"], ["beyond doubt"], ["very sure"]];
      tableOf("words", [["Sureness", "text"]], rows).querySelector("th button").click();
      return tables.get("words").found.flat();
    }""")
    assert words == ["beyond doubt", "very sure", "sure"]


def test_a_printed_table_has_its_headings_on_each_sheet(open_page, full_page):
    page = open_page(full_page)
    page.evaluate("tables.get('sound-rules').show(150)")
    sheets = [sheet.extract_text() for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages]
    with_rows = [text for text in sheets if len(re.findall(r"(?:beyond\s+doubt|sure)\s+(?:<|\d)", text)) > 5]
    assert len(with_rows) > 2 and all("Sureness" in text for text in with_rows)


def test_a_chart_that_is_zoomed_out_shows_only_shares_and_a_phone_can_read_the_network(open_page, full_page):
    page = open_page(full_page)
    for _ in range(6):
        page.locator("#rule-chart .bk-tool-icon-zoom-out").click()
    assert page.evaluate("Bokeh.index.roots[0].model.y_range.start") >= 0
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.locator(".network").bounding_box()["width"] > 800
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
