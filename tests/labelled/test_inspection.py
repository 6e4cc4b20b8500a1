"""Columns that are not what their types say."""

import numpy as np
import pandas as pd
import pytest

import rulesift


def test_numbers_that_spark_read_as_text_are_numbers(spark, tmp_path):
    charges = np.random.default_rng(0).uniform(20, 8000, 200).round(2)
    rows = pd.DataFrame({"charges": charges.astype(str), "zip": np.arange(200) % 12, "left": charges < 3000})
    rows.loc[:2, "charges"] = " "
    rows.to_csv(tmp_path / "customers.csv", index=False)
    frame = spark.read.csv(str(tmp_path / "customers.csv"), header=True, inferSchema=True)
    frame = frame.withColumn("zip", frame["zip"].cast("string"))
    model = rulesift.train(frame, "left")
    assert dict(frame.dtypes)["charges"] == "string"
    assert [feature.is_number for feature in model.features] == [True, False]
    assert rulesift.predict(model, frame).where("prediction != left").count() <= 3


def test_columns_of_codes_are_named_in_one_message(spark, tmp_path):
    codes = [*map(str, range(400, 440)), "V57"]
    pd.DataFrame({"diag_1": codes, "diag_2": codes[::-1], "again": np.arange(41) % 2}).to_csv(
        tmp_path / "a.csv", index=False
    )
    with pytest.raises(rulesift.InputError, match="--as-text 'diag_1' --as-text 'diag_2'"):
        rulesift.train(tmp_path / "a.csv", "again")


@pytest.mark.slow
def test_a_sampler_neither_measures_nor_invents_ids(spark):
    chance = np.random.default_rng(0)
    rows = pd.DataFrame({"age": chance.uniform(20, 90, 400), "again": np.arange(400) < 60})
    rows = rows.assign(
        encounter_id=chance.permutation(400) * 7,
        patient_nbr=chance.integers(500, size=400) * 1000,
        ward_code=chance.choice([10, 20, 90], 400),
    )
    made = rulesift.oversample(rows, "again", method="smote").toPandas()
    by_hand = rulesift.oversample(
        rows, "again", method="smote", ignore=["encounter_id", "patient_nbr"]
    ).toPandas()
    assert sorted(made.age) == sorted(by_hand.age)
    assert made.age.nunique() > 600
    assert all(set(made[name]) == set(rows[name]) for name in ("encounter_id", "patient_nbr", "ward_code"))
