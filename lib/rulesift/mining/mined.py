"""What mining hands to the steps after it."""

from dataclasses import dataclass

from pyspark.sql import DataFrame

from rulesift.baskets.baskets import Baskets
from rulesift.engine.materialise import release


@dataclass(frozen=True)
class MiningSummary:
    """The thresholds as resolved, and the size of the search. Stored in run.json under `mining`."""

    n: int
    # Distinct items in the log, and those of them that reach min_count.
    n_items: int
    n_frequent_items: int
    min_count: int
    # Why this count, when it was chosen from the data; otherwise None.
    min_count_reason: str | None
    min_confidence: float
    # 0 for no limit.
    max_length: int
    length_limit_reached: bool
    max_consequent: int
    itemsets: str
    # By their codes.
    consequents: list[str]
    excluded: list[str]
    n_itemsets: int
    # The threshold for three items or more, where the budget made it higher than that for pairs.
    min_count_longer: int | None = None


@dataclass(frozen=True)
class Mined:
    """Frequent itemsets and scored rules, with the baskets that they came from."""

    itemsets: DataFrame
    # None when mined with no_rules.
    rules: DataFrame | None
    baskets: Baskets
    summary: MiningSummary
    # What Spark holds on to for the frames above.
    kept: tuple[DataFrame, ...] = ()
    stored_items: DataFrame | None = None

    @property
    def items(self) -> DataFrame:
        """Each item's `code`, `name`, `baskets`, `customers` and `value`."""
        return self.baskets.item_table() if self.stored_items is None else self.stored_items

    def release(self) -> None:
        """Free what Spark holds. The frames still work, by reading the input again."""
        self.baskets.release()
        for frame in self.kept:
            release(frame)
