"""`sql`: a model as a query. It needs no Spark."""

import os

from rulesift.classify.model import RuleClassifier
from rulesift.classify.model_file import load_classifier
from rulesift.classify.sql import model_sql


def sql(
    model: RuleClassifier | str | os.PathLike[str], *, table: str = "input", dialect: str = "spark"
) -> str:
    """One SELECT that gives a table's columns, `prediction` and the probabilities.

    Args:
        model: The result of `train`, its folder, or a model.json.
        table: The table that the query reads, as the dialect writes it.
        dialect: One of sqlglot's, such as `duckdb`, `sqlite`, `postgres` or `bigquery`.
    """
    return model_sql(model if isinstance(model, RuleClassifier) else load_classifier(model), table, dialect)
