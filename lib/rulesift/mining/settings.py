"""What to mine."""

import math
from dataclasses import dataclass

from rulesift.errors import InputError
from rulesift.measures.settings import MeasureSettings
from rulesift.settings import Choice, Fraction, Switch, Text, Whole, option

ITEMSET_KINDS = ("all", "closed", "maximal")
DEFAULT_MAX_LENGTH = 5
_NO_LIMIT = Whole(0, way_out="Use 0 for no limit.")


@dataclass(frozen=True, kw_only=True)
class MiningSettings(MeasureSettings):
    min_support: float | None = option(
        None,
        Fraction(may_be_zero=False),
        "Least share of baskets that an itemset is in.  [default: chosen from the data]",
    )
    min_count: int | None = option(
        None,
        Whole(1, way_out="It is a number of baskets; a share is --min-support."),
        "The same, as a number of baskets.",
    )
    min_confidence: float = option(
        0.1, Fraction(), "Least share of the antecedent's baskets that hold the consequent."
    )
    max_length: int | None = option(
        None,
        _NO_LIMIT,
        f"Most items in a rule; 0 is no limit.  [default: {DEFAULT_MAX_LENGTH}; 0 if closed or maximal]",
    )
    itemsets: str = option(
        "all", Choice(ITEMSET_KINDS), "Which frequent itemsets to find and make rules from."
    )
    antecedent: tuple[str, ...] = option((), Text("ITEM"), "Only rules that start from this. Repeatable.")
    consequent: tuple[str, ...] = option((), Text("ITEM"), "Only rules that lead to this. Repeatable.")
    exclude: tuple[str, ...] = option((), Text("ITEM"), "Leave this item out. Repeatable.")
    max_consequent: int = option(1, _NO_LIMIT, "Most items on the right of a rule; 0 for no limit.")
    max_itemsets: int = option(20_000_000, Whole(1), "Stop with exit code 3 rather than find more.")
    no_rules: bool = option(False, Switch(), "Write only the itemsets.")

    def check(self) -> None:
        super().check()
        if self.min_support is not None and self.min_count is not None:
            raise InputError("--min-support and --min-count are two ways to say one thing. Give only one.")
        if self.max_length == 1 and not self.no_rules:
            raise InputError(
                "--max-length is 1, but a rule has at least 2 items. Raise it, or add --no-rules."
            )

    @property
    def length_limit(self) -> int:
        if self.max_length is not None:
            return self.max_length
        return DEFAULT_MAX_LENGTH if self.itemsets == "all" else 0

    def count_threshold(self, n: int) -> int | None:
        """The least count that meets the threshold among n baskets, or None if none was given."""
        return self.min_count if self.min_support is None else least_count(self.min_support, n)


def least_count(support: float, n: int) -> int:
    """The least count whose share of n is at least `support`.

    Dividing rounds once, to the same double as the decimal that was typed: 7 / 25 == 0.28, but 0.28 * 25 > 7.
    """
    count = max(math.floor(support * n) - 1, 1)
    while count < n and count / n < support:
        count += 1
    return count
