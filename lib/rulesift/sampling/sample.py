"""The rows of an experiment, which every task holds whole."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import OneHotEncoder

from rulesift.sampling.metric import Floats, Integers, Metric

# A column's rarer categories share one column, so that a column of names cannot swamp the rest.
_ONE_HOT_COLUMNS = 50


@dataclass(frozen=True)
class Sample:
    # NaN where missing.
    numbers: Floats
    categories: Integers
    classes: Integers

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, chosen: NDArray | slice) -> "Sample":
        return Sample(self.numbers[chosen], self.categories[chosen], self.classes[chosen])

    def folds(self, n_folds: int, generator: np.random.Generator) -> Integers:
        """Each row's fold. Every class is dealt out evenly."""
        folds = np.empty(len(self), np.int64)
        folds[np.lexsort((generator.random(len(self)), self.classes))] = np.arange(len(self)) % n_folds
        return folds


class Embedding:
    """Scaled numbers and one-hot categories, with medians, scales and categories taken from `training`."""

    def __init__(self, training: Sample, scale: str) -> None:
        self._metric = Metric.fit(training.numbers, scale)
        self._encoder = OneHotEncoder(
            max_categories=_ONE_HOT_COLUMNS, handle_unknown="infrequent_if_exist", sparse_output=False
        )
        if training.categories.size:
            self._encoder.fit(training.categories)

    def __call__(self, rows: Sample) -> Floats:
        numbers = (self._metric.filled(rows.numbers) - self._metric.fills) * np.sqrt(self._metric.weights)
        return (
            np.hstack([numbers, self._encoder.transform(rows.categories)])
            if rows.categories.size
            else numbers
        )
