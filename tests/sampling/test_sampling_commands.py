import json

import numpy as np
import pandas as pd
import pytest

import rulesift


def test_oversample_writes_the_rows_and_the_neighbourhoods(rulesift_cli, shared, tmp_path):
    source = shared / "data" / "uci" / "breast-p.csv"
    options = ["--label", "class", "--neighbors", 8, "--percent", 200, "--out", tmp_path / "out"]
    code, printed, _ = rulesift_cli("oversample", source, *options)
    assert code == 0
    counts = json.loads((tmp_path / "out" / "run.json").read_text())["neighbourhoods"]
    assert (counts["border"], sum(counts.values())) == (33, 47)
    data = pd.read_parquet(tmp_path / "out" / "data")
    assert list(data.columns) == [*pd.read_csv(source).columns, "is_generated"]
    assert data.groupby(["class", "is_generated"]).size().to_dict() == {
        ("N", False): 151,
        ("R", False): 47,
        ("R", True): 66,
    }
    assert ["R", "47", *map(str, counts.values()), "113"] in map(str.split, printed.splitlines())


def test_no_border_row_is_an_error_with_the_counts_and_the_way_out(rulesift_cli, tmp_path):
    source = tmp_path / "apart.csv"
    source.write_text("x,c\n" + "".join(f"{at % 7 + 100 * (at < 8)},{'ab'[at < 8]}\n" for at in range(30)))
    code, _, error = rulesift_cli("oversample", source, "--label", "c", "--out", tmp_path / "out")
    assert code == 2
    assert "8 safe, 0 border, 0 noise" in error
    assert "--method ros" in error
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    rare = np.arange(300) < 45
    return pd.DataFrame(
        {
            "x": np.where(rng.random(300) < 0.05, np.nan, rng.normal(rare)),
            "y": rng.normal(rare),
            "colour": rng.choice(["red", "blue"], 300),
            "c": np.where(rare, "<b>rare</b>", np.where(np.arange(300) % 2, "odd", "even")),
        }
    )


@pytest.mark.slow
def test_compare_samplers_gives_one_result_from_a_file_and_from_reordered_rows(
    rulesift_cli, spark, mixed, tmp_path
):
    options = {"minority": "<b>rare</b>", "repeats": 2, "folds": 3, "max_rows": 200, "percent": 400}
    flags = [part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)]
    mixed.to_parquet(tmp_path / "in.parquet")
    code, printed, _ = rulesift_cli(
        "compare-samplers", tmp_path / "in.parquet", "--label", "c", *flags, "--out", tmp_path / "out"
    )
    assert code == 0
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert [(size["label"], size["used"]) for size in metrics["classes"]] == [
        ("<b>rare</b>", 30),
        ("(the rest)", 169),
    ]
    assert [entry["neighbors"] for entry in metrics["borders"]] == [3, 4, 5, 6, 7, 8]
    nested = {name: scores["nested"]["g_mean"] for name, scores in metrics["methods"].items()}
    assert nested["ros"] > nested["original"]
    best = max(entry["g_mean"] for entry in metrics["grid"] if entry["method"] == "rbos")
    assert metrics["methods"]["rbos"]["best_on_test"]["g_mean"] == pytest.approx(best)
    assert f"{best:.2%}" in printed
    page = (tmp_path / "out" / "report.html").read_text()
    assert "a sample of 199 of the 300 rows" in page
    assert "<b>rare</b>" not in page

    reordered = spark.read.parquet(str(tmp_path / "in.parquet")).repartition(3)
    table = rulesift.compare_samplers(reordered, "c", **options).collect()
    assert {row.method: row.g_mean_nested for row in table} == nested
    assert nested["threshold"] > nested["original"]
    assert table[-1].against["rbos"].corrected_p_value == metrics["tests"][-1]["corrected_p_value"]


@pytest.mark.parametrize(("label", "message"), [("id < 3", "has 3 of the 40 rows"), ("id < 20", "same size")])
def test_a_table_that_cannot_be_compared_says_why(spark, label, message):
    with pytest.raises(rulesift.InputError, match=message):
        rulesift.compare_samplers(spark.range(40).selectExpr("id as x", f"{label} as c"), "c")
