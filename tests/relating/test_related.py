"""What goes with one product, and what is bought instead of it."""

from collections import defaultdict

import pandas as pd
import pytest
from scipy.stats import gamma

import rulesift
from rulesift.engine import sizing
from twins import voting as twin
from twins.shops import LINES, SHOPS, log_of, priced


@pytest.fixture(scope="module")
def shop(spark):
    """Sauce draws one of 30 pastas, none of them often. Cola and diet cola are rivals."""
    lines = SHOPS["with_rivals"](SHOPS["shop_log"](4, n_customers=500)[0], 0)
    sauces = lines.drop_duplicates("order").sample(100, random_state=0).assign(item="sauce")
    pastas = pd.concat([sauces.head(60), lines.drop_duplicates("order").sample(500, random_state=1)])
    pastas["item"] = [f"pasta {n % 30}" for n in range(len(pastas))]
    lines = priced(pd.concat([lines, sauces, pastas]).drop_duplicates(["order", "item"]))
    kinds = lines["item"].str.replace(r"^(pasta).*|.*(cola)$|^(item \d\d?).*", r"\1\2\3", regex=True)
    lines = lines.assign(
        kind=kinds, aisle=kinds.replace("sauce", "pasta").str[:6], name=lines["item"] + " (own brand)"
    )
    options = LINES | {"min_count": 5_000, "item_name": "name"}
    return lines, rulesift.mine(lines, category=["kind", "aisle"], **options), rulesift.mine(lines, **options)


def test_a_tie_that_is_spread_over_many_products_shows_at_their_level(shop):
    lines, mined, _ = shop
    found = rulesift.related(mined, "sauce")
    assert found.companions[["level", "name", "is_same_category"]].to_numpy().tolist()[-2:] == [
        ["kind", "pasta", False],
        ["aisle", "pasta", True],
    ]
    row = found.companions.iloc[-2]
    by_kind = lines.assign(item=lines["kind"])
    log = log_of(by_kind)
    *_, expected, voters, _, _, guests = twin.evidence(log, set(), {"sauce"}, {"pasta"})
    customers = voters - guests
    spent = (by_kind.price * by_kind.quantity).groupby([by_kind["order"], by_kind["item"]]).sum().unstack()
    together = spent[["sauce", "pasta"]].dropna()
    assert (row.n_both, row.customers, row.confidence) == (len(together), customers, len(together) / 100)
    assert [row.adjusted_lift, row.p_value, row.value] == pytest.approx(
        [
            len(together) / expected,
            twin.p_value(log, {"sauce"}, {"pasta"}),
            together.to_numpy().sum() * (1 - expected / len(together)),
        ],
        rel=1e-6,
        abs=0,
    )


def test_rivals_are_found_with_or_without_categories_and_equal_a_loop(shop):
    lines, mined, plain = shop
    [row] = rulesift.related(mined, "cola").substitutes.itertuples()
    assert list(rulesift.related(plain, "cola").substitutes["code"]) == [row.code] == ["diet cola"]
    log, by_customer = log_of(lines), defaultdict(list)
    for (items, customer, *_), chance in zip(log, twin.chances(log, {"diet cola"}), strict=True):
        room = 1 - ("cola" in items) / len(items)
        by_customer[customer].append(("cola" in items, "diet cola" in items, chance * room))
    met, expected = [], []
    for own in by_customer.values():
        n_colas, n_diets, chances = map(sum, zip(*own, strict=True))
        if 0 < n_colas < len(own) and 0 < n_diets < len(own):
            met.append(sum(cola and diet for cola, diet, _ in own))
            expected.append(sum(min(n_diets * chance / chances, 1) for cola, _, chance in own if cola))
    assert (row.customers, row.n_both, row.expected) == (len(met), sum(met), pytest.approx(sum(expected)))
    votes = sum(each / max(due, 1) for each, due in zip(met, expected, strict=True))
    assert row.p_value == pytest.approx(
        gamma.sf(sum(min(due, 1) for due in expected), votes + 1), rel=1e-6, abs=0
    )


