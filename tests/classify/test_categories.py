"""Categories that are missing, spelt otherwise, or unseen."""

import json

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

import rulesift
from rulesift.classify.bins import BinnedFeature
from rulesift.classify.model_file import model_from_json, model_to_json
from rulesift.classify.rules import MISSING, UNSEEN
from rulesift.ml import IACDClassifier
from rulesift.serving import Classifier

STATES = {"own home": "paid", "rent": "late", "?": "lost"}


@pytest.fixture(scope="module")
def loans(spark):
    return spark.createDataFrame(list(STATES.items()) * 10, "home string, state string").coalesce(1)


@pytest.fixture(scope="module")
def model(loans):
    return rulesift.train(loans, "state")


def codes_of(feature, *cells):
    return feature.encode(pa.chunked_array([cells], pa.string())).tolist()


def test_a_question_mark_is_a_missing_value(spark, model):
    assert model.features[0].categories == ("own home", "rent")
    assert rulesift.predict(model, spark.sql("select string(null) as home")).first().prediction == "lost"


@pytest.mark.parametrize(
    ("categories", "code"), [(["own home", "rent"], UNSEEN), (["own home", "rent", "?"], 3)]
)
def test_a_model_stored_without_missing_text_reads_a_question_mark_as_it_was_trained_to(
    model, categories, code
):
    stored = json.loads(model_to_json(model)) | {"bins": [{"column": "home", "categories": categories}]}
    [feature] = model_from_json(json.dumps(stored), "model.json").features
    assert codes_of(feature, "?", None) == [code, MISSING]


def test_another_case_or_spacing_matches_only_where_it_is_unambiguous():
    feature = BinnedFeature("code", categories=("Ab", "aB", "new york"))
    assert codes_of(feature, "aB", "AB", "NEW  York", "NewYork", "newark") == [2, UNSEEN, 3, 3, UNSEEN]


def test_a_column_in_upper_case_is_predicted_alike(loans, model):
    rows = rulesift.predict(model, loans.withColumn("home", F.upper("home"))).collect()
    assert {(row.home, row.prediction) for row in rows} == {(home.upper(), STATES[home]) for home in STATES}


def test_a_wholly_unseen_column_stops_the_prediction(loans, model):
    coded = loans.withColumn("home", F.expr("if(home = 'rent', 'R', 'O')"))
    with pytest.raises(rulesift.InputError, match=r"'home', 30 of 30 .* 'O', 'R'.* knows 'own home', 'rent'"):
        rulesift.predict(model, coded)
    assert rulesift.predict(model, coded, allow_unseen=True).where("by_default").count() == 30


def test_a_wholly_unseen_column_stops_a_pipeline_stage(loans):
    stage, coded = IACDClassifier(labelCol="state").fit(loans), loans.withColumn("home", F.lit("boat"))
    with pytest.raises(rulesift.InputError, match="'home', 30 of 30 cells"):
        stage.transform(coded)
    assert stage.transform(coded, {stage.allowUnseen: True}).count() == 30


def test_a_renamed_category_stops_the_prediction_wherever_its_rows_lie(spark, model, tmp_path):
    def homes(n_renamed):
        return spark.range(0, 3000, 1, 1).selectExpr(
            f"if(id < {3000 - n_renamed}, 'own home', 'let') as home"
        )

    assert rulesift.predict(model, homes(30)).count() == 3000
    with pytest.raises(rulesift.InputError, match=r"300 of 3,000 cells .* such as 'let'"):
        rulesift.predict(model, homes(300))
    with pytest.raises(rulesift.InputError, match=r"300 of 3,000 cells .* such as 'let'"):
        Classifier(model).predict(homes(300).toPandas())


def test_far_more_missing_cells_than_in_training_stop_the_prediction(spark, model):
    def homes(n_missing):
        return spark.range(0, 100, 1, 1).selectExpr(f"if(id < {n_missing}, null, 'rent') as home")

    assert rulesift.predict(model, homes(45)).count() == 100
    with pytest.raises(rulesift.InputError, match=r"95 of 100 cells are missing, where training had 33.3%"):
        rulesift.predict(model, homes(95))


def test_one_row_may_hold_a_new_category(spark, model, caplog):
    assert rulesift.predict(model, spark.sql("select 'boat' as home")).first().by_default
    assert "such as 'boat'" in caplog.text
