"""Stopping at a column with far more unseen or missing cells than training leads one to expect."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import bdtrc

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.rules import MISSING, UNSEEN
from rulesift.errors import InputError
from rulesift.progress import log
from rulesift.reading.columns import listed

# Fewer such cells than this may be all that a small batch holds by chance.
LEAST_CELLS_REFUSED = 5
_MARGIN, _SIGNIFICANCE = 0.03, 0.001
_WAY_OUT = "train again, or give --allow-unseen."


@dataclass(frozen=True)
class Coverage:
    n_cells: int
    n_missing: int
    n_unseen: int = 0
    # The first few of the unseen, in order.
    examples: tuple[str, ...] = ()

    @classmethod
    def of(cls, feature: BinnedFeature, cells: pa.ChunkedArray) -> "Coverage":
        codes = feature.encode(cells)
        unseen = cells.filter(pa.array(codes == UNSEEN))
        examples = tuple(sorted(unseen.unique().to_pylist())[:3])
        return cls(len(cells), int(np.count_nonzero(codes == MISSING)), len(unseen), examples)

    def __add__(self, other: "Coverage") -> "Coverage":
        return Coverage(
            self.n_cells + other.n_cells,
            self.n_missing + other.n_missing,
            self.n_unseen + other.n_unseen,
            tuple(sorted({*self.examples, *other.examples})[:3]),
        )


def most_missing(feature: BinnedFeature) -> float:
    """The share of all cells that may be missing."""
    return 1.0 if feature.missing_share is None else _far_above(feature.missing_share)


def most_unseen(feature: BinnedFeature) -> float:
    """The share of present cells that may be unseen. An older model lists every category that fits."""
    if feature.unseen_share is None:
        return _MARGIN if feature.n_levels < UNSEEN - 1 else 1 - _MARGIN
    return _far_above(feature.unseen_share)


def check_coverage(feature: BinnedFeature, coverage: Coverage) -> None:
    n_present = coverage.n_cells - coverage.n_missing
    if coverage.n_unseen > most_unseen(feature) * n_present:
        examples = ", ".join(repr(text[:60]) for text in coverage.examples)
        finding = (
            f"In the column '{feature.name}', {coverage.n_unseen:,} of {n_present:,} cells hold categories "
            f"that the model has not seen, such as {examples}. "
            f"It knows {listed(list(map(repr, feature.categories)), 5)}."
        )
        if _is_sure(coverage.n_unseen, n_present, most_unseen(feature)):
            raise InputError(f"{finding} Spell them as in training, {_WAY_OUT}")
        log.warning("%s", finding)
    if _is_sure(coverage.n_missing, coverage.n_cells, most_missing(feature)):
        raise InputError(
            f"In the column '{feature.name}', {coverage.n_missing:,} of {coverage.n_cells:,} cells are "
            f"missing, where training had {feature.missing_share:.1%}. Fill them in, {_WAY_OUT}"
        )


def _far_above(share: float) -> float:
    return min(2 * share + _MARGIN, (1 + share) / 2)


def _is_sure(n_found: int, n_cells: int, most: float) -> bool:
    return n_found >= LEAST_CELLS_REFUSED and bdtrc(n_found - 1, n_cells, most) < _SIGNIFICANCE
