"""The classifiers that samplers are judged by.

One is made for each fold, from its rows with the training rows first. `splitting` then gives a function
from a resampling of the `fit` rows to the predicted classes of the `held_out` rows.
"""

from collections.abc import Callable

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from rulesift.sampling.in_memory import Resampled
from rulesift.sampling.metric import Integers
from rulesift.sampling.sample import Embedding, Sample

# The second argument says whether the generated rows are new points, not copies.
Predictor = Callable[[Resampled, bool], Integers]


class Svm:
    """RBF kernel on standardised features, C = 1 and γ = 1 / total variance.

    A copy of a row is one more unit of its weight, so the fold's kernel matrix serves every setting.
    """

    def __init__(self, rows: Sample, n_training: int) -> None:
        self.rows = rows
        self.embedding = Embedding(rows[:n_training], "standard")
        self.points = self.embedding(rows)
        training = self.points[:n_training]
        self.gamma = 1 / (training.var(axis=0).sum() or 1)
        self.kernel = rbf_kernel(self.points, training, gamma=self.gamma)

    def splitting(self, fit: Integers, held_out: Integers) -> Predictor:
        whole = len(fit) == self.kernel.shape[1]
        among_fit = self.kernel[: len(fit)] if whole else self.kernel[np.ix_(fit, fit)]
        to_fit, fit_rows = self.kernel[np.ix_(held_out, fit)], self.rows[fit]

        def predict(resampled: Resampled, interpolated: bool) -> Integers:
            weights = np.bincount(resampled.rows, minlength=len(fit))
            if interpolated or not weights.all():
                training = _rows_of(resampled, fit_rows)
                model = SVC(gamma=self.gamma).fit(self.embedding(training), training.classes)
                return model.predict(self.points[held_out])
            return SVC(kernel="precomputed").fit(among_fit, fit_rows.classes, weights).predict(to_fit)

        return predict


class Iacd:
    """The rule classifier, with its default settings."""

    def __init__(self, rows: Sample, n_training: int) -> None:
        self.rows = rows

    def splitting(self, fit: Integers, held_out: Integers) -> Predictor:
        # Its kernels are loaded only where it is asked for.
        from rulesift.classify.arrays import fit_predict

        fit_rows, asked = self.rows[fit], self.rows[held_out]
        categorical = asked.numbers.shape[1] + np.arange(asked.categories.shape[1])

        def predict(resampled: Resampled, interpolated: bool) -> Integers:
            training = _rows_of(resampled, fit_rows)
            train_x, test_x = (np.hstack([part.numbers, part.categories]) for part in (training, asked))
            return np.asarray(
                fit_predict(train_x, training.classes, test_x, categorical=categorical.tolist())
            )

        return predict


BY_NAME: dict[str, type[Svm] | type[Iacd]] = {"svm": Svm, "iacd": Iacd}


def _rows_of(resampled: Resampled, original: Sample) -> Sample:
    return Sample(resampled.numbers, original.categories[resampled.rows], original.classes[resampled.rows])
