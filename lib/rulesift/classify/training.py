"""The one trainer. Whether the rows are one block in memory or many on a cluster, the model is the same."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from rulesift.classify.binning import Binning, fit_bins
from rulesift.classify.bins import BinnedFeature, RowLayout, encode_rows
from rulesift.classify.blocks import BinnedBlock, merge_blocks
from rulesift.classify.class_weights import asked_weights, best_weights, weighted
from rulesift.classify.held_out import with_held_out_figures
from rulesift.classify.model import RuleClassifier
from rulesift.classify.paper.learning import paper_vote
from rulesift.classify.raw_rows import RawRows
from rulesift.classify.refined.learning import Binned, refined_vote
from rulesift.classify.samples import RawSample
from rulesift.classify.settings import TrainSettings
from rulesift.classify.voting import Vote, summed_vote
from rulesift.engine import sizing
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError
from rulesift.labelled.features import Kind
from rulesift.labelled.inspection import with_numbers_in_text
from rulesift.labelled.rows import CLASS
from rulesift.labelled.table import LabelledTable, label_table
from rulesift.progress import log
from rulesift.reading.columns import find_column, listed

_LEAK_ROWS, _LEAK_SHARE = 100, 0.99


class RealRows(NamedTuple):
    """A table as it was before a sampler changed it."""

    rows: RawRows
    binning: Binning


@dataclass(frozen=True)
class TrainingTable:
    """A labelled table, as the raw rows that the trainer reads."""

    labelled: LabelledTable
    features: tuple[Column, ...]  # of labelled.rows: one for each of layout.names
    layout: RowLayout
    settings: TrainSettings  # with columns named as the table spells them
    left_out: dict[str, str]

    @property
    def class_counts(self) -> NDArray:
        return np.array(self.labelled.sizes, np.int64)

    @property
    def fits_one_process(self) -> bool:
        return self.class_counts.sum() * (len(self.features) + 1) <= sizing.ONE_PROCESS_CELLS

    def frame(self, *further: Column) -> DataFrame:
        """The labelled rows: the features, CLASS, and any further columns."""
        return self.labelled.rows.select(*self.features, CLASS, *further).where(F.col(CLASS) >= 0)

    def rows(self) -> RawRows:
        if not self.fits_one_process:
            return RawRows.of_frame(self.frame(), self.class_counts)
        # At most ONE_PROCESS_CELLS cells.
        return RawRows.held(collect_arrow(self.frame()).combine_chunks(), len(self.class_counts))

    def train(self, resampled: DataFrame | None = None) -> RuleClassifier:
        """On its own rows, or on what a sampler made of them."""
        rows, real = self.rows(), None
        if resampled is not None:
            real = RealRows(rows, fit_bins(rows, self.layout, self.settings))
            rows = replace(self, labelled=label_table(resampled, self.layout.label)).rows()
        return self.finish(fit(rows, self.layout, self.settings, real)[0])

    def finish(self, model: RuleClassifier) -> RuleClassifier:
        """Add to the model what was set aside before training, and tell the user."""
        model = replace(
            model, left_out=self.left_out | model.left_out, n_unlabelled=self.labelled.n_unlabelled
        )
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
    table = with_numbers_in_text(label_table(frame, label), settings)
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
    columns = tuple(values.alias(f"c{at}") for at, values in enumerate(features.values()))
    label_type = table.columns[table.label].data_type.simpleString()
    layout = RowLayout(tuple(features), table.label, label_type, table.classes)
    return TrainingTable(table, columns, layout, settings, left_out)


def fit(
    rows: RawRows, layout: RowLayout, settings: TrainSettings, real_rows: RealRows | None = None
) -> tuple[RuleClassifier, dict[int, Vote]]:
    """The model, and the votes of other lengths. If `rows` were resampled, its counts are of `real_rows`."""
    settings = settings.resolved()
    binning = fit_bins(rows, layout, settings, may_hold_out=settings.preset == "refined" and not real_rows)
    if real_rows:
        binning = _with_cuts_of(binning, real_rows.binning)
    features, notices = binning.features, binning.notices
    encode = partial(encode_rows, features, layout.positions(features))

    def block_of(sample: RawSample) -> BinnedBlock:
        return merge_blocks(encode(sample.rows)._replace(copies=sample.copies))

    with ExitStack() as stack:
        binned = real = Binned(stack.enter_context(rows.binned(encode)), rows.class_counts)
        if real_rows:
            real = Binned(stack.enter_context(real_rows.rows.binned(encode)), real_rows.rows.class_counts)
        if settings.preset == "paper":
            vote, budget_notices = paper_vote(binned.blocks, features, binned.class_counts, settings)
            notices += tuple(budget_notices)
            by_length: dict[int, Vote] = {}
        else:
            choosing = block_of(binning.sample) if binning.held_out else None
            vote, by_length = _refined(binned, real, choosing, features, layout.classes, settings)
        tally = vote.tally(real.blocks)
    counts = zip(vote.rules, tally.n_antecedent.tolist(), tally.n_both.tolist(), strict=True)
    counted = tuple(replace(rule, n_antecedent=n, n_both=both) for rule, n, both in counts)
    if binning.held_out:
        counted = with_held_out_figures(counted, block_of(binning.held_out), rows.class_counts)
    model = RuleClassifier(
        layout.label,
        layout.label_type,
        layout.classes,
        features,
        replace(vote, rules=counted),
        tuple(f"R{rank}" for rank in range(1, len(counted) + 1)),
        settings,
        tuple(map(tuple, tally.confusion.tolist())),
        binning.left_out,
        notices=notices,
    )
    return replace(model, notices=(*notices, *_leak_notices(model))), by_length


def _with_cuts_of(resampled: Binning, real: Binning) -> Binning:
    """Copied rows would make any rare category look informative, so all else comes from the real rows."""
    cuts = {feature.name: feature.cuts for feature in resampled.features}
    features = [replace(feature, cuts=cuts.get(feature.name, feature.cuts)) for feature in real.features]
    return real._replace(features=tuple(features))


def _leak_notices(model: RuleClassifier) -> list[str]:
    """For each column in which one condition finds a whole class, and nothing else."""
    given = {
        model.features[rule.conditions[0].column].name: model.classes[rule.label]
        for rule in model.vote.rules
        if len(rule.conditions) == 1
        and rule.n_both
        >= max(_LEAK_ROWS, _LEAK_SHARE * max(rule.n_antecedent, model.class_counts[rule.label]))
    }
    return [
        f"'{column}' alone tells which rows are '{name}'. If it is known only once the outcome is, it gives "
        f"the label away: add --ignore '{column}'."
        for column, name in given.items()
    ]


def _refined(
    rows: Binned,
    real: Binned,
    choosing: BinnedBlock | None,
    features: tuple[BinnedFeature, ...],
    classes: tuple[str, ...],
    settings: TrainSettings,
) -> tuple[Vote, dict[int, Vote]]:
    weights = asked_weights(settings, classes, real.class_counts)
    (vote, by_length), is_findable = refined_vote(rows, real, choosing, features, settings)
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
