"""What a user can choose about one product's relations."""

from dataclasses import dataclass

from rulesift.settings import ADJUSTED_LIFT, Fraction, Settings, Whole, option


@dataclass(frozen=True, kw_only=True)
class RelatedSettings(Settings):
    top: int = option(
        10, Whole(1, 500, "The result's files have them all."), "How many to show of each list."
    )
    alpha: float = option(
        0.05,
        Fraction(may_be_zero=False, may_be_one=False),
        "Accepted chance that a list has any item by luck.",
    )
    min_adjusted_lift: float = option(
        1.1,
        ADJUSTED_LIFT,
        "Least lift of a companion, among like baskets.",
    )
