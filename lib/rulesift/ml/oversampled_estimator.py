"""Resampling that touches training rows only."""

from typing import Any

from pyspark.ml import Estimator, Transformer
from pyspark.sql import DataFrame

from rulesift.ml.oversampler import Oversampler
from rulesift.sampling.tables import GENERATED


class OversampledEstimator(Estimator):
    """Fits `estimator` on resampled rows, and returns that estimator's own model, which resamples nothing.

    A parameter grid may name the params of both the sampler and the estimator.
    """

    def __init__(self, *, sampler: Oversampler, estimator: Estimator) -> None:
        super().__init__()
        self.sampler, self.estimator = sampler, estimator

    def copy(self, extra: dict[Any, Any] | None = None) -> "OversampledEstimator":
        return OversampledEstimator(sampler=self.sampler.copy(extra), estimator=self.estimator.copy(extra))

    def _fit(self, dataset: DataFrame) -> Transformer:
        return self.estimator.fit(self.sampler.transform(dataset).drop(GENERATED))
