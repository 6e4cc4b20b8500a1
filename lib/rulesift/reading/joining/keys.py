"""Which columns a table is joined on, and when two of their cells are one key."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rulesift.errors import InputError
from rulesift.reading.columns import find_column, listed, loosely
from rulesift.reading.settings import InputSettings
from rulesift.reading.values.cleaning import SEPARATOR, Coded, code_ids, code_tuples
from rulesift.reading.values.spelling import Spelling

# A column of the log, and the table's column that it is matched with.
Pair = tuple[str, str]


def stated_pairs(on: Sequence[str], tables: Sequence[Sequence[str]]) -> list[list[Pair]]:
    """For each table, given as its columns, the values of --on that are meant for it."""
    pairs = [
        (left.strip(), (right or left).strip()) for left, _, right in (each.partition("=") for each in on)
    ]

    def fits(pair: Pair, columns: Sequence[str]) -> bool:
        return loosely(pair[1]) in map(loosely, columns)

    for pair in pairs:
        if not any(fits(pair, columns) for columns in tables):
            find_column([name for columns in tables for name in columns], pair[1], "The table's side of --on")
    # Two tables may each call their key `id`.
    if len(pairs) == len(tables) and all(map(fits, pairs, tables)):
        return [[pair] for pair in pairs]
    return [[pair for pair in pairs if fits(pair, columns)] for columns in tables]


def possible_keys(
    stated: list[Pair], log: Sequence[str], table: Sequence[str], name: str, settings: InputSettings
) -> list[list[Pair]]:
    """The one that was stated. Or, of the columns that both have: the item, the basket, each id, and all."""
    if stated:
        return [
            [
                (find_column(log, left, "The log's side of --on"), find_column(table, right, "--on"))
                for left, right in stated
            ]
        ]
    own = {loosely(column): column for column in table}
    if shared := {
        loosely(column): (column, own[loosely(column)]) for column in log if loosely(column) in own
    }:
        ids = [[column] for column in shared if re.search(r"(id|key|code|sku|no|number)$", column)]
        keys = [[settings.item or ""], settings.basket, *ids, list(shared)]
        wanted = dict.fromkeys(tuple(map(loosely, key)) for key in keys if key)
        return [[shared[column] for column in key] for key in wanted if set(key) <= shared.keys()]
    raise InputError(
        f"--join {name} shares no column with the log. Give --on LOG_COL=TABLE_COL. "
        f"The log has {listed(log)}, and the table has {listed(table)}."
    )


def coded_keys(columns: Sequence[pa.Array]) -> Coded:
    """Each row's key as text, so that a number matches its digits. A key with an empty part is none."""
    codes, parts = code_tuples([code_ids(column) for column in columns])
    return Coded(codes, pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), SEPARATOR))


def loose_keys(keys: pa.Array, keeps_zeros: bool) -> pa.Array:
    """Without letter case, and perhaps without the leading zeros that a spreadsheet drops from one file."""
    keys = Spelling().key(keys)
    return keys if keeps_zeros else pc.replace_substring_regex(keys, rf"(^|{SEPARATOR})0+(\d+)\b", r"\1\2")


def differ_in_zeros(keys: pa.Array) -> bool:
    """Whether two of them differ only in their leading zeros."""
    return len(loose_keys(keys, False).unique()) < len(loose_keys(keys, True).unique())
