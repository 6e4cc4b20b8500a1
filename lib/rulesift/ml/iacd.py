"""IACD as a pyspark.ml Estimator."""

from collections.abc import Sequence
from typing import Any

from pyspark import keyword_only
from pyspark.ml import Estimator, Model
from pyspark.ml.functions import array_to_vector, vector_to_array
from pyspark.ml.param import TypeConverters
from pyspark.ml.param.shared import (
    HasFeaturesCol,
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
    HasSeed,
)
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType

from rulesift.classify.class_weights import deciding_as_asked
from rulesift.classify.model import RuleClassifier
from rulesift.classify.model_file import model_from_json, model_to_json
from rulesift.classify.outputs import probability_columns
from rulesift.classify.predicting import add_outputs, refuse_drift, with_predictions
from rulesift.classify.settings import DecisionSettings, TrainSettings
from rulesift.classify.training import training_table
from rulesift.engine.quoting import column
from rulesift.errors import InputError, task_errors
from rulesift.labelled.features import Kind, TableColumn, columns_of, is_vector
from rulesift.ml.params import param
from rulesift.reading.columns import find_column

_ELEMENTS = "_rulesift_elements"
# Each param, and the field of TrainSettings that it sets.
_SETTINGS = {
    "keepCols": "keep",
    "preset": "preset",
    "minSupport": "min_support",
    "minConfidence": "min_confidence",
    "minCosine": "min_cosine",
    "topRules": "top_rules",
    "maxRules": "max_rules",
    "maxLength": "max_length",
    "threshold": "threshold",
    "classWeight": "class_weight",
    "seed": "seed",
}
_NOT_NUMBERS = ("string", "date", "timestamp", "timestamp_ntz")


def has_vector(frame: DataFrame, name: str) -> bool:
    return name in frame.columns and is_vector(frame.schema[name].dataType)


def describe_vector(frame: DataFrame, name: str) -> tuple[list[str], list[str]]:
    """The elements' names (VectorAssembler's, or else name[i]), and those that are categories."""
    _require_vector(frame, name)
    described = frame.schema[name].metadata.get("ml_attr", {})
    size = described.get("num_attrs")
    if size is None:
        first = frame.select(column(name)).dropna().first()
        size = len(first[0]) if first else 0
    attributes = described.get("attrs", {})
    given = {entry["idx"]: entry.get("name") for entries in attributes.values() for entry in entries}
    names = [given.get(index) or f"{name}[{index}]" for index in range(size)]
    if len(set(names)) < size:
        names = [f"{name}[{index}]" for index in range(size)]
    return names, [names[entry["idx"]] for entry in attributes.get("nominal", [])]


def with_elements(
    frame: DataFrame, name: str, element_names: Sequence[str]
) -> tuple[DataFrame, dict[str, TableColumn]]:
    """The frame with a working column for each element, which `without_elements` drops, and those by name."""
    _require_vector(frame, name)
    wrong_size = F.raise_error(f"Every vector in '{name}' must have {len(element_names)} elements.")
    as_array = vector_to_array(column(name))
    checked = F.when(F.size(as_array) == len(element_names), as_array).otherwise(wrong_size)
    elements = {
        element: TableColumn(element, f"{_ELEMENTS}{index}", DoubleType(), Kind.NUMBER)
        for index, element in enumerate(element_names)
    }
    values = [F.col(_ELEMENTS)[index].alias(each.field) for index, each in enumerate(elements.values())]
    return frame.withColumn(_ELEMENTS, F.when(column(name).isNotNull(), checked)).select(
        "*", *values
    ), elements


def without_elements(frame: DataFrame) -> DataFrame:
    return frame.drop(*(name for name in frame.columns if name.startswith(_ELEMENTS)))


def _require_vector(frame: DataFrame, name: str) -> None:
    if not has_vector(frame, name):
        raise InputError(f"featuresCol is '{name}', but the table has no vector column of that name.")


class _IACDParams(
    HasFeaturesCol,
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
    HasSeed,
    DefaultParamsReadable,
    DefaultParamsWritable,
):
    inputCols = param("inputCols", "raw columns to learn from", TypeConverters.toListString)
    ignoreCols = param("ignoreCols", "columns not to learn from", TypeConverters.toListString)
    categoricalCols = param("categoricalCols", "columns of integer codes", TypeConverters.toListString)
    keepCols = param("keepCols", "columns to use though they look like ids", TypeConverters.toListString)
    preset = param("preset", "refined or paper", TypeConverters.toString)
    minSupport = param("minSupport", "least support of a rule", TypeConverters.toFloat)
    minConfidence = param("minConfidence", "least confidence of a rule", TypeConverters.toFloat)
    minCosine = param("minCosine", "least cosine of a rule", TypeConverters.toFloat)
    topRules = param("topRules", "how many matching rules vote", TypeConverters.toInt)
    maxRules = param("maxRules", "the rule budget", TypeConverters.toInt)
    maxLength = param("maxLength", "most conditions in a rule", TypeConverters.toInt)
    threshold = param("threshold", "probability above which the rarer class wins", TypeConverters.toFloat)
    classWeight = param("classWeight", "none, balanced, or CLASS=W entries", TypeConverters.toListString)
    allowUnseen = param("allowUnseen", "go on past unseen or missing cells", TypeConverters.toBoolean)

    def __init__(self) -> None:
        super().__init__()
        defaults: dict[str, Any] = {
            name: getattr(TrainSettings, field) for name, field in _SETTINGS.items()
        } | {"classWeight": []}
        self._setDefault(**defaults, inputCols=[], ignoreCols=[], categoricalCols=[], allowUnseen=False)

    def setParams(self, **params: Any) -> Any:
        if isinstance(params.get("classWeight"), str):
            params["classWeight"] = [params["classWeight"]]
        return self._set(**{name: value for name, value in params.items() if value is not None})


