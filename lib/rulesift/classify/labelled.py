"""From a DataFrame to labelled rows: which columns are features, and what the classes are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.classify.blocks import LABEL, LocalRows, RawRows
from rulesift.classify.cells import Cells
from rulesift.classify.distributed import SparkRows
from rulesift.classify.features import Layout
from rulesift.classify.fitting import fit
from rulesift.classify.model import RuleClassifier
from rulesift.classify.settings import TrainSettings
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError, LimitError
from rulesift.progress import log
from rulesift.reading.columns import find_column, listed, position_among

MAX_CLASSES = 1000
# A table of up to this many cells, about 30 MB, is one block.
ONE_BLOCK_CELLS = 3_000_000


@dataclass(frozen=True)
class LabelledTable:
    frame: DataFrame  # a column for each of layout.names, then LABEL
    layout: Layout
    class_counts: NDArray
    settings: TrainSettings  # with columns named as the table spells them
    left_out: dict[str, str]
    n_unlabelled: int

    def rows(self) -> RawRows:
        if self.class_counts.sum() * len(self.frame.columns) > ONE_BLOCK_CELLS:
            return SparkRows(self.frame, self.class_counts)
        # At most ONE_BLOCK_CELLS cells.
        return LocalRows(collect_arrow(self.frame).combine_chunks(), len(self.class_counts))

    def train(self) -> RuleClassifier:
        return self.finish(fit(self.rows(), self.layout, self.settings))

    def finish(self, model: RuleClassifier) -> RuleClassifier:
        """Add to the model what was set aside before training, and tell the user."""
        model = replace(model, left_out=self.left_out | model.left_out, n_unlabelled=self.n_unlabelled)
        by_reason: dict[str, list[str]] = {}
        for name, reason in model.left_out.items():
            by_reason.setdefault(reason, []).append(f"'{name}'")
        lines = [f"Left out {listed(names, 10)}: {reason}." for reason, names in by_reason.items()]
        if not model.features:
            raise InputError(" ".join(["No column is left to learn from.", *lines]))
        for line in [*lines, *model.notices]:
            log.warning("%s", line)
        if not model.vote.rules:
            way_out = (
                " Lower --min-cosine, or leave out --preset." if model.settings.preset == "paper" else ""
            )
            log.warning(
                "No rule was found, so every row gets the class '%s'.%s", model.default_class, way_out
            )
        return model


def label_table(
    frame: DataFrame, cells: Mapping[str, Cells], label: str, ignore: Sequence[str], settings: TrainSettings
) -> LabelledTable:
    names = list(cells)
    label = find_column(names, label, "--label")
    ignored = {find_column(names, name, "--ignore") for name in ignore}
    categorical = tuple(find_column(names, name, "--categorical") for name in settings.categorical)
    keep = tuple(find_column(names, name, "--keep") for name in settings.keep)
    features, left_out = {}, {}
    for name in (name for name in names if name != label and name not in ignored):
        found = cells[name]
        if found.is_category or (name in categorical and found.is_single_value):
            features[name] = found.as_text()
        elif found.is_number:
            features[name] = found.as_number()
        else:
            left_out[name] = f"a {found.kind.typeName()} is neither a number nor a category"
    if not features:
        unusable = "".join(f" '{name}': {reason}." for name, reason in left_out.items())
        raise InputError(f"The table has no column to learn from besides the label '{label}'.{unusable}")
    classes, class_counts, n_unlabelled = _count_classes(frame, label, cells[label])
    index = position_among(classes, cells[label].present().cast("string"))
    columns = [feature.alias(f"c{at}") for at, feature in enumerate(features.values())]
    rows = frame.select(*columns, index.cast("int").alias(LABEL)).where(F.col(LABEL) >= 0)
    layout = Layout(tuple(features), label, cells[label].kind.simpleString(), classes)
    settings = replace(settings, categorical=categorical, keep=keep)
    return LabelledTable(rows, layout, class_counts, settings, left_out, n_unlabelled)


def _count_classes(frame: DataFrame, label: str, cells: Cells) -> tuple[tuple[str, ...], NDArray, int]:
    """The classes as text, in the order of their values; their counts; and the rows without a label."""
    if not cells.is_single_value:
        raise InputError(
            f"The label '{label}' is of type {cells.kind.simpleString()}. It must be text, a number, "
            "a flag or a date."
        )
    counts = frame.groupBy(cells.present().alias("value")).count()
    ordered = counts.orderBy("value").limit(MAX_CLASSES + 2)
    # At most MAX_CLASSES + 2 rows.
    found = dict(map(tuple, ordered.select(F.col("value").cast("string"), "count").collect()))
    n_unlabelled = found.pop(None, 0)
    n_rows = sum(found.values())
    if not found:
        raise InputError(
            f"No row has a value in the label '{label}'." if n_unlabelled else "The table is empty."
        )
    if len(found) == 1:
        raise InputError(
            f"The label '{label}' has only one class, '{next(iter(found))}'. A classifier needs two or more: "
            "check --label and --where."
        )
    if len(found) > 20 and len(found) > n_rows / 2:
        raise InputError(
            f"Most rows have a value of their own in the label '{label}', so it is a measurement or an "
            "identifier, not a class. Choose another --label, or group its values first."
        )
    if len(found) > MAX_CLASSES:
        raise LimitError(
            f"The label '{label}' has over {MAX_CLASSES:,} classes, which is the limit. "
            "Group the rare ones first, or choose another --label."
        )
    if n_unlabelled:
        log.warning("Rows left out as they have no label: %s.", f"{n_unlabelled:,}")
    return tuple(found), np.array(list(found.values()), np.int64), n_unlabelled
