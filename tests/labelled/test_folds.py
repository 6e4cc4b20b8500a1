import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from rulesift.engine import sizing
from rulesift.labelled.folds import deal_folds, folds_by_content, with_folds
from rulesift.labelled.rows import CLASS


def raw_rows(n_rows):
    chance = np.random.default_rng(0)
    return pa.table({"c0": chance.random(n_rows), CLASS: chance.choice(3, n_rows, p=[0.7, 0.2, 0.1])})


def counts_by_fold(folds, classes, n_folds):
    counts = np.zeros((n_folds, max(classes) + 1))
    np.add.at(counts, (folds, classes), 1)
    return counts


@given(st.lists(st.integers(0, 4), min_size=1), st.integers(2, 7), st.integers(0, 99))
def test_folds_differ_by_at_most_one_row_in_all_and_in_each_class(classes, n_folds, seed):
    folds = deal_folds(np.array(classes), np.random.default_rng(seed).random(len(classes)), n_folds)
    counts = counts_by_fold(folds, classes, n_folds)
    assert np.ptp(counts, axis=0).max() <= 1 and np.ptp(counts.sum(axis=1)) <= 1


def test_folds_ignore_row_order_and_change_with_the_repeat():
    rows, order = raw_rows(203), np.random.default_rng(4).permutation(203)
    folds = folds_by_content(rows, 10, seed=0, repeat=1)
    assert (folds_by_content(rows.take(order), 10, seed=0, repeat=1) == folds[order]).all()
    assert (folds_by_content(rows, 10, seed=0, repeat=2) != folds).any()


def test_spark_deals_one_deck_as_memory_does_and_several_nearly_evenly(spark, monkeypatch):
    rows = raw_rows(300)
    frame = spark.createDataFrame(rows.to_pandas()).repartition(3)
    expected = zip(*rows.to_pydict().values(), folds_by_content(rows, 4, 7, 1).tolist(), strict=True)
    assert sorted(map(tuple, with_folds(frame, 300, 4, 7, 1).collect())) == sorted(expected)

    monkeypatch.setattr(sizing, "ONE_PROCESS_CELLS", 200)
    dealt = with_folds(frame, 300, 4, 7, 1).toPandas()
    assert sorted(dealt["c0"]) == sorted(rows["c0"].to_pylist())
    assert np.ptp(counts_by_fold(dealt["fold"], dealt[CLASS], 4), axis=0).max() <= 3
