"""The public logs, the bundled example, and `rulesift inspect`."""

import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

from rulesift.reading.baskets import load_baskets
from rulesift.reading.settings import InputSettings

ROOT = Path(__file__).resolve().parents[2]
RETAIL = {"basket": "InvoiceNo", "item": "Description", "where": "Quantity > 0", "no_guess": True}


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


def test_online_retail_needs_no_option_but_basket_and_item(shared, rulesift_cli, tmp_path):
    folder = shared / "data/logs/online_retail"
    lines = pd.concat(
        pd.read_csv(file, dtype={"InvoiceNo": str, "StockCode": str}) for file in folder.glob("*.csv")
    )
    bought = lines.query("Quantity > 0 and UnitPrice >= 0").assign(
        code=lambda each: each.StockCode.str.upper()
    )
    by_code = bought.assign(money=bought.Quantity * bought.UnitPrice).groupby("code")

    code, out, err = rulesift_cli(
        "run", folder, "--basket", "InvoiceNo", "--item", "StockCode", "--out", tmp_path / "out"
    )
    assert code == 0 and "Shortlist" in out
    assert f"money {by_code.money.sum().sum():,.2f} (UnitPrice times Quantity)" in err
    assert not {"DOT", "POST", "C2"} & set(out.split())
    items = pd.read_parquet(tmp_path / "out/items")
    items = items.set_index(items.code.str.upper())
    assert items.baskets.to_dict() == by_code.InvoiceNo.nunique().to_dict()
    assert items.value.to_dict() == pytest.approx(by_code.money.sum().to_dict())
    assert items.customers.to_dict() == by_code.CustomerID.nunique().to_dict()


def test_inspect_prints_the_command_that_most_likely_fits(rulesift_cli):
    code, out, _ = rulesift_cli("inspect", ROOT / "examples/orders.csv")
    assert code == 0 and out.endswith("orders.csv --basket order_id --item product --out out\n")


def test_the_example_is_what_its_script_writes(tmp_path):
    for folder in ("scripts", "examples"):
        (tmp_path / folder).mkdir()
    runpy.run_path(shutil.copy(ROOT / "scripts/make_example.py", tmp_path / "scripts"), run_name="__main__")
    for name in ("orders.csv", "products.csv", "till-export.csv"):
        assert (tmp_path / "examples" / name).read_bytes() == (ROOT / "examples" / name).read_bytes()
