"""One pass over a table that finds which of its columns hold numbers."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.batches import Batches
from rulesift.engine.quoting import quoted
from rulesift.engine.rows import SparkRows, Tallies
from rulesift.engine.transfer import VALUE_SCHEMA, collect_values, value_batch
from rulesift.reading.columns import listed, loosely
from rulesift.reading.notation import Notation
from rulesift.reading.sources.source import Source
from rulesift.reading.values.histogram import Histogram
from rulesift.reading.values.numbers import matches, not_a_number, parse_numbers

# A numeric column with no more distinct values than this is a set of categories.
FEW_VALUES = 10
# A column with this share of numbers is meant to be numeric, so that the rest are mistakes.
_MOSTLY = 0.9
_MOST_TASKS = 64
# Leading zeros, and more digits than a double holds, mark a code.
CODE = r"^\s*[+-]?(?:0\d|\d{16,}\s*$)"
_NEARLY_A_NUMBER = r"^[-+]?[$€£¥]? ?[-+]?\d[\d.,]*(?: ?[$€£¥%]| [\pL°/]{1,5})?$"


@dataclass
class Profile:
    """What a column holds. `histogram` stops growing past FEW_VALUES unless ranges are wanted."""

    histogram: Histogram = field(default_factory=Histogram)
    counts: Counter[str] = field(default_factory=Counter)
    # The first few, in order, of the cells that are not numbers, and of those of them that nearly are.
    others: list[str] = field(default_factory=list)
    nearly: list[str] = field(default_factory=list)
    # Left empty where ranges are wanted.
    notation: Notation = field(default_factory=Notation)

    @property
    def has_many_values(self) -> bool:
        return len(self.histogram.values) + len(self.nearly) > FEW_VALUES

    @property
    def is_numeric(self) -> bool:
        return self.counts["numbers"] > 0 and not self.counts["codes"] and not self.counts["others"]

    @property
    def has_strays(self) -> bool:
        """A few cells that are no numbers, among many that are."""
        numbers, others = self.counts["numbers"], self.counts["others"]
        is_mostly_numbers = numbers + self.counts["nearly"] >= _MOSTLY * (numbers + others)
        return others > 0 and not self.counts["codes"] and self.has_many_values and is_mostly_numbers

    def add(self, cells: pa.Array, decimal: str | None, for_ranges: bool) -> None:
        numbers = parse_numbers(cells, decimal)
        is_number = ~np.isnan(numbers.values)
        values = numbers.values[is_number]
        self.counts.update(numbers=len(values), others=len(numbers.others))
        if for_ranges or len(self.histogram.values) <= FEW_VALUES:
            self.histogram = self.histogram.with_values(values)
        if pa.types.is_string(cells.type):
            self.counts["codes"] += bool((matches(cells, CODE) & is_number).any())
            if len(values) and not for_ranges:
                self.notation = self.notation.merged(Notation.of(cells.filter(is_number), values, decimal))
        if len(numbers.others):
            distinct = numbers.others.unique()
            nearly = distinct.filter(pa.array(matches(distinct, _NEARLY_A_NUMBER)))
            self.counts["nearly"] += pc.is_in(numbers.others, nearly).true_count
            self._note(_first_few(distinct), _first_few(nearly))

    def merge(self, other: "Profile") -> None:
        self.histogram = self.histogram.merged(other.histogram)
        self.counts.update(other.counts)
        self.notation = self.notation.merged(other.notation)
        self._note(other.others, other.nearly)

    def _note(self, others: list[str], nearly: list[str]) -> None:
        self.others = sorted({*self.others, *others})[: FEW_VALUES + 1]
        self.nearly = sorted({*self.nearly, *nearly})[: FEW_VALUES + 1]


def refuse_strays(profiles: Mapping[str, Profile], number_columns: Sequence[str] = ()) -> None:
    """Stop at all columns of numbers with stray cells at once. `number_columns` are of no use as text."""
    names = [name for name, profile in profiles.items() if profile.has_strays]
    if not names:
        return
    name, first = names[0], profiles[names[0]]
    way_out = f"Such cells: {first.counts['others']:,}, beside {first.counts['numbers']:,} numbers. "
    if others := [f"{each!r} holds {profiles[each].others[0][:60]!r}" for each in names[1:]]:
        way_out += f"Likewise {listed(others)}. "
    if loosely(name) in map(loosely, number_columns):
        strays = ", ".join(json.dumps(cell, ensure_ascii=False) for cell in first.others)
        condition = shlex.quote(f"{quoted(name)} IS NULL OR {quoted(name)} NOT IN ({strays})")
        way_out += f"Correct or empty them, or leave out their rows, as with --where {condition}"
    else:
        options = " ".join(f"--as-text {each!r}" for each in names)
        which = "columns hold" if others else "column holds"
        way_out += f"Correct or empty them, or give {options} if the {which} categories."
    raise not_a_number(name, first.others[0], way_out)


def profile_columns(
    rows: SparkRows, source: Source, marks: dict[str, str | None], *, for_ranges: bool
) -> tuple[dict[str, Profile], Tallies]:
    """Profiles of the columns whose decimal marks are given, and the tallies of the steps so far."""
    by_field = {source.field(name): mark for name, mark in marks.items()}
    tasks = rows.in_at_most(_MOST_TASKS) if for_ranges else rows
    profiles = {name: Profile() for name in marks}
    tallies: Tallies = Counter()
    # One row per task: for each column a few values, or with ranges a bounded histogram.
    profiled = tasks.map_counting(partial(_profile, by_field, for_ranges), VALUE_SCHEMA)
    for of_task, counted in collect_values(profiled.frame()):
        tallies.update(counted)
        for name, profile in profiles.items():
            profile.merge(of_task[source.field(name)])
    return profiles, tallies


def _profile(
    marks: dict[str, str | None], for_ranges: bool, batches: Batches, tallies: Tallies
) -> Iterator[pa.RecordBatch]:
    profiles = {name: Profile() for name in marks}
    for batch in batches:
        for name, profile in profiles.items():
            profile.add(batch[name], marks[name], for_ranges)
    if not for_ranges:
        for profile in profiles.values():
            few = slice(FEW_VALUES + 1)
            profile.histogram = Histogram(profile.histogram.values[few], profile.histogram.counts[few])
    yield value_batch((profiles, tallies))


def _first_few(distinct: pa.Array) -> list[str]:
    return distinct.take(pc.sort_indices(distinct)[: FEW_VALUES + 1]).to_pylist()
