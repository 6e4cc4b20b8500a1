"""A stored model gives `predict`'s answers in the calling process, and as SQL."""

import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest

import rulesift
from rulesift.serving import Classifier

ODD, TABLE = 'it\'s "a" `name`', "new_rows"


def table_of(seed, n_classes):
    chance, n = np.random.default_rng(seed), 900
    kinds = ["O'Brien", "a\\b", "${spark.app.name}", "Fibre Optic", "'); drop table x; --", "7"]
    kind, size, code = chance.integers(6, size=n), chance.normal(size=n), chance.integers(4, size=n)
    score = (kind % 3) + (size > 0.3) + (code == 1) + (chance.random(n) < 0.1)
    rows = pd.DataFrame(
        {"row": range(n), ODD: np.array(kinds, object)[kind], "size (cm)": size, "select": code}
    )
    rows = rows.mask((chance.random(rows.shape) < 0.06) & (rows.columns != "row"))
    return rows.assign(
        label=np.array(["no", "yes, sir", "may'be"])[
            np.minimum(score, n_classes - 1) if n_classes > 2 else (score > 1) * 1
        ]
    )


@pytest.fixture(scope="module", params=[("refined", 2), ("refined", 3), ("paper", 3)], ids=str)
def case(spark, request, tmp_path_factory):
    preset, n_classes = request.param
    options = {"min_cosine": 0.2, "min_support": 0.01} if preset == "paper" else {"top_rules": 2}
    model = rulesift.train(table_of(0, n_classes), "label", preset=preset, ignore="row", **options)
    folder, new = tmp_path_factory.mktemp("model"), table_of(1, n_classes).drop(columns="label")
    new.loc[:8, ODD] = ["unseen", " fibre  optic ", "?", "", "7.0"] + ["FIBRE OPTIC"] * 4
    model.save(folder / "model")
    new.to_parquet(folder / "new.parquet")
    assert len(model.vote.rules) > 3
    return folder, new, rulesift.predict(model, new).toPandas().sort_values("row", ignore_index=True)


def assert_same(found, expected):
    shares = [name for name in expected if name.startswith("probability_")]
    assert list(found.prediction) == list(expected.prediction)
    np.testing.assert_allclose(found[shares].astype(float), expected[shares], atol=1e-12)


def test_a_look_up_and_a_file_read_by_arrow_equal_predict(case):
    folder, new, expected = case
    classifier = Classifier.load(folder / "model")
    dicts = [{name: cell for name, cell in row.items() if pd.notna(cell)} for row in new.to_dict("records")]
    from_file = rulesift.predict(folder / "model", folder / "new.parquet").toPandas().sort_values("row")
    assert list(from_file.columns) == list(expected.columns)
    for found in (classifier.predict(new), classifier.predict(dicts), from_file):
        assert_same(found, expected)
        assert list(map(list, found.rule_ids)) == list(map(list, expected.rule_ids))


def test_the_signed_parts_add_up_to_the_score(spark, case):
    folder, _, expected = case
    classes = {
        row.rule_id: row["class"]
        for row in rulesift.class_rules(spark, rulesift.load_classifier(folder / "model")).collect()
    }
    for row in expected.itertuples():
        assert sum(each["part"] for each in row.reasons) == pytest.approx(row.score)
        assert all(
            (each["part"] > 0) == (classes[each["rule_id"]] == row.prediction) for each in row.reasons[1:]
        )


@pytest.mark.parametrize("dialect", ["spark", "duckdb", "sqlite"])
def test_the_sql_equals_predict(spark, rulesift_cli, case, dialect):
    folder, new, expected = case
    code, query, _ = rulesift_cli("sql", folder / "model", "--table", TABLE, "--dialect", dialect)
    if dialect == "spark":
        spark.read.parquet(str(folder / "new.parquet")).createOrReplaceTempView(TABLE)
        found = spark.sql(query).toPandas()
    elif dialect == "duckdb":
        found = duckdb.connect().register(TABLE, new).sql(query).df()
    else:
        new.to_sql(TABLE, connection := sqlite3.connect(":memory:"))
        found = pd.read_sql(query, connection)
    assert code == 0
    assert_same(found.sort_values("row"), expected)
