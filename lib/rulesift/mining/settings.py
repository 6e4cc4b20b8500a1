"""What to mine."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from rulesift.errors import InputError

ITEMSET_KINDS = ("all", "closed", "maximal")
DEFAULT_MAX_LENGTH = 5
# With no threshold given, the support goes as low as keeps the itemsets within this many.
ITEMSET_BUDGET = 200_000


@dataclass(frozen=True)
class MiningSettings:
    min_support: float | None = None
    min_count: int | None = None
    min_confidence: float = 0.1
    # 0 for no limit; None for the default of the kind of itemsets.
    max_length: int | None = None
    no_rules: bool = False
    itemsets: str = "all"
    consequent: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    # 0 for no limit.
    max_consequent: int = 1
    max_itemsets: int = 20_000_000
    # Empty for the 40 standard measures.
    measures: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("consequent", "exclude", "measures"):
            given = getattr(self, name) or ()
            several = isinstance(given, list | tuple | set | frozenset)
            object.__setattr__(self, name, tuple(map(str, given if several else [given])))
        if self.min_support is not None and self.min_count is not None:
            raise InputError("--min-support and --min-count are two ways to say one thing. Give only one.")
        if self.min_support is not None:
            _check_fraction("--min-support", self.min_support, may_be_zero=False)
        _check_fraction("--min-confidence", self.min_confidence, may_be_zero=True)
        _check_whole("--min-count", self.min_count, 1, "It is a number of baskets; a share is --min-support.")
        _check_whole("--max-length", self.max_length, 0, "Use 0 for no limit.")
        _check_whole("--max-consequent", self.max_consequent, 0, "Use 0 for no limit.")
        _check_whole("--max-itemsets", self.max_itemsets, 1, "Leave it out for the default.")
        if self.itemsets not in ITEMSET_KINDS:
            raise InputError(
                f"--itemsets is '{self.itemsets}', but must be one of {', '.join(ITEMSET_KINDS)}."
            )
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


def _check_fraction(option: str, value: float, *, may_be_zero: bool) -> None:
    is_number = isinstance(value, Real)
    if is_number and (0 < value <= 1 or (may_be_zero and value == 0)):
        return
    bounds = "[0, 1]" if may_be_zero else "(0, 1]"
    is_percent = is_number and 1 < value <= 100
    way_out = f"For {value:g}%, use {value / 100:g}." if is_percent else "For 5%, use 0.05."
    raise InputError(f"{option} is {value!r}, but it is a fraction in {bounds}. {way_out}")


def _check_whole(option: str, value: int | None, least: int, way_out: str) -> None:
    if value is not None and not (isinstance(value, Integral) and value >= least):
        raise InputError(f"{option} is {value!r}, but must be a whole number of {least} or more. {way_out}")
