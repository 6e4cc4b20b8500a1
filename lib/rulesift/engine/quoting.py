"""Names and text that Spark takes as they are."""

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
