"""The rows of the experiment: a table, or a stratified sample of a large one, brought to the driver."""

from dataclasses import dataclass, replace

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError, LimitError
from rulesift.evaluation.samplers.trials import Experiment
from rulesift.evaluation.settings import ComparisonSettings
from rulesift.labelled.inspection import table_for_distances
from rulesift.labelled.rows import CLASS, LabelledArrays
from rulesift.labelled.table import LabelledTable
from rulesift.neighbours.coordinates import find_coordinates
from rulesift.neighbours.space import check_columns, column_sums
from rulesift.progress import log
from rulesift.sampling.samplers import thinnings
from rulesift.sampling.tables import thinned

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


def prepare_experiment(
    frame: DataFrame, label: str, settings: ComparisonSettings
) -> tuple[Experiment, list[ClassSize]]:
    table, settings = table_for_distances(frame, label, settings)
    coordinates = find_coordinates(table.rows, table.features(settings))
    n_rows = sum(table.sizes)
    used = [min(size, size * settings.max_rows // n_rows) for size in table.sizes]
    classes, new_codes = _compared_classes(table, used, settings)
    _check_sizes(classes, coordinates.width)
    if sum(used) < n_rows:
        log.warning(
            "The comparison uses a sample of %s of the %s rows, with each class's share kept.",
            f"{sum(used):,}",
            f"{n_rows:,}",
        )
    shrunk = {code: size for code, size in enumerate(used) if 0 < size < table.sizes[code]}
    rows = thinned(table, thinnings(table.sizes, shrunk, settings.seed))
    rows = rows.where(F.col(CLASS).isin([code for code, size in enumerate(used) if size]))
    rows = coordinates.points(rows, CLASS, "0 as id")
    # At most max_rows rows, and _MAX_VALUES values.
    points, codes, _ = coordinates.block(collect_arrow(rows))
    check_columns(coordinates, column_sums(points), len(points))
    n_numbers = len(coordinates.number_names)
    categories = np.empty((len(points), len(coordinates.categories)), np.int64)
    for at, hashes in enumerate(points[:, n_numbers:].T):
        categories[:, at] = np.unique(hashes, return_inverse=True)[1]
    sample = LabelledArrays(points[:, :n_numbers], categories, np.array(new_codes)[codes])
    # In order of content, so that the folds do not depend on the order of the rows.
    sample = sample[np.lexsort((*points.T, sample.classes))]
    minority = [code for code, size in enumerate(classes) if size.minority]
    return Experiment(sample, minority, _resolved(settings, classes)), classes


def _compared_classes(
    table: LabelledTable, used: list[int], settings: ComparisonSettings
) -> tuple[list[ClassSize], list[int]]:
    """The experiment's classes, and which of them each of the table's belongs to."""
    minority = table.minority(settings.minority)
    if not minority:
        raise InputError(
            "The classes are the same size, so there is nothing to rebalance. "
            "To set one against all the rest, name it with --minority."
        )
    classes = [
        ClassSize(name, table.sizes[code], used[code], code in minority)
        for code, name in enumerate(table.classes)
    ]
    rest = [size for size in classes if not size.minority]
    if not settings.minority or len(rest) == 1:
        return classes, list(range(len(classes)))
    merged = ClassSize("(the rest)", sum(size.rows for size in rest), sum(size.used for size in rest), False)
    new_codes = [minority.index(code) if code in minority else len(minority) for code in range(len(classes))]
    return [*(classes[code] for code in minority), merged], new_codes


def _check_sizes(classes: list[ClassSize], width: int) -> None:
    smallest, n_used = min(classes, key=lambda size: size.used), sum(size.used for size in classes)
    if smallest.used < _SMALLEST_CLASS:
        rows, way_out = "rows", "Leave it out with --where"
        if smallest.used < smallest.rows:
            rows, way_out = "rows in the sample", "Raise --max-rows, thin the larger classes with --where"
        raise InputError(
            f"The class '{smallest.label}' has {smallest.used} of the {n_used:,} {rows}, and the comparison "
            f"needs {_SMALLEST_CLASS}. {way_out}, or set another class against the rest with --minority."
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
