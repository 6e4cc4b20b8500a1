"""What a user can choose about a comparison."""

import math
from dataclasses import dataclass

from rulesift.errors import InputError


@dataclass(frozen=True)
class CompareSettings:
    # The chance of listing any change at all between two logs that differ only by chance.
    alpha: float = 0.05
    # In a large log the slightest shift is significant, so the odds must also move by this factor.
    min_ratio: float = 1.1
    top: int = 20

    def __post_init__(self) -> None:
        if not 0 < self.alpha < 1:
            raise InputError(
                f"alpha is {self.alpha}, but it is a probability between 0 and 1. For 5%, use 0.05."
            )
        if not 1 <= self.min_ratio < math.inf:
            raise InputError(
                f"min_ratio is {self.min_ratio}, but it is a factor of 1 or more. "
                "For a move of 10% either way, use 1.1."
            )
        if not 1 <= self.top <= 500:
            raise InputError(f"top is {self.top}, but it is from 1 to 500. changes/ always has every change.")
