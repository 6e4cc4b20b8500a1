"""Names and text that Spark takes as they are."""

from collections.abc import Sequence

from pyspark.sql import Column
from pyspark.sql import functions as F


def column(name: str) -> Column:
    """The column of exactly this name, even if it holds dots or backticks."""
    return F.col(quoted(name))


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def literal(text: str) -> str:
    """SQL for exactly this text."""
    return f"decode(X'{text.encode().hex()}', 'UTF-8')"


def position_among(names: Sequence[str], text: Column) -> Column:
    """From 0. It is -1 for any other text, and for null."""
    # On Spark 3.5, `F.array_position` takes no column to look for.
    return F.coalesce(F.call_function("array_position", F.lit(list(names)), text), F.lit(0)) - 1
