"""Each command on labelled rows writes what its function gives, and its folder opens as the same object."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark.sql import functions as F

import rulesift
from rulesift.classify.model import RuleClassifier


@pytest.fixture(scope="module")
def loans():
    chance = np.random.default_rng(0)
    debt, home = chance.random(200).round(3), chance.choice(["<b>rent", "own", "=family"], 200)
    late = (debt + chance.normal(0, 0.05, 200) > 0.6) & (home != "own")
    return pd.DataFrame(
        {"loan_id": np.arange(200), "debt.ratio": debt, "home": home, "state": np.where(late, "late", "paid")}
    )


@pytest.fixture(scope="module")
def loans_file(loans, tmp_path_factory):
    path = tmp_path_factory.mktemp("loans") / "loans.csv"
    loans.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def model(spark, loans):
    return rulesift.train(loans, "state", max_rules=20)


def rows_of(frame):
    return sorted(map(repr, frame.collect()))


@pytest.fixture
def both_ways(rulesift_cli, tmp_path):
    """Run a command, and hold its folder against the result of its function. Gives what it printed."""

    def run(result, *arguments):
        code, printed, errors = rulesift_cli(*arguments, "--out", tmp_path / "command")
        assert code == 0, errors
        result.save(tmp_path / "function")
        stored, saved = (rulesift.open(tmp_path / name) for name in ("command", "function"))
        assert type(stored) is type(saved) is type(result)
        assert stored.record.keys() == saved.record.keys()
        assert saved.record["settings"].items() <= stored.record["settings"].items()
        if isinstance(result, RuleClassifier):
            assert stored == saved == result
        else:
            assert rows_of(stored) == rows_of(saved) == rows_of(result)
        for page in (stored.report(), result.report()):
            assert "<html" in page and "<b>rent" not in page
        assert result._repr_html_().startswith("<iframe")
        return printed

    return run


def test_train(both_ways, model, loans_file, tmp_path):
    printed = both_ways(model, "train", loans_file, "--label", "state", "--max-rules", 20)
    assert f"Accuracy on the training rows is {model.training_accuracy:.1%}" in printed
    assert rulesift.load_classifier(tmp_path / "command") == model
    assert "debt.ratio" in model.report()


def test_predict(both_ways, model, loans, loans_file, tmp_path):
    rulesift.save_classifier(model, tmp_path / "model.json")
    predicted = rulesift.predict(model, pa.table(loans), ignore="home")
    printed = both_ways(predicted, "predict", tmp_path / "model.json", loans_file, "--ignore", "home")
    rows = predicted.toPandas()
    assert list(rows)[:4] == ["loan_id", "debt.ratio", "state", "prediction"]
    assert (rows["prediction"] == rows["state"]).mean() == model.training_accuracy > 0.93
    late = str((rows["prediction"] == "late").sum())
    assert ["late", late] in [line.split()[:2] for line in printed.splitlines()]


def test_each_classes_probability_is_a_column_and_the_threshold_can_be_moved(spark, loans):
    named = loans.assign(state=loans["state"].map({"late": "late, a.k.a. bad", "paid": "Late,_a.k.a._bad"}))
    model = rulesift.train(named.iloc[:150].assign(home="own"), "state")
    rows = rulesift.predict(model, named, threshold=0.2).toPandas()
    names = ["probability_Late__a_k_a__bad", "probability_late__a_k_a__bad_2"]
    assert list(rows)[-3:-1] == names and rows[names].sum(axis=1).to_numpy() == pytest.approx(1)
    is_late = rows["prediction"] == "late, a.k.a. bad"
    assert (is_late == (rows[names[1]] > 0.2)).all() and 0 < is_late.sum() < 200
    assert rows["score"].tolist() == pytest.approx(rows[names[1]].where(is_late, rows[names[0]]).tolist())


def test_train_oversamples_and_shows_each_class(both_ways, loans, loans_file, tmp_path):
    model = rulesift.train(loans, "state", oversample="ros", percent=300)
    printed = both_ways(
        model, "train", loans_file, "--label", "state", "--oversample", "ros", "--percent", 300
    )
    late = rulesift.open(tmp_path / "command").metrics["classes"][0]
    assert late == model.metrics["classes"][0] and late["rows"] == (loans["state"] == "late").sum()
    shown = [
        "late",
        str(late["rows"]),
        f"{late['recall']:.1%}",
        f"{late['precision']:.1%}",
        f"{late['roc_auc']:.3f}",
    ]
    assert shown in [line.split()[:5] for line in printed.splitlines()] and late["roc_auc"] > 0.95
    assert all(part in model.report() for part in ("ROC curve", "against the number of rules", "real rows"))


def test_cross_validate(both_ways, spark, loans, loans_file, tmp_path):
    spark.createDataFrame(loans).createOrReplaceTempView("loans")
    folds = rulesift.cross_validate("table:loans", "state", folds=4, oversample="ros")
    both_ways(folds, "cross-validate", loans_file, "--label", "state", "--folds", 4, "--oversample", "ros")
    assert json.loads((tmp_path / "command/metrics.json").read_text()) == folds.metrics
    assert folds.select(F.mean("accuracy")).first()[0] == pytest.approx(folds.metrics["accuracy"])
    assert min(folds.metrics[name] for name in ("accuracy", "g_mean", "macro_f1")) > 0.85
    # Copies are made in every training fold, and none is tested.
    assert all(fold["resampled_rows"] and fold["rows"] == 50 for fold in folds.metrics["folds"])


@pytest.mark.slow
def test_oversample(both_ways, loans, loans_file):
    balanced = rulesift.oversample(loans, "state", method="ros")
    both_ways(balanced, "oversample", loans_file, "--label", "state", "--method", "ros")
    assert balanced.where("state = 'late'").count() == (loans["state"] == "paid").sum()


def test_compare_samplers(both_ways, loans, loans_file):
    options = {"ignore": "loan_id", "repeats": 2, "folds": 2, "neighbors": 4, "percent": 200}
    compared = rulesift.compare_samplers(loans, "state", **options)
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    printed = both_ways(compared, "compare-samplers", loans_file, "--label", "state", *flags)
    assert [row.method for row in compared.collect()] == ["original", "ros", "rbos", "threshold"]
    assert compared.metrics["advice"][:20] in printed and compared.metrics["advice"] in compared.report()
    assert all(f"{row.g_mean_nested:.2%}" in printed for row in compared.collect())


def test_a_missing_label_and_a_misspelt_option_are_named(rulesift_cli, loans, loans_file, tmp_path):
    code, _, errors = rulesift_cli("train", loans_file, "--out", tmp_path / "out")
    assert (code, "--label is missing" in errors) == (2, True)
    with pytest.raises(rulesift.InputError, match="Did you mean neighbors"):
        rulesift.oversample(loans, "state", neighbours=3)
