import math

import pytest
from pyspark.ml import Pipeline
from pyspark.ml.classification import NaiveBayes
from pyspark.ml.linalg import Vectors

from rulesift.ml import IACDClassifier, OversampledEstimator, Oversampler


@pytest.fixture(scope="module")
def training(spark):
    rows = [(Vectors.dense([at, 2 * at]), float(at < 8), f"row {at}") for at in range(40)]
    return spark.createDataFrame(rows, ["features", "label", "name"]).coalesce(1)


def test_a_saved_sampler_interpolates_vectors(training, tmp_path):
    Oversampler(method="smote", percent=150, inputCols=["features"]).save(str(tmp_path / "sampler"))
    result = Oversampler.load(str(tmp_path / "sampler")).transform(training)
    assert result.dtypes == [*training.dtypes, ("is_generated", "boolean")]
    made = [row.features for row in result.where("is_generated").collect()]
    assert len(made) == 12
    assert all(0 < x < 7 and x % 1 and y == pytest.approx(2 * x) for x, y in made)


def test_in_a_pipeline_only_the_training_rows_are_resampled(training):
    sampler = Oversampler(method="ros")
    pipeline = Pipeline(stages=[OversampledEstimator(sampler=sampler, estimator=NaiveBayes(smoothing=0))])
    model = pipeline.fit(training, {sampler.percent: 100})
    assert math.exp(model.stages[0].pi[1]) == pytest.approx(16 / 48)
    assert model.transform(training).count() == 40


def test_a_saved_pipeline_around_the_classifier_gives_the_real_rows_probabilities(spark, tmp_path):
    rows = spark.range(400).selectExpr("id % 4 as plan", "double(id % 25 < 2 + 3 * (id % 4)) as label")
    stage = OversampledEstimator(sampler=Oversampler(method="ros"), estimator=IACDClassifier(maxRules=5))
    Pipeline(stages=[stage]).save(str(tmp_path / "pipeline"))
    loaded = Pipeline.load(str(tmp_path / "pipeline"))
    assert loaded.getStages()[0].estimator.getOrDefault("maxRules") == 5
    predictions = loaded.fit(rows).transform(rows).collect()
    assert sum(row.probability[1] for row in predictions) / 400 == pytest.approx(0.26, abs=0.03)
