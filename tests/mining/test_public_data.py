"""Counts on public data, as computed by pyfim, arules and mlxtend."""

import json

import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest
from mlxtend.frequent_patterns import association_rules, fpgrowth
from mlxtend.preprocessing import TransactionEncoder

from rulesift.mining.finding import counted_rules, find_itemsets
from rulesift.mining.settings import MiningSettings
from rulesift.reading.baskets import load_baskets
from rulesift.reading.settings import InputSettings

RETAIL = {"min_support": 0.01, "min_confidence": 0.5}


@pytest.mark.parametrize(
    ("path", "reading", "mining", "expected"),
    [
        (
            "uci/mushroom.csv",
            {"layout": "table"},
            {"min_support": 0.12, "min_confidence": 0.5},
            (8416, 31685, 122432),
        ),
        (
            "logs/BreadBasket_DMS.csv",
            {"basket": "Transaction", "item": "Item"},
            {"min_count": 10},
            (9531, 537, 578),
        ),
        ("logs/online_retail", {"basket": "InvoiceNo", "item": "StockCode"}, RETAIL, (25900, 1087, 359)),
        (
            "logs/online_retail",
            {"basket": "InvoiceNo", "item": "Description", "where": "Quantity > 0"},
            RETAIL,
            (20136, 1853, 778),
        ),
    ],
)
def test_logs_give_the_known_counts(spark, shared, path, reading, mining, expected):
    baskets = load_baskets(
        spark, str(shared / "data" / path), InputSettings(**reading, no_guess=True, exact_items=True)
    )
    found = find_itemsets(baskets, MiningSettings(**mining))
    assert (baskets.n, found.summary.n_itemsets, counted_rules(baskets, found).frame().count()) == expected
    baskets.release()


@pytest.mark.parametrize(
    ("name", "min_count", "expected"),
    [
        ("retail", 9, {"all": 240_852, "closed": 189_077, "maximal": 75_200}),
        ("T10I4D100K", 10, {"all": 411_365, "closed": 283_397, "maximal": 127_264}),
        ("chess", 1598, {"all": 1_272_932, "closed": 369_450, "maximal": 11_463}),
        ("mushroom", 407, {"all": 3_755_511, "closed": 12_843, "maximal": 1_442}),
        ("connect", 60_802, {"all": 27_127, "closed": 3_486, "maximal": 222}),
    ],
)
def test_fimi_files_give_the_known_counts(spark, shared, name, min_count, expected):
    baskets = load_baskets(spark, str(shared / "data" / "fimi" / f"{name}.dat.gz"), InputSettings())
    for kind, n_itemsets in expected.items():
        found = find_itemsets(baskets, MiningSettings(min_count=min_count, max_length=0, itemsets=kind))
        assert (found.summary.n_itemsets, found.itemsets.named().frame().count()) == (n_itemsets, n_itemsets)
        found.itemsets.release()
    baskets.release()


def test_groceries_give_the_known_counts_in_a_result_folder(rulesift_cli, shared, tmp_path):
    options = ["--layout", "lines", "--min-support", "0.001", "--min-confidence", "0.5", "--max-length", "0"]
    code, _, _ = rulesift_cli("mine", shared / "data/logs/groceries.csv", *options, "--out", tmp_path / "out")
    assert code == 0
    n_rows = [pyarrow.dataset.dataset(tmp_path / "out" / name).count_rows() for name in ("itemsets", "rules")]
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert (record["mining"]["n"], *n_rows) == (9835, 13_492, 5668)


@pytest.mark.filterwarnings("ignore")
def test_rules_with_any_consequent_equal_mlxtend(rulesift_cli, shared, tmp_path):
    path = shared / "data/logs/groceries.csv"
    lines = [[item.strip() for item in line.split(",")] for line in path.read_text().splitlines()]
    encoder = TransactionEncoder().fit(lines)
    # Neither threshold can be met exactly, as mlxtend compares rounded fractions.
    support, confidence = 19.5 / len(lines), 0.1234567
    itemsets = fpgrowth(
        pd.DataFrame(encoder.transform(lines), columns=encoder.columns_), support, use_colnames=True
    )
    theirs = association_rules(itemsets, metric="confidence", min_threshold=confidence)
    measures = ["antecedent support", "consequent support", "support", "confidence", "lift", "leverage"]
    measures += ["conviction", "zhangs_metric", "jaccard", "certainty", "kulczynski"]

    options = [
        "--min-support",
        support,
        "--min-confidence",
        confidence,
        "--max-length",
        0,
        "--max-consequent",
        0,
    ]
    code, _, _ = rulesift_cli(
        "mine",
        path,
        "--layout",
        "lines",
        *options,
        "--measures",
        ",".join(measures),
        "--out",
        tmp_path / "out",
    )
    assert code == 0
    ours = pd.read_parquet(tmp_path / "out/rules")

    def keyed(rules, sides):
        keys = [str([sorted(side) for side in pair]) for pair in rules[sides].itertuples(index=False)]
        return rules.set_axis(keys).sort_index()

    ours, theirs = keyed(ours, ["antecedent", "consequent"]), keyed(theirs, ["antecedents", "consequents"])
    assert list(ours.index) == list(theirs.index)
    assert ours.consequent.map(len).max() > 1
    np.testing.assert_allclose(ours.iloc[:, 7:], theirs[measures], rtol=1e-9, atol=1e-12)
