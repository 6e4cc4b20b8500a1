"""Fitting each column's bins or categories, and leaving out columns that can teach nothing."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.classify.blocks import LABEL, RawRows
from rulesift.classify.cuts import mdl_cuts, quantile_cuts, round_between
from rulesift.classify.features import Feature, Layout, category_names
from rulesift.classify.rules import UNSEEN
from rulesift.classify.samples import RawSample, class_quotas, sample_raw
from rulesift.classify.settings import TrainSettings

MAX_CATEGORIES = UNSEEN - 1
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|index|idx|rowid|rownum|serial|no|nr|number|code)[\W_]*$"
    r"|^(id[\W_].*|rows?|record|case|sample|instance|unnamed.*|_c0|)$)|[a-z](Id|ID|Key|No|Number)$"
)


class Binning(NamedTuple):
    features: tuple[Feature, ...]
    left_out: dict[str, str]  # name: reason
    notices: tuple[str, ...]


def fit_bins(rows: RawRows, layout: Layout, settings: TrainSettings) -> Binning:
    sample = sample_raw(rows, class_quotas(rows.class_counts, len(layout.names)), settings.seed)
    features, left_out, notices = [], {}, []
    for name, cells in zip(layout.names, sample.rows.columns, strict=False):
        is_number = pa.types.is_floating(cells.type)
        values, counts = _distinct_numbers(cells) if is_number else _distinct_categories(cells)
        if len(values) == 0 or (len(values) == 1 and counts[0] == len(cells)):
            left_out[name] = "it is empty" if len(values) == 0 else "it has one value"
        elif name not in settings.keep and _is_identifier(name, values, counts, is_number):
            left_out[name] = "it looks like an identifier (--keep uses it all the same)"
        elif is_number:
            features.append(Feature(name, cuts=_cuts(cells.to_numpy(), values, counts, sample, settings)))
            if name not in settings.keep and _counts_rows(values, counts):
                notices.append(f"'{name}' numbers the rows. If it is an identifier, add --ignore '{name}'.")
        else:
            features.append(Feature(name, categories=tuple(sorted(values[:MAX_CATEGORIES]))))
            if len(values) > MAX_CATEGORIES:
                notices.append(f"Rules use only the {MAX_CATEGORIES} commonest categories of '{name}'.")
    return Binning(tuple(features), left_out, tuple(notices))


def _distinct_numbers(cells: pa.ChunkedArray) -> tuple[NDArray, NDArray]:
    values = cells.to_numpy()
    return np.unique(values[~np.isnan(values)], return_counts=True)


def _distinct_categories(cells: pa.ChunkedArray) -> tuple[NDArray, NDArray]:
    """Commonest first."""
    names, indices = category_names(cells)
    counts: Counter[str] = Counter()
    for name, count in zip(names, np.bincount(indices).tolist(), strict=True):
        counts[name] += count
    ranked = sorted(counts.keys() - {""}, key=lambda name: (-counts[name], name))
    return np.array(ranked, object), np.array([counts[name] for name in ranked], np.int64)


def _is_identifier(name: str, values: NDArray, counts: NDArray, is_number: bool) -> bool:
    """Nearly every row has a value of its own. So does a measurement, so a number needs the name as well."""
    if len(values) < 0.9 * counts.sum():
        return False
    if _ID_NAME.search(name) and (not is_number or (values == np.floor(values)).all()):
        return True
    return not is_number and len(values) >= 30


def _counts_rows(values: NDArray, counts: NDArray) -> bool:
    return len(values) >= 30 and counts.max() == 1 and bool((np.diff(values) == 1).all())


def _cuts(
    cells: NDArray, values: NDArray, counts: NDArray, sample: RawSample, settings: TrainSettings
) -> tuple[float, ...]:
    """The paper's preset cuts by MDL alone. The refined one adds quantiles, for rules to choose among."""
    cuts = set()
    if settings.preset == "refined":
        cuts.update(quantile_cuts(counts, int(np.clip(np.sqrt(counts.sum()), 32, 64))))
    if len(cuts) < len(values) - 1:
        present = ~np.isnan(cells)
        labels = sample.rows[LABEL].to_numpy()[present]
        n_classes = int(labels.max()) + 1
        places = np.searchsorted(values, cells[present]) * n_classes + labels
        histogram = np.bincount(places, sample.copies[present], len(values) * n_classes)
        cuts.update(mdl_cuts(histogram.reshape(-1, n_classes)))
    return tuple(round_between(*values[cut : cut + 2].tolist()) for cut in sorted(cuts))
