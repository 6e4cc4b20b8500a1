"""Resampling that touches training rows only."""

from typing import Any, cast

from pyspark.ml import Estimator, Transformer
from pyspark.ml.pipeline import PipelineSharedReadWrite
from pyspark.ml.util import DefaultParamsReader, MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import DataFrame

from rulesift.ml.iacd import IACDClassifier
from rulesift.ml.oversampler import Oversampler
from rulesift.ml.persistence import metadata_context
from rulesift.sampling.tables import GENERATED


class OversampledEstimator(Estimator, MLReadable, MLWritable):
    """Fits `estimator` on resampled rows, and returns that estimator's own model, which resamples nothing.

    An `IACDClassifier` gives the probabilities of the real rows, and any other those of the resampled.
    A parameter grid may name the params of both the sampler and the estimator.
    """

    def __init__(self, *, sampler: Oversampler, estimator: Estimator) -> None:
        super().__init__()
        self.sampler, self.estimator = sampler, estimator

    def copy(self, extra: dict[Any, Any] | None = None) -> "OversampledEstimator":
        return OversampledEstimator(sampler=self.sampler.copy(extra), estimator=self.estimator.copy(extra))

    def _fit(self, dataset: DataFrame) -> Transformer:
        resampled = self.sampler.transform(dataset).drop(GENERATED)
        if isinstance(self.estimator, IACDClassifier):
            return self.estimator.fit_resampled(dataset, resampled)
        return self.estimator.fit(resampled)

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader()


class _Writer(MLWriter):
    """The sampler and the estimator are stored as a Pipeline's stages are."""

    def __init__(self, saved: OversampledEstimator) -> None:
        super().__init__()
        self._saved = saved

    def saveImpl(self, path: str) -> None:
        saved: Any = self._saved
        PipelineSharedReadWrite.validateStages([saved.estimator])
        PipelineSharedReadWrite.saveImpl(
            saved, [saved.sampler, saved.estimator], metadata_context(self), path
        )


class _Reader(MLReader):
    def load(self, path: str) -> OversampledEstimator:
        metadata = DefaultParamsReader.loadMetadata(path, metadata_context(self))
        uid, stages = PipelineSharedReadWrite.load(metadata, metadata_context(self), path)
        sampler, estimator = cast(list[Any], stages)
        return OversampledEstimator(sampler=sampler, estimator=estimator)._resetUid(uid)
