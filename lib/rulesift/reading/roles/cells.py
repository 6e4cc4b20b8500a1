"""The step that gives the roles' cells one form each, and marks the lines that are no purchase."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.engine.batches import ArrowRows, Batches, with_columns
from rulesift.engine.rows import Tallies
from rulesift.log.block import VALUE_SCALE
from rulesift.log.roles import BASKET_ROLES, LINE_ROLES, MONEY_ROLES, PROMOTION, ROLES
from rulesift.measures.counts import Floats
from rulesift.reading.filters.time_filter import TIME_TYPES, date_order
from rulesift.reading.roles.finding import Roles, void_pattern
from rulesift.reading.roles.visits import DAY_SECONDS, FIELDS, MOMENT
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.source import Source
from rulesift.reading.values.cleaning import Coded, clean_text
from rulesift.reading.values.dates import parse_moments, seconds_of_day
from rulesift.reading.values.numbers import MISSING, NO, matches, parse_numbers, split_currency

# A line's money and its quantity, in parts of VALUE_SCALE, and what kind of line it is.
VALUE, QUANTITY, KIND = "_value", "_quantity", "_kind"
PURCHASE, RETURN, REFUND, VOID_LINE, VOID_BASKET = range(5)
# 1 for a line that was not on promotion.
OFF_PROMOTION = "_off_promotion"
# Those that add up over the lines of one item in a basket.
AMOUNTS = (VALUE, QUANTITY, OFF_PROMOTION)
# Under `--reused-keys split`, the fields that join the key.
SPLIT_BY = {role: f"_key_{role}" for role in BASKET_ROLES}
# How the tallies start that name a currency, and a cell that is no amount.
CURRENCY, UNREAD = "currency ", "unread "
_REASON_OF = {RETURN: "quantity", REFUND: "refund", VOID_LINE: "void", VOID_BASKET: "void"}
# A line's amount past this is a barcode in the wrong column, and would overflow the sums.
_LARGEST_AMOUNT = 1e12
_CURRENCIES_NAMED = 5
# Any other cell is a flag that is set, a discount, or the name of a promotion.
_NO_PROMOTION = (
    rf"{MISSING}|{NO}|(?i)^(?:none|no promo.*|regular|[^\pL\pN]*[0.,]*0(?:[^\pL\pN]*| \pL{{2,3}}))$"
)


@dataclass(frozen=True)
class _Numbers:
    field: str
    decimal: str | None
    name: str
    role: str

    def read(self, batch: pa.RecordBatch, tallies: Tallies) -> Floats:
        """NaN where it is unknown."""
        cells, currencies = split_currency(batch[self.field])
        numbers = parse_numbers(cells, self.decimal)
        values, unread = numbers.values, numbers.others
        if self.role != "quantity":
            _tally_currencies(currencies, tallies)
        elif len(unread):
            # Whatever -1,234 means, it is a return.
            either = np.fmin(*(parse_numbers(cells, mark).values for mark in ".,"))
            values = np.where(np.isnan(values) & (either < 0), either, values)
            unread = unread.filter(~matches(unread, r"^-[\d.,]+$"))
        if len(unread):
            tallies[UNREAD + self.role] += len(unread)
            example = f"{UNREAD}{self.role} "
            if not any(key.startswith(example) for key in tallies):
                tallies[example + pc.min(unread).as_py()[:60]] += 1
        return np.where(np.abs(values) < _LARGEST_AMOUNT, values, np.nan)


@dataclass(frozen=True)
class _Times:
    field: str
    time_format: str | None
    # For a column that was named, in which any other text is an error.
    name: str | None


@dataclass(frozen=True)
class RoleReader:
    roles: Roles
    # The field of each role.
    fields: dict[str, str]
    quantities: list[_Numbers]
    money: _Numbers | None
    times: _Times | None
    # The roles that join the key.
    split_by: list[str]

    @classmethod
    def of(
        cls, source: Source, roles: Roles, settings: InputSettings, split_by: list[str], beside: str
    ) -> "RoleReader":
        """`beside` is a column that every file has."""
        columns = roles.columns
        quantities = [columns["quantity"], *roles.more_quantities] if "quantity" in columns else []
        money = {role: columns[role] for role in MONEY_ROLES if role in columns}
        marks = source.decimal_marks([*quantities, *money.values()], settings.decimal)
        source.spell_out(
            [name for role, name in columns.items() if ROLES[role].kind not in ("amount", "time")]
        )
        return cls(
            roles,
            {role: source.field(name) for role, name in columns.items()},
            [_Numbers(source.field(name), marks[name], name, "quantity") for name in quantities],
            next(
                (_Numbers(source.field(name), marks[name], name, role) for role, name in money.items()), None
            ),
            _times(source, roles, settings, beside) if "time" in columns else None,
            split_by,
        )

    def __call__(self, batches: Batches, tallies: Tallies) -> Iterator[pa.RecordBatch]:
        return (
            with_columns(batch, self._of_visit(batch) | self._of_line(batch, tallies)) for batch in batches
        )

    def _of_visit(self, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        known = {FIELDS[role]: batch[field] for role, field in self.fields.items() if role in FIELDS}
        if self.times is not None:
            moments = parse_moments(batch[self.times.field], self.times.time_format, self.times.name)
            if "clock" in self.fields:
                clocks = Coded.of(batch[self.fields["clock"]]).cleaned()
                moments = moments + np.append(seconds_of_day(clocks.names), 0)[clocks.codes]
            known[MOMENT] = pa.array(moments).cast(pa.int64())
        for role in self.split_by:
            if role == "time":
                part = pc.divide(known[MOMENT], DAY_SECONDS).cast(pa.int32()).cast(pa.date32())
            else:
                part = known[FIELDS[role]]
            # A line with an empty key would be left out.
            known[SPLIT_BY[role]] = clean_text(part).fill_null("?")
        return known

    def _of_line(self, batch: pa.RecordBatch, tallies: Tallies) -> dict[str, NDArray]:
        if not self.fields.keys() & LINE_ROLES:
            return {}
        kinds, known = np.zeros(len(batch), np.int8), {}
        if "status" in self.fields:
            marks = Coded.of(batch[self.fields["status"]]).cleaned()
            is_void = np.append(matches(marks.names, void_pattern(self.roles.columns["status"])), False)
            kinds[is_void[marks.codes]] = VOID_BASKET if self.roles.voids_baskets else VOID_LINE
        if PROMOTION in self.fields:
            marks = Coded.of(batch[self.fields[PROMOTION]]).cleaned()
            known[OFF_PROMOTION] = np.append(matches(marks.names, _NO_PROMOTION), True).astype(np.int64)[
                marks.codes
            ]
        quantities: Floats | float = 1.0
        if self.quantities:
            quantities = reduce(_or_else, (each.read(batch, tallies) for each in self.quantities))
            quantities = _or_else(quantities, 1.0)
            known[QUANTITY] = _scaled(np.abs(quantities))
            kinds[(quantities <= 0) & (kinds != VOID_BASKET)] = RETURN
        if self.money is not None:
            amounts = self.money.read(batch, tallies)
            kinds[(amounts < 0) & (kinds == PURCHASE)] = REFUND
            tallies["no_amount"] += int(np.count_nonzero(np.isnan(amounts) & (kinds == PURCHASE)))
            amounts = np.abs(amounts * quantities if self.money.role == "price" else amounts)
            known[VALUE] = _scaled(np.where(amounts < _LARGEST_AMOUNT, amounts, 0))
            if "currency" in self.fields:
                _tally_currencies(batch[self.fields["currency"]], tallies)
        return known | {KIND: kinds}


def without_returns(lines: ArrowRows, tallies: Tallies) -> tuple[ArrowRows, ArrowRows]:
    """The purchases, and the other lines, which are counted as left out."""
    if KIND not in lines.schema.names or not (kinds := np.asarray(lines[KIND])).any():
        return lines, lines.slice(0, 0)
    for kind, reason in _REASON_OF.items():
        tallies[reason] += int(np.count_nonzero(kinds == kind))
    return lines.filter(kinds == PURCHASE), lines.filter(kinds != PURCHASE)


def _or_else(values: Any, others: Any) -> Floats:
    return np.where(np.isnan(values), others, values)


def _scaled(amounts: Floats) -> NDArray[np.int64]:
    return np.rint(amounts * VALUE_SCALE).astype(np.int64)


def _tally_currencies(cells: pa.Array, tallies: Tallies) -> None:
    if cells.null_count < len(cells):
        names = clean_text(cells.unique()).drop_null().sort()[:_CURRENCIES_NAMED]
        tallies.update(CURRENCY + name.upper().rstrip(".") for name in names.to_pylist())


def _times(source: Source, roles: Roles, settings: InputSettings, beside: str) -> _Times:
    name, is_named = roles.columns["time"], "time" not in roles.found
    time_format = settings.time_format
    if time_format is None and not isinstance(source.types[name], TIME_TYPES):
        time_format = date_order(source, name, beside, may_choose=not is_named)
    source.read_by_clock(name)
    return _Times(source.field(name), time_format, name if is_named else None)
