"""What a user can choose about sifting."""

from dataclasses import dataclass

from rulesift.settings import ADJUSTED_LIFT, COLUMN, Fraction, Settings, Text, Whole, option

MAX_TOP = 500
# What --rank-by takes beside a measure's name.
BY_VALUE, BY_MEASURES = "value", "measures"


@dataclass(frozen=True, kw_only=True)
class SiftSettings(Settings):
    top: int = option(
        20,
        Whole(1, MAX_TOP, "sound_rules/ has all that passed."),
        "Most rules on the shortlist.",
    )
    rank_by: str | None = option(
        None,
        Text("value|measures|MEASURE"),
        "The shortlist's order.  [default: value where there is money, else the measures' turns]",
    )
    across: str | None = option(
        None, COLUMN, "The category that a shortlisted rule must cross.  [default: the finest]"
    )
    previous: str | None = option(
        None,
        Text("RESULT"),
        "The last run's result: keep its list steady, and say what is new. It may be absent.",
    )
    alpha: float = option(
        0.05,
        Fraction(may_be_zero=False, may_be_one=False),
        "Accepted chance that any rule is called sound by luck.",
    )
    min_adjusted_lift: float = option(
        1.1,
        ADJUSTED_LIFT,
        "Least lift of a sound rule, among like baskets.",
    )
    # The paper's tau and theta.
    strong_distance: float = option(
        0.15, Fraction(), "The strong clustering keeps distances (1 - correlation) up to this."
    )
    weak_distance: float = option(0.15, Fraction(), "The weak clustering keeps distances above this.")

    def check(self) -> None:
        if self.rank_by is not None and self.rank_by.lower() in (BY_VALUE, BY_MEASURES):
            object.__setattr__(self, "rank_by", self.rank_by.lower())
