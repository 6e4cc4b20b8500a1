"""A column of results, declared once. Its files, its place in a list and its line in the docs follow."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import pyarrow as pa
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from rulesift.engine.batches import ArrowRows
from rulesift.engine.transfer import as_struct, spark_type

if TYPE_CHECKING:
    import pandas as pd

# In the order in which figures stand in a list. `items` and `then` are a rule's sides, and `rule` is both.
Format = Literal["text", "rule", "items", "then", "count", "percent", "number", "money", "p_value"]
_PANDAS_TYPES = {"int": "int64", "long": "int64", "double": "float64", "boolean": "bool"}


@dataclass(frozen=True)
class ResultColumn:
    name: str
    # As Spark writes it.
    type: str
    meaning: str
    heading: str = ""
    format: Format = "text"
    # Whether every list of its table shows it.
    is_figure: bool = False
    # Whether a log may lack what it needs, so that it is null.
    is_optional: bool = False
    # Gives it from the other columns of its table.
    derive: Callable[[Any], Any] | None = None

    def among(self, rows: ArrowRows) -> Any:
        """Its values, or None if the rows neither have it nor give it."""
        return rows[self.name] if self.name in rows.schema.names else self.derive and self.derive(rows)


class Columns:
    """Those of one table, in order."""

    def __init__(self, *columns: ResultColumn) -> None:
        self._by_name = {column.name: column for column in columns}

    def __iter__(self) -> Iterator[ResultColumn]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> ResultColumn:
        return self._by_name[name]

    @property
    def names(self) -> list[str]:
        return list(self._by_name)

    @property
    def figures(self) -> list[ResultColumn]:
        figures = (column for column in self if column.is_figure)
        return sorted(figures, key=lambda column: get_args(Format).index(column.format))

    @cached_property
    def schema(self) -> StructType:
        return as_struct({column.name: spark_type(column.type) for column in self})

    @cached_property
    def _arrow_schema(self) -> pa.Schema:
        return to_arrow_schema(self.schema)

    def only(self, *names: str) -> list[ResultColumn]:
        return [self[name] for name in names]

    def empty(self) -> pa.Table:
        return self._arrow_schema.empty_table()

    def filled(self, rows: ArrowRows) -> ArrowRows:
        """With exactly these columns. One that the rows neither have nor give is null."""
        return rows.from_pydict(self.typed({column.name: column.among(rows) for column in self}, len(rows)))

    def typed(self, values: Mapping[str, Any], n_rows: int) -> dict[str, pa.Array]:
        """Each column's values as Arrow's. NaN, and None for a whole column, become null."""
        return {each.name: _typed(values[each.name], each.type, n_rows) for each in self._arrow_schema}

    def to_pandas(self, rows: pa.Table) -> "pd.DataFrame":
        """With Python's lists in the columns of arrays."""
        import pandas as pd

        types = {column.name: _PANDAS_TYPES[column.type] for column in self if column.type in _PANDAS_TYPES}
        types |= {column.name: "Int64" for column in self if column.is_optional and column.type == "long"}
        return pd.DataFrame(self.filled(rows).to_pydict(), dtype=object).astype(types).infer_objects()


class ShownTable(NamedTuple):
    # Each one's heading, format and meaning.
    columns: list[tuple[str, Format, str]]
    rows: list[tuple]


def shown_table(rows: pa.Table, columns: Iterable[ResultColumn], unit: str = "basket") -> ShownTable:
    """For a page or the terminal, without the columns that say nothing. A table's `unit` is "row"."""
    headings, cells = [], []
    for column in columns if len(rows) else ():
        values = column.among(rows)
        values = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else values
        if values is not None and any(
            value or (value is not None and not column.is_optional) for value in values
        ):
            heading = column.heading.replace("Baskets", f"{unit.capitalize()}s")
            headings.append((heading, column.format, column.meaning.replace("basket", unit)))
            cells.append(values.tolist() if hasattr(values, "tolist") else values)
    return ShownTable(headings, list(zip(*cells, strict=True)))


def _typed(values: Any, kind: pa.DataType, n_rows: int) -> pa.Array | pa.ChunkedArray:
    if values is None:
        return pa.nulls(n_rows, kind)
    if not isinstance(values, pa.Array | pa.ChunkedArray):
        return pa.array(values, kind, from_pandas=True)
    if pa.types.is_list(kind) and values.type == pa.string():
        # A CSV file's lists are JSON.
        return pa.array([cell and json.loads(cell) for cell in values.to_pylist()], kind)
    return values.cast(kind)
