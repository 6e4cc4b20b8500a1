"""A drop-in for `pyspark.ml.fpm.FPGrowth`. docs/migrating.md lists the differences."""

from dataclasses import dataclass
from typing import Any, TypeVar

from pyspark.ml import Estimator, Model
from pyspark.ml.param import TypeConverters
from pyspark.ml.param.shared import HasPredictionCol
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, IntegralType, StringType, StructType

from rulesift.engine.quoting import column
from rulesift.errors import InputError, task_errors
from rulesift.mining.finding import find_itemsets
from rulesift.mining.itemsets import Itemsets
from rulesift.mining.reloading import ranked_itemsets
from rulesift.mining.rules import make_rules
from rulesift.mining.settings import MiningSettings, least_count
from rulesift.mining.splits import Splitter
from rulesift.ml.params import param
from rulesift.ml.persistence import SavedWithData
from rulesift.reading.columns import find_column
from rulesift.reading.packing.collecting import pack_baskets
from rulesift.recommending.matching import all_consequents

# Spark's JSON would otherwise cut times to milliseconds.
_JSON_OPTIONS = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    "timeZone": "UTC",
}
Self = TypeVar("Self", bound="_FPGrowthParams")

# MLlib has no limit, so a job that it finishes must not be refused.
_ANY_NUMBER_OF_ITEMSETS = 2**56
_TEXT = "__rulesift_text"


def is_plain(kind: DataType) -> bool:
    """Whether a cast to text and back keeps every value."""
    return isinstance(kind, StringType | IntegralType)


def as_text(items: Column, kind: ArrayType) -> Column:
    if is_plain(kind.elementType):
        return items.cast("array<string>")
    return F.transform(
        items, lambda item: F.when(item.isNotNull(), F.to_json(F.struct(item.alias("v")), _JSON_OPTIONS))
    )


def from_text(items: Column, kind: ArrayType) -> Column:
    if is_plain(kind.elementType):
        return items.cast(ArrayType(kind.elementType))
    wrapper = StructType().add("v", kind.elementType)
    return F.transform(items, lambda item: F.from_json(item, wrapper, _JSON_OPTIONS)["v"])


class _FPGrowthParams(HasPredictionCol):
    itemsCol = param("itemsCol", "items column name", TypeConverters.toString)
    minSupport = param("minSupport", "least share of rows that an itemset is in", TypeConverters.toFloat)
    minConfidence = param("minConfidence", "least confidence of a rule", TypeConverters.toFloat)
    numPartitions = param("numPartitions", "unused: the work is divided by its size", TypeConverters.toInt)
    maxLength = param("maxLength", "most items in an itemset; 0 for no limit", TypeConverters.toInt)

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(itemsCol="items", minSupport=0.3, minConfidence=0.8, maxLength=0)

    def getItemsCol(self) -> str:
        return self.getOrDefault(self.itemsCol)

    def getMinSupport(self) -> float:
        return self.getOrDefault(self.minSupport)

    def getMinConfidence(self) -> float:
        return self.getOrDefault(self.minConfidence)

    def getNumPartitions(self) -> int:
        return self.getOrDefault(self.numPartitions)

    def getMaxLength(self) -> int:
        return self.getOrDefault(self.maxLength)

    def setItemsCol(self: Self, value: str) -> Self:
        return self._set(itemsCol=value)

    def setMinConfidence(self: Self, value: float) -> Self:
        return self._set(minConfidence=value)

    def setPredictionCol(self: Self, value: str) -> Self:
        return self._set(predictionCol=value)

    def _fraction(self, name: str) -> float:
        value = self.getOrDefault(name)
        if not 0 <= value <= 1:
            raise InputError(f"{name} is {value}, but it is a fraction in [0, 1]. For 5%, use 0.05.")
        return value

    def _items_column(self, dataset: DataFrame) -> tuple[str, ArrayType]:
        name = find_column(dataset.columns, self.getItemsCol(), "itemsCol")
        kind = dataset.schema[name].dataType
        if not isinstance(kind, ArrayType):
            raise InputError(f"itemsCol '{name}' is {kind.simpleString()}, but must be an array of items.")
        return name, kind


