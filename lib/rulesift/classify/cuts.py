"""Choosing where a column of numbers is cut.

Until it is made a round number, a cut is given as i: it lies between distinct values i and i + 1.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rulesift.classify.samples import RawSample
from rulesift.classify.settings import TrainSettings
from rulesift.labelled.rows import CLASS

MAX_MDL_CUTS = 120
# What a rounder cut may lose of the information on the classes. Chance alone moves a cut that far.
_SPARE_BITS = 4


def choose_cuts(
    cells: NDArray, values: NDArray, counts: NDArray, sample: RawSample, settings: TrainSettings
) -> tuple[float, ...]:
    """The paper's preset cuts by MDL alone. The refined one adds quantiles, for rules to choose among."""
    n_bins = int(np.clip(np.sqrt(counts.sum()), 32, 64))
    if settings.preset == "refined" and len(values) <= n_bins:
        return tuple(roundest_between(*pair) for pair in pairwise(values.tolist()))
    present = ~np.isnan(cells)
    labels = sample.rows[CLASS].to_numpy()[present]
    n_classes = int(labels.max()) + 1
    places = np.searchsorted(values, cells[present]) * n_classes + labels
    histogram = np.bincount(places, sample.copies[present], len(values) * n_classes).reshape(-1, n_classes)
    cuts = mdl_cuts(histogram)
    if settings.preset == "paper":
        return tuple(round_between(*values[cut : cut + 2].tolist()) for cut in cuts)
    points = [
        roundest_between(values[low].item(), values[high].item(), margin=0.1 if high == low + 1 else 0)
        for low, high in [*_spans_as_good(histogram, cuts), *quantile_spans(counts, n_bins)]
    ]
    # Of two that part the values alike, the later is the rounder.
    return tuple(sorted(dict(zip(np.searchsorted(values, points, "right"), points, strict=True)).values()))


def _spans_as_good(histogram: NDArray, cuts: list[int]) -> Iterator[tuple[int, int]]:
    """For each cut, the distinct values between which another would part the classes about as well."""
    ends = [-1, *cuts, len(histogram) - 1]
    for before, cut, after in zip(ends, cuts, ends[2:], strict=False):
        left = np.cumsum(histogram[before + 1 : after + 1], axis=0)
        bits = _bits(left[:-1]) + _bits(left[-1] - left[:-1])
        worse = np.array(
            [before, *(before + 1 + np.flatnonzero(bits > bits[cut - before - 1] + _SPARE_BITS)), after]
        )
        yield worse[worse < cut].max() + 1, worse[worse > cut].min()


def quantile_spans(counts: NDArray, n_bins: int) -> list[tuple[int, int]]:
    """Pairs of distinct values. A cut anywhere between each pair leaves about as many rows in each bin.

    A very common value gets a bin of its own.
    """
    share = counts.sum() / n_bins
    common = np.flatnonzero(counts > 2 * share)
    # Capped, or the zeros of a sparse column would use up the bins.
    running = np.cumsum(np.minimum(counts, 2 * share))
    ends = np.unique(np.searchsorted(running, running[-1] * (np.arange(n_bins) + 0.5) / n_bins)).tolist()
    beside_common = [
        (cut, cut + 1) for cut in np.union1d(common, common - 1).tolist() if 0 <= cut < len(counts) - 1
    ]
    return beside_common + list(pairwise(ends))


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


def roundest_between(low: float, high: float, margin: float = 0.1) -> float:
    """The roundest number at least this share of the gap from each end, or `low` if both are rounder."""
    middle, reach = low / 2 + high / 2, (0.5 - margin) * high - (0.5 - margin) * low
    if 0 < reach < math.inf:
        coarsest = -math.floor(math.log10(reach)) - 2
        for digits in range(max(coarsest, -307), coarsest + 3):
            rounded = round(middle, digits)
            if abs(rounded - middle) <= reach and low < rounded < high:
                return rounded + 0.0
            if digits >= 0 and (round(low, digits), round(high, digits)) == (low, high):
                return low + 0.0
    return round_between(low, high)
