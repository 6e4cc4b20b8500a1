"""How many rows a sampler adds or keeps."""

import math
from collections.abc import Sequence
from fractions import Fraction

from rulesift.errors import LimitError
from rulesift.sampling.settings import SamplerSettings

MAX_GENERATED_ROWS = 1_000_000_000


def smaller_classes(sizes: Sequence[int]) -> list[int]:
    largest = max(sizes)
    return [code for code, size in enumerate(sizes) if 0 < size < largest]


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
    floor = min((sizes[code] for code in minority), default=max(sizes))
    protected = minority if settings.minority else ()
    return {
        code: floor if settings.percent is None else max(1, size - _share(size, settings.percent))
        for code, size in enumerate(sizes)
        if size > floor and code not in protected
    }


def _share(n_rows: int, percent: float) -> int:
    """Halves round up, and 0.1 means a tenth, not the float nearest to it."""
    return math.floor(n_rows * Fraction(str(percent)) / 100 + Fraction(1, 2))
