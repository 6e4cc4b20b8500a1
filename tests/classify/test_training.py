"""The trainer on rows in memory, with no JVM."""

import json
from contextlib import nullcontext
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from rulesift.classify import samples
from rulesift.classify.blocks import merge_blocks
from rulesift.classify.cuts import mdl_cuts, round_between, roundest_between
from rulesift.classify.model_file import model_from_json, model_to_json
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.settings import TrainSettings
from rulesift.classify.training import fit
from rulesift.engine.parts import Parts
from rulesift.errors import InputError
from rulesift.evaluation.assessment import overall_figures
from rulesift.evaluation.cross_validation import run_fold_in_memory
from rulesift.evaluation.trainer import Trainer
from rulesift.labelled.rows import CLASS
from twins.iacd import mdl_boundaries, paper_predictions, paper_rules, stored_prediction
from twins.labelled import labelled, plants, predicted, trained


def accuracy(rows, layout, **options):
    trainer = Trainer(layout, TrainSettings(**options))
    results = [run_fold_in_memory(trainer, rows, 5, 1, fold) for fold in range(1, 6)]
    return overall_figures(sum(result.assessment.confusion for result in results))["accuracy"]


CELLS = st.tuples(*[st.sampled_from(["a", "b", "c", None])] * 4)
SHARES = st.sampled_from(["0", "0.05", "0.25", "0.5", "0.7", "0.8"])


@given(
    st.lists(st.tuples(CELLS, st.sampled_from("xyz")), min_size=4, max_size=40),
    st.tuples(SHARES, SHARES, SHARES),
    st.integers(1, 4),
    st.integers(1, 4),
    st.lists(st.tuples(*[st.sampled_from(["a", "b", "unseen", None])] * 4), max_size=10),
)
@settings(max_examples=150)
def test_the_paper_preset_equals_brute_force(table, floors, max_length, top_rules, new_rows):
    cells, labels = map(list, zip(*table, strict=True))

    def columns(rows):
        return {str(at): pa.array([row[at] for row in rows], pa.string()) for at in range(4)}

    rows, layout = labelled(columns(cells), labels)
    options = dict(zip(("min_support", "min_confidence", "min_cosine"), map(float, floors), strict=True))
    model = trained(rows, layout, preset="paper", max_length=max_length, top_rules=top_rules, **options)
    expected = paper_rules(cells, labels, *map(Fraction, floors), max_length)
    found = [
        (
            tuple((int(c["column"]), *c["one_of"]) for c in rule["conditions"]),
            *(rule[key] for key in ("class", "n_antecedent", "n_both")),
            pytest.approx(rule["strength"]),
        )
        for rule in json.loads(model_to_json(model))["rules"]
    ]
    assert found == expected
    asked = cells + new_rows
    assert predicted(model, layout, pa.table(columns(asked))) == paper_predictions(
        expected, cells, labels, asked, top_rules
    )


@pytest.mark.parametrize("seed", range(10))
def test_mdl_cuts_equal_brute_force(seed):
    chance = np.random.default_rng(seed)
    values = chance.integers(0, 30, 150)
    labels = np.where(chance.random(150) < 0.08 * seed, chance.integers(0, 3, 150), values // 7 % 3)
    distinct, places = np.unique(values, return_inverse=True)
    histogram = np.zeros((len(distinct), 3))
    np.add.at(histogram, (places, labels), 1)
    assert distinct[mdl_cuts(histogram)].tolist() == mdl_boundaries(list(zip(values, labels, strict=True)))


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2, unique=True).map(sorted))
def test_a_cut_separates_its_two_values(pair):
    assert pair[0] <= round_between(*pair) < pair[1]
    assert pair[0] <= roundest_between(*pair) < pair[1]


@pytest.mark.parametrize(
    ("low", "high", "cut"),
    [(15, 16, 15), (0, 1, 0), (1.9, 3, 2.5), (93, 140, 100), (-3, 4, 0), (0.24, 0.25, 0.24)],
)
def test_a_cut_is_as_round_as_its_gap_allows(low, high, cut):
    assert roundest_between(float(low), float(high)) == cut


def test_a_round_border_is_found_as_it_was_drawn():
    chance = np.random.default_rng(0)
    spent, trips = chance.lognormal(5, 1, 4_000).round(2), chance.integers(40, size=4_000) + 0.0
    labels = np.where(chance.random(4_000) < np.where((spent > 200) & (trips > 15), 0.9, 0.1), "yes", "no")
    model = trained(*labelled({"spent": spent, "trips": trips, "noise": chance.random(4_000)}, labels))
    assert [model.rule_text(rule) for rule in model.vote.rules] == ["spent > 200 AND trips > 15 -> yes"]


