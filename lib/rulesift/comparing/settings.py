"""What a user can choose about a comparison."""

from dataclasses import dataclass

from rulesift.settings import Fraction, Number, Settings, Whole, option

# The two logs, as columns and records name them.
SIDES = ("old", "new")


@dataclass(frozen=True, kw_only=True)
class CompareSettings(Settings):
    alpha: float = option(
        0.05, Fraction(may_be_zero=False, may_be_one=False), "The chance of listing any false change."
    )
    # In a large log the slightest shift is significant, so it must also be of some size.
    min_ratio: float = option(
        1.1,
        Number(1, way_out="For a move of 10% either way, use 1.1."),
        "The least factor by which a rule's lift, and the odds of a share, must move.",
    )
    top: int = option(20, Whole(1, 500, "changes/ always has every change."), "How many headlines to show.")
