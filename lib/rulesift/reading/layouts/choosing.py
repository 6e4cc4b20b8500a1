"""Which layout an input has, and advice when the options do not say."""

import re
import shlex

import numpy as np
import pyarrow as pa
from pyspark.sql.types import ArrayType

from rulesift.errors import InputError
from rulesift.reading.columns import listed, loosely
from rulesift.reading.layouts.cells import Cells, is_present
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.source import Source
from rulesift.reading.values.cleaning import clean_text
from rulesift.reading.values.numbers import parse_numbers

ORDER_LINES, ARRAYS = "order lines", "arrays"

# Likelier names first.
_BASKET_NAMES = (
    r"(basket|order|invoice|transaction|receipt|ticket|cart|bill|session|visit|txn|trans|t)(id|no|nr|num|number|#)?",
    r"(customer|user|member|client)(id|no|number)?",
)
_ITEM_NAMES = (
    r"(item|product|article)(name|description|title)|description",
    r"(item|product|article|sku|stock|movie|page)s?(id|code|no|number)?",
)
_FEWEST_ROWS_FOR_AN_ID = 5


def choose_layout(source: Source, settings: InputSettings) -> tuple[str, str | None]:
    """The layout, and the column that holds the items if a single one does."""
    if settings.item is not None:
        return ORDER_LINES, source.find(settings.item, "--item")
    if settings.items is not None:
        return ARRAYS, source.find(settings.items, "--items")
    if settings.layout in ("table", "onehot"):
        return settings.layout, None
    ignored = {source.find(name, "--ignore") for name in settings.ignore}
    arrays = [
        name for name, kind in source.types.items() if isinstance(kind, ArrayType) and name not in ignored
    ]
    if len(arrays) == 1:
        return source.facts.get("layout", ARRAYS), arrays[0]
    likely = ["--items", arrays[0]] if arrays else _likely_options(source, settings)
    command = f"rulesift inspect {shlex.quote(source.facts['source'])} " if "source" in source.facts else ""
    raise InputError(
        f"Say what a basket is. The columns are {listed(source.columns)}.\n"
        f"This most likely fits: {command}{shlex.join(likely)}\n"
        "The choices are --basket COL --item COL, --items COL, and --layout lines, table or onehot."
    )


def check_for_ids(sample: pa.Table, names: list[str]) -> None:
    """A row number would pass for a quantity, and so for an item of every basket."""
    if found := _ids(sample, names):
        raise InputError(
            f"Column {found[0]!r} has another number in every row, so it looks like an id, not a flag or a "
            f"quantity. Give --basket {found[0]!r} or --ignore {found[0]!r}."
        )


def _ids(sample: pa.Table, names: list[str]) -> list[str]:
    def is_id(name: str) -> bool:
        values = parse_numbers(sample[name].combine_chunks(), None).values
        enough = len(values) >= (
            2 if re.search(r"(?i)(\b|_)id$|^column 1$", name) else _FEWEST_ROWS_FOR_AN_ID
        )
        return enough and bool((values == np.rint(values)).all()) and len(np.unique(values)) == len(values)

    return list(filter(is_id, names))


def _likely_options(source: Source, settings: InputSettings) -> list[str]:
    sample = source.sample
    distinct = {name: len(clean_text(sample[name].unique()).drop_null()) for name in sample.column_names}
    repeating = [name for name, count in distinct.items() if count < len(sample)]
    baskets = [source.find(name, "--basket") for name in settings.basket] or _named(repeating, _BASKET_NAMES)[
        :1
    ]
    others = [name for name in distinct if name not in baskets]
    items = _named(others, _ITEM_NAMES)
    if baskets and others and (items or settings.basket or len(others) == 1):
        item = items[0] if items else max(others, key=distinct.__getitem__)
        return [*(word for name in baskets for word in ("--basket", name)), "--item", item]
    if len(distinct) == 2 and sample.column_names[0] in repeating:
        return ["--basket", sample.column_names[0], "--item", sample.column_names[1]]
    if items and len(distinct) <= 3:
        cells = "".join(sample[items[0]].drop_null().to_pylist())
        separator = [] if cells.startswith("[") else ["--item-separator", max(",;|", key=cells.count)]
        return ["--items", items[0], *separator]
    ids = _ids(sample, list(distinct))
    flags = [name for name in distinct if name not in ids and _is_flag(sample, name)]
    if len(flags) >= max(2, 0.8 * (len(distinct) - len(ids))):
        unwanted, layout = [name for name in distinct if name not in flags], "onehot"
    else:
        unwanted, layout = ids, "table"
    return ["--layout", layout, *(word for name in unwanted for word in ("--ignore", name))]


def _named(names: list[str], patterns: tuple[str, ...]) -> list[str]:
    return [name for pattern in patterns for name in names if re.fullmatch(pattern, loosely(name))]


def _is_flag(sample: pa.Table, name: str) -> bool:
    try:
        return not is_present(sample[name].combine_chunks(), Cells(name, name)).all()
    except InputError:
        return False
