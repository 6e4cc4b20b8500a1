"""Which layout an input has, and advice when the options do not say."""

import re
import shlex

import numpy as np
import pyarrow as pa
from pyspark.sql.types import ArrayType

from rulesift.errors import InputError
from rulesift.log.roles import LINE_ROLES, ROLES
from rulesift.reading.columns import listed, loosely
from rulesift.reading.layouts.cells import ItemColumn, is_present
from rulesift.reading.layouts.nested import record_fields
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.header import is_numbered, numbered_item_options
from rulesift.reading.sources.source import Source
from rulesift.reading.values.cleaning import clean_text
from rulesift.reading.values.numbers import matches, parse_numbers

ORDER_LINES, ARRAYS, ITEM_COLUMNS = "order lines", "arrays", "item columns"

# Likelier names first.
_BASKET_NAMES = (
    r"(basket|order|invoice|transaction|receipt|ticket|cart|bill|session|visit|txn|trans|t)(id|no|nr|num|number|#)?",
    r"(customer|user|member|client)(id|no|number)?",
)
_ITEM_NAMES = (
    r"(item|product|article)(name|description|title)|description",
    r"(item|product|article|sku|stock|movie|page)s?(id|code|no|number)?",
    r".*(item|product|article)(name|description|title)",
    r"name|title",
)
_FEWEST_ROWS_FOR_AN_ID = 5


class NoLayoutError(InputError):
    """The options do not say what a basket is."""

    # Those that most likely fit.
    options: list[str]

    @classmethod
    def about(cls, source: Source, options: list[str]) -> "NoLayoutError":
        error = cls(
            f"Say what a basket is. The columns are {listed(source.columns)}.\n"
            f"This most likely fits: {shlex.join(options)}\n"
            "The choices are --basket COL --item COL, --items COL, and --layout lines, table or onehot. "
            "`rulesift inspect` shows what they give."
        )
        error.options = options
        return error


def choose_layout(source: Source, settings: InputSettings) -> tuple[str, list[str]]:
    """The layout, and the columns that hold the items, unless all of them do."""
    if settings.item is not None:
        return ORDER_LINES, [source.find(settings.item, "--item")]
    if settings.items:
        names = list(dict.fromkeys(name for given in settings.items for name in _matching(source, given)))
        if record_fields(source.types[names[0]]):
            raise NoLayoutError.about(source, _of_array(source, names[0]))
        return ITEM_COLUMNS if len(names) > 1 or "*" in settings.items[0] else ARRAYS, names
    if settings.layout in ("table", "onehot"):
        return settings.layout, []
    ignored = {source.find(name, "--ignore") for name in settings.ignore}
    arrays = [
        name for name, kind in source.types.items() if isinstance(kind, ArrayType) and name not in ignored
    ]
    # The second pair is what `read_baskets` gives.
    if (len(arrays) == 1 or arrays == ["items", "item_codes"]) and not record_fields(source.types[arrays[0]]):
        return source.facts.get("layout", ARRAYS), arrays[:1]
    likeliest = [name for name in arrays if re.search("item|product|line", loosely(name))] + arrays
    raise NoLayoutError.about(
        source, _of_array(source, likeliest[0]) if arrays else _likely_options(source, settings)
    )


def _of_array(source: Source, name: str) -> list[str]:
    fields = record_fields(source.types[name])
    return ["--items", f"{name}.{[*_named(fields, _ITEM_NAMES), *fields][0]}" if fields else name]


def _matching(source: Source, given: str) -> list[str]:
    """The columns that a name, or a pattern with a star for a number, stands for."""
    names = [name for name in source.columns if is_numbered(name, given)]
    return names if "*" in given and names else [source.find(given, "--items")]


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
    numbered = numbered_item_options(source.columns) or _numbered_places(source)
    # Columns with such names may also be one-hot.
    if numbered and not all(_is_flag(sample, name) for name in _matching(source, numbered[1])):
        return numbered
    distinct = {name: len(clean_text(sample[name].unique()).drop_null()) for name in sample.column_names}
    repeating = [name for name, count in distinct.items() if count < len(sample)]
    baskets = [source.find(name, "--basket") for name in settings.basket] or _named(
        repeating, _BASKET_NAMES[:1]
    )[:1]
    if not baskets and (likely_items := _named(list(distinct), _ITEM_NAMES)):
        baskets = _runs_of_lines(sample, [name for name in repeating if name != likely_items[0]])
    baskets = baskets or _named(repeating, _BASKET_NAMES)[:1]
    others = [name for name in distinct if name not in baskets]
    items = _named(others, _ITEM_NAMES)
    if baskets and others and (items or settings.basket or len(others) == 1):
        item = items[0] if items else max(others, key=distinct.__getitem__)
        return [*(word for name in baskets for word in ("--basket", name)), "--item", item]
    if len(distinct) == 2 and sample.column_names[0] in repeating:
        return ["--basket", sample.column_names[0], "--item", sample.column_names[1]]
    if items and len(distinct) <= 3:
        cells = "".join(sample[items[0]].drop_null().to_pylist())
        separator = (
            [] if cells.startswith(("[", "{", "(")) else ["--item-separator", max(",;|", key=cells.count)]
        )
        return ["--items", items[0], *separator]
    ids = _ids(sample, list(distinct))
    flags = [name for name in distinct if name not in ids and _is_flag(sample, name)]
    if len(flags) >= max(2, 0.8 * (len(distinct) - len(ids))):
        unwanted, layout = [name for name in distinct if name not in flags], "onehot"
    else:
        unwanted, layout = ids, "table"
    return ["--layout", layout, *(word for name in unwanted for word in ("--ignore", name))]


def _runs_of_lines(sample: pa.Table, names: list[str]) -> list[str]:
    """The likeliest key, if any: its lines stand together, and it is no date or amount."""

    def n_runs(name: str) -> int:
        cells = clean_text(sample[name].combine_chunks())
        codes = np.asarray(cells.dictionary_encode(null_encoding="encode").indices)
        is_key = not cells.null_count and not matches(cells, r"\d[-/.:,]\d+[-/.:]\d|^\D?-?\d+[.,]\d+$").any()
        is_amount = any(ROLES[role].rank_of(name) is not None for role in LINE_ROLES)
        return int(codes.max()) + 1 if is_key and not is_amount and (np.diff(codes) >= 0).all() else 0

    return [
        name
        for name in sorted(names, key=n_runs, reverse=True)[:1]
        if n_runs(name) > max(len(sample) / 50, 1)
    ]


def _numbered_places(source: Source) -> list[str]:
    """The options for columns such as Code_1 to Code_N, which each row fills as far as it needs."""
    names = source.sample.column_names
    for stem in dict.fromkeys(found[1] for name in names if (found := re.fullmatch(r"(\D+)\d+", name))):
        own = [name for name in names if is_numbered(name, f"{stem}*")]
        filled = np.array([clean_text(source.sample[name].combine_chunks()).is_valid() for name in own], int)
        if len(own) > 1 and (np.diff(filled, axis=0) <= 0).all() and filled[0].sum() > filled[-1].sum():
            return ["--items", f"{stem}*"]
    return []


def _named(names: list[str], patterns: tuple[str, ...]) -> list[str]:
    return [name for pattern in patterns for name in names if re.fullmatch(pattern, loosely(name))]


def _is_flag(sample: pa.Table, name: str) -> bool:
    try:
        return not is_present(sample[name].combine_chunks(), ItemColumn(name, name)).all()
    except InputError:
        return False