class FPGrowth(Estimator["FPGrowthModel"], _FPGrowthParams, DefaultParamsReadable, DefaultParamsWritable):
    """Finds frequent itemsets in an array column, with MLlib's parameters and `maxLength`."""

    def __init__(
        self,
        *,
        minSupport: float | None = None,
        minConfidence: float | None = None,
        itemsCol: str | None = None,
        predictionCol: str | None = None,
        numPartitions: int | None = None,
        maxLength: int | None = None,
    ) -> None:
        super().__init__()
        self.setParams(
            minSupport=minSupport,
            minConfidence=minConfidence,
            itemsCol=itemsCol,
            predictionCol=predictionCol,
            numPartitions=numPartitions,
            maxLength=maxLength,
        )

    def setParams(self, **params: Any) -> "FPGrowth":
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def setMinSupport(self, value: float) -> "FPGrowth":
        return self._set(minSupport=value)

    def setNumPartitions(self, value: int) -> "FPGrowth":
        return self._set(numPartitions=value)

    def setMaxLength(self, value: int) -> "FPGrowth":
        return self._set(maxLength=value)

    def _fit(self, dataset: DataFrame) -> "FPGrowthModel":
        min_support, _ = self._fraction("minSupport"), self._fraction("minConfidence")
        name, kind = self._items_column(dataset)
        if not is_plain(kind.elementType):
            dataset = dataset.select(as_text(column(name), kind).alias(name))
        with task_errors():
            baskets = pack_baskets(dataset, name)
            # As in MLlib, an empty basket counts and a null one does not.
            n = baskets.n + baskets.facts["counts"].get("empty_baskets", 0)
            settings = MiningSettings(
                min_count=least_count(min_support, n),
                max_length=self.getMaxLength(),
                max_itemsets=_ANY_NUMBER_OF_ITEMSETS,
                no_rules=True,
            )
            found = find_itemsets(baskets, settings)
        model = FPGrowthModel(_Fitted(found.itemsets, found.lengths, n, kind))
        return self._copyValues(model._resetUid(self.uid))


@dataclass(frozen=True)
class _Fitted:
    itemsets: Itemsets
    lengths: dict[int, int]
    n: int
    kind: ArrayType


class FPGrowthModel(Model, _FPGrowthParams, SavedWithData):
    """Frequent itemsets, their rules at `minConfidence`, and predictions from those rules."""

    def __init__(self, fitted: _Fitted) -> None:
        super().__init__()
        self._fitted = fitted

    @property
    def freqItemsets(self) -> DataFrame:
        """`items` and `freq`."""
        items = from_text(F.col("items"), self._fitted.kind)
        return (
            self._fitted.itemsets.named().frame().select(items.alias("items"), F.col("count").alias("freq"))
        )

    @property
    def associationRules(self) -> DataFrame:
        """`antecedent`, `consequent`, `confidence`, `lift` and `support`."""
        confidence = F.col("n_both") / F.col("n_antecedent")
        return self._rules().select(
            *(from_text(F.col(side), self._fitted.kind).alias(side) for side in ("antecedent", "consequent")),
            confidence.alias("confidence"),
            (confidence / (F.col("n_consequent") / F.col("n"))).alias("lift"),
            (F.col("n_both") / F.col("n")).alias("support"),
        )

    def _rules(self) -> DataFrame:
        fitted, min_confidence = self._fitted, self._fraction("minConfidence")
        return make_rules(
            fitted.itemsets, fitted.itemsets, fitted.lengths, Splitter(1), min_confidence, fitted.n
        ).frame()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        name, kind = self._items_column(dataset)
        output = self.getPredictionCol()
        if output in dataset.columns:
            raise InputError(f"predictionCol '{output}' is already a column. Choose another name.")
        with task_errors():
            predicted = all_consequents(
                dataset.withColumn(_TEXT, as_text(column(name), kind)), self._rules(), _TEXT, output
            )
        return predicted.withColumn(output, from_text(column(output), self._fitted.kind)).drop(_TEXT)

    def _saved(self) -> tuple[dict[str, Any], DataFrame]:
        return {"numTrainingRecords": self._fitted.n}, self.freqItemsets

    @classmethod
    def _restore(cls, metadata: dict[str, Any], data: DataFrame) -> "FPGrowthModel":
        kind = data.schema["items"].dataType
        assert isinstance(kind, ArrayType)
        named = data.select(as_text(F.col("items"), kind).alias("items"), F.col("freq").alias("count"))
        return cls(_Fitted(*ranked_itemsets(named), metadata["numTrainingRecords"], kind))
