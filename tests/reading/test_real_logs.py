"""The public logs, the bundled example, and `rulesift inspect`."""

import runpy
from pathlib import Path

import pytest

from rulesift.reading.baskets import load_baskets
from rulesift.reading.settings import InputSettings

ROOT = Path(__file__).resolve().parents[2]
RETAIL = {"basket": "InvoiceNo", "item": "Description", "where": "Quantity > 0"}


@pytest.mark.parametrize(
    ("path", "options", "n", "rows"),
    [
        ("uci/mushroom.csv", {"layout": "table"}, 8416, 8416),
        ("logs/groceries.csv", {"layout": "lines"}, 9835, 9835),
        ("logs/BreadBasket_DMS.csv", {"basket": "Transaction", "item": "Item"}, 9531, 21_293),
        ("logs/online_retail", RETAIL, 20_136, 541_909),
        ("fimi/chess.dat.gz", {}, 3196, 3196),
    ],
)
def test_public_logs_have_their_published_sizes(spark, shared, path, options, n, rows):
    baskets = load_baskets(spark, str(shared / "data" / path), InputSettings(**options))
    baskets.release()
    assert (baskets.n, baskets.record()["rows"]) == (n, rows)


def test_inspect_names_the_returns_and_the_letter_case_twins_of_online_retail(shared, rulesift_cli):
    log = shared / "data/logs/online_retail"
    code, out, err = rulesift_cli("inspect", log, "--basket", "InvoiceNo", "--item", "StockCode", "--top", 1)
    words = " ".join(out.split())
    assert code == 0
    assert all(
        part in words for part in ("Rows read 541,909", "Baskets 25,900", "items 4,070", "85123A 2,246")
    )
    assert "(112 in all)" in err
    assert "negative on 10,624" in err


def test_inspect_prints_the_command_that_most_likely_fits(rulesift_cli):
    code, _, err = rulesift_cli("inspect", ROOT / "examples/orders.csv")
    assert code == 2
    assert "order_id, date, store, product, quantity" in err
    assert "orders.csv --basket order_id --item product" in err


def test_the_example_is_what_its_script_writes(tmp_path):
    runpy.run_path(str(ROOT / "scripts/make_example.py"))["write_orders"](tmp_path / "orders.csv")
    assert (tmp_path / "orders.csv").read_text() == (ROOT / "examples/orders.csv").read_text()
