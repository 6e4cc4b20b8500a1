import json
from operator import itemgetter

import pandas as pd
import pytest

from rulesift.commands.cli import main
from twins import recommending as twin

MINED = (
    [["tea", "milk", "bag"]] * 6 + [["tea", "lemon", "bag"]] * 3 + [["bread", "jam"]] * 4 + [["bread"]] * 9
)
NEW = {"007": ["tea"], "7": ["jam", "bread"], "8": ["milk", " Tea"], "9": ["soap", "salt"]}
LAYOUT = ("--basket", "order", "--item", "product")


def write_log(path, baskets):
    lines = [f"{key},{item}\n" for key, basket in baskets.items() for item in basket]
    path.write_text("order,product\n" + "".join(lines))
    return path


@pytest.fixture(scope="module")
def mined(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recommend")
    log = write_log(folder / "old.csv", dict(enumerate(MINED)))
    options = ["--min-count", "1", "--ignore-case", "--exclude", "bag", "--measures", "lift"]
    with pytest.raises(SystemExit, match="0"):
        main(["mine", str(log), *LAYOUT, *options, "--out", str(folder / "mined")])
    return folder / "mined"


@pytest.mark.slow
def test_new_baskets_are_read_like_the_mined_ones_served_and_evaluated(rulesift_cli, mined, tmp_path):
    new, out = write_log(tmp_path / "new.csv", NEW), tmp_path / "out"
    options = ("--top", 2, "--measure", "confidence", "--fill", "--evaluate", "--out", out)
    code, shown, errors = rulesift_cli("recommend", mined, new, *LAYOUT, *options)
    assert code == 0, errors

    rules = [
        {**rule, "confidence": rule["n_both"] / rule["n_antecedent"]}
        for rule in pd.read_parquet(mined / "rules").to_dict("records")
    ]
    popular = [item for item in twin.by_popularity(MINED) if item != "bag"]
    expected = [
        (key, rank, *offer)
        for key, basket in NEW.items()
        for cleaned in [[item.strip().lower() for item in basket]]
        for rank, offer in enumerate(
            twin.recommendations(rules, cleaned, 2, itemgetter("confidence"), False, popular), 1
        )
    ]
    table = pd.read_parquet(out / "recommendations").replace({float("nan"): None})
    assert list(table.columns) == ["order", "rank", "item", "score", "rule_id"]
    assert sorted(table.itertuples(index=False, name=None)) == expected

    # Either item of baskets 7 and 8 leads to the other, and nothing leads to soap or salt.
    metrics = json.loads((out / "metrics.json").read_text())
    assert (metrics["baskets"], metrics["tested"], metrics["hits"]) == (4, 3, 2)
    assert "66.7%" in shown
    record = json.loads((out / "run.json").read_text())
    assert record["recommending"] == {"rules": len(rules), "recommendations": 8, "baskets_served": 2}


def test_items_that_no_rule_knows_get_a_warning(rulesift_cli, mined, tmp_path):
    new = write_log(tmp_path / "new.csv", {1: ["85123A"]})
    code, _, errors = rulesift_cli(
        "recommend", mined, new, *LAYOUT, "--measure", "lift", "--out", tmp_path / "out"
    )
    assert code == 0
    assert "offers a basket anything" in errors


@pytest.mark.parametrize(
    ("options", "message"), [(("--top", 0), "--top is 0"), (("--measure", "lfit"), "'lift'")]
)
def test_a_wrong_option_leaves_no_result(rulesift_cli, mined, tmp_path, options, message):
    new = write_log(tmp_path / "new.csv", NEW)
    code, _, errors = rulesift_cli("recommend", mined, new, *LAYOUT, *options, "--out", tmp_path / "out")
    assert (code, message in errors) == (2, True)
    assert not (tmp_path / "out").exists()
