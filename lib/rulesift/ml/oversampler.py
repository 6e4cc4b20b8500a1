"""Rebalancing as a pyspark.ml stage."""

from collections.abc import Sequence
from typing import Any

from pyspark import keyword_only
from pyspark.ml import Transformer
from pyspark.ml.param import TypeConverters
from pyspark.ml.param.shared import HasLabelCol, HasSeed
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from rulesift.errors import task_errors
from rulesift.ml.params import param
from rulesift.reading.columns import find_column
from rulesift.sampling.settings import SamplerSettings
from rulesift.sampling.tables import resample_table


class Oversampler(Transformer, HasLabelCol, HasSeed, DefaultParamsReadable, DefaultParamsWritable):
    """Adds rows to the smaller classes, by RBOS unless told otherwise, and the column `is_generated`.

    It resamples whatever it is given, so keep it away from test rows. To resample inside a Pipeline or a
    CrossValidator, use `OversampledEstimator`.
    """

    method = param("method", "rbos, ros, rus, smote or borderline-smote", TypeConverters.toString)
    neighbors = param("neighbors", "how many nearest rows to look at", TypeConverters.toInt)
    percent = param("percent", "rows to add, in percent of those drawn from", TypeConverters.toFloat)
    minority = param("minority", "the classes to grow; empty for all smaller ones", TypeConverters.toList)
    scale = param("scale", "standard or none", TypeConverters.toString)
    inputCols = param("inputCols", "the distance's columns; empty for all", TypeConverters.toListString)
    ignoreCols = param("ignoreCols", "columns kept out of the distance", TypeConverters.toListString)
    categoricalCols = param("categoricalCols", "numeric columns of codes", TypeConverters.toListString)

    _input_kwargs: dict[str, Any]

    @keyword_only
    def __init__(
        self,
        *,
        labelCol: str | None = None,
        method: str | None = None,
        neighbors: int | None = None,
        percent: float | None = None,
        minority: Sequence[object] | None = None,
        scale: str | None = None,
        inputCols: Sequence[str] | None = None,
        ignoreCols: Sequence[str] | None = None,
        categoricalCols: Sequence[str] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        shared = {name: getattr(SamplerSettings, name) for name in ("method", "neighbors", "scale", "seed")}
        self._setDefault(**shared, percent=None, minority=[], inputCols=[], ignoreCols=[], categoricalCols=[])
        self.setParams(**self._input_kwargs)

    def setParams(self, **params: Any) -> "Oversampler":
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def _transform(self, dataset: DataFrame) -> DataFrame:
        value = self.getOrDefault
        used = {find_column(dataset.columns, name, "inputCols") for name in value("inputCols")}
        unused = [name for name in dataset.columns if used and name not in used]
        settings = SamplerSettings(
            ignore=(*value("ignoreCols"), *unused),
            categorical=value("categoricalCols"),
            **{name: value(name) for name in ("method", "neighbors", "percent", "minority", "scale", "seed")},
        )
        with task_errors():
            return resample_table(dataset, self.getLabelCol(), settings).frame
