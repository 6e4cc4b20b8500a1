"""Which column is the label, and which are features."""

from dataclasses import dataclass
from typing import TypeVar

from rulesift.errors import InputError
from rulesift.settings import COLUMN, SEED, Settings, option


@dataclass(frozen=True, kw_only=True)
class LabelSettings(Settings):
    label: str = option(None, COLUMN, "The column that holds the class.  [required]")

    def check(self) -> None:
        if self.label is None:
            raise InputError("--label is missing. Name the column that holds the class.")


@dataclass(frozen=True, kw_only=True)
class FeatureSettings(Settings):
    ignore: tuple[str, ...] = option((), COLUMN, "A column that is no feature. Repeatable.")
    categorical: tuple[str, ...] = option((), COLUMN, "A numeric column of category codes. Repeatable.")


SomeFeatureSettings = TypeVar("SomeFeatureSettings", bound=FeatureSettings)


@dataclass(frozen=True, kw_only=True)
class SeedSettings(Settings):
    seed: int = option(0, SEED, "One seed gives one result.")