class IACDClassifier(Estimator, _IACDParams):
    """A classifier made of readable rules.

    It learns from `inputCols` if they are given, else from the vector `featuresCol` if the table has it, else
    from every column but the label. Raw columns need no indexing, encoding or imputing.
    """

    _input_kwargs: dict[str, Any]

    @keyword_only
    def __init__(
        self,
        *,
        labelCol: str | None = None,
        featuresCol: str | None = None,
        inputCols: Sequence[str] | None = None,
        ignoreCols: Sequence[str] | None = None,
        categoricalCols: Sequence[str] | None = None,
        keepCols: Sequence[str] | None = None,
        preset: str | None = None,
        minSupport: float | None = None,
        minConfidence: float | None = None,
        minCosine: float | None = None,
        topRules: int | None = None,
        maxRules: int | None = None,
        maxLength: int | None = None,
        threshold: float | None = None,
        classWeight: Sequence[str] | None = None,
        seed: int | None = None,
        allowUnseen: bool | None = None,
        predictionCol: str | None = None,
        probabilityCol: str | None = None,
        rawPredictionCol: str | None = None,
    ) -> None:
        super().__init__()
        self.setParams(**self._input_kwargs)

    def _fit(self, dataset: DataFrame) -> "IACDModel":
        return self.fit_resampled(dataset, None)

    def fit_resampled(self, dataset: DataFrame, resampled: DataFrame | None) -> "IACDModel":
        """Learn from the resampled rows, with the counts and the probabilities of the real ones."""
        rows, label, settings, elements = self._prepared(dataset)
        with task_errors():
            table = training_table(rows, label, settings)
            classifier = table.train(None if resampled is None else self._prepared(resampled)[0])
        model = IACDModel()._set(modelJson=model_to_json(classifier), vectorElements=elements)
        return self._copyValues(model)

    def _prepared(self, dataset: DataFrame) -> tuple[DataFrame, str, TrainSettings, list[str]]:
        """The columns to learn from, the label, the settings, and the names of the vector's elements."""
        value = self.getOrDefault
        columns, categorical = columns_of(dataset), value("categoricalCols")
        elements: list[str] = []
        label = find_column(dataset.columns, self.getLabelCol(), "labelCol")
        ignored = [find_column(dataset.columns, name, "ignoreCols") for name in value("ignoreCols")]
        if value("inputCols"):
            names = [find_column(dataset.columns, name, "inputCols") for name in value("inputCols")]
            features = {name: columns[name] for name in names}
        elif self.isSet("featuresCol") or has_vector(dataset, self.getFeaturesCol()):
            elements, nominal = describe_vector(dataset, self.getFeaturesCol())
            dataset, features = with_elements(dataset, self.getFeaturesCol(), elements)
            categorical = [*categorical, *nominal]
        else:
            features, ignored = columns, [*ignored, *_sources_of_label(dataset, columns, label)]
        settings = TrainSettings(
            categorical=tuple(categorical),
            ignore=tuple(name for name in ignored if name in features),
            **{field: value(name) for name, field in _SETTINGS.items()},
        )
        used = features | {label: columns[label]}
        rows = dataset.select([each.values for each in used.values()]).toDF(*used)
        return rows, label, settings, elements


class IACDModel(Model, _IACDParams):
    """Adds the prediction, `score`, `rule_ids`, `by_default`, and each class's share of the vote as a vector.

    A numeric or boolean label is predicted as a double, which is what MLlib's evaluators read.
    """

    modelJson = param("modelJson", "the text of model.json", TypeConverters.toString)
    vectorElements = param("vectorElements", "names of the vector's elements", TypeConverters.toListString)

    @property
    def classifier(self) -> RuleClassifier:
        """The rules. Print it, or give it to `rulesift.save_classifier`."""
        return model_from_json(self.getOrDefault("modelJson"), "The saved model")

    def _transform(self, dataset: DataFrame) -> DataFrame:
        asked = DecisionSettings(
            threshold=self.getOrDefault("threshold"), class_weight=self.getOrDefault("classWeight")
        )
        classifier, columns = deciding_as_asked(self.classifier, asked), columns_of(dataset)
        if elements := self.getOrDefault("vectorElements"):
            dataset, columns = with_elements(dataset, self.getFeaturesCol(), elements)
        if not self.getOrDefault("allowUnseen"):
            with task_errors():
                refuse_drift(dataset, columns, classifier)
        working, outputs = with_predictions(dataset, columns, classifier)
        prediction = outputs.pop("prediction")
        shares = array_to_vector(F.array(*map(outputs.pop, probability_columns(classifier))))
        if classifier.label_type not in _NOT_NUMBERS:
            prediction = prediction.cast("double")
        named = {
            self.getPredictionCol(): prediction,
            **outputs,
            self.getProbabilityCol(): shares,
            self.getRawPredictionCol(): shares,
        }
        return without_elements(
            add_outputs(working, {name: output for name, output in named.items() if name})
        )


def _sources_of_label(dataset: DataFrame, columns: dict[str, TableColumn], label: str) -> list[str]:
    """The columns that a StringIndexer made the label from, which would give it away."""
    values = dataset.schema[label].metadata.get("ml_attr", {}).get("vals")
    others = [name for name, found in columns.items() if name != label and found.is_single_value]
    if not values or not others:
        return []
    text = F.get(F.array(*map(F.lit, values)), columns[label].values.cast("int"))
    # One row.
    (equal,) = dataset.select(
        [F.min(columns[name].values.cast("string") == text) for name in others]
    ).collect()
    return [name for name, is_source in zip(others, equal, strict=True) if is_source]
