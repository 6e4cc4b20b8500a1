from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import recall_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from rulesift.evaluation.samplers.comparison import plan_jobs
from rulesift.evaluation.samplers.judges import Svm
from rulesift.evaluation.samplers.significance import corrected_p_value, score_methods, welch_p_value
from rulesift.evaluation.samplers.trials import Experiment, GridPoint, settings_grid
from rulesift.evaluation.settings import ComparisonSettings
from rulesift.labelled.folds import deal_folds
from rulesift.labelled.rows import LabelledArrays
from rulesift.sampling.arrays import resample_arrays
from rulesift.sampling.settings import METHODS, SamplerSettings


@pytest.fixture(scope="module")
def experiment():
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1], [160, 40])
    numbers = (rng.normal(size=(200, 3)) + 0.7 * classes[:, None]) * [1, 50, 0.01]
    settings = ComparisonSettings(folds=4, repeats=1, neighbors=(4, 5), percent=(100, 300))
    return Experiment(LabelledArrays(numbers, np.empty((200, 0), int), classes), [1], settings)


def is_test(experiment, fold):
    return deal_folds(experiment.sample.classes, np.random.default_rng([0, 0]).random(200), 4) == fold


@pytest.mark.parametrize("method", METHODS)
def test_the_shared_kernel_predicts_as_a_plain_svm_on_the_resampled_rows(experiment, method):
    rows = experiment.sample[np.argsort(is_test(experiment, 0), kind="stable")]
    training = rows[:150]
    resampled = resample_arrays(training, SamplerSettings(method=method))
    predict = Svm(rows, 150).splitting(np.arange(150), np.arange(150, 200))
    scaler = StandardScaler().fit(training.numbers)
    plain = SVC(gamma=1 / 3).fit(scaler.transform(resampled.rows.numbers), resampled.rows.classes)
    expected = plain.predict(scaler.transform(rows.numbers[150:]))
    assert predict(resampled, METHODS[method].interpolates).tolist() == expected.tolist()


def test_the_original_rows_score_as_in_scikit_learn(experiment):
    test, training = (experiment.sample[is_test(experiment, 2) == side] for side in (True, False))
    scaler = StandardScaler().fit(training.numbers)
    model = SVC().fit(scaler.transform(training.numbers), training.classes)
    recalls = recall_score(test.classes, model.predict(scaler.transform(test.numbers)), average=None)
    scores = experiment.run_fold(0, 2).iloc[0]
    assert (scores.majority_recall, scores.minority_recall) == pytest.approx(tuple(recalls))
    assert scores.g_mean == pytest.approx(np.sqrt(recalls.prod()))


def test_test_rows_reach_neither_the_sampling_nor_the_choice_of_settings(experiment):
    numbers = experiment.sample.numbers.copy()
    numbers[is_test(experiment, 1), 0] += 1000
    spoilt = replace(experiment, sample=replace(experiment.sample, numbers=numbers))
    before, after = experiment.run_fold(0, 1), spoilt.run_fold(0, 1)
    pd.testing.assert_frame_equal(before[["inner_g_mean", "generated"]], after[["inner_g_mean", "generated"]])
    assert before.inner_g_mean[1:].min() > 0
    assert not before.g_mean.equals(after.g_mean)


def test_a_fold_split_over_tasks_gives_the_same_scores(experiment):
    shares = pd.concat([experiment.run_fold(0, 0, slice(first, None, 3)) for first in range(3)])
    pd.testing.assert_frame_equal(shares.sort_values("setting", ignore_index=True), experiment.run_fold(0, 0))


def test_iacd_gains_recall_from_copies(experiment):
    settings = replace(experiment.settings, classifier="iacd", method="ros", percent=500)
    original, copied, *moved = replace(experiment, settings=settings).run_fold(0, 0).minority_recall
    assert copied > original and moved == sorted(moved) and moved[-1] > original


@pytest.mark.parametrize(("repeats", "cores", "n_jobs"), [(20, 2, 200), (1, 64, 70), (1, 1000, 360)])
def test_every_trial_is_planned_once_and_every_core_has_work(repeats, cores, n_jobs):
    jobs = plan_jobs(repeats, 10, 36, cores)
    trials = [(repeat, fold, at) for repeat, fold, share in jobs for at in range(36)[share]]
    assert len(trials) == len(set(trials)) == repeats * 360
    assert len(jobs) == n_jobs


def test_the_default_grid_is_the_papers():
    grid = [point for point in settings_grid(ComparisonSettings()) if point.method != "threshold"]
    assert len(grid) == 1 + 5 + 5 * 6
    assert (grid[1], grid[-1]) == (GridPoint("ros", None, 100), GridPoint("rbos", 8, 500))


def test_nested_choice_follows_the_inner_score_where_the_paper_follows_the_test_score():
    trials = pd.DataFrame(
        [(0, 0, 0, 0.9, 0.1), (0, 0, 1, 0.5, 0.2), (0, 1, 0, 0.7, 0.6), (0, 1, 1, 0.8, 0.3)],
        columns=["repeat", "fold", "setting", "g_mean", "inner_g_mean"],
    ).assign(minority_recall=0, majority_recall=0, generated=0)
    scores = score_methods(trials[::-1], [GridPoint("ros", None, 100), GridPoint("ros", None, 200)])["ros"]
    assert (scores.best_on_test.folds, scores.best_on_test.percent) == ([[0.9, 0.7]], 100)
    assert scores.nested.folds == [[0.5, 0.7]]


def test_p_values():
    first, second = np.random.default_rng(0).normal([[0.5], [0]], size=(2, 20))
    assert welch_p_value(first, second) == pytest.approx(
        stats.ttest_ind(first, second, equal_var=False).pvalue
    )
    # With 2 repeats of 10 folds the variance grows from 1/20 to 1/20 + 1/9 of the differences'.
    t = stats.ttest_1samp(first, 0).statistic / np.sqrt(1 + 20 / 9)
    assert corrected_p_value(first.reshape(2, 10)) == pytest.approx(2 * stats.t.sf(abs(t), 19))
    assert welch_p_value(first[:1], second[:1]) is None
    assert corrected_p_value(np.zeros((2, 10))) is None
