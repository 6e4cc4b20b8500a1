"""Which column has which role: one that is named, or one whose name plainly says so and whose values fit."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pyspark.sql.types import BooleanType, NumericType, StringType

from rulesift.log.roles import BASKET_ROLES, LASTING_KEY, LINE_ROLES, MONEY_ROLES, ROLES
from rulesift.reading.columns import loosely
from rulesift.reading.filters.time_filter import TIME_TYPES
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.source import Source
from rulesift.reading.values.dates import DAY_FIRST, MONTH_FIRST, parse_moments
from rulesift.reading.values.numbers import parse_numbers, without_currency

_FEW_CELLS = 100


@dataclass(frozen=True)
class Roles:
    # The column of each role that has one.
    columns: dict[str, str] = field(default_factory=dict)
    # The roles that no option named.
    found: frozenset[str] = frozenset()
    # Where the quantity's column was renamed between files, its other names.
    more_quantities: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.columns.values(), *self.more_quantities]))

    @property
    def places(self) -> list[str]:
        """The roles of which one receipt has one value."""
        patterns = {role: pattern for role in self.columns if (pattern := ROLES[role].marks_visit)}
        return [
            role
            for role, pattern in patterns.items()
            if role not in self.found or re.fullmatch(pattern, loosely(self.columns[role]))
        ]


def find_roles(
    source: Source,
    settings: InputSettings,
    wanted: Collection[str],
    guessed: Collection[str],
    taken: list[str],
    keys: list[str],
) -> Roles:
    """Of the roles `wanted`, those that are named and those of `guessed` that are found outside `taken`.

    `keys` are the basket's columns, and the item's leads `taken`.
    """
    columns = {
        role: source.find(name, f"--{role}") for role, name in settings.named_roles.items() if role in wanted
    }
    found: dict[str, list[str]] = {}
    for role in ROLES:
        has_money = {*MONEY_ROLES} & {*columns, *found}
        if role in columns or role not in guessed or (role in MONEY_ROLES and has_money):
            continue
        free = [name for name in source.single_valued if name not in (*taken, *columns.values())]
        candidates = [
            name for plain in ROLES[role].names for name in free if re.fullmatch(plain, loosely(name))
        ]
        candidates = [
            name for name in candidates if _is_about(role, source.joined_on.get(name), keys, taken[:1])
        ]
        if fitting := [name for name in candidates if _fits(source, name, role, settings)]:
            found[role] = fitting
    columns |= {role: names[0] for role, names in found.items()}
    columns = {role: columns[role] for role in ROLES if role in columns}
    return Roles(columns, frozenset(found), tuple(found.get("quantity", [])[1:]))


def is_lasting_key(keys: list[str]) -> bool:
    """Whether the key is a customer's, whose basket spans days and shops by its nature."""
    return any(re.fullmatch(LASTING_KEY, loosely(name)) for name in keys)


def _is_about(role: str, joined_on: list[str] | None, keys: list[str], item: list[str]) -> bool:
    """In a product table, `quantity` is the stock. In a customer table, `date` is when they signed up."""
    if joined_on is None:
        return True
    if role in BASKET_ROLES:
        return set(joined_on) <= set(keys)
    return set(joined_on) >= set(item if role == "price" else [*keys, *item])


def _fits(source: Source, name: str, role: str, settings: InputSettings) -> bool:
    """By its type, or by the first rows. What only the whole log shows is judged after it has been read."""
    kind = source.types[name]
    if ROLES[role].kind == "time":
        is_typed = isinstance(kind, TIME_TYPES)
        return is_typed or _mostly(source, name, lambda cells: _are_dates(cells, settings.time_format))
    if role in LINE_ROLES and isinstance(kind, StringType):
        return _mostly(source, name, _are_amounts)
    return isinstance(kind, NumericType) if role in LINE_ROLES else not isinstance(kind, BooleanType)


def _mostly(source: Source, name: str, fit: Callable[[pa.Array], np.ndarray]) -> bool:
    if name not in source.sample.column_names:
        return True
    cells = source.sample[name].combine_chunks().drop_null()
    cells = cells.take(np.arange(0, len(cells), len(cells) // _FEW_CELLS + 1))
    return 2 * int(fit(cells).sum()) >= len(cells)


def _are_amounts(cells: pa.Array) -> np.ndarray:
    readings = (parse_numbers(without_currency(cells), mark).values for mark in ".,")
    return ~np.isnan(np.fmax(*readings))


def _are_dates(cells: pa.Array, time_format: str | None) -> np.ndarray:
    formats = [time_format] if time_format else [DAY_FIRST, MONTH_FIRST]
    return np.any([~np.isnat(parse_moments(cells, each, None)) for each in formats], axis=0)
