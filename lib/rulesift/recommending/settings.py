"""What to recommend."""

from dataclasses import dataclass

from rulesift.errors import InputError

MAX_TOP = 1_000
# Every Python worker holds the whole index.
MAX_RULES = 5_000_000


@dataclass(frozen=True)
class RecommendSettings:
    """Each field is the command-line option of the same name; docs/recommend.md describes them."""

    top: int = 5
    measure: str = "confidence"
    min_confidence: float = 0.0
    min_lift: float = 0.0
    fill: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.top <= MAX_TOP:
            raise InputError(f"--top is {self.top}. Use a number of items from 1 to {MAX_TOP:,}.")
        if not 0 <= self.min_confidence <= 1:
            raise InputError(
                f"--min-confidence is {self.min_confidence}, but it is a fraction from 0 to 1. "
                "For 50%, use 0.5."
            )
        if not self.min_lift >= 0:
            raise InputError(f"--min-lift is {self.min_lift}. Use 0 or more; 1 means no association.")
