"""The default classifier's training kernels against their slow twin, with no JVM."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.refined import growth, weighing
from rulesift.classify.refined.growth import Boldness, scratch_for
from rulesift.classify.refined.teacher import TargetRows, start_boosting
from rulesift.classify.rules import ClassRule, Condition, best_matches, blank_rules, find_matches, pack
from twins import boosting as twin

# Each column's number of levels, and whether they are ordered.
COLUMNS = [(6, True), (3, False), (13, False), (1, False)]
FEATURES = tuple(
    BinnedFeature("x", cuts=(0.0,) * (n - 1)) if is_ordered else BinnedFeature("x", categories=("c",) * n)
    for n, is_ordered in COLUMNS
)
SEEDS = st.integers(0, 9999)


def random_rows(seed, n_rows, n_classes=3):
    """Soft targets that lean on two columns, with missing cells and uneven weights."""
    chance = np.random.default_rng(seed)
    codes = np.array([chance.integers(0, n + 1, n_rows) for n, _ in COLUMNS], np.uint8)
    targets = chance.dirichlet(np.ones(n_classes), n_rows).T
    targets[0] += 2 * (codes[0] > 3) * (codes[2] % 2)
    return TargetRows(
        codes, np.ascontiguousarray(targets / targets.sum(axis=0)), chance.uniform(0.5, 2, n_rows)
    )


def random_rules(seed, n_rules):
    chance, rules = np.random.default_rng(seed), []
    for _ in range(n_rules):
        columns = chance.choice(3, chance.integers(1, 3), replace=False).tolist()
        accepted = [
            np.flatnonzero(chance.random(COLUMNS[column][0] + 1) < 0.6).tolist() for column in columns
        ]
        conditions = tuple(Condition(*pair) for pair in zip(columns, map(tuple, accepted), strict=True))
        rules.append(ClassRule(conditions, int(chance.integers(3)), float(chance.integers(3)) / 4))
    return rules


def check_growth(seed, n_rows, toll):
    """With nothing drawn at random but the class, each condition is the best, and none is passed up."""
    rows = random_rows(seed, n_rows)
    boosting = start_boosting(rows, FEATURES, np.random.default_rng(seed))
    scores, cells = np.log(boosting.odds).T.tolist(), rows.codes.T.tolist()
    boldness = Boldness(shrinkage=0.6, row_share=1.0, n_columns=4, cut_share=1.0, ridge=2.0, toll=toll)
    grown = blank_rules(6, 3)
    growth.grow_rules(boosting, boldness, scratch_for(boosting), grown)
    for columns, accepts, label, strength in zip(*grown, strict=True):
        residuals = twin.Residuals(rows.targets.T, scores, rows.weights, label, ridge=2.0)
        covered, to_beat = set(range(n_rows)), 0
        for column, accepted in zip(columns, accepts, strict=True):
            best = twin.best_next_score(cells, covered, COLUMNS, residuals)
            if column < 0:
                assert best <= to_beat * (1 + 1e-4) + 1e-12
                break
            codes = set(np.flatnonzero(accepted).tolist())
            allowed = twin.conditions_on(cells, covered, column, *COLUMNS[column], residuals)
            narrowed = covered & twin.matching(cells, [(column, codes)])
            n_charged = min(
                n for other, n in allowed if covered & twin.matching(cells, [(column, other)]) == narrowed
            )
            assert residuals.score(narrowed) - n_charged * residuals.chance == pytest.approx(best, rel=1e-4)
            assert best >= to_beat * (1 - 1e-4)
            covered, to_beat = narrowed, best + toll * residuals.chance
        assert strength == pytest.approx(
            0.6 * min(residuals.step(covered), 4) if columns[0] >= 0 else 0, abs=1e-9
        )
        for at in covered:
            scores[at][label] += strength
    shares = (boosting.odds / boosting.total_odds).T
    np.testing.assert_allclose(shares, [twin.shares_of(row) for row in scores])
    return grown


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([1, 2, 25, 90]), st.sampled_from([0.0, 1.0]))
def test_each_condition_is_the_best_by_brute_force(seed, n_rows, toll):
    check_growth(seed, n_rows, toll)


def test_uncompiled_growth_agrees_and_stays_inside_its_arrays(monkeypatch):
    for name, function in vars(growth).items():
        if hasattr(function, "py_func"):
            monkeypatch.setattr(growth, name, function.py_func)
    with np.errstate(over="ignore"):
        grown = check_growth(1, 90, 0.0)
    assert grown.strengths.all() and (grown.columns[:, 1] >= 0).any()


@given(SEEDS, st.integers(1, 30), st.integers(0, 12), st.integers(1, 3))
def test_the_voters_are_the_strongest_matches_of_each_class(seed, n_rows, n_rules, top_rules):
    codes, rules = random_rows(seed, n_rows).codes, random_rules(seed, n_rules)
    packed = pack(rules)
    votes = best_matches(find_matches(codes, packed), packed.strengths, packed.labels, n_rows, top_rules)
    found = [set() for _ in range(n_rows)]
    for rule in range(n_rules):
        for row in votes.rows[votes.starts[rule] : votes.starts[rule + 1]]:
            found[row].add(rule)
    conditions = [rule.conditions for rule in rules]
    assert found == twin.voters(codes.T.tolist(), conditions, packed.labels, packed.strengths, top_rules)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_fitted_strengths_reach_the_least_loss(seed, compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr(weighing, "_descend", getattr(weighing._descend, "py_func", weighing._descend))
    rows, rules = random_rows(seed, 40), [replace(rule, strength=0.5) for rule in random_rules(seed, 8)]
    fitted = weighing.Weighing(rows, rules, np.zeros(3))
    fitted.fit(sweeps=1500)
    labels = [rule.label for rule in rules]
    voters = twin.voters(rows.codes.T.tolist(), [rule.conditions for rule in rules], labels, [1] * 8, 8)
    problem = (voters, labels, rows.targets.T.tolist(), rows.weights.tolist(), 0.02)
    assert fitted.strengths.min() >= 0 and fitted.strengths.any()
    least = twin.least_loss(fitted.strengths > 0, *problem)
    assert twin.penalised_loss(fitted.values, *problem) == pytest.approx(least, rel=1e-6)
