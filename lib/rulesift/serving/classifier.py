"""Predictions from a stored model."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.drift import LEAST_CELLS_REFUSED, Coverage, check_coverage
from rulesift.classify.model import RuleClassifier
from rulesift.classify.model_file import load_classifier
from rulesift.classify.outputs import as_feature, find_features, outputs_of


class Classifier:
    def __init__(self, model: RuleClassifier) -> None:
        self.model = model

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Classifier":
        """From the `--out` folder of `rulesift train`, or from a model.json."""
        return cls(load_classifier(path))

    def predict(
        self, rows: pd.DataFrame | Iterable[Mapping[str, Any]], *, allow_unseen: bool = False
    ) -> pd.DataFrame:
        """The columns that `rulesift predict` adds, for each row. A key that a dict lacks is missing."""
        model, is_frame = self.model, isinstance(rows, pd.DataFrame)
        frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows), dtype=object)
        names = find_features(list(map(str, frame.columns)), model, may_lack=not is_frame)
        cells = {
            at: _cells(frame[name] if name else [None] * len(frame), model.features[at])
            for at, name in names.items()
        }
        if not allow_unseen and len(frame) >= LEAST_CELLS_REFUSED:
            for feature, own in ((model.features[at], own) for at, own in cells.items()):
                check_coverage(feature, Coverage.of(feature, as_feature(feature, own)))
        return outputs_of(model, cells, len(frame)).to_pandas().set_axis(frame.index)


def _cells(values: Any, feature: BinnedFeature) -> pa.Array:
    """Numbers stay so for a feature of numbers. All else is text."""
    values = pd.Series(values).infer_objects()
    if feature.is_number and values.dtype.kind in "iuf":
        return pa.array(values, from_pandas=True)
    return pa.array(values.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
