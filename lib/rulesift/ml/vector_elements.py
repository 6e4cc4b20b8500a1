"""The elements of an MLlib vector column, as columns for the classifier."""

from collections.abc import Sequence

from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType

from rulesift.engine.quoting import column
from rulesift.errors import InputError
from rulesift.labelled.features import Kind, TableColumn, is_vector

_ELEMENTS = "_rulesift_elements"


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
