"""Everything that a rule set predicts for a basket, unranked: what a fitted model's `transform` gives."""

from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, StringType

from rulesift.engine.quoting import column
from rulesift.recommending.collecting import collect_rules
from rulesift.recommending.tree import ItemLists, OfferTree, RuleSet, build_tree


def all_consequents(frame: DataFrame, rules: DataFrame, items_column: str, output_column: str) -> DataFrame:
    """Append the sorted, distinct consequent items, of all matching rules, that each basket lacks.

    Items are compared as they are, as text. A null basket gets an empty array.
    """
    found = collect_rules(rules.select("antecedent", "consequent"), "Raise the support or the confidence.")
    predict = partial(predictions, consequent_tree(found))

    @F.pandas_udf(ArrayType(StringType()))  # type: ignore[call-overload]
    def consequents(baskets: pd.Series) -> pd.Series:
        return predict(baskets)

    return frame.withColumn(output_column, consequents(column(items_column).cast("array<string>")))


def consequent_tree(rules: RuleSet) -> OfferTree:
    """An offer's rank is its item's place among the sorted names, so matches come out sorted."""
    consequents = rules.consequents
    return build_tree(
        rules.antecedents, consequents.owners, consequents.codes, np.arange(len(consequents.names))
    )


def predictions(tree: OfferTree, baskets: pd.Series) -> pd.Series:
    lists = pa.array(baskets, pa.list_(pa.string()))
    bounds, ranks = tree.match(ItemLists.of(lists), top=max(len(tree.names), 1))
    names = tree.names.to_numpy(zero_copy_only=False)[tree.item_of_rank[ranks]]
    # Even a rule with no antecedent predicts nothing for a null basket.
    ends = np.where(lists.is_null(), bounds[:-1], bounds[1:])
    return pd.Series([names[start:end] for start, end in zip(bounds[:-1], ends, strict=True)], dtype=object)
