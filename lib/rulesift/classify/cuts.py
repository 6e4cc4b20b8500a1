"""Where to cut a numeric column. A cut is given as i, which lies between distinct values i and i + 1."""

import math

import numpy as np
from numpy.typing import NDArray

MAX_MDL_CUTS = 120


def quantile_cuts(counts: NDArray, n_bins: int) -> list[int]:
    """Cuts that leave about as many rows in each bin. A very common value gets a bin of its own."""
    if len(counts) <= n_bins:
        return list(range(len(counts) - 1))
    share = counts.sum() / n_bins
    common = np.flatnonzero(counts > 2 * share)
    # Capped, or the zeros of a sparse column would use up the bins.
    running = np.cumsum(np.minimum(counts, 2 * share))
    cuts = np.searchsorted(running, running[-1] * np.arange(1, n_bins) / n_bins)
    return [cut for cut in np.unique([*cuts, *common, *(common - 1)]).tolist() if 0 <= cut < len(counts) - 1]


def mdl_cuts(histogram: NDArray) -> list[int]:
    """Fayyad and Irani's (1993) recursive entropy cuts of a histogram [distinct value, class]."""
    running = np.vstack([np.zeros(histogram.shape[1]), np.cumsum(histogram, axis=0)])
    cuts: list[int] = []
    spans = [(0, len(histogram))]
    while spans and len(cuts) < MAX_MDL_CUTS:
        start, end = spans.pop(0)
        if end - start < 2:
            continue
        whole = running[end] - running[start]
        left = running[start + 1 : end] - running[start]
        # Rounded, so that the first of equally good cuts wins.
        best = int(np.argmin(np.round(_bits(left) + _bits(whole - left), 7)))
        if _pays_for_itself(left[best], whole - left[best]):
            cuts.append(start + best)
            spans += [(start, start + best + 1), (start + best + 1, end)]
    return sorted(cuts)


def _bits(counts: NDArray) -> NDArray:
    """The number of rows times the entropy of their classes."""
    n = counts.sum(axis=-1)
    return n * np.log2(np.maximum(n, 1)) - (counts * np.log2(np.maximum(counts, 1))).sum(axis=-1)


def _pays_for_itself(left: NDArray, right: NDArray) -> bool:
    sides = np.array([left + right, left, right])
    bits, sizes, n_classes = _bits(sides), sides.sum(axis=1), np.count_nonzero(sides, axis=1)
    spread = n_classes * bits / sizes
    cost = math.log2(sizes[0] - 1) + math.log2(3 ** int(n_classes[0]) - 2) - spread[0] + spread[1] + spread[2]
    return bool(bits[0] - bits[1] - bits[2] > cost + 1e-9)


def round_between(low: float, high: float) -> float:
    """A number with few digits near the middle of [low, high)."""
    if math.isinf(high):
        return low if math.isfinite(low) else 0.0
    if math.isinf(low):
        return max(high - max(1.0, abs(high)), -np.finfo(float).max.item())
    middle, reach = low / 2 + high / 2, high / 8 - low / 8
    if reach > 0:
        coarsest = -math.floor(math.log10(reach)) - 1
        for digits in range(max(coarsest, -307), coarsest + 3):
            rounded = round(middle, digits)
            if abs(rounded - middle) <= reach and low <= rounded < high:
                return rounded + 0.0
    return low
