"""Choosing each column's cuts or categories, and leaving out columns that can teach nothing."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.classify.bins import BinnedFeature, RowLayout
from rulesift.classify.cuts import choose_cuts
from rulesift.classify.held_out import split_sample
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.rules import MISSING, UNSEEN
from rulesift.classify.samples import RawSample, class_quotas, sample_raw
from rulesift.classify.screening import MANY_CATEGORIES, informative_categories
from rulesift.classify.settings import TrainSettings
from rulesift.labelled.identifiers import is_identifier
from rulesift.labelled.rows import CLASS, category_names
from rulesift.reading.values.dates import are_dates

MAX_CATEGORIES = UNSEEN - 1
_KEEP = "(--keep uses it all the same)"


class Binning(NamedTuple):
    features: tuple[BinnedFeature, ...]
    left_out: dict[str, str]  # name: reason
    notices: tuple[str, ...]
    # The rows that the bins were chosen on, and those that were held out of that.
    sample: RawSample
    held_out: RawSample | None


def fit_bins(
    rows: RawRows, layout: RowLayout, settings: TrainSettings, *, may_hold_out: bool = False
) -> Binning:
    sample = sample_raw(rows, class_quotas(rows.class_counts, len(layout.names)), settings.seed)
    sample, held_out = split_sample(sample) if may_hold_out else (sample, None)
    binner = _Binner(sample, sample.weights(rows.class_counts), settings)
    for name, cells in zip(layout.names, sample.rows.columns, strict=False):
        binner.add(name, cells)
    return Binning(tuple(binner.features), binner.left_out, tuple(binner.notices), sample, held_out)


@dataclass
class _Binner:
    sample: RawSample
    weights: NDArray
    settings: TrainSettings
    features: list[BinnedFeature] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def add(self, name: str, cells: pa.ChunkedArray) -> None:
        is_number = pa.types.is_floating(cells.type)
        values, counts = _distinct_numbers(cells) if is_number else _distinct_categories(cells)
        is_whole, is_kept = is_number and bool((values == np.floor(values)).all()), name in self.settings.keep
        if len(values) == 0 or (len(values) == 1 and counts[0] == len(cells)):
            self.left_out[name] = "it is empty" if len(values) == 0 else "it has one value"
        elif not is_kept and not is_number and name not in self.settings.categorical and are_dates(values):
            self.left_out[name] = "a date is neither a number nor a category"
        elif not is_kept and is_identifier(
            name, len(values), counts.sum(), is_number=is_number, is_whole=is_whole
        ):
            self.left_out[name] = f"it looks like an identifier {_KEEP}"
        elif is_number:
            cuts = choose_cuts(cells.to_numpy(), values, counts, self.sample, self.settings)
            self._accept(BinnedFeature(name, cuts=cuts), cells)
            if not is_kept and _counts_rows(values, counts):
                self.notices.append(
                    f"'{name}' numbers the rows. If it is an identifier, add --ignore '{name}'."
                )
        elif self.settings.preset == "refined" and len(values) > MANY_CATEGORIES and not is_kept:
            self._add_screened(name, cells, values)
        else:
            if len(values) > MAX_CATEGORIES:
                self.notices.append(f"Rules use only the {MAX_CATEGORIES} commonest categories of '{name}'.")
            self._accept(BinnedFeature(name, categories=tuple(sorted(values[:MAX_CATEGORIES]))), cells)

    def _add_screened(self, name: str, cells: pa.ChunkedArray, values: NDArray) -> None:
        names, indices = category_names(cells)
        places = {value: at for at, value in enumerate([*values, ""])}
        labels = self.sample.rows[CLASS].to_numpy()
        counts = np.zeros((len(places), labels.max() + 1))
        np.add.at(counts, (np.array([places[each] for each in names])[indices], labels), self.sample.copies)
        # The missing cells count as a category, since they may be all that the column tells.
        kept = informative_categories(counts if counts[-1].any() else counts[:-1])
        if len(kept):
            categories = values[kept[kept < len(values)][:MAX_CATEGORIES]]
            self._accept(BinnedFeature(name, categories=tuple(sorted(categories))), cells)
        else:
            self.left_out[name] = f"its many categories predict nothing on held-out rows {_KEEP}"

    def _accept(self, feature: BinnedFeature, cells: pa.ChunkedArray) -> None:
        codes = feature.encode(cells)
        shares = np.bincount(codes, self.weights, UNSEEN + 1) / self.weights.sum()
        counts = np.bincount(codes, self.sample.copies)[MISSING + 1 :]
        # By Good and Turing, new categories are about as common as those that were seen once.
        unseen = min(shares[UNSEEN] / shares[MISSING + 1 :].sum() + (counts == 1).sum() / counts.sum(), 1)
        self.features.append(
            replace(
                feature,
                missing_share=round(float(shares[MISSING]), 4),
                unseen_share=None if feature.is_number else round(float(unseen), 4),
            )
        )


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


def _counts_rows(values: NDArray, counts: NDArray) -> bool:
    return len(values) >= 30 and counts.max() == 1 and bool((np.diff(values) == 1).all())
