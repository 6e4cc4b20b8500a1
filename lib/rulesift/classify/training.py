"""The one trainer. Whether the rows are one block in memory or many on a cluster, the model is the same."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.classify.binning import fit_bins
from rulesift.classify.bins import BinnedFeature, RowLayout, encode_rows
from rulesift.classify.class_weights import asked_weights, best_weights, weighted
from rulesift.classify.model import RuleClassifier
from rulesift.classify.paper.learning import paper_vote
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.refined.learning import Binned, refined_vote
from rulesift.classify.settings import TrainSettings
from rulesift.classify.voting import Vote, summed_vote
from rulesift.engine import sizing
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError
from rulesift.labelled.features import Kind
from rulesift.labelled.rows import CLASS
from rulesift.labelled.table import label_table
from rulesift.progress import log
from rulesift.reading.columns import find_column, listed


@dataclass(frozen=True)
class TrainingTable:
    """A labelled table, as the raw rows that the trainer reads."""

    frame: DataFrame  # a column for each of layout.names, then CLASS
    layout: RowLayout
    class_counts: NDArray
    settings: TrainSettings  # with columns named as the table spells them
    left_out: dict[str, str]
    n_unlabelled: int

    def rows(self) -> RawRows:
        if self.class_counts.sum() * len(self.frame.columns) > sizing.ONE_PROCESS_CELLS:
            return RawRows.of_frame(self.frame, self.class_counts)
        # At most ONE_PROCESS_CELLS cells.
        return RawRows.held(collect_arrow(self.frame).combine_chunks(), len(self.class_counts))

    def train(self) -> RuleClassifier:
        model, _ = fit(self.rows(), self.layout, self.settings)
        return self.finish(model)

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
            message = f"No rule was found, so every row gets the class '{model.default_class}'."
            if model.settings.preset == "paper":
                message += " Lower --min-cosine, or leave out --preset."
            log.warning("%s", message)
        return model


def training_table(frame: DataFrame, label: str, settings: TrainSettings) -> TrainingTable:
    settings = replace(
        settings,
        categorical=tuple(find_column(frame.columns, name, "--categorical") for name in settings.categorical),
        keep=tuple(find_column(frame.columns, name, "--keep") for name in settings.keep),
    )
    table = label_table(frame, label)
    features, left_out = {}, {}
    for feature in table.features(settings):
        if feature.kind is Kind.NUMBER:
            features[feature.name] = feature.as_numbers()
        elif feature.kind is Kind.CATEGORY and feature.is_single_value:
            features[feature.name] = feature.as_text()
        else:
            left_out[feature.name] = f"a {feature.data_type.typeName()} is neither a number nor a category"
    if not features:
        unusable = "".join(f" '{name}': {reason}." for name, reason in left_out.items())
        raise InputError(
            f"The table has no column to learn from besides the label '{table.label}'.{unusable}"
        )
    columns = [values.alias(f"c{at}") for at, values in enumerate(features.values())]
    rows = table.rows.select(*columns, CLASS).where(F.col(CLASS) >= 0)
    label_type = table.columns[table.label].data_type.simpleString()
    layout = RowLayout(tuple(features), table.label, label_type, table.classes)
    return TrainingTable(
        rows, layout, np.array(table.sizes, np.int64), settings, left_out, table.n_unlabelled
    )


def fit(
    rows: RawRows,
    layout: RowLayout,
    settings: TrainSettings,
    set_aside: dict[str, str] | None = None,
    real_rows: RawRows | None = None,
) -> tuple[RuleClassifier, dict[int, Vote]]:
    """The model, and the votes of other lengths.

    `set_aside` names columns that are already left out, with the reasons. If `rows` were resampled, the
    model's counts are those of the `real_rows`.
    """
    settings = settings.resolved()
    features, left_out, notices = fit_bins(rows, layout, settings)
    encode = partial(encode_rows, features, layout.positions(features))
    with ExitStack() as stack:
        binned = real = Binned(stack.enter_context(rows.binned(encode)), rows.class_counts)
        if real_rows is not None:
            real = Binned(stack.enter_context(real_rows.binned(encode)), real_rows.class_counts)
        if settings.preset == "paper":
            vote, budget_notices = paper_vote(binned.blocks, features, binned.class_counts, settings)
            notices += tuple(budget_notices)
            by_length: dict[int, Vote] = {}
        else:
            vote, by_length = _refined(binned, real, features, layout.classes, settings)
        tally = vote.tally(real.blocks)
    counts = zip(vote.rules, tally.n_antecedent.tolist(), tally.n_both.tolist(), strict=True)
    counted = tuple(replace(rule, n_antecedent=n, n_both=both) for rule, n, both in counts)
    model = RuleClassifier(
        layout.label,
        layout.label_type,
        layout.classes,
        features,
        replace(vote, rules=counted),
        tuple(f"R{rank}" for rank in range(1, len(counted) + 1)),
        settings,
        tuple(map(tuple, tally.confusion.tolist())),
        (set_aside or {}) | left_out,
        notices=notices,
    )
    return model, by_length


def _refined(
    rows: Binned,
    real: Binned,
    features: tuple[BinnedFeature, ...],
    classes: tuple[str, ...],
    settings: TrainSettings,
) -> tuple[Vote, dict[int, Vote]]:
    weights = asked_weights(settings, classes, real.class_counts)
    (vote, by_length), is_findable = refined_vote(rows, real, features, settings)
    growth = np.maximum(rows.class_counts, 1) / np.maximum(real.class_counts, 1)
    if weights is None:
        weights = tuple(
            float(f"{weight:.3g}") for weight in growth * best_weights(vote, real.blocks, is_findable)
        )

    def finished(vote: Vote) -> Vote:
        """What resampling added to a class moves from its probability to its weight."""
        return weighted(
            summed_vote(vote.rules, np.array(vote.head_starts) - np.log(growth), vote.top_rules), weights
        )

    return finished(vote), {length: finished(each) for length, each in by_length.items()}


def decide_rows(model: RuleClassifier, layout: RowLayout, rows: pa.Table) -> tuple[NDArray, NDArray]:
    """The predicted class index of each raw row, and the scores [class, row]."""
    cells = dict(enumerate(rows.column(position) for position in layout.positions(model.features)))
    pieces = [model.vote.decide(codes)[:2] for codes in model.encode(cells, rows.num_rows)]
    return np.hstack([labels for labels, _ in pieces]), np.hstack([scores for _, scores in pieces])
