"""Safe, border and noise: what a row is, given that m of its k nearest rows are of other classes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulesift.neighbours.metric import Integers

NEIGHBOURHOODS = ("safe", "border", "noise")
SAFE, BORDER, NOISE = range(len(NEIGHBOURHOODS))


@dataclass(frozen=True)
class Neighbourhoods:
    safe: int = 0
    border: int = 0
    noise: int = 0

    @classmethod
    def count(cls, kinds: NDArray, repeats: NDArray | None = None) -> "Neighbourhoods":
        return cls(*map(int, np.bincount(kinds, repeats, minlength=len(NEIGHBOURHOODS))))

    def __add__(self, other: "Neighbourhoods") -> "Neighbourhoods":
        return Neighbourhoods(self.safe + other.safe, self.border + other.border, self.noise + other.noise)

    def __str__(self) -> str:
        return f"{self.safe:,} safe, {self.border:,} border, {self.noise:,} noise"


def own_rows_when_safe(k: int) -> int:
    """Safe is m < k/2, so at least this many of the k neighbours are of the row's own class."""
    return k // 2 + 1


def kinds_from(neighbour_classes: Integers, own_class: int) -> Integers:
    """Each row's kind, from the classes of its k nearest rows."""
    n_own = (neighbour_classes == own_class).sum(axis=1)
    return np.select(
        [n_own == 0, n_own < own_rows_when_safe(neighbour_classes.shape[1])], [NOISE, BORDER], SAFE
    )