@pytest.mark.parametrize("seed", range(4))
def test_no_rule_rests_on_a_handful_unless_its_class_does(seed):
    chance = np.random.default_rng(seed)
    values = chance.normal(size=(6, 300))
    labels = np.where(values[0] > np.sort(values[0])[-6], "few", values[1] + 2 * chance.normal(size=300) > 0)
    model = trained(*labelled({f"x{at}": column for at, column in enumerate(values)}, labels), max_rules=80)
    of_few = [rule.n_both for rule in model.vote.rules if model.classes[rule.label] == "few"]
    assert of_few and min(of_few) >= 3
    assert min(rule.n_both for rule in model.vote.rules if model.classes[rule.label] != "few") > 5


def test_each_length_of_the_chart_is_what_max_rules_gives():
    rows, layout = plants(400)
    model, by_length = fit(rows, layout, TrainSettings())
    assert len(model.vote.rules) <= 5
    for length in (1, 3, 12):
        asked = trained(rows, layout, max_rules=length).vote
        assert 0 < len(asked.rules) <= length and asked.head_starts == by_length[length].head_starts
        assert [rule.conditions for rule in asked.rules] == [
            rule.conditions for rule in by_length[length].rules
        ]


@pytest.mark.parametrize("options", [{}, {"preset": "paper", "min_cosine": 0.5}])
def test_a_pattern_is_learnt_and_shuffled_labels_score_at_chance(options):
    rows, layout = plants(600)
    assert accuracy(rows, layout, **options) > 0.93
    shuffled = np.random.default_rng(1).permutation(np.arange(600) % 3)
    rows = RawRows.held(rows.table.set_column(3, CLASS, pa.array(shuffled)), 3)
    # Three standard errors.
    assert accuracy(rows, layout, **options) == pytest.approx(1 / 3, abs=0.06)


class InBlocks(RawRows):
    """The same rows, cut as a cluster would cut them."""

    def binned(self, encode):
        whole = self.tables.total(encode, merge_blocks)
        return nullcontext(Parts.held([whole.take(np.arange(at, len(whole.labels), 3)) for at in range(3)]))


@pytest.mark.parametrize("sample_rows", [300, 50_000])
@pytest.mark.parametrize("preset", ["refined", "paper"])
def test_row_order_and_blocks_do_not_change_the_model(preset, sample_rows, monkeypatch):
    monkeypatch.setattr(samples, "MAX_SAMPLE_ROWS", sample_rows)
    rows, layout = plants(900)
    parts = np.array_split(np.random.default_rng(2).permutation(900), 4)
    blocks = InBlocks(Parts.held([rows.table.take(part) for part in parts]), rows.class_counts)
    one, many = (trained(form, layout, preset=preset) for form in (rows, blocks))
    assert one.vote.rules and model_to_json(one) == model_to_json(many)


def test_the_file_alone_gives_the_predictions_and_the_counts():
    rows, layout = plants(500)
    model = trained(rows, layout)
    text = model_to_json(model)
    stored, cells = json.loads(text), rows.table.to_pylist()
    loaded = model_from_json(text, "model.json")
    assert loaded == model
    assert predicted(loaded, layout, rows.table) == [stored_prediction(stored, row)[0] for row in cells]
    sand = next(rule for rule in stored["rules"] if rule["rule"] == "soil = sand -> cactus")
    on_sand = [layout.classes[row[CLASS]] for row in cells if row["soil"] == "sand"]
    assert (sand["n_antecedent"], sand["n_both"]) == (len(on_sand), on_sand.count("cactus"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 4}, "newer than rulesift"),
        ({"format": "other"}, "no rulesift model"),
        ({"label_type": "int); drop"}, "label_type is unknown"),
        ({"bins": []}, "damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(change, message):
    stored = json.loads(model_to_json(trained(*plants(100), preset="paper")))
    with pytest.raises(InputError, match=message):
        model_from_json(json.dumps(stored | change), "model.json")


def test_a_wide_table_stays_within_the_rule_budget():
    chance = np.random.default_rng(3)
    values = chance.normal(size=(40, 300))
    rows, layout = labelled({f"x{at}": column for at, column in enumerate(values)}, values.sum(axis=0) > 0)
    assert 0 < len(trained(rows, layout, max_rules=12).vote.rules) <= 12


def test_an_identifier_is_left_out_unless_it_is_kept():
    labels = np.arange(60) // 30
    rows, layout = labelled({"patient_id": np.arange(60.0), "dose": labels + 0.0}, labels)
    assert list(trained(rows, layout).left_out) == ["patient_id"]
    assert not trained(rows, layout, keep="patient_id").left_out


def test_the_figures_equal_scikit_learns():
    true, predicted = np.random.default_rng(5).integers(0, 4, (2, 200))
    assert overall_figures(metrics.confusion_matrix(true, predicted)) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(true, predicted),
            "g_mean": metrics.recall_score(true, predicted, average=None).prod() ** 0.25,
            "macro_f1": metrics.f1_score(true, predicted, average="macro"),
        }
    )
