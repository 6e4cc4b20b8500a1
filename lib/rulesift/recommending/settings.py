"""What to recommend. docs/recommend.md describes each option."""

from dataclasses import dataclass

from rulesift.settings import SEED, Fraction, Number, Settings, Switch, Text, Whole, option

MAX_TOP = 1_000
# Every Python worker holds the whole index.
MAX_RULES = 5_000_000


@dataclass(frozen=True, kw_only=True)
class RecommendSettings(Settings):
    top: int = option(5, Whole(1, MAX_TOP), "Items for each basket.")
    measure: str = option("confidence", Text("NAME"), "What to rank rules by.")
    min_confidence: float = option(0.0, Fraction(), "Leave out weaker rules.")
    min_lift: float = option(0.0, Number(0, way_out="1 means no association."), "Leave out weaker rules.")
    fill: bool = option(False, Switch(), "Fill short lists with popular items, which have no rule.")
    evaluate: bool = option(
        False, Switch(), "Also hide one item of each basket, and report how often it is found."
    )
    seed: int = option(0, SEED, "Decides which items are hidden.")
