import json

import pandas as pd
import pytest

from rulesift import unregister_measure

FILES = {"correlation.csv", "clusters.json", "cluster_rules.csv", "shortlist.csv", "report.html", "run.json"}


def test_mushroom_meets_the_independent_figures(rulesift_cli, shared, tmp_path):
    table, mined, out = shared / "data" / "uci" / "mushroom.csv", tmp_path / "mined", tmp_path / "out"
    thresholds = ("--min-support", 0.12, "--min-confidence", 0.5)
    assert rulesift_cli("mine", table, "--layout", "table", *thresholds, "--out", mined)[0] == 0
    code, printed, _ = rulesift_cli("sift", mined, "--out", out)
    assert code == 0
    assert {path.name for path in out.iterdir()} >= FILES

    expected = pd.read_csv(shared / "expected" / "mushroom_correlation.csv")
    pd.testing.assert_frame_equal(pd.read_csv(out / "correlation.csv"), expected, rtol=0, atol=1e-6)
    clusters = json.loads((out / "clusters.json").read_text())
    assert [len(clusters[branch]["clusters"]) for branch in ("strong", "weak")] == [13, 8]
    ways = pd.read_csv(out / "cluster_rules.csv").groupby(["branch", "medoid", "way"]).size()
    assert len(ways) == 3 * (13 + 8)
    assert ways.xs("common", level="way").between(5, 15).all()

    shortlist = pd.read_csv(out / "shortlist.csv")
    assert " ".join(shortlist.columns) == (
        "rank rule_id antecedent consequent n_both support confidence lift adjusted_lift p_value chosen_by"
        " customers value if_items then_items guest_baskets added_value promoted_share lift_off_promotion"
    )
    assert list(shortlist["rank"]) == list(range(1, 21))
    assert json.loads(shortlist.consequent[0])[0] in printed
    assert json.loads((out / "run.json").read_text())["sifting"]["n_rules"] == 122_432


@pytest.mark.slow
def test_a_table_with_gaps_is_one_band_and_sift_takes_other_measures(rulesift_cli, tmp_path):
    table, mined, out = tmp_path / "table.csv", tmp_path / "mined", tmp_path / "out"
    table.write_text("sky,ground,wind\n" + "rain,wet,high\nrain,wet,\nsun,dry,low\nsun,dry,\nsun,wet,\n" * 40)
    assert rulesift_cli("mine", table, "--layout", "table", "--measures", "lift", "--out", mined)[0] == 0
    (tmp_path / "own.py").write_text(
        "import rulesift\nrulesift.register_measure(lambda t: t.c, name='unmet')"
    )
    try:
        measures = f"stdLift,certainty,{tmp_path / 'own.py'}"
        assert rulesift_cli("sift", mined, "--measures", measures, "--top", 2, "--out", out)[0] == 0
    finally:
        unregister_measure("unmet")
    assert list(pd.read_csv(out / "correlation.csv").measure) == ["stdLift", "certainty", "unmet"]
    shortlist = pd.read_csv(out / "shortlist.csv")
    assert list(shortlist.adjusted_lift) == pytest.approx(list(shortlist.lift))
    assert len(shortlist) == 2


def test_no_rules_give_every_file_and_a_hint(rulesift_cli, tmp_path):
    (tmp_path / "log.dat").write_text("1\n2\n3\n")
    code, printed, _ = rulesift_cli("run", tmp_path / "log.dat", "--min-count", 2, "--out", tmp_path / "out")
    assert code == 0
    assert "Lower --min-support" in printed and "repeat buyers could not be allowed for" in printed
    assert pd.read_parquet(tmp_path / "out" / "sound_rules").shape == (0, 19)
    assert {path.name for path in (tmp_path / "out").iterdir()} >= FILES
    assert pd.read_csv(tmp_path / "out" / "shortlist.csv").shape == (0, 19)
