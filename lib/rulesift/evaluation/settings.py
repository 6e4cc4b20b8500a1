"""What can be asked of cross-validation, and of the comparison of samplers."""

from dataclasses import dataclass

from rulesift.errors import InputError
from rulesift.neighbours.settings import NEIGHBOURS, DistanceSettings
from rulesift.sampling.settings import (
    METHOD,
    METHODS,
    PERCENT,
    MinoritySettings,
    SamplerSettings,
    check_border_neighbours,
)
from rulesift.settings import COLUMN, Choice, Settings, Whole, option

# In a comparison: the rows as they are, and the same with the decision threshold moved.
ORIGINAL, THRESHOLD = "original", "threshold"
# An SVM's kernel matrix for this many rows, with an inner fold's part of it, takes about 750 MB.
_MOST_COMPARED_ROWS = 8000


@dataclass(frozen=True, kw_only=True)
class ResamplingSettings(Settings):
    oversample: str | None = option(None, METHOD, "Rebalance the rows that are learnt from.")
    neighbors: int | None = option(
        None,
        NEIGHBOURS,
        f"For --oversample: nearest rows to look at.  [default: {SamplerSettings.neighbors}]",
    )
    percent: float | None = option(None, PERCENT, "For --oversample: as in `rulesift oversample`.")

    def sampler_settings(self, seed: int) -> SamplerSettings | None:
        """For the sampler that runs before training, if there is one."""
        if self.oversample is None:
            return None
        return SamplerSettings.picked_from({**self.values(), "method": self.oversample, "seed": seed})

    def check(self) -> None:
        if self.sampler_settings(seed=0) is None and (self.neighbors or self.percent):
            raise InputError("--neighbors and --percent are settings of a sampler. Add --oversample rbos.")


@dataclass(frozen=True, kw_only=True)
class ValidationSettings(ResamplingSettings):
    folds: int = option(10, Whole(2, 1000), "Stratified folds.")
    repeats: int = option(1, Whole(1, 100), "Times to deal the folds afresh.")
    fold_by: str | None = option(
        None, COLUMN, "Keep the rows that share a value, such as a patient's, in one fold."
    )
    fold_by_time: str | None = option(None, COLUMN, "Test each period on a model of the rows before it.")

    def check(self) -> None:
        super().check()
        if self.fold_by_time and (self.fold_by or self.repeats > 1):
            raise InputError("--fold-by-time fixes the folds, so it takes no --fold-by or --repeats.")


@dataclass(frozen=True, kw_only=True)
class ComparisonSettings(DistanceSettings, MinoritySettings):
    method: tuple[str, ...] = option(("ros", "rbos"), METHOD, "A sampler to try. Repeatable.")
    neighbors: tuple[int, ...] = option((3, 4, 5, 6, 7, 8), NEIGHBOURS, "A k to try. Repeatable.")
    percent: tuple[float, ...] = option((100, 200, 300, 400, 500), PERCENT, "An amount to try. Repeatable.")
    classifier: str = option("svm", Choice(("svm", "iacd")), "What judges the samplers.")
    folds: int = option(10, Whole(2, 100), "Stratified folds in each repeat.")
    repeats: int | None = option(None, Whole(1, 1000), "[default: 20, and fewer above 1,000 rows]")
    inner_folds: int = option(3, Whole(2, 100), "Folds of the training rows that choose the settings.")
    max_rows: int = option(6000, Whole(20, _MOST_COMPARED_ROWS), "A larger table is sampled down to this.")

    def check(self) -> None:
        check_border_neighbours(min(self.neighbors))


def method_title(name: str) -> str:
    return METHODS[name].title if name in METHODS else name.capitalize()