@pytest.mark.parametrize("item", ["item 0", "item 1", "sauce"])
def test_ranges_and_seasons_make_no_substitutes(shop, item):
    assert rulesift.related(shop[2], item).substitutes.empty


@pytest.mark.slow
def test_a_log_that_is_not_held_gives_the_same(shop, monkeypatch):
    held = rulesift.related(shop[1], "cola"), rulesift.related(shop[1], "sauce")
    monkeypatch.setattr(sizing, "HELD_LOG_BYTES", 0)
    pd.testing.assert_frame_equal(rulesift.related(shop[1], "cola").substitutes, held[0].substitutes)
    pd.testing.assert_frame_equal(rulesift.related(shop[1], "sauce").companions, held[1].companions)


def test_a_category_or_a_part_of_a_name_will_do(shop):
    mined = shop[1]
    assert rulesift.related(mined, "own DIET").record["related"]["code"] == "diet cola"
    of_pasta = rulesift.related(mined, "Pasta")
    assert of_pasta.record["related"]["level"] == "kind"
    assert of_pasta.companions.iloc[0][["code", "is_same_category"]].tolist() == ["sauce", True]
    with pytest.raises(
        rulesift.InputError, match=r"(?s)fits 2 items.*diet cola  diet cola \(own brand\)  \(\d+ baskets"
    ):
        rulesift.related(mined, "col")
    with pytest.raises(rulesift.InputError, match="Did you mean 'sauce'"):
        rulesift.related(mined, "suace")


def test_the_command_prints_and_may_write(shop, rulesift_cli, tmp_path):
    shop[1].save(tmp_path / "mined")
    code, printed, _ = rulesift_cli("related", tmp_path / "mined", "cola")
    assert code == 0 and "diet cola (own brand)" in printed.partition("Bought instead")[2]
    assert rulesift_cli("related", tmp_path / "mined", "sauce", "--out", tmp_path / "out")[0] == 0
    opened, found = rulesift.open(tmp_path / "out"), rulesift.related(shop[1], "sauce")
    pd.testing.assert_frame_equal(opened.companions, found.companions)
    assert opened.report() == found.report() and "What goes with sauce" in found.report()


def test_without_customers_it_says_why_there_are_no_substitutes(spark):
    mined = rulesift.mine(pd.DataFrame({"items": [["a", "b"]] * 20 + [["c", "d"]] * 20}))
    found = rulesift.related(mined, "a")
    assert found.companions[["code", "n_both", "adjusted_lift"]].to_numpy().tolist() == [["b", 20, 2]]
    assert "only where the log has customers" in found.report()


def test_pasta_leads_for_a_pasta_sauce_of_the_complete_journey(spark, shared):
    journey = shared / "data/logs/journey"
    reading = {"basket": "basket_id", "item": "product_id", "join": journey / "products.parquet"}
    mined = rulesift.mine(
        journey / "transactions.parquet", category="product_category", min_support=0.5, **reading
    )
    found = rulesift.related(mined, 819927).companions
    mined.release()
    first = found[(found["level"] == "product_category") & ~found["is_same_category"]].iloc[0]
    assert first["name"] == "DRY NOODLES/PASTA" and first["confidence"] > 0.5


def test_the_share_of_sales_to_those_who_buy_nothing_else_of_the_kind_equals_pandas(shop):
    lines, mined, _ = shop
    known = lines.assign(spent=lines.price * lines.quantity).dropna(subset="customer_id")
    colas, others = (known[known["item"] == name] for name in ("cola", "diet cola"))
    share = colas.spent[~colas.customer_id.isin(others.customer_id)].sum() / colas.spent.sum()
    assert rulesift.related(mined, "cola").record["related"]["exclusive_share"] == pytest.approx(share)
