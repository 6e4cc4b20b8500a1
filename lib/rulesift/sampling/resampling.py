"""The five samplers on a table of any size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from rulesift.errors import InputError
from rulesift.progress import log
from rulesift.reading.columns import find_column, listed
from rulesift.sampling.amounts import rows_to_add, rows_to_keep, smaller_classes
from rulesift.sampling.answers import answers_frame
from rulesift.sampling.drawing import draw_with_replacement, keep_at_random
from rulesift.sampling.features import find_features, positional
from rulesift.sampling.interpolating import interpolate
from rulesift.sampling.labelled import Labelled, count_classes
from rulesift.sampling.neighbourhoods import BORDER, Neighbourhoods
from rulesift.sampling.settings import SamplerSettings
from rulesift.sampling.surveying import Survey, neighbourhoods_by_class, survey

GENERATED = "is_generated"


@dataclass(frozen=True)
class ClassChange:
    label: str
    before: int
    after: int
    # None unless the sampler looked for this class's border.
    neighbourhoods: Neighbourhoods | None


@dataclass(frozen=True)
class ResampledTable:
    # The source's columns, and is_generated. Lazy: it reads the source again, but searches no more.
    frame: DataFrame
    classes: list[ClassChange]
    n_unlabelled: int

    @property
    def neighbourhoods(self) -> Neighbourhoods | None:
        counted = [change.neighbourhoods for change in self.classes if change.neighbourhoods]
        return sum(counted, Neighbourhoods()) if counted else None


def resample_table(frame: DataFrame, label: str, settings: SamplerSettings) -> ResampledTable:
    _check_names(frame.columns, settings)
    table = count_classes(frame, label)
    minority = table.codes_of(settings.minority) or smaller_classes(table.sizes)
    rows = positional(frame).withColumn(GENERATED, F.lit(False))
    after, counts = dict(enumerate(table.sizes)), {}
    if settings.sampler.removes:
        amounts = rows_to_keep(settings, table.sizes, minority)
        rows = (
            keep_at_random(table, amounts, settings.seed)
            .withColumn(GENERATED, F.lit(False))
            .select(rows.columns)
        )
        after.update(amounts)
    elif minority:
        surveys = list(survey(table, minority, settings)) if settings.sampler.needs_neighbours else []
        counts = neighbourhoods_by_class(surveys) if settings.sampler.from_border else {}
        sizes = _source_counts(table, minority, counts, settings)
        amounts = {code: rows_to_add(settings, sizes[code], max(table.sizes) - after[code]) for code in sizes}
        generated = _generate(table, surveys, sizes, amounts, settings)
        rows = rows.union(generated.withColumn(GENERATED, F.lit(True)).select(rows.columns))
        after.update({code: after[code] + amount for code, amount in amounts.items()})
    classes = [
        ClassChange(table.names[code], table.sizes[code], after[code], counts.get(code)) for code in after
    ]
    _explain_outcome(classes, settings)
    return ResampledTable(rows.toDF(*frame.columns, GENERATED), classes, table.n_unlabelled)


def _check_names(columns: Sequence[str], settings: SamplerSettings) -> None:
    if GENERATED in (name.lower() for name in columns):
        raise InputError(
            f"The table already has the column {GENERATED}, as if it had been resampled before. "
            "Start from the original table, or drop or rename that column."
        )
    # A misspelt name is an error even for a sampler that measures no distance.
    for option, names in (("--ignore", settings.ignore), ("--categorical", settings.categorical)):
        for name in names:
            find_column(columns, name, option)


def _source_counts(
    table: Labelled, minority: Sequence[int], counts: Mapping[int, Neighbourhoods], settings: SamplerSettings
) -> dict[int, int]:
    """How many rows each class can be grown from. It is an error if no class has any."""
    sizes, obstacles = {}, []
    for code in minority:
        name, size = table.names[code], table.sizes[code]
        if counts and counts[code].border == 0:
            obstacles.append(
                f"'{name}' has no border row among {settings.neighbors} neighbours ({counts[code]})"
            )
        elif settings.sampler.interpolates and size == 1:
            obstacles.append(f"'{name}' has one row, and no other to interpolate towards")
        else:
            sizes[code] = counts[code].border if counts else size
    way_out = "--method ros copies any row of a class."
    if counts:
        way_out = "Try more --neighbors, or --method ros, which draws from all rows of a class."
    if not sizes:
        raise InputError(f"{settings.sampler.title} has nothing to draw from: {listed(obstacles)}. {way_out}")
    for obstacle in obstacles:
        log.warning("The class %s, so it stays as it is. %s", obstacle, way_out)
    return sizes


def _generate(
    table: Labelled,
    surveys: Sequence[Survey],
    sizes: Mapping[int, int],
    amounts: Mapping[int, int],
    settings: SamplerSettings,
) -> DataFrame:
    sources = table.rows_of(sizes)
    if surveys:
        chosen = [(part, slice(None) if part.kinds is None else part.kinds == BORDER) for part in surveys]
        lists = [(part.ids[rows], part.partners[rows]) for part, rows in chosen]
        eligible = answers_frame(sources.sparkSession, lists, id="long", partners="array<long>")
        sources = sources.join(eligible, "id", "inner")
    drawn = draw_with_replacement(sources, sizes, amounts, settings.seed)
    if not settings.sampler.interpolates:
        return drawn
    return interpolate(drawn, table.rows_of(sizes), find_features(table.source, settings, [table.label]))


def _explain_outcome(classes: Sequence[ClassChange], settings: SamplerSettings) -> None:
    largest = max(change.before for change in classes)
    if all(change.after == change.before for change in classes):
        if all(change.before == largest for change in classes) and not settings.minority:
            reason = (
                "the classes are the same size. To change one, name it with --minority and give --percent"
            )
        else:
            reason = "the amount comes to no rows. Give a higher --percent"
        log.warning("No row was added or removed: %s.", reason)
    short = [change.label for change in classes if change.before < change.after < largest]
    if short and settings.percent is None:
        log.info(
            "Stopped short of balance at %d%% of the border rows: %s. --percent asks for more.",
            settings.sampler.default_percent_limit,
            listed(short),
        )
