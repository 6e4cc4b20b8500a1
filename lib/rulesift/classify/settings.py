"""What can be asked of training and of predicting."""

from dataclasses import dataclass, replace
from typing import Any

from rulesift.labelled.settings import FeatureSettings, SeedSettings
from rulesift.settings import COLUMN, Choice, Fraction, Settings, Switch, Whole, option

PRESETS: dict[str, dict[str, Any]] = {
    "refined": {"min_support": 0.0, "min_confidence": 0.0, "min_cosine": 0.0, "top_rules": 5},
    "paper": {"min_support": 0.05, "min_confidence": 0.8, "min_cosine": 0.7, "top_rules": 3},
}
MAX_RULES = 2000


def _by_preset(name: str, kind: Fraction | Whole, help: str) -> Any:
    defaults = "; ".join(f"{values[name]:g} for {preset}" for preset, values in PRESETS.items())
    return option(None, kind, f"{help}  [default: {defaults}]")


@dataclass(frozen=True, kw_only=True)
class TrainSettings(FeatureSettings, SeedSettings):
    """How IACD is trained. A setting left at None takes the preset's value."""

    keep: tuple[str, ...] = option((), COLUMN, "Use a column that looks like an identifier. Repeatable.")
    preset: str = option(
        "refined", Choice(tuple(PRESETS)), "rulesift's refinement of IACD, or the paper's algorithm."
    )
    min_support: float | None = _by_preset(
        "min_support", Fraction(), "Share of all rows that a rule must classify correctly."
    )
    min_confidence: float | None = _by_preset(
        "min_confidence", Fraction(), "Share of a rule's rows that must be of its class."
    )
    min_cosine: float | None = _by_preset(
        "min_cosine", Fraction(), "Least cosine between a rule and its class."
    )
    top_rules: int | None = _by_preset(
        "top_rules",
        Whole(1, MAX_RULES, metavar="K"),
        "Matching rules that vote: of each class, or for paper in all.",
    )
    max_rules: int | None = option(
        None, Whole(1, MAX_RULES), "The rule budget.  [default: 50, and 20 for each class; 1000 for paper]"
    )
    max_length: int = option(5, Whole(1, 20), "Conditions in a rule.")

    def resolved(self, n_classes: int) -> "TrainSettings":
        """These settings with no None left."""
        budget = 1000 if self.preset == "paper" else min(50 + 20 * n_classes, MAX_RULES)
        defaults = {**PRESETS[self.preset], "max_rules": budget}
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **unset)


@dataclass(frozen=True, kw_only=True)
class PredictSettings(Settings):
    allow_unseen: bool = option(
        False, Switch(), "Predict even if a column holds only categories that the model has not seen."
    )
