"""Rows that each hold one basket: as an array, as attributes, or as a flag for each item."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.engine.batches import Batches, with_columns
from rulesift.errors import InputError
from rulesift.reading.values.cleaning import SEPARATOR, Coded, clean_text
from rulesift.reading.values.histogram import range_labels
from rulesift.reading.values.lists import parse_list
from rulesift.reading.values.numbers import NO, YES, matches, parse_numbers, require_numbers

# Unlike NA, None and a dash, these are never a category.
_UNKNOWN = r"(?i)^(?:\?|n/a|nan|<na>|null|\\N|#n/a|#div/0!|#value!|#ref!|#num!|#name\?|#null!)$"
# Not in `6 x 330ml` or `2 x 4 timber`.
_COUNT_IN_FRONT = r"^\s*\d+(?:\.\d+)? ?[x×] +(\D)"


@dataclass(frozen=True)
class ItemColumn:
    """One column, and how to read it."""

    field: str
    name: str
    decimal: str | None = None
    # The edges of its ranges; empty for numbers that stand as they are, and None for text.
    edges: list[float] | None = None
    # What its items start with, in a table.
    prefix: str = ""


@dataclass(frozen=True)
class ItemsStep:
    """The step that adds the array column `items`."""

    make: Callable[[pa.RecordBatch, list[ItemColumn]], pa.Array]
    columns: list[ItemColumn]

    def __call__(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        used = {cells.field for cells in self.columns}
        for batch in batches:
            rest = batch.select([name for name in batch.schema.names if name not in used])
            yield with_columns(rest, {"items": self.make(batch, self.columns)})


def from_arrays(batch: pa.RecordBatch, columns: list[ItemColumn]) -> pa.Array:
    return batch[columns[0].field]


def from_separated(
    separator: str, is_exact: bool, batch: pa.RecordBatch, columns: list[ItemColumn]
) -> pa.Array:
    """A separator inside brackets is part of the item, and a count in front, as in `2 x Mocha`, is not."""
    cells, mark = (
        batch[columns[0].field].cast(pa.string()),
        "".join(f"\\x{{{ord(each):x}}}" for each in separator),
    )
    bracketed = rf"(\([^()]*){mark}([^()]*\))"
    while matches(cells, bracketed).any():
        cells = pc.replace_substring_regex(cells, bracketed, rf"\1{SEPARATOR}\2")
    lists = pc.split_pattern(cells, separator)
    coded = lists.values.dictionary_encode()
    names = pc.replace_substring(coded.dictionary, SEPARATOR, separator)
    names = names if is_exact else pc.replace_substring_regex(names, _COUNT_IN_FRONT, r"\1")
    return pa.ListArray.from_arrays(lists.offsets, names.take(coded.indices))


def from_lists(separator: str, batch: pa.RecordBatch, columns: list[ItemColumn]) -> pa.Array:
    cells = clean_text(batch[columns[0].field]).to_pylist()
    lists = [None if cell is None else _listed(cell, separator, columns[0].name) for cell in cells]
    return pa.array(lists, pa.list_(pa.string()))


def from_columns(batch: pa.RecordBatch, columns: list[ItemColumn]) -> pa.Array:
    """One item in each column. Those that a short basket leaves empty are not counted as blanks."""
    cells = pa.concat_arrays([clean_text(batch[each.field]) for each in columns])
    by_row = cells.take(np.arange(len(cells)).reshape(len(columns), -1).T.ravel())
    sizes = np.asarray(by_row.is_valid()).reshape(-1, len(columns)).sum(axis=1)
    return pa.ListArray.from_arrays(np.append(0, sizes.cumsum()).astype(np.int32), by_row.drop_null())


def item_prefixes(names: list[str]) -> dict[str, str]:
    """`column=`, with the name in quotes where another column's item could start in the same way."""
    all_names = set(names)

    def is_ambiguous(name: str) -> bool:
        return any(name[:at] in all_names for at, letter in enumerate(name) if letter == "=")

    return {name: f'"{name}"=' if is_ambiguous(name) else f"{name}=" for name in names}


def from_attributes(batch: pa.RecordBatch, columns: list[ItemColumn]) -> pa.Array:
    coded = [_attribute(batch[cells.field], cells) for cells in columns]
    names = [
        pc.binary_join_element_wise(cells.prefix, values.names, "")
        for cells, values in zip(columns, coded, strict=True)
    ]
    starts = np.cumsum([0, *map(len, names[:-1])])
    codes = np.column_stack([values.codes for values in coded])
    items = pa.concat_arrays(names).take(pa.array((codes + starts).ravel(), mask=codes.ravel() < 0))
    return pa.ListArray.from_arrays(np.arange(len(batch) + 1, dtype=np.int32) * len(columns), items)


def from_flags(batch: pa.RecordBatch, columns: list[ItemColumn]) -> pa.Array:
    present = np.column_stack([is_present(batch[cells.field], cells) for cells in columns])
    items = pa.array([cells.name for cells in columns]).take(np.nonzero(present)[1])
    return pa.ListArray.from_arrays(np.append(0, present.sum(axis=1).cumsum()).astype(np.int32), items)


def is_present(values: pa.Array, cells: ItemColumn) -> NDArray[np.bool_]:
    if not pa.types.is_string(values.type) and not pa.types.is_large_string(values.type):
        return parse_numbers(values, None).values > 0
    coded = Coded.of(values)
    text = clean_text(coded.names)
    yes = matches(text, YES)
    numbers = parse_numbers(pc.if_else(pa.array(yes | matches(text, NO)), None, text), cells.decimal)
    if len(numbers.others):
        raise InputError(
            f"Column {cells.name!r} holds {numbers.others[0].as_py()[:60]!r}, which is neither a flag nor a "
            f"quantity. Leave it out with --ignore {cells.name!r}, or use --layout table."
        )
    return np.append(yes | (numbers.values > 0), False)[coded.codes]


def _attribute(values: pa.Array, cells: ItemColumn) -> Coded:
    if cells.edges is None:
        coded = Coded.of(values).cleaned()
        return coded.respelt(pc.if_else(pa.array(matches(coded.names, _UNKNOWN)), None, coded.names))
    numbers = require_numbers(values, cells.decimal, cells.name, "The mined table had numbers there.")
    if not cells.edges:
        return Coded.of(pa.array(numbers, from_pandas=True)).cleaned()
    ranges = np.searchsorted(cells.edges[1:-1], numbers, side="right")
    return Coded(
        np.where(np.isnan(numbers), -1, ranges).astype(np.int32), pa.array(range_labels(cells.edges))
    )


def _listed(cell: str, separator: str, name: str) -> list[str | None]:
    items = parse_list(cell, separator)
    if items is None:
        raise InputError(
            f"Column {name!r} holds {cell[:60]!r}, which is not a list in brackets. Say what stands between "
            "its items with --item-separator, or use --basket COL --item COL if each row holds one item."
        )
    return items
