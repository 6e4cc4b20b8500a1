"""Thresholds, class weights and each class's figures, with no JVM."""

import json

import numpy as np
import pytest
from sklearn import metrics

from rulesift.classify.class_weights import deciding_as_asked
from rulesift.classify.model_file import model_from_json, model_to_json
from rulesift.classify.settings import DecisionSettings, TrainSettings
from rulesift.classify.training import decide_rows
from rulesift.errors import InputError
from rulesift.evaluation.assessment import assess
from rulesift.evaluation.samplers.significance import MethodScores, Score, advice, differences
from rulesift.evaluation.samplers.trials import at_moved_threshold
from rulesift.evaluation.trainer import Trainer
from rulesift.labelled.rows import CLASS
from rulesift.sampling.settings import SamplerSettings
from twins.iacd import stored_prediction
from twins.labelled import labelled, payments, plants, predicted, trained


def leaning(seed, n_rows=3_000):
    """About one row in ten is `yes`, and no region has a majority of them."""
    chance = np.random.default_rng(seed)
    x, y = chance.random((2, n_rows))
    return labelled({"x": x, "y": y}, np.where(chance.random(n_rows) < 0.4 * x * y, "yes", "no"))


@pytest.mark.parametrize("seed", range(2))
def test_fraud_is_found_by_default_with_few_rules(seed):
    model = trained(*payments(seed))
    rows, layout = payments(seed + 100)
    true, found = rows.table[CLASS].to_numpy(), decide_rows(model, layout, rows.table)[0]
    assert metrics.recall_score(true, found) >= 0.6 and metrics.precision_score(true, found) >= 0.1
    assert len(model.vote.rules) <= 10


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_that_nothing_foretells_is_not_guessed_at(seed):
    chance = np.random.default_rng(seed)
    columns = {f"x{at}": chance.random(3_000) for at in range(4)}
    assert trained(*labelled(columns, chance.random(3_000) < 0.03)).vote.class_weights is None


def test_a_rare_class_keeps_its_rule_beside_large_ones():
    chance = np.random.default_rng(0)
    x, y = chance.random((2, 10_000))
    labels = np.where((y > 0.99) & (chance.random(10_000) < 0.3), "rare", (4 * x).astype(int))
    rows, layout = labelled({"x": x, "y": y}, labels)
    assert (
        np.mean(np.array(predicted(trained(rows, layout), layout, rows.table))[labels == "rare"] == "rare")
        > 0.8
    )


def test_weights_move_the_decision_and_leave_the_probabilities():
    rows, layout = leaning(0)
    model = trained(rows, layout)
    _, probabilities = decide_rows(model, layout, rows.table)
    share = rows.table[CLASS].to_numpy().mean()
    assert probabilities[1].mean() == pytest.approx(share, rel=0.15)
    asked = [
        ({"threshold": 0.2}, 0.2),
        ({"class_weight": {"YES": 9}}, 0.1),
        ({"class_weight": "balanced"}, share),
        ({"class_weight": "none"}, 0.5),
    ]
    for options, threshold in asked:
        for each in (trained(rows, layout, **options), deciding_as_asked(model, DecisionSettings(**options))):
            labels, scores = decide_rows(each, layout, rows.table)
            assert (scores == probabilities).all() and (labels == (scores[1] > threshold)).all()
    assert "above 20%" in str(trained(rows, layout, threshold=0.2))


def test_a_model_is_stored_whole_with_weights_or_without():
    rows, layout = leaning(1, 1_000)
    for options in ({}, {"class_weight": "none"}):
        model = trained(rows, layout, **options)
        stored = json.loads(text := model_to_json(model))
        assert stored["format_version"] == 3 and model_from_json(text, "model.json") == model
        assert predicted(model, layout, rows.table) == [
            stored_prediction(stored, row)[0] for row in rows.table.to_pylist()
        ]


