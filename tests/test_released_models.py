"""Models that a release stored open whole, and predict what they did then."""

import csv
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import pandas as pd
import pytest

import rulesift
from rulesift.ml import FPGrowthModel, IACDModel

ORDERS = Path(__file__).resolve().parents[1] / "examples/orders.csv"


@pytest.fixture(scope="module")
def released(shared):
    return shared / "released/54edfc3"


@pytest.fixture(scope="module")
def horses(shared):
    return shared / "data/uci/horse.csv"


def assert_as_stored(predicted, released):
    stored = pd.read_csv(released / "predictions.csv")
    classes, scores = zip(*sorted(predicted.select("prediction", "score").collect()), strict=True)
    assert list(classes) == stored["prediction"].tolist()
    assert list(scores) == pytest.approx(stored["score"].tolist(), abs=1e-9)


def test_a_trained_classifier(spark, released, horses):
    model = rulesift.open(released / "train")
    assert len(model.rules) == model.record["rules"] == 74
    assert model.report() == (released / "train/report.html").read_text(encoding="utf-8")
    assert_as_stored(rulesift.predict(model, horses), released)


def test_a_saved_classifier_stage(spark, released, horses):
    stage = IACDModel.load(str(released / "iacd-model"))
    assert_as_stored(stage.transform(rulesift.read_table(spark, horses)), released)


def test_a_saved_fpgrowth_stage(spark, released):
    """No predictions were stored with it, so they are worked out from its log and its thresholds."""
    baskets = defaultdict(set)
    for line in csv.DictReader(ORDERS.read_text(encoding="utf-8").splitlines()):
        baskets[line["order_id"]].add(line["product"])
    model = FPGrowthModel.load(str(released / "fpgrowth-model"))
    assert (model.getMinSupport(), model.getMinConfidence(), len(baskets)) == (0.02, 0.5, 2400)
    counts = Counter(
        frozenset(items)
        for basket in baskets.values()
        for size in range(1, 6)
        for items in combinations(basket, size)
    )
    frequent = {items: count for items, count in counts.items() if count >= 48}
    assert {frozenset(row["items"]): row.freq for row in model.freqItemsets.collect()} == frequent

    rules = [
        (items - {item}, item)
        for items, count in frequent.items()
        for item in items
        if len(items) > 1 and 2 * count >= frequent[items - {item}]
    ]
    asked = spark.createDataFrame([(sorted(basket),) for basket in list(baskets.values())[:300]], ["items"])
    rows = model.transform(asked).collect()
    assert any(row.prediction for row in rows)
    for basket, prediction in rows:
        assert set(prediction) == {item for given, item in rules if given <= set(basket)} - set(basket)
