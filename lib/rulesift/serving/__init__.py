"""Stored recommenders and models in the calling process. This imports no PySpark, and needs no Java."""

from rulesift.serving.classifier import Classifier
from rulesift.serving.recommender import Offer, Recommender

__all__ = ["Classifier", "Offer", "Recommender"]
