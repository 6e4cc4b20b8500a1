"""The drop-in against MLlib itself."""

import datetime
import gzip
import itertools
from decimal import Decimal

import pytest
from pyspark.ml import Pipeline, PipelineModel, fpm
from pyspark.sql import functions as F

from rulesift import InputError
from rulesift.ml import FPGrowth, FPGrowthModel


@pytest.fixture(autouse=True)
def _classic_spark(spark):
    if "connect" in type(spark).__module__:
        pytest.skip("Spark Connect saves only MLlib's own stages, and has no MLlib before Spark 4")


def rows_of(frame):
    """Arrays in any order, and doubles to 12 places."""

    def plain(value):
        return (
            sorted(value)
            if isinstance(value, list)
            else round(value, 12)
            if isinstance(value, float)
            else value
        )

    return sorted(([plain(value) for value in row] for row in frame.collect()), key=repr)


def assert_same(ours, theirs, baskets):
    for name, mine, other in [
        ("itemsets", ours.freqItemsets, theirs.freqItemsets),
        ("rules", ours.associationRules, theirs.associationRules),
        ("predictions", ours.transform(baskets), theirs.transform(baskets)),
    ]:
        assert mine.dtypes == other.dtypes, name
        assert rows_of(mine) == rows_of(other) != [], name


def frame_of(spark, baskets, kind):
    return spark.createDataFrame(list(enumerate(baskets)), f"id long, items array<{kind}>")


@pytest.fixture(scope="module")
def logs(shared):
    groceries = [line.split(",") for line in (shared / "data/logs/groceries.csv").read_text().splitlines()]
    with gzip.open(shared / "data/fimi/retail.dat.gz", "rt") as lines:
        return {"groceries": groceries, "retail": [line.split() for line in itertools.islice(lines, 4000)]}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["string", "int"])
@pytest.mark.parametrize("name", ["groceries", "retail"])
def test_it_equals_mllib_on_public_logs(spark, logs, name, kind):
    codes = {}
    baskets = [
        [item if kind == "string" else codes.setdefault(item, len(codes)) for item in b] for b in logs[name]
    ]
    frame = frame_of(spark, [*baskets, [], [], None], kind)
    options = {"minSupport": 0.004, "minConfidence": 0.3}
    assert_same(FPGrowth(**options).fit(frame), fpm.FPGrowth(**options).fit(frame), frame)


MOMENTS = [datetime.datetime(2024, 1, 1, 0, 0, 0, micros) for micros in (1, 2, 3)]


@pytest.mark.parametrize(
    ("kind", "a", "b", "c"),
    [
        ("double", 0.1 + 0.2, 0.3, 1e300),
        ("struct<at:timestamp,price:decimal(9,2)>", *((moment, Decimal("1.50")) for moment in MOMENTS)),
    ],
)
def test_items_of_other_types_come_back_unchanged(spark, kind, a, b, c):
    frame = frame_of(spark, [[a, b], [a, b, c], [a], [b, c]], kind)
    model = FPGrowth(minSupport=0.5, minConfidence=1).fit(frame)
    assert model.freqItemsets.schema["items"].dataType == frame.schema["items"].dataType
    found = {frozenset(row["items"]): row.freq for row in model.freqItemsets.collect()}
    assert found == {frozenset(k): n for k, n in [([a], 3), ([b], 3), ([c], 2), ([a, b], 2), ([b, c], 2)]}
    assert model.transform(frame_of(spark, [[c]], kind)).first().prediction == [b]


def test_the_parameters_and_defaults_are_those_of_mllib():
    def defaults(estimator):
        return {p.name: estimator.hasDefault(p) and estimator.getOrDefault(p) for p in estimator.params}

    assert defaults(FPGrowth()) == {**defaults(fpm.FPGrowth()), "maxLength": 0}


def test_where_mllib_fails_or_is_wrong(spark):
    frame = frame_of(spark, [["a", "a", None, "b"]] * 7 + [[" a"]] * 18, "string")
    found = rows_of(FPGrowth(minSupport=0.28).fit(frame).freqItemsets)
    assert found == [[[" a"], 18], [["a", "b"], 7], [["a"], 7], [["b"], 7]]


@pytest.mark.slow
def test_a_pipeline_is_saved_and_loaded_and_so_is_a_model_that_mllib_saved(spark, tmp_path):
    frame = frame_of(spark, [[1, 2, 5], [1, 2, 3, 5], [1, 2], [3], []], "bigint").withColumnRenamed(
        "items", "cart"
    )
    options = {"itemsCol": "cart", "minSupport": 0.3, "minConfidence": 0.9, "predictionCol": "next"}
    theirs = fpm.FPGrowth(**options).setMinConfidence(0.6).fit(frame)
    Pipeline(stages=[FPGrowth(**options)]).save(str(tmp_path / "estimator"))
    Pipeline.load(str(tmp_path / "estimator")).fit(frame).save(str(tmp_path / "fitted"))
    ours = PipelineModel.load(str(tmp_path / "fitted")).stages[0]
    assert_same(ours.setMinConfidence(0.6), theirs, frame)

    theirs.save(str(tmp_path / "theirs"))
    adopted = FPGrowthModel.load(str(tmp_path / "theirs"))
    assert rows_of(adopted.associationRules) == rows_of(theirs.associationRules)
    with pytest.raises(InputError, match="Save it elsewhere"):
        adopted.write().overwrite().save(str(tmp_path / "theirs"))


def test_max_length_limits_the_itemsets(spark):
    model = FPGrowth(maxLength=2).fit(frame_of(spark, [[1, 2, 3, 4]], "int"))
    assert sorted(row[0] for row in model.freqItemsets.select(F.size("items")).collect()) == [1] * 4 + [2] * 6
