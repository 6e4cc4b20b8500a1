"""pyspark.ml estimators and transformers."""

from rulesift.ml.fpgrowth import FPGrowth, FPGrowthModel
from rulesift.ml.iacd import IACDClassifier, IACDModel
from rulesift.ml.oversampled_estimator import OversampledEstimator
from rulesift.ml.oversampler import Oversampler

__all__ = ["FPGrowth", "FPGrowthModel", "IACDClassifier", "IACDModel", "OversampledEstimator", "Oversampler"]
