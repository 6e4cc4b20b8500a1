"""What can be asked of training and of predicting."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from rulesift.errors import InputError
from rulesift.labelled.settings import FeatureSettings, SeedSettings
from rulesift.settings import COLUMN, Choice, Fraction, Settings, Switch, Text, Whole, option

PRESETS: dict[str, dict[str, Any]] = {
    "refined": {"min_support": 0.0, "min_confidence": 0.0, "min_cosine": 0.0, "top_rules": 5},
    "paper": {
        "min_support": 0.05,
        "min_confidence": 0.8,
        "min_cosine": 0.7,
        "top_rules": 3,
        "max_rules": 1000,
    },
}
MAX_RULES = 2000
_WEIGHINGS = ("none", "balanced")


def _by_preset(name: str, kind: Fraction | Whole, help: str) -> Any:
    defaults = "; ".join(f"{values[name]:g} for {preset}" for preset, values in PRESETS.items())
    return option(None, kind, f"{help}  [default: {defaults}]")


@dataclass(frozen=True, kw_only=True)
class DecisionSettings(Settings):
    """How probabilities become a class. Training chooses by itself, and predicting does as the model says."""

    threshold: float | None = option(
        None,
        Fraction(may_be_zero=False, may_be_one=False),
        "Predict the rarer of two classes above this probability.",
    )
    class_weight: tuple[str, ...] = option(
        (),
        Text("[none|balanced|CLASS=W]"),
        "Multiply the classes' probabilities before deciding. Repeatable.",
    )

    def __post_init__(self) -> None:
        if isinstance(self.class_weight, Mapping):
            pairs = tuple(f"{name}={weight}" for name, weight in self.class_weight.items())
            object.__setattr__(self, "class_weight", pairs)
        super().__post_init__()

    @property
    def moves_threshold(self) -> bool:
        return self.threshold is not None or bool(self.class_weight)

    @property
    def weighing(self) -> str:
        return next((each.lower() for each in self.class_weight if each.lower() in _WEIGHINGS), "none")

    @property
    def named_weights(self) -> dict[str, float]:
        return dict(_named_weight(each) for each in self.class_weight if each.lower() not in _WEIGHINGS)

    def check(self) -> None:
        if self.threshold is not None and self.class_weight:
            raise InputError("--threshold and --class-weight set the same thing. Give one of them.")
        if len(self.class_weight) > max(len(self.named_weights), 1):
            raise InputError("--class-weight takes none, or balanced, or one CLASS=W for each class.")

    def require_probabilities(self, preset: str) -> None:
        if self.moves_threshold and preset == "paper":
            raise InputError(
                "The paper's vote has no probabilities, so it takes no --threshold or --class-weight."
            )


def _named_weight(text: str) -> tuple[str, float]:
    name, _, weight = text.rpartition("=")
    with suppress(ValueError):
        if name and 0 < float(weight) < math.inf:
            return name.strip(), float(weight)
    raise InputError(
        f"--class-weight is {text!r}. Use none, balanced, or a class and a number above 0, as in fraud=20."
    )


@dataclass(frozen=True, kw_only=True)
class TrainSettings(DecisionSettings, FeatureSettings, SeedSettings):
    """How IACD is trained. A setting left at None takes the preset's value."""

    keep: tuple[str, ...] = option(
        (), COLUMN, "Use a column that looks like an identifier, a date or noise. Repeatable."
    )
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
        None,
        Whole(1, MAX_RULES),
        "The most rules.  [default: the fewest that are nearly as good; 1000 for paper]",
    )
    max_length: int = option(5, Whole(1, 20), "Conditions in a rule.")

    def check(self) -> None:
        super().check()
        self.require_probabilities(self.preset)

    def resolved(self) -> "TrainSettings":
        """With the preset's values."""
        unset = {name: value for name, value in PRESETS[self.preset].items() if getattr(self, name) is None}
        return replace(self, **unset)


@dataclass(frozen=True, kw_only=True)
class PredictSettings(DecisionSettings):
    allow_unseen: bool = option(
        False, Switch(), "Predict even if a column has far more unseen or missing cells than in training."
    )
