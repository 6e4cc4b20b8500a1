"""The classifiers that samplers are judged by.

One is made for each fold, from its rows with the training rows first. `splitting` then gives a function
from a resampling of the `fitted` rows to the predicted classes of the `held_out` rows.
`scores` gives each class's score [row, class] for the `fitted` and the `held_out` rows, with no resampling.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from rulesift.classify.bins import RowLayout
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.settings import TrainSettings
from rulesift.classify.training import decide_rows, fit
from rulesift.labelled.rows import CLASS, LabelledArrays
from rulesift.neighbours.metric import Floats, Integers, Metric
from rulesift.sampling.arrays import ResampledArrays

# A column's rarer categories share one column, so that a column of names cannot swamp the rest.
_ONE_HOT_COLUMNS = 50

# The second argument says whether the generated rows are new points, not copies.
Predictor = Callable[[ResampledArrays, bool], Integers]


class Embedding:
    """Scaled numbers and one-hot categories, with medians, scales and categories taken from `training`."""

    def __init__(self, training: LabelledArrays, scale: str) -> None:
        self._metric = Metric.fit(training.numbers, scale)
        self._encoder = OneHotEncoder(
            max_categories=_ONE_HOT_COLUMNS, handle_unknown="infrequent_if_exist", sparse_output=False
        )
        if training.categories.size:
            self._encoder.fit(training.categories)

    def __call__(self, rows: LabelledArrays) -> Floats:
        numbers = (self._metric.filled(rows.numbers) - self._metric.fills) * np.sqrt(self._metric.weights)
        if not rows.categories.size:
            return numbers
        return np.hstack([numbers, self._encoder.transform(rows.categories)])


class Svm:
    """RBF kernel on standardised features, C = 1 and γ = 1 / total variance.

    A copy of a row is one more unit of its weight, so the fold's kernel matrix serves every setting.
    """

    def __init__(self, rows: LabelledArrays, n_training: int) -> None:
        self.rows = rows
        self.embedding = Embedding(rows[:n_training], "standard")
        self.points = self.embedding(rows)
        training = self.points[:n_training]
        self.gamma = 1 / (training.var(axis=0).sum() or 1)
        self.kernel = rbf_kernel(self.points, training, gamma=self.gamma)

    def splitting(self, fitted: Integers, held_out: Integers) -> Predictor:
        whole = len(fitted) == self.kernel.shape[1]
        among_fit = self.kernel[: len(fitted)] if whole else self.kernel[np.ix_(fitted, fitted)]
        to_fit, fit_rows = self.kernel[np.ix_(held_out, fitted)], self.rows[fitted]

        def predict(resampled: ResampledArrays, interpolated: bool) -> Integers:
            weights = np.bincount(resampled.origins, minlength=len(fitted))
            if interpolated or not weights.all():
                training = resampled.rows
                model = SVC(gamma=self.gamma).fit(self.embedding(training), training.classes)
                return model.predict(self.points[held_out])
            return SVC(kernel="precomputed").fit(among_fit, fit_rows.classes, weights).predict(to_fit)

        return predict

    def scores(self, fitted: Integers, held_out: Integers) -> tuple[Floats, Floats]:
        among_fit = self.kernel[np.ix_(fitted, fitted)]
        model = SVC(kernel="precomputed").fit(among_fit, self.rows.classes[fitted])
        own, others = map(model.decision_function, (among_fit, self.kernel[np.ix_(held_out, fitted)]))
        if own.ndim == 1:
            return np.column_stack([-own, own]), np.column_stack([-others, others])
        return own, others


class Iacd:
    """The rule classifier. The likeliest class wins, so that a sampler's effect stands alone."""

    def __init__(self, rows: LabelledArrays, n_training: int) -> None:
        self.rows = rows

    def splitting(self, fitted: Integers, held_out: Integers) -> Predictor:
        def predict(resampled: ResampledArrays, interpolated: bool) -> Integers:
            labels, _ = self._trained_on(resampled.rows)(_as_raw_rows(self.rows[held_out]))
            return labels

        return predict

    def scores(self, fitted: Integers, held_out: Integers) -> tuple[Floats, Floats]:
        decide = self._trained_on(self.rows[fitted])
        (_, own), (_, others) = (decide(_as_raw_rows(self.rows[each])) for each in (fitted, held_out))
        return np.log(own.T + 1e-300), np.log(others.T + 1e-300)

    def _trained_on(self, rows: LabelledArrays) -> Callable[[pa.Table], tuple[Integers, Floats]]:
        table, n_classes = _as_raw_rows(rows), int(self.rows.classes.max()) + 1
        layout = RowLayout(tuple(table.column_names[:-1]), CLASS, "int", tuple(map(str, range(n_classes))))
        model, _ = fit(RawRows.held(table, n_classes), layout, TrainSettings(class_weight=("none",)))
        return partial(decide_rows, model, layout)


JUDGES: dict[str, type[Svm] | type[Iacd]] = {"svm": Svm, "iacd": Iacd}


def _as_raw_rows(rows: LabelledArrays) -> pa.Table:
    columns = [pa.array(values, from_pandas=True) for values in rows.numbers.T]
    columns += [pa.array(codes).cast(pa.string()) for codes in rows.categories.T]
    names = [f"x{at}" for at in range(len(columns))]
    return pa.table([*columns, pa.array(rows.classes)], [*names, CLASS])
