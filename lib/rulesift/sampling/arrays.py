"""Carrying out a sampler's draws on rows that one process holds, such as a training fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from rulesift.labelled.rows import LabelledArrays, hash_rows
from rulesift.labelled.table import smaller_classes
from rulesift.neighbours.border import Neighbourhoods, kinds_from
from rulesift.neighbours.metric import Floats, Integers, Metric, Points
from rulesift.neighbours.search import nearest_others
from rulesift.sampling.samplers import Drawing, part_way, plan_drawings, sources_among
from rulesift.sampling.settings import SamplerSettings


@dataclass(frozen=True)
class ResampledArrays:
    """The original rows that are kept, then the generated ones."""

    rows: LabelledArrays
    # For each row, the input row that it is or was made from.
    origins: Integers
    n_generated: int


class Resampler:
    """One search for the `depth` nearest rows serves every sampler, amount and k up to `depth`."""

    def __init__(
        self, rows: LabelledArrays, scale: str, depth: int, minority: list[int] | None = None
    ) -> None:
        self.rows, self.scale, self.depth = rows, scale, min(depth, len(rows) - 1)
        self.sizes = np.bincount(rows.classes).tolist()
        self.minority = smaller_classes(self.sizes) if minority is None else minority
        self.members = [np.flatnonzero(rows.classes == code) for code in range(len(self.sizes))]

    def kinds(self, code: int, k: int) -> Integers:
        """SAFE, BORDER or NOISE for each member of a minority class."""
        return kinds_from(self.rows.classes[self._nearest[code][:, :k]], code)

    def neighbourhoods(self, k: int) -> Neighbourhoods:
        return sum((Neighbourhoods.count(self.kinds(code, k)) for code in self.minority), Neighbourhoods())

    def resample(self, settings: SamplerSettings) -> ResampledArrays:
        """Where there is nothing to draw from, as in a fold with no border row, nothing is generated."""
        searched = self.minority if settings.sampler.from_border else []
        kinds = {code: self.kinds(code, settings.neighbors) for code in searched}
        borders = {code: Neighbourhoods.count(kinds[code]) for code in searched}
        drawings = plan_drawings(settings, self.sizes, self.minority, borders)
        if settings.sampler.removes:
            return self._thinned(drawings)
        parts = [(np.arange(len(self.rows)), self.rows.numbers)]
        for drawing in drawings:
            parts += self._generated(drawing, kinds.get(drawing.code))
        origins, numbers = map(np.concatenate, zip(*parts, strict=True))
        rows = LabelledArrays(numbers, self.rows.categories[origins], self.rows.classes[origins])
        return ResampledArrays(rows, origins, len(rows) - len(self.rows))

    def _thinned(self, drawings: Sequence[Drawing]) -> ResampledArrays:
        kept = list(self.members)
        for drawing in drawings:
            places = [drawing.draw(batch).sources for batch in range(drawing.n_batches)]
            kept[drawing.code] = kept[drawing.code][np.concatenate(places)]
        origins = np.sort(np.concatenate(kept))
        return ResampledArrays(self.rows[origins], origins, 0)

    def _generated(self, drawing: Drawing, kinds: Integers | None) -> Iterator[tuple[Integers, Floats]]:
        """For each batch, the origins of its rows and their numbers."""
        members = self.members[drawing.code]
        sources = np.arange(len(members))[sources_among(kinds)]
        for batch in range(drawing.n_batches):
            draws = drawing.draw(batch)
            drawn = sources[draws.sources]
            numbers = self.rows.numbers[members[drawn]]
            if drawing.n_partners:
                partners = self._nearest_own[drawing.code][drawn, draws.partners]
                moved = part_way(numbers, self.rows.numbers[partners], draws.gaps[:, None])
                # Where either end is missing, the drawn row's value stands.
                numbers = np.where(np.isnan(moved), numbers, moved)
            yield members[drawn], numbers

    @cached_property
    def _metric(self) -> Metric:
        return Metric.fit(self.rows.numbers, self.scale)

    @cached_property
    def _points(self) -> Points:
        points = np.hstack([self.rows.numbers, self.rows.categories])
        return Points.of(self._metric, points, self.rows.classes, np.arange(len(points)))

    @cached_property
    def _nearest(self) -> dict[int, Integers]:
        return {code: self._search(code, self._points) for code in self.minority}

    @cached_property
    def _nearest_own(self) -> dict[int, Integers]:
        return {code: self._search(code, self._points[self.members[code]]) for code in self.minority}

    def _search(self, code: int, among: Points) -> Integers:
        return nearest_others(self._points[self.members[code]], among, self._metric.weights, self.depth).ids


def resample_arrays(rows: LabelledArrays, settings: SamplerSettings) -> ResampledArrays:
    return Resampler(rows, settings.scale, settings.neighbors).resample(settings)


def resample_raw_rows(table: pa.Table, settings: SamplerSettings) -> pa.Table:
    """The result does not depend on the order of the rows."""
    table = table.take(np.argsort(hash_rows(table, 0)))
    resampled = resample_arrays(LabelledArrays.of(table), settings)
    table = table.take(resampled.origins)
    numeric = [at for at, field in enumerate(table.schema) if pa.types.is_floating(field.type)]
    for at, values in zip(numeric, resampled.rows.numbers.T, strict=True):
        table = table.set_column(at, table.column_names[at], pa.array(values))
    return table
