"""Stratified folds of rows in memory, and the work of one fold."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.classify.binning import fit_bins
from rulesift.classify.blocks import LABEL, LocalRows, add_up
from rulesift.classify.features import Layout, category_names
from rulesift.classify.fitting import classify_rows, fit
from rulesift.classify.model import RuleClassifier
from rulesift.classify.samples import hash_raw_rows
from rulesift.classify.settings import TrainSettings
from rulesift.evaluation.settings import ValidationSettings
from rulesift.sampling.settings import SamplerSettings


class FoldResult(NamedTuple):
    repeat: int  # from 1, as is fold
    fold: int
    confusion: NDArray
    n_rules: int
    n_resampled: int  # training rows that the sampler added or removed


def assign_folds(rows: pa.Table, n_folds: int, seed: int, repeat: int) -> NDArray:
    """Each row's fold. Each class is shuffled and dealt out, whatever order the rows came in."""
    by_content = np.argsort(hash_raw_rows(rows, 0))
    shuffled = by_content[np.random.default_rng([seed, repeat]).permutation(rows.num_rows)]
    dealt = shuffled[np.argsort(rows[LABEL].to_numpy()[shuffled], kind="stable")]
    folds = np.empty(rows.num_rows, np.int64)
    folds[dealt] = np.arange(rows.num_rows) % n_folds
    return folds


def confusion_on(model: RuleClassifier, layout: Layout, rows: pa.Table) -> tuple[NDArray]:
    n = len(layout.classes)
    pairs = rows[LABEL].to_numpy().astype(np.int64) * n + classify_rows(model, layout, rows)
    return (np.bincount(pairs, minlength=n * n).reshape(n, n),)


@dataclass(frozen=True)
class LocalFolds:
    """All that a task needs to run any fold of a table that is one block."""

    rows: LocalRows
    layout: Layout
    settings: TrainSettings
    folds: ValidationSettings
    sampler: SamplerSettings | None = None

    def run(self, repeat: int, fold: int) -> FoldResult:
        table, n_classes = self.rows.table, self.rows.n_classes
        is_test = assign_folds(table, self.folds.folds, self.settings.seed, repeat) == fold - 1
        training = LocalRows(table.filter(~is_test), n_classes)
        model = self.train(training)
        test = LocalRows(table.filter(is_test), n_classes)
        (confusion,) = test.summarise(partial(confusion_on, model, self.layout), add_up)
        n_resampled = abs(sum(model.class_counts) - training.table.num_rows)
        return FoldResult(repeat, fold, confusion, len(model.vote.rules), n_resampled)

    def train(self, rows: LocalRows) -> RuleClassifier:
        if self.sampler is None:
            return fit(rows, self.layout, self.settings)
        # An identifier must stay out of the distance, and resampled it might no longer look like one.
        binning = fit_bins(rows, self.layout, self.settings)
        table = rows.table.select([*self.layout.positions(binning.features), len(self.layout.names)])
        resampled = LocalRows(_resample(table, self.sampler) if binning.features else table, rows.n_classes)
        return fit(resampled, self.layout.narrowed(binning.features), self.settings, binning.left_out)


def _resample(table: pa.Table, sampler: SamplerSettings) -> pa.Table:
    # Its kernels are of no use to a run without a sampler.
    from rulesift.sampling.in_memory import resample

    table = table.take(np.argsort(hash_raw_rows(table, 0)))
    numbers, categories = {}, []
    for at, cells in enumerate(table.columns[:-1]):
        if pa.types.is_floating(cells.type):
            numbers[at] = cells.to_numpy()
        else:
            names, indices = category_names(cells)
            categories.append(np.unique(np.array(names, object), return_inverse=True)[1][indices])
    resampled = resample(
        np.array(list(numbers.values()), np.float64).reshape(-1, table.num_rows).T,
        np.array(categories, np.int64).reshape(-1, table.num_rows).T,
        np.unique(table[LABEL].to_numpy(), return_inverse=True)[1],
        sampler,
    )
    table = table.take(resampled.rows)
    for at, values in zip(numbers, resampled.numbers.T, strict=True):
        table = table.set_column(at, table.column_names[at], pa.array(values))
    return table
