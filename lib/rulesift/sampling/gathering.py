"""Bringing a table, or a stratified sample of a large one, to the driver for the experiment."""

from dataclasses import dataclass, replace

import numpy as np
from pyspark.sql import DataFrame

from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError, LimitError
from rulesift.evaluation.settings import ComparisonSettings
from rulesift.progress import log
from rulesift.sampling.amounts import smaller_classes
from rulesift.sampling.drawing import keep_at_random
from rulesift.sampling.features import find_features
from rulesift.sampling.labelled import Labelled, count_classes
from rulesift.sampling.sample import Sample
from rulesift.sampling.space import check_columns, column_moments
from rulesift.sampling.trials import Experiment

# With fewer, an inner fold's training rows could lack the class.
_SMALLEST_CLASS = 4
_PAPER_REPEATS = 20
_ROWS_FOR_PAPER_REPEATS = 1000
# The sample travels to every task: 80 MB.
_MAX_VALUES = 10_000_000


@dataclass(frozen=True)
class ClassSize:
    label: str
    rows: int
    # Fewer than `rows` when the table was sampled.
    used: int
    minority: bool


def gather(frame: DataFrame, label: str, settings: ComparisonSettings) -> tuple[Experiment, list[ClassSize]]:
    table = count_classes(frame, label)
    features = find_features(frame, settings, [table.label])
    n_rows = sum(table.sizes)
    used = [min(size, size * settings.max_rows // n_rows) for size in table.sizes]
    classes, new_codes = _compared_classes(table, used, settings)
    _check_sizes(classes, features.width)
    if sum(used) < n_rows:
        log.warning(
            "The comparison uses a sample of %s of the %s rows, with each class's share kept.",
            f"{sum(used):,}",
            f"{n_rows:,}",
        )
    shrunk = {code: size for code, size in enumerate(used) if 0 < size < table.sizes[code]}
    rows = keep_at_random(table, shrunk, settings.seed)
    rows = rows.where(rows["class"].isin([code for code, size in enumerate(used) if size]))
    # At most max_rows rows, and _MAX_VALUES values.
    points, codes, _ = features.block(collect_arrow(rows.select(*features.columns(), "class", "id")))
    check_columns(features, column_moments(points), len(points))
    n_numbers = len(features.number_names)
    categories = np.empty((len(points), len(features.categories)), np.int64)
    for at, hashes in enumerate(points[:, n_numbers:].T):
        categories[:, at] = np.unique(hashes, return_inverse=True)[1]
    sample = Sample(points[:, :n_numbers], categories, np.array(new_codes)[codes])
    # In order of content, so that the folds do not depend on the order of the rows.
    sample = sample[np.lexsort((*points.T, sample.classes))]
    minority = [code for code, size in enumerate(classes) if size.minority]
    return Experiment(sample, minority, _resolved(settings, classes)), classes


def _compared_classes(
    table: Labelled, used: list[int], settings: ComparisonSettings
) -> tuple[list[ClassSize], list[int]]:
    """The experiment's classes, and which of them each of the table's belongs to."""
    named = table.codes_of(settings.minority)
    minority = named or smaller_classes(table.sizes)
    if not minority:
        raise InputError(
            "The classes are the same size, so there is nothing to rebalance. "
            "To set one against all the rest, name it with --minority."
        )
    classes = [
        ClassSize(name, table.sizes[code], used[code], code in minority)
        for code, name in enumerate(table.names)
    ]
    rest = [size for size in classes if not size.minority]
    if not named or len(rest) == 1:
        return classes, list(range(len(classes)))
    merged = ClassSize("(the rest)", sum(size.rows for size in rest), sum(size.used for size in rest), False)
    new_codes = [named.index(code) if code in named else len(named) for code in range(len(classes))]
    return [*(classes[code] for code in named), merged], new_codes


def _check_sizes(classes: list[ClassSize], width: int) -> None:
    smallest, n_used = min(classes, key=lambda size: size.used), sum(size.used for size in classes)
    if smallest.used < _SMALLEST_CLASS:
        sampled = smallest.used < smallest.rows
        raise InputError(
            f"The class '{smallest.label}' has {smallest.used} of the {n_used:,} rows"
            f"{' in the sample' if sampled else ''}, and the comparison needs {_SMALLEST_CLASS}. "
            + (
                "Raise --max-rows, thin the larger classes with --where, or "
                if sampled
                else "Leave it out with --where, or "
            )
            + "set another class against the rest with --minority."
        )
    if n_used * width > _MAX_VALUES:
        raise LimitError(
            f"{n_used:,} rows of {width:,} features are more than the {_MAX_VALUES:,} values that a "
            f"comparison can hold. Use --max-rows {_MAX_VALUES // width} or fewer, or --ignore columns."
        )


def _resolved(settings: ComparisonSettings, classes: list[ClassSize]) -> ComparisonSettings:
    smallest, n_used = min(classes, key=lambda size: size.used), sum(size.used for size in classes)
    if smallest.used < settings.folds:
        log.warning(
            "Using %d folds, not %d: each needs a row of the class '%s'.",
            smallest.used,
            settings.folds,
            smallest.label,
        )
    # An SVM's time grows with the square of the rows.
    affordable = round(_PAPER_REPEATS * (_ROWS_FOR_PAPER_REPEATS / n_used) ** 2)
    repeats = settings.repeats or min(_PAPER_REPEATS, max(2, affordable))
    if settings.repeats is None and repeats < _PAPER_REPEATS:
        log.info(
            "Using %d repeats for a table of this size. --repeats %d runs the paper's.",
            repeats,
            _PAPER_REPEATS,
        )
    return replace(settings, folds=min(settings.folds, smallest.used), repeats=repeats)
