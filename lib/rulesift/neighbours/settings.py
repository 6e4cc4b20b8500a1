"""How far apart two rows are, and how many near ones are wanted."""

from dataclasses import dataclass

from rulesift.labelled.settings import FeatureSettings
from rulesift.settings import Choice, Whole, option

NEIGHBOURS = Whole(1, 1000, metavar="K")


@dataclass(frozen=True, kw_only=True)
class DistanceSettings(FeatureSettings):
    scale: str = option(
        "standard", Choice(("standard", "none")), "Whether numbers are standardised for the distance."
    )


@dataclass(frozen=True, kw_only=True)
class NeighbourSettings(DistanceSettings):
    neighbors: int = option(5, NEIGHBOURS, "Nearest rows to look at.")