def test_an_oversampled_model_has_the_real_rows_counts_and_probabilities():
    rows, layout = leaning(2)
    model, _, n_added = Trainer(layout, TrainSettings(), SamplerSettings(method="ros")).train(rows)
    assert model.class_counts == rows.class_counts.tolist() and n_added == -np.diff(rows.class_counts)
    assert min(rule.n_both for rule in model.vote.rules) > 5
    labels, scores = decide_rows(model, layout, rows.table)
    true = rows.table[CLASS].to_numpy()
    assert (
        scores[1].mean() == pytest.approx(true.mean(), rel=0.25) and metrics.recall_score(true, labels) > 0.7
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.2}, "for two classes, and there are 3"),
        ({"threshold": 20}, "For 20%, use 0.2"),
        ({"class_weight": "fern=2"}, "'cactus', 'moss', 'oak'"),
        ({"class_weight": "oak=0"}, "a number above 0"),
        ({"class_weight": "oak"}, "as in fraud=20"),
        ({"class_weight": ["balanced", "oak=2"]}, "none, or balanced, or one"),
        ({"class_weight": "balanced", "threshold": 0.1}, "Give one of them"),
        ({"class_weight": "balanced", "preset": "paper"}, "no probabilities"),
    ],
)
def test_weights_that_cannot_apply_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        trained(*plants(50), **options)


@pytest.mark.parametrize("table", [leaning, lambda seed: plants(900, seed)])
def test_each_classes_figures_equal_scikit_learns(table):
    model, (rows, layout) = trained(*table(0), max_rules=30), table(1)
    true, (labels, scores) = rows.table[CLASS].to_numpy(), decide_rows(model, layout, rows.table)
    found = assess(model, {30: model.vote}, layout, rows).metrics(model.classes, rows.class_counts)
    assert found["lengths"][0]["accuracy"] == pytest.approx(metrics.accuracy_score(true, labels))
    for code, figures in enumerate(found["classes"]):
        assert figures["recall"] == pytest.approx(metrics.recall_score(true == code, labels == code))
        assert figures["roc_auc"] == pytest.approx(
            metrics.roc_auc_score(true == code, scores[code]), abs=0.002
        )
        assert figures["average_precision"] == pytest.approx(
            metrics.average_precision_score(true == code, scores[code]), abs=0.002
        )
        precisions, recalls, _ = metrics.precision_recall_curve(true == code, scores[code])
        for point in zip(figures["curve"]["recall"], figures["curve"]["precision"], strict=True):
            assert np.hypot(recalls - point[0], precisions - point[1]).min() < 0.001


def test_the_threshold_moves_until_that_share_of_the_majority_are_false_alarms():
    leads = np.append(np.arange(100.0) - 200, [-50, -60])
    scores, classes = np.column_stack([leads, np.zeros(102)]), np.append(np.ones(100, int), [0, 0])
    assert at_moved_threshold(scores, scores, classes, [0], 0.1).tolist() == [1] * 90 + [0] * 12


@pytest.mark.parametrize(
    ("g_means", "advised"),
    [
        ((0.5, 0.7, 0.701), "--class-weight balanced"),
        ((0.8, 0.7, 0.801), "as they are"),
        ((0.5, 0.6, 0.8), "--oversample ros --percent 200"),
        ((0.0, 0.0, 0.0), "Nothing can be advised"),
        ((0.0, 0.0, 0.021), "a class is never found. For rulesift train, that is --oversample ros"),
    ],
)
def test_a_sampler_is_advised_only_where_it_is_clearly_better(g_means, advised):
    chance, scores = np.random.default_rng(0), {}
    for name, mean in zip(("original", "threshold", "ros"), g_means, strict=True):
        score = Score(mean, 0, 0, 0, None, 200, chance.normal(mean, 0.02, (3, 5)).tolist())
        scores[name] = MethodScores(score, score)
    assert advised in advice(scores, differences(scores))
