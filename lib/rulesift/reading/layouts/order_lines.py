"""A log with one row per order line: returns, and product names in place of codes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from rulesift.engine.transfer import Batches, collect_arrow, gathered
from rulesift.errors import LimitError
from rulesift.reading.columns import loosely
from rulesift.reading.filters.selection import Selection
from rulesift.reading.layouts.packer import BLOCK_ITEMS
from rulesift.reading.rows import Rows, Tallies, kept_rows, leave_out, live_values
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.source import Source
from rulesift.reading.values.cleaning import Spelling
from rulesift.reading.values.numbers import parse_numbers, require_numbers

MAX_NAMED_ITEMS = 2_000_000
_QUANTITY = re.compile(
    r"(order(ed)?|item|line|sales)?(quantity|qty|quantité|menge|cantidad|units)(ordered|sold)?"
)


def likely_quantity(source: Source) -> str | None:
    return next((name for name in source.single_valued if _QUANTITY.fullmatch(loosely(name))), None)


def purchases(selection: Selection, names: list[str], settings: InputSettings) -> Rows:
    """The lines that count. With no option that could leave out returns, they are counted for a notice."""
    source = selection.source
    if settings.quantity is not None:
        name = source.find(settings.quantity, "--quantity")
    elif settings.where is None and (likely := likely_quantity(source)):
        name = likely
    else:
        return selection.rows(names).then(kept_rows)
    source.spell_out([name])
    field, decimal = source.field(name), source.decimal_marks([name], settings.decimal)[name]
    rows = selection.rows([*names, name])
    if settings.quantity is None:
        return rows.then(partial(_count_returns, field, decimal)).then(kept_rows)
    return rows.then(partial(_leave_out_returns, name, field, decimal)).then(kept_rows)


def product_names(
    lines: Rows, code: str, name: str, spelling: Spelling, settled: Mapping[str, str]
) -> tuple[pa.Table, dict[str, str]]:
    """Each code's commonest name, with the code added where codes share a name.

    Also gives the names that depend on the data, which `settled` takes over from an earlier run.
    """
    pairs = lines.then(partial(_count_pairs, code, name, spelling)).frame("code string, name string, n long")
    counts = pairs.groupBy("code", "name").agg(F.sum("n").alias("n"))
    found = collect_arrow(counts.limit(MAX_NAMED_ITEMS + 1))
    if len(found) > MAX_NAMED_ITEMS:
        raise LimitError(
            f"--item-name finds more than {MAX_NAMED_ITEMS:,} pairs of code and name. "
            "Give the names' column as --item."
        )
    found = found.sort_by([("n", "descending"), ("name", "ascending")])
    spellings: dict[str, list[str]] = {}
    for each, spelt in zip(found["code"].to_pylist(), found["name"].to_pylist(), strict=True):
        spellings.setdefault(each, []).extend([] if spelt is None else [spelt])
    best = {each: (*names, each)[0] for each, names in spellings.items()}
    users = Counter(best.values())
    shown = {
        each: spelt if users[spelt] == 1 or spelt == each else f"{spelt} ({each})"
        for each, spelt in best.items()
    }
    chosen = {each: shown[each] for each in sorted(shown) if spellings[each] != [shown[each]]}
    shown |= settled
    return pa.table(
        [list(shown), list(shown.values())], schema=pa.schema({"code": "string", "name": "string"})
    ), chosen


def _leave_out_returns(
    name: str, field: str, decimal: str | None, batches: Batches, _tallies: Tallies
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        way_out = "--quantity needs numbers. Correct the cell, or name another column."
        yield leave_out(
            batch, ~(require_numbers(live_values(batch, field), decimal, name, way_out) > 0), "quantity"
        )


def _count_returns(
    field: str, decimal: str | None, batches: Batches, tallies: Tallies
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        quantities = parse_numbers(live_values(batch, field), decimal).values
        tallies["negative_quantities"] += int(np.count_nonzero(quantities < 0))
        yield batch


def _count_pairs(
    code: str, name: str, spelling: Spelling, batches: Batches, _tallies: Tallies
) -> Iterator[pa.RecordBatch]:
    for lines in gathered(batches, len, BLOCK_ITEMS):
        codes, names = (spelling.code(lines[field].combine_chunks()).values() for field in (code, name))
        pairs = pa.table({"code": codes, "name": names}).filter(codes.is_valid())
        counts = pairs.group_by(["code", "name"], use_threads=False).aggregate([([], "count_all")])
        yield from (
            counts.select(["code", "name", "count_all"]).rename_columns(["code", "name", "n"]).to_batches()
        )
