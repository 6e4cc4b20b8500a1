"""A table and its classes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from rulesift.errors import InputError
from rulesift.progress import log
from rulesift.reading.columns import find_column, listed, position_among
from rulesift.sampling.features import fingerprint, positional

MAX_CLASSES = 100


@dataclass(frozen=True)
class Labelled:
    source: DataFrame
    label: str
    # A class's code is its place in these two, which follow the order of the names.
    names: list[str]
    sizes: list[int]
    n_unlabelled: int

    @cached_property
    def rows(self) -> DataFrame:
        """The source in positional form, with the `class` code (-1 for no label) and the row's `id`."""
        table = positional(self.source)
        code = position_among(self.names, _label_text(self.source, self.label))
        return table.select("*", code.alias("class"), fingerprint(table.schema).alias("id"))

    def rows_of(self, codes: Iterable[int]) -> DataFrame:
        return self.rows.where(F.col("class").isin(list(codes)))

    @property
    def labelled_rows(self) -> DataFrame:
        return self.rows.where(F.col("class") >= 0) if self.n_unlabelled else self.rows

    def codes_of(self, wanted: Sequence[object]) -> list[int]:
        """The classes that `--minority` names. 1 also names 1.0, and True names true."""
        codes = set()
        for name in map(str, wanted):
            alike = [known for known in self.names if _plainly(known) == _plainly(name)]
            if name not in self.names and len(alike) != 1:
                raise InputError(f"--minority is '{name}', but the classes are: {listed(self.names)}.")
            codes.add(self.names.index(name if name in self.names else alike[0]))
        if len(codes) == len(self.names):
            raise InputError("--minority names every class. Leave out at least one.")
        return sorted(codes)


def count_classes(frame: DataFrame, label: str) -> Labelled:
    label = find_column(frame.columns, label, "--label")
    counted = positional(frame).groupBy(_label_text(frame, label)).count()
    # One row per class, one for no label, and one to show that there are too many.
    sizes = {row[0]: row[1] for row in counted.limit(MAX_CLASSES + 2).collect()}
    n_unlabelled = sizes.pop(None, 0)
    if len(sizes) > MAX_CLASSES:
        raise InputError(
            f"--label is '{label}', which has more than {MAX_CLASSES} different values. "
            "Name the column that holds the class, or group its values first."
        )
    if len(sizes) < 2:
        found = f"only the class '{next(iter(sizes))}'" if sizes else "no value"
        raise InputError(
            f"The column '{label}' holds {found}, but balancing needs two classes or more. "
            "Check --label and --where."
        )
    if n_unlabelled:
        log.warning("Rows with no '%s' belong to no class and take no part: %s.", label, f"{n_unlabelled:,}")
    names = sorted(sizes)
    return Labelled(frame, label, names, [sizes[name] for name in names], n_unlabelled)


def _label_text(source: DataFrame, label: str) -> Column:
    field = positional(source).schema[source.columns.index(label)]
    value = F.col(field.name)
    if isinstance(field.dataType, T.FloatType | T.DoubleType):
        # NaN is no label, and adding zero makes -0.0 the class 0.0.
        value = F.when(~F.isnan(value), value + 0)
    return value.cast("string")


def _plainly(name: str) -> str:
    return name.strip().casefold().removesuffix(".0")
