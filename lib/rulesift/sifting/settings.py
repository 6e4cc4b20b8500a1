"""What a user can choose about sifting."""

import math
from dataclasses import dataclass

from rulesift.errors import InputError

MAX_TOP = 500


@dataclass(frozen=True)
class SiftSettings:
    top: int = 20
    alpha: float = 0.05
    min_adjusted_lift: float = 1.1
    # The paper's tau and theta.
    strong_distance: float = 0.15
    weak_distance: float = 0.15

    def __post_init__(self) -> None:
        if not isinstance(self.top, int) or not 1 <= self.top <= MAX_TOP:
            raise InputError(
                f"--top is {self.top}, but a shortlist holds from 1 to {MAX_TOP} rules. "
                "For more, read the table of sound rules in the report."
            )
        if not 0 < self.alpha < 1:
            raise InputError(
                f"--alpha is {self.alpha}, but it is a probability between 0 and 1. For 5%, use 0.05."
            )
        if not 1 <= self.min_adjusted_lift < math.inf:
            raise InputError(
                f"--min-adjusted-lift is {self.min_adjusted_lift}, but it is a ratio of 1 or more. "
                "For 10% above what is expected, use 1.1."
            )
        for name in ("strong_distance", "weak_distance"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(
                    f"--{name.replace('_', '-')} is {getattr(self, name)}, but it is 1 minus a correlation, "
                    "from 0 to 1. For a correlation of 0.85, use 0.15."
                )
