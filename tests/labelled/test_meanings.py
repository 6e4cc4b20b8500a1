"""The classifier and the samplers agree on what a label and a category are."""

import pytest

import rulesift

LABELS = ["late"] * 5 + [" late "] + ["paid"] * 14 + ["", " ", "?", None]


@pytest.fixture(scope="module")
def loans(spark):
    return spark.createDataFrame(list(enumerate(LABELS)), "debt int, state string").coalesce(1)


def test_a_blank_label_is_no_class_to_the_classifier(loans):
    model = rulesift.train(loans, "state", preset="paper")
    assert (model.classes, model.class_counts, model.n_unlabelled) == (("late", "paid"), [6, 14], 4)


def test_a_blank_label_is_no_class_to_a_sampler_and_its_row_stays(loans):
    rows = rulesift.oversample(loans, "state", method="ros").collect()
    assert [row.state for row in sorted(rows) if not row.is_generated] == LABELS
    assert [row.state.strip() for row in rows if row.is_generated] == ["late"] * 8


@pytest.mark.parametrize("function", [rulesift.train, rulesift.oversample])
def test_there_is_one_limit_on_classes(spark, function):
    with pytest.raises(rulesift.LimitError, match="over 1,000 classes"):
        function(spark.range(0, 3003, 1, 1).selectExpr("id", "id % 1001 as c"), "c")


def test_a_sampler_takes_hundreds_of_classes(spark):
    table = spark.range(0, 750, 1, 1).selectExpr("id", "id % 300 as c")
    assert rulesift.oversample(table, "c", method="ros").count() == 900


def test_missing_and_padded_categories_are_at_no_distance(spark):
    colours = ["?", None, "", "red", " red ", "blue"]
    table = spark.createDataFrame(list(enumerate(colours)), "key int, colour string").coalesce(1)
    pairs = rulesift.nearest_neighbours(table, "key", neighbors=2).where("distance = 0 and key < neighbour")
    assert sorted((row.key, row.neighbour) for row in pairs.collect()) == [(0, 1), (0, 2), (1, 2), (3, 4)]
