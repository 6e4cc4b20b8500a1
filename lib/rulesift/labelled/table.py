"""A table and its classes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rulesift.engine.quoting import position_among
from rulesift.errors import InputError, LimitError
from rulesift.labelled.features import Kind, TableColumn, choose_features, columns_of, positional
from rulesift.labelled.rows import CLASS, MISSING_TEXT
from rulesift.labelled.settings import FeatureSettings
from rulesift.progress import log
from rulesift.reading.columns import find_column, listed
from rulesift.reading.values.cleaning import clean_cell

MAX_CLASSES = 1000
# A class, and the lack of one, may each be spelt in several ways.
_MAX_SPELLINGS = 3 * MAX_CLASSES


@dataclass(frozen=True)
class LabelledTable:
    """A class's code is its place in `classes` and `sizes`, which follow the order of the label's values."""

    # The source in positional form, then CLASS with the code: -1 for a row that has no label.
    rows: DataFrame
    columns: dict[str, TableColumn]
    label: str
    classes: tuple[str, ...]
    sizes: tuple[int, ...]
    n_unlabelled: int

    @property
    def fields(self) -> list[str]:
        """The source's columns, as `rows` spells them."""
        return [each.field for each in self.columns.values()]

    @cached_property
    def rows_with_ids(self) -> DataFrame:
        """With an `id`, a hash of the whole row. Only rows that are equal in every column share one."""
        parts = []
        for each in self.columns.values():
            is_hashable = each.is_single_value or each.kind is Kind.BYTES
            # Spark's hash passes over a null, so (null, 1) and (1, null) would be the same.
            parts += [f"isnull({each.field})", each.field if is_hashable else f"string({each.field})"]
        return self.rows.withColumn("id", F.expr(f"xxhash64({', '.join(parts)})"))

    def rows_of(self, codes: Iterable[int]) -> DataFrame:
        """With their ids."""
        return self.rows_with_ids.where(F.col(CLASS).isin(list(codes)))

    def features(self, settings: FeatureSettings) -> list[TableColumn]:
        return choose_features(self.columns, self.label, settings)

    def minority(self, named: Sequence[str]) -> list[int]:
        """The classes that `--minority` names, or else the smaller ones. 1 also names 1.0, and True true."""
        codes = set()
        for name in named:
            alike = [known for known in self.classes if _plainly(known) == _plainly(name)]
            if name not in self.classes and len(alike) != 1:
                raise InputError(f"--minority is '{name}', but the classes are: {listed(self.classes)}.")
            codes.add(self.classes.index(name if name in self.classes else alike[0]))
        if len(codes) == len(self.classes):
            raise InputError("--minority names every class. Leave out at least one.")
        return sorted(codes) or smaller_classes(self.sizes)


def label_table(frame: DataFrame, label: str) -> LabelledTable:
    """Count the classes. A label that is null, NaN, blank or `?` is missing, and padding is passed over."""
    rows = positional(frame)
    columns = columns_of(rows, frame.columns)
    labels = columns[find_column(frame.columns, label, "--label")]
    if not labels.is_single_value:
        raise InputError(
            f"The label '{labels.name}' is of type {labels.data_type.simpleString()}. It must be text, "
            "a number, a flag or a date."
        )
    counted = rows.groupBy(labels.without_nan().alias("value")).count().orderBy("value").limit(_MAX_SPELLINGS)
    # At most _MAX_SPELLINGS rows.
    counts = dict(map(tuple, counted.select(F.col("value").cast("string"), "count").collect()))
    spellings = _spellings_by_class(counts, is_text=isinstance(labels.data_type, T.StringType))
    classes = tuple(max(group, key=counts.__getitem__) for group in spellings)
    sizes = tuple(sum(counts[text] for text in group) for group in spellings)
    n_unlabelled = sum(counts.values()) - sum(sizes)
    _check_classes(labels.name, classes, sum(sizes), n_unlabelled, is_whole=len(counts) < _MAX_SPELLINGS)
    if n_unlabelled:
        log.warning("Rows that take no part, as they have no label: %s.", f"{n_unlabelled:,}")
    texts = [text for group in spellings for text in group]
    codes = [code for code, group in enumerate(spellings) for _ in group]
    position = position_among(texts, labels.without_nan().cast("string")).cast("int")
    # Any other text is at position -1.
    rows = rows.withColumn(CLASS, F.lit([-1, *codes])[position + 1])
    return LabelledTable(rows, columns, labels.name, classes, sizes, n_unlabelled)


def smaller_classes(sizes: Sequence[int]) -> list[int]:
    largest = max(sizes)
    return [code for code, size in enumerate(sizes) if 0 < size < largest]


def _spellings_by_class(texts: Iterable[str | None], is_text: bool) -> list[list[str]]:
    by_class: dict[str, list[str]] = defaultdict(list)
    for text in texts:
        if text is not None and clean_cell(text) not in ("", *MISSING_TEXT):
            by_class[clean_cell(text)].append(text)
    # Other values came in their own order, in which 9 is before 10.
    return [by_class[name] for name in (sorted(by_class) if is_text else by_class)]


def _check_classes(
    label: str, classes: Sequence[str], n_rows: int, n_unlabelled: int, is_whole: bool
) -> None:
    if not classes:
        raise InputError(
            f"No row has a value in the label '{label}'." if n_unlabelled else "The table is empty."
        )
    if len(classes) == 1:
        raise InputError(
            f"The label '{label}' has only one class, '{classes[0]}', and two or more are needed. "
            "Check --label and --where."
        )
    if len(classes) > max(20, n_rows / 2):
        raise InputError(
            f"Most rows have a value of their own in the label '{label}', so it is a measurement or an "
            "identifier, not a class. Choose another --label, or group its values first."
        )
    if len(classes) > MAX_CLASSES or not is_whole:
        raise LimitError(
            f"The label '{label}' has over {MAX_CLASSES:,} classes, which is the limit. "
            "Group the rare ones first, or choose another --label."
        )


def _plainly(name: str) -> str:
    return name.strip().casefold().removesuffix(".0")
