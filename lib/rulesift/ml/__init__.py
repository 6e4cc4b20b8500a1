"""pyspark.ml estimators and transformers."""

from rulesift.ml.fpgrowth import FPGrowth, FPGrowthModel
from rulesift.ml.oversampled_estimator import OversampledEstimator
from rulesift.ml.oversampler import Oversampler

__all__ = ["FPGrowth", "FPGrowthModel", "OversampledEstimator", "Oversampler"]
