"""A table of attributes, with numbers as numbers where that loses nothing, and text as it was written."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DataType, DecimalType, LongType, StringType

from rulesift.engine.batches import Batches
from rulesift.engine.rows import SparkRows, Tallies
from rulesift.errors import InputError
from rulesift.progress import log
from rulesift.reading.accounting import account, why_nothing_is_left
from rulesift.reading.columns import listed, loosely
from rulesift.reading.filters.selection import Selection
from rulesift.reading.notation import plain_digits
from rulesift.reading.profiling import profile_columns, refuse_strays
from rulesift.reading.rows import DROP_REASON, kept_rows
from rulesift.reading.settings import TableSettings
from rulesift.reading.sources.failures import ReadHints, read_with_retries, reading_errors
from rulesift.reading.sources.opening import Input, open_source
from rulesift.reading.sources.source import Source
from rulesift.reading.values.numbers import parse_numbers
from rulesift.records import InputFacts


@dataclass(frozen=True)
class TypedTable:
    # Read again at each use. Ignored columns are still there.
    frame: DataFrame
    # The same, with the columns under other names.
    rows: SparkRows
    # The columns of --ignore and --time, and those that are to stay categories, as the frame spells them.
    ignored: list[str]
    as_text: list[str] = field(default_factory=list)
    facts: InputFacts = field(default_factory=InputFacts)

    def record(self) -> InputFacts:
        """What run.json holds under `input`."""
        return self.facts


def load_table(
    spark: SparkSession,
    source: Input,
    settings: TableSettings,
    text_columns: Sequence[str] = (),
    number_columns: Sequence[str] = (),
    *,
    in_tasks: bool = False,
) -> TypedTable:
    """Columns keep the types that the input states. Where it states none, `text_columns` stay text.

    `number_columns` are of no use as text, so an error does not advise that. With `in_tasks`, Arrow
    reads the files where it can, which suits a caller that takes `rows`.
    """

    def read(hints: ReadHints) -> TypedTable:
        opened = open_source(spark, source, settings, hints)
        with reading_errors(opened.files):
            if in_tasks and opened.facts.get("format") == "parquet" and settings == TableSettings():
                opened.expect_items_in("")
            return _as_table(opened, source, settings, text_columns, number_columns)

    return read_with_retries(read)


def _as_table(
    opened: Source,
    source: Input,
    settings: TableSettings,
    text_columns: Sequence[str],
    number_columns: Sequence[str],
) -> TypedTable:
    if opened.facts.get("layout") == "lines":
        raise InputError(f"{source} is taken to have no header. If it is a table, give --format csv.")
    selection = Selection(opened, settings)
    ignored = [opened.find(name, "--ignore") for name in settings.ignore]
    ignored += [selection.time] if selection.time and selection.time not in ignored else []
    as_text = [opened.find(name, "--as-text") for name in settings.as_text]
    rows = selection.rows(opened.columns)
    is_whole = not rows.steps or settings == TableSettings()
    if opened.typed and is_whole and DROP_REASON not in rows.types:
        tallies = Counter(rows=opened.estimate_rows())
    else:
        loose_text = set(map(loosely, [*as_text, *text_columns]))
        free = [name for name in opened.columns if loosely(name) not in loose_text]
        rows, tallies = _with_types(
            rows.map_counting(kept_rows), opened, free, ignored, number_columns, settings.decimal
        )
    facts = (
        opened.facts | {"ignored": ignored, "notices": opened.notices} | account(tallies + opened.left_out)
    )
    if not facts["rows_used"]:
        raise InputError(why_nothing_is_left(facts))
    for notice in opened.notices:
        log.warning("%s", notice)
    return TypedTable(rows.frame().toDF(*opened.columns), rows, ignored, as_text, facts)


def _with_types(
    rows: SparkRows,
    source: Source,
    free: list[str],
    ignored: list[str],
    number_columns: Sequence[str],
    decimal: str | None,
) -> tuple[SparkRows, Tallies]:
    """`free` are the columns whose type the data may decide."""
    texts = [] if source.typed else [name for name in source.columns if source.types[name] == StringType()]
    marks = source.decimal_marks([name for name in texts if name in free], decimal)
    profiles, tallies = profile_columns(rows, source, marks, for_ranges=False)
    new_types: dict[str, DataType] = dict.fromkeys(texts, StringType())
    refuse_strays({name: each for name, each in profiles.items() if name not in ignored}, number_columns)
    numeric = [name for name, profile in profiles.items() if profile.is_numeric]
    new_types |= {name: profiles[name].notation.data_type() for name in numeric}
    if codes := [name for name in numeric if new_types[name] == StringType()]:
        log.info("Read as text, since numbers would lose how they are written: %s.", listed(codes))
    # JSON has a null of its own, so its empty text is no missing value.
    changed = [name for name in texts if new_types[name] != StringType() or source.facts["format"] != "jsonl"]
    changes = {source.field(name): (new_types[name], marks.get(name)) for name in changed}
    types = {source.field(name): kind for name, kind in (source.types | new_types).items()}
    return rows.map(partial(_convert, list(types), changes), types), tallies


def _convert(
    fields: list[str], changes: dict[str, tuple[DataType, str | None]], batches: Batches
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        columns = [
            _converted(batch[name], *changes[name]) if name in changes else batch[name] for name in fields
        ]
        yield pa.record_batch(columns, fields)


def _converted(cells: pa.Array, kind: DataType, decimal: str | None) -> pa.Array:
    if kind == StringType():
        return pc.if_else(pc.equal(cells, ""), None, cells)
    values = parse_numbers(cells, decimal).values
    is_number = ~np.isnan(values)
    if isinstance(kind, DecimalType):
        digits = plain_digits(cells.filter(is_number), values[is_number], decimal)
        exact = digits.cast(pa.decimal128(kind.precision, kind.scale))
        return exact.take(pa.array(np.cumsum(is_number) - 1, mask=~is_number))
    numbers = pa.array(values, mask=~is_number)
    return numbers.cast(pa.int64()) if kind == LongType() else numbers
