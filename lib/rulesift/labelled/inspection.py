"""What a table's columns hold, where their types do not say."""

from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rulesift.labelled.features import NUMBER_TEXT, Kind, TableColumn
from rulesift.labelled.identifiers import is_identifier, is_named_as_id
from rulesift.labelled.settings import FeatureSettings, SomeFeatureSettings
from rulesift.labelled.table import LabelledTable, label_table
from rulesift.progress import log
from rulesift.reading.columns import listed
from rulesift.reading.profiling import CODE, FEW_VALUES
from rulesift.reading.values.numbers import MISSING

# Most text shows within this many rows that it is no number, which saves a pass over the table.
_FIRST_ROWS = 200


def with_numbers_in_text(table: LabelledTable, settings: FeatureSettings) -> LabelledTable:
    """Spark reads a column of numbers as text if a few cells are blank. Whole numbers alone may be codes."""
    texts = [each for each in table.features(settings) if isinstance(each.data_type, T.StringType)]
    texts = [each for each in texts if each.name not in settings.categorical]
    if texts:
        # At most _FIRST_ROWS rows.
        first = table.rows.select([_is_no_number(each) for each in texts]).limit(_FIRST_ROWS).collect()
        texts = [each for at, each in enumerate(texts) if not any(row[at] for row in first)]
    if not texts:
        return table
    tests = [
        ~F.max(_is_no_number(each))
        & F.max(~each.values.rlike(r"^[+-]?\d+$"))
        & (F.approx_count_distinct(each.values) > FEW_VALUES)
        for each in texts
    ]
    # One row.
    (verdicts,) = table.rows.select(tests).collect()
    numbers = {
        each.name: replace(each, kind=Kind.NUMBER)
        for each, is_number in zip(texts, verdicts, strict=True)
        if is_number
    }
    return replace(table, columns=table.columns | numbers)


def table_for_distances(
    frame: DataFrame, label: str, settings: SomeFeatureSettings
) -> tuple[LabelledTable, SomeFeatureSettings]:
    """The table, and the settings with its identifiers ignored."""
    table = with_numbers_in_text(label_table(frame, label), settings)
    doubtful = [
        each
        for each in table.features(settings)
        if each.name not in settings.categorical
        and (each.kind is Kind.CATEGORY or (each.kind is Kind.NUMBER and is_named_as_id(each.name)))
    ]
    if not doubtful:
        return table, settings
    # One row.
    (figures,) = table.rows.select([_figures(each) for each in doubtful]).collect()
    identifiers = [
        each.name
        for each, (n_distinct, n_cells, is_whole) in zip(doubtful, figures, strict=True)
        if n_cells
        and is_identifier(
            each.name, n_distinct, n_cells, is_number=each.kind is Kind.NUMBER, is_whole=is_whole
        )
    ]
    if identifiers:
        log.warning("Left out of the distance, as identifiers: %s.", listed(list(map(repr, identifiers)), 10))
    return table, replace(settings, ignore=(*settings.ignore, *identifiers))


def _is_no_number(found: TableColumn) -> Column:
    text = F.coalesce(found.as_category(), F.lit("?"))
    return ~text.rlike(MISSING) & (~text.rlike(NUMBER_TEXT) | text.rlike(CODE))


def _figures(found: TableColumn) -> Column:
    is_number = found.kind is Kind.NUMBER
    values = found.as_numbers() if is_number else found.as_category()
    is_whole = F.min(values % 1 == 0) if is_number else F.lit(False)
    return F.struct(F.approx_count_distinct(values, 0.02), F.count(values), is_whole)
