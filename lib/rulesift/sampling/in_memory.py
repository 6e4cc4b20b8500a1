"""The samplers on rows that one process holds, such as a training fold."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rulesift.sampling.amounts import rows_to_add, rows_to_keep, smaller_classes
from rulesift.sampling.metric import Floats, Integers, Metric
from rulesift.sampling.neighbourhoods import BORDER, Neighbourhoods, kinds_from
from rulesift.sampling.rows import Rows
from rulesift.sampling.search import nearest_others
from rulesift.sampling.settings import SamplerSettings


@dataclass(frozen=True)
class Resampled:
    """The original rows that are kept, then the generated ones."""

    # For each row, the input row that it is or was made from. Its categories and class are that row's.
    rows: Integers
    numbers: Floats
    n_generated: int
    # None for a sampler that does not look for the border.
    neighbourhoods: Neighbourhoods | None


def resample(numbers: Floats, categories: NDArray, classes: NDArray, settings: SamplerSettings) -> Resampled:
    """Rebalance rows given as numbers (NaN where missing), category codes and class codes from 0.

    Where there is nothing to draw from, as in a fold with no border row, nothing is generated.
    """
    return Resampler(numbers, categories, classes, settings.scale, settings.neighbors).resample(settings)


class Resampler:
    """One search for the `depth` nearest rows serves every sampler, amount and k up to `depth`."""

    def __init__(
        self,
        numbers: Floats,
        categories: NDArray,
        classes: NDArray,
        scale: str,
        depth: int,
        minority: list[int] | None = None,
    ) -> None:
        self.numbers, self.categories = np.asarray(numbers, np.float64), categories
        self.classes = np.asarray(classes, np.int64)
        self.scale, self.depth = scale, min(depth, len(classes) - 1)
        self.sizes = np.bincount(self.classes).tolist()
        self.minority = smaller_classes(self.sizes) if minority is None else minority
        self.members = [np.flatnonzero(self.classes == code) for code in range(len(self.sizes))]

    def kinds(self, code: int, k: int) -> Integers:
        """SAFE, BORDER or NOISE for each member of a minority class."""
        return kinds_from(self.classes[self._nearest[code][:, :k]], code)

    def neighbourhoods(self, k: int) -> Neighbourhoods:
        return sum((Neighbourhoods.count(self.kinds(code, k)) for code in self.minority), Neighbourhoods())

    def resample(self, settings: SamplerSettings) -> Resampled:
        if settings.sampler.removes:
            kept = self._undersample(settings)
            return Resampled(kept, self.numbers[kept], 0, None)
        parts = [(np.arange(len(self.classes)), self.numbers)]
        parts += [self._generate(code, settings) for code in self.minority]
        rows, numbers = map(np.concatenate, zip(*parts, strict=True))
        found = self.neighbourhoods(settings.neighbors) if settings.sampler.from_border else None
        return Resampled(rows, numbers, len(rows) - len(self.classes), found)

    def _undersample(self, settings: SamplerSettings) -> Integers:
        kept = list(self.members)
        for code, amount in rows_to_keep(settings, self.sizes, self.minority).items():
            kept[code] = np.random.default_rng([settings.seed, code]).choice(
                kept[code], amount, replace=False
            )
        return np.sort(np.concatenate(kept))

    def _generate(self, code: int, settings: SamplerSettings) -> tuple[Integers, Floats]:
        sampler, members = settings.sampler, self.members[code]
        n_partners = min(settings.neighbors, len(members) - 1)
        eligible = np.full(len(members), n_partners > 0 or not sampler.interpolates)
        if sampler.from_border:
            eligible &= self.kinds(code, settings.neighbors) == BORDER
        sources = np.flatnonzero(eligible)
        amount = rows_to_add(settings, len(sources), max(self.sizes) - len(members))
        generator = np.random.default_rng([settings.seed, code])
        drawn = generator.choice(sources, amount)
        numbers = self.numbers[members[drawn]]
        if sampler.interpolates and amount:
            partners = self._nearest_own[code][drawn, generator.integers(n_partners, size=amount)]
            numbers += generator.random((amount, 1)) * np.nan_to_num(self.numbers[partners] - numbers)
        return members[drawn], numbers

    @cached_property
    def _metric(self) -> Metric:
        return Metric.fit(self.numbers, self.scale)

    @cached_property
    def _rows(self) -> Rows:
        points = np.hstack([self.numbers, self.categories])
        return Rows.of(self._metric, points, self.classes, np.arange(len(points)))

    @cached_property
    def _nearest(self) -> dict[int, Integers]:
        return {code: self._search(code, self._rows) for code in self.minority}

    @cached_property
    def _nearest_own(self) -> dict[int, Integers]:
        return {code: self._search(code, self._rows[self.members[code]]) for code in self.minority}

    def _search(self, code: int, among: Rows) -> Integers:
        return nearest_others(self._rows[self.members[code]], among, self._metric.weights, self.depth).ids
