import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import rulesift
from rulesift.classify.model_file import model_to_json
from rulesift.engine import sizing
from twins.iacd import stored_prediction


@pytest.fixture(scope="module")
def loans():
    chance = np.random.default_rng(0)
    debt, home = chance.random(400).round(3), chance.choice(["<b>rent", "own", "=family"], 400)
    late = (debt + chance.normal(0, 0.05, 400) > 0.6) & (home != "own")
    return pd.DataFrame(
        {"loan_id": np.arange(400), "debt.ratio": debt, "home": home, "state": np.where(late, "late", "paid")}
    )


@pytest.fixture(scope="module")
def frame(spark, loans):
    return spark.createDataFrame(loans)


@pytest.fixture(scope="module")
def model(frame):
    return rulesift.train(frame, "state")


def test_a_table_in_many_blocks_gives_the_same_model(frame, model, monkeypatch):
    monkeypatch.setattr(sizing, "ONE_PROCESS_CELLS", 500)
    assert model_to_json(rulesift.train(frame.repartition(5), "state")) == model_to_json(model)


def test_predictions_keep_the_columns_and_name_their_rules(spark, frame, model):
    odd = spark.createDataFrame([(-1, None, "boat", None), (-2, 0.9, None, "late")], frame.schema)
    predicted = rulesift.predict(model, frame.union(odd))
    assert predicted.columns == [
        *frame.columns,
        "prediction",
        "score",
        "rule_ids",
        "by_default",
        "probability_late",
        "probability_paid",
        "reasons",
    ]
    stored, rows = json.loads(model_to_json(model)), predicted.collect()
    assert len(rows) == 402
    for row in rows:
        assert (row.prediction, row.rule_ids) == stored_prediction(stored, row)
        assert row.by_default == (not row.rule_ids)


def test_an_empty_frame_gets_no_predictions(frame, model):
    assert rulesift.predict(model, frame.limit(0)).collect() == []


def test_a_missing_column_is_named(frame, model):
    with pytest.raises(rulesift.InputError, match="'home', which the table lacks"):
        rulesift.predict(model, frame.drop("home"))


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("boolean", (False, True)),
        ("int", (10, 9)),
        ("decimal(3,1)", (Decimal("0.5"), Decimal("10.0"))),
        ("date", (datetime.date(2024, 1, 1), datetime.date(2024, 2, 1))),
    ],
)
def test_a_prediction_has_the_labels_type(spark, kind, values):
    table = spark.createDataFrame([(at % 2, values[at % 2]) for at in range(20)], f"x int, y {kind}")
    predicted = rulesift.predict(rulesift.train(table, "y", preset="paper"), table)
    assert predicted.schema["prediction"].dataType == table.schema["y"].dataType
    assert all(row.prediction == row.y for row in predicted.collect())


def test_one_class_and_a_label_of_identifiers_are_refused(frame):
    with pytest.raises(rulesift.InputError, match="only one class, 'paid'"):
        rulesift.train(frame.where("state = 'paid'"), "state")
    with pytest.raises(rulesift.InputError, match="measurement or an identifier"):
        rulesift.train(frame, "loan_id")


def test_unlabelled_rows_are_counted_and_a_tiny_class_is_named(frame, caplog):
    state = F.expr("CASE WHEN loan_id < 7 THEN NULL WHEN loan_id < 9 THEN 'lost' ELSE state END")
    folds = rulesift.cross_validate(frame.withColumn("state", state), "state", folds=4).collect()
    assert sum(fold.rows for fold in folds) == 393
    assert "no label: 7" in caplog.text and "'lost'" in caplog.text


@pytest.mark.slow
def test_a_large_table_gets_the_same_folds_and_is_resampled_inside_them(frame, monkeypatch):
    in_memory = rulesift.cross_validate(frame, "state", folds=2, oversample="ros").collect()
    monkeypatch.setattr(sizing, "ONE_PROCESS_CELLS", 500)
    folds = rulesift.cross_validate(frame, "state", folds=2, oversample="ros").collect()
    assert [fold.rows for fold in folds] == [200, 200]
    assert [fold.resampled_rows for fold in folds] == [fold.resampled_rows for fold in in_memory] != [0, 0]
    assert min(fold.accuracy for fold in folds) > 0.9
