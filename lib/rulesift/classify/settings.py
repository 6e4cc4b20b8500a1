"""What a user can set for training and cross-validation."""

from dataclasses import dataclass, replace
from typing import Any

from rulesift.errors import InputError
from rulesift.sampling.settings import SamplerSettings

PRESETS: dict[str, dict[str, Any]] = {
    "refined": {"min_support": 0.0, "min_confidence": 0.0, "min_cosine": 0.0, "top_rules": 5},
    "paper": {"min_support": 0.05, "min_confidence": 0.8, "min_cosine": 0.7, "top_rules": 3},
}
MAX_RULES = 2000
MAX_LENGTH = 20


@dataclass(frozen=True)
class TrainSettings:
    """How IACD is trained. A setting left at None takes the preset's value."""

    categorical: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    preset: str = "refined"
    min_support: float | None = None
    min_confidence: float | None = None
    min_cosine: float | None = None
    top_rules: int | None = None
    max_rules: int | None = None
    max_length: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise InputError(f"preset is '{self.preset}', but the presets are {' and '.join(PRESETS)}.")
        for name in ("categorical", "keep"):
            columns = getattr(self, name)
            object.__setattr__(self, name, (columns,) if isinstance(columns, str) else tuple(columns))
        for name in ("min_support", "min_confidence", "min_cosine"):
            value = getattr(self, name)
            if value is not None and not 0 <= value <= 1:
                raise InputError(f"{name} is {value}, but it is a fraction in [0, 1]. For 5%, use 0.05.")
        for name, most in (("top_rules", MAX_RULES), ("max_rules", MAX_RULES), ("max_length", MAX_LENGTH)):
            if getattr(self, name) is not None:
                _settle_whole(self, name, 1, most)
        _settle_whole(self, "seed", 0, 2**63 - 1)

    def resolved(self, n_classes: int) -> "TrainSettings":
        """These settings with no None left."""
        budget = 1000 if self.preset == "paper" else min(50 + 20 * n_classes, MAX_RULES)
        defaults = {**PRESETS[self.preset], "max_rules": budget}
        return replace(self, **{name: v for name, v in defaults.items() if getattr(self, name) is None})


@dataclass(frozen=True)
class FoldSettings:
    """How a table is split for cross-validation."""

    folds: int = 10
    repeats: int = 1

    def __post_init__(self) -> None:
        _settle_whole(self, "folds", 2, 1000)
        _settle_whole(self, "repeats", 1, 100)


def sampler_settings(
    oversample: str | None, neighbors: int | None, percent: float | None, seed: int
) -> SamplerSettings | None:
    """The sampler to run inside each training fold, if any."""
    if oversample is not None:
        neighbors = SamplerSettings.neighbors if neighbors is None else neighbors
        return SamplerSettings(method=oversample, neighbors=neighbors, percent=percent, seed=seed)
    if neighbors is not None or percent is not None:
        raise InputError("--neighbors and --percent are settings of a sampler. Add --oversample rbos.")
    return None


def _settle_whole(settings: object, name: str, least: int, most: int) -> None:
    """Check a setting, and make it a plain int, which JSON can hold."""
    value = getattr(settings, name)
    if not hasattr(value, "__index__") or not least <= value <= most:
        raise InputError(f"{name} is {value!r}, but it must be a whole number from {least} to {most:,}.")
    object.__setattr__(settings, name, int(value))
