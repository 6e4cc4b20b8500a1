import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

from rulesift.ml import IACDClassifier


@pytest.fixture(scope="module")
def table(spark):
    """It rains when it is both damp and cold, which no single condition can say."""
    rows = [
        (damp, cold, "rain" if damp > 4 and cold > 4 else "dry") for damp in range(12) for cold in range(12)
    ]
    return spark.createDataFrame(rows, "damp int, cold int, weather string")


def test_a_pipeline_over_a_vector_saves_and_loads(table, tmp_path):
    stages = [
        VectorAssembler(inputCols=["damp", "cold"], outputCol="features"),
        IACDClassifier(labelCol="weather"),
    ]
    Pipeline(stages=stages).fit(table).save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))
    assert all(row.prediction == row.weather for row in loaded.transform(table).collect())
    assert "damp > 4 " in str(loaded.stages[1].classifier)


def test_a_cross_validator_finds_the_better_setting_and_the_label_does_not_leak(table):
    indexed = StringIndexer(inputCol="weather", outputCol="label").fit(table).transform(table)
    classifier = IACDClassifier(preset="paper")
    grid = ParamGridBuilder().addGrid(classifier.minSupport, [0.9, 0.05]).build()
    evaluator = MulticlassClassificationEvaluator(metricName="accuracy")
    tuned = CrossValidator(
        estimator=classifier, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2, seed=1
    ).fit(indexed)
    assert tuned.avgMetrics[0] < 0.9 < tuned.avgMetrics[1]
    assert [feature.name for feature in tuned.bestModel.classifier.features] == ["damp", "cold"]
