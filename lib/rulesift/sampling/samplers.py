"""What each sampler does: which rows are its sources, how many it draws, and the random draws themselves.

A draw names a source only by its place among its class's sources. `arrays.py` fetches those rows from
memory, and `tables.py` from a DataFrame.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import Column

from rulesift.errors import LimitError
from rulesift.neighbours.border import BORDER, Neighbourhoods
from rulesift.neighbours.metric import Floats, Integers
from rulesift.sampling.settings import SamplerSettings

MAX_GENERATED_ROWS = 1_000_000_000
# Draws are made in batches of this many, so that a cluster can share them out.
BATCH_ROWS = 250_000

Values = TypeVar("Values", NDArray, Column)


class Draws(NamedTuple):
    sources: Integers
    # Only when interpolating: a place among the source's nearest own rows, and the share of the way there.
    partners: Integers
    gaps: Floats


@dataclass(frozen=True)
class Drawing:
    """`amount` draws from the `n_sources` sources of one class."""

    code: int
    n_sources: int
    amount: int
    seed: int
    # Whether the drawn rows are the ones that stay, each drawn once, or are added.
    thins: bool = False
    n_partners: int = 0

    @property
    def n_batches(self) -> int:
        return math.ceil((self.n_sources if self.thins else self.amount) / BATCH_ROWS)

    def draw(self, batch: int) -> Draws:
        generator = np.random.default_rng([self.seed, self.code, batch])
        start = batch * BATCH_ROWS
        if self.thins:
            # A batch is a run of sources, and keeps its share of the amount.
            end = min(start + BATCH_ROWS, self.n_sources)
            size = self.amount * end // self.n_sources - self.amount * start // self.n_sources
            sources = start + generator.choice(end - start, size, replace=False)
        else:
            size = min(BATCH_ROWS, self.amount - start)
            sources = generator.integers(self.n_sources, size=size)
        if self.n_partners == 0:
            return Draws(sources, np.zeros(size, np.int64), np.zeros(size))
        return Draws(sources, generator.integers(self.n_partners, size=size), generator.random(size))


def plan_drawings(
    settings: SamplerSettings,
    sizes: Sequence[int],
    minority: Sequence[int],
    borders: Mapping[int, Neighbourhoods],
) -> list[Drawing]:
    """One for each class that the sampler would change. Only a sampler `from_border` looks at `borders`."""
    sampler = settings.sampler
    if sampler.removes:
        return thinnings(sizes, rows_to_keep(settings, sizes, minority), settings.seed)
    drawings = []
    for code in minority:
        n_sources = borders[code].border if sampler.from_border else sizes[code]
        n_partners = min(settings.neighbors, sizes[code] - 1) if sampler.interpolates else 0
        if sampler.interpolates and n_partners == 0:
            n_sources = 0
        amount = rows_to_add(settings, n_sources, max(sizes) - sizes[code])
        drawings.append(Drawing(code, n_sources, amount, settings.seed, n_partners=n_partners))
    return drawings


def thinnings(sizes: Sequence[int], amounts: Mapping[int, int], seed: int) -> list[Drawing]:
    """Drawings that keep `amounts[c]` rows of each class c."""
    return [Drawing(code, sizes[code], amount, seed, thins=True) for code, amount in amounts.items()]


def sources_among(kinds: NDArray | None) -> NDArray | slice:
    """Which of a class's rows are sources: the border rows if their kinds were looked for, or else all."""
    return slice(None) if kinds is None else kinds == BORDER


def part_way(start: Values, end: Values, gap: Values) -> Values:
    """SMOTE's step, from a source towards its partner."""
    return start + gap * (end - start)


def rows_to_add(settings: SamplerSettings, n_sources: int, shortfall: int) -> int:
    """For a class with `n_sources` rows to draw from, which is `shortfall` rows short of the largest."""
    if settings.percent is not None:
        amount = _share(n_sources, settings.percent)
    elif limit := settings.sampler.default_percent_limit:
        amount = min(shortfall, _share(n_sources, limit))
    else:
        amount = shortfall if n_sources else 0
    if amount > MAX_GENERATED_ROWS:
        raise LimitError(
            f"That would add more than {MAX_GENERATED_ROWS:,} rows to one class, which is the limit. "
            "Give a lower --percent."
        )
    return amount


def rows_to_keep(settings: SamplerSettings, sizes: Sequence[int], minority: Sequence[int]) -> dict[int, int]:
    """For each class that undersampling shrinks: those larger than the smallest of the minority."""
    smallest = min((sizes[code] for code in minority), default=max(sizes))
    protected = minority if settings.minority else ()
    return {
        code: smallest if settings.percent is None else max(1, size - _share(size, settings.percent))
        for code, size in enumerate(sizes)
        if size > smallest and code not in protected
    }


def _share(n_rows: int, percent: float) -> int:
    """Halves round up, and 0.1 means a tenth, not the float nearest to it."""
    return math.floor(n_rows * Fraction(str(percent)) / 100 + Fraction(1, 2))
