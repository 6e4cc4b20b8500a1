"""What to recommend."""

from dataclasses import dataclass

from rulesift.errors import InputError
from rulesift.settings import SEED, Fraction, GivenFrame, Number, Settings, Switch, Table, Text, Whole, option

# For mined rules, where no other is named.
DEFAULT_MEASURE = "confidence"
MAX_TOP = 1_000
# Enough to fill the longest list for a basket that holds ten thousand of them.
POPULAR_ITEMS = 20_000
# Every Python worker holds the whole index.
MAX_RULES = 5_000_000


@dataclass(frozen=True, kw_only=True)
class RecommendSettings(Settings):
    top: int = option(5, Whole(1, MAX_TOP), "Items for each basket.")
    measure: str | None = option(
        None, Text("NAME"), "Rank by the best mined rule, by this measure.  [default: learned weights]"
    )
    history: tuple[str | GivenFrame, ...] = option((), Table(), "A log of what each customer bought before.")
    history_where: str | None = option(
        None, Text("SQL"), "The rows of --history that count as bought.  [default: those of --where]"
    )
    new_only: bool = option(
        False, Switch(), "With --history and no INPUT, only what a customer never bought."
    )
    min_confidence: float = option(0.0, Fraction(), "Rank by mined rules, without weaker ones.")
    min_lift: float = option(0.0, Number(0, way_out="1 means no association."), "The same.")
    fill: bool = option(False, Switch(), "Fill short lists with popular items, which have no rule.")
    evaluate: bool = option(
        False, Switch(), "Also hide one item of each basket, or each customer's last basket, and look for it."
    )
    seed: int = option(0, SEED, "Decides which items are hidden.")

    @property
    def asks_for_mined_rules(self) -> bool:
        return self.measure is not None or self.min_confidence > 0 or self.min_lift > 0

    def check(self) -> None:
        if len(self.history) > 1:
            raise InputError("--history takes one log. Give a folder or a glob for several files.")
        if self.history_where is not None and not self.history:
            raise InputError("--history-where chooses rows of --history. Give that log with it.")
        if self.history and self.asks_for_mined_rules:
            raise InputError(
                "--history adds to learned weights, so it goes without --measure, "
                "--min-confidence and --min-lift."
            )
