"""The step that reads the roles' cells: it leaves out returns, and gives the rest one form each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulesift.engine.transfer import Batches, with_columns
from rulesift.log.block import VALUE_SCALE
from rulesift.log.roles import BASKET_ROLES, LINE_ROLES, MONEY_ROLES
from rulesift.reading.filters.time_filter import TIME_TYPES, date_order
from rulesift.reading.roles.finding import Roles
from rulesift.reading.roles.visits import DAY_SECONDS, FIELDS, MOMENT
from rulesift.reading.rows import leave_out, live_values
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.source import Source
from rulesift.reading.values.cleaning import clean_text
from rulesift.reading.values.dates import Datetimes, parse_moments
from rulesift.reading.values.numbers import Floats, parse_numbers, require_numbers, without_currency

VALUE = "_value"
# Under `--reused-keys split`, the fields that join the key.
SPLIT_BY = {role: f"_key_{role}" for role in BASKET_ROLES}
# A line's amount past this is a barcode in the wrong column, and would overflow the sums.
_MOST_MONEY = 1e12


@dataclass(frozen=True)
class _Numbers:
    field: str
    decimal: str | None
    # For a column that was named, in which any other text is an error.
    name: str | None
    role: str

    def read(self, batch: pa.RecordBatch) -> Floats:
        """NaN where it is unknown."""
        cells = without_currency(live_values(batch, self.field))
        if self.name is not None:
            way_out = f"--{self.role} needs numbers. Correct the cell, or name another column."
            return require_numbers(cells, self.decimal, self.name, way_out)
        numbers = parse_numbers(cells, self.decimal)
        if self.role == "quantity" and len(numbers.others):
            # Whatever -1,234 means, it is a return.
            either = np.fmin(*(parse_numbers(cells, mark).values for mark in ".,"))
            return np.where(np.isnan(numbers.values), either, numbers.values)
        return numbers.values


@dataclass(frozen=True)
class _Times:
    field: str
    time_format: str | None
    # For a column that was named, in which any other text is an error.
    name: str | None

    def read(self, batch: pa.RecordBatch) -> Datetimes:
        return parse_moments(live_values(batch, self.field), self.time_format, self.name)


@dataclass(frozen=True)
class RoleReader:
    quantities: list[_Numbers]
    money: _Numbers | None
    times: _Times | None
    # The field of each role that is an id or a label.
    labels: dict[str, str]
    # The roles that join the key.
    split_by: list[str]

    @classmethod
    def of(
        cls, source: Source, roles: Roles, settings: InputSettings, split_by: list[str], beside: str
    ) -> "RoleReader":
        """`beside` is a column that every file has."""
        columns = roles.columns
        amounts = [*(columns[role] for role in LINE_ROLES if role in columns), *roles.more_quantities]
        marks = source.decimal_marks(amounts, settings.decimal)

        def numbers(role: str, name: str) -> _Numbers:
            return _Numbers(source.field(name), marks[name], None if role in roles.found else name, role)

        quantities = [columns["quantity"], *roles.more_quantities] if "quantity" in columns else []
        labels = {role: columns[role] for role in FIELDS if role in columns}
        source.spell_out(list(labels.values()))
        return cls(
            [numbers("quantity", name) for name in quantities],
            next((numbers(role, columns[role]) for role in MONEY_ROLES if role in columns), None),
            _times(source, roles, settings, beside) if "time" in columns else None,
            {role: source.field(name) for role, name in labels.items()},
            split_by,
        )

    def __call__(self, batches: Batches) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            quantity = np.full(batch.num_rows, np.nan)
            for column in self.quantities:
                quantity = np.where(np.isnan(quantity), column.read(batch), quantity)
            if self.quantities:
                batch = leave_out(batch, quantity <= 0, "quantity")
            yield with_columns(batch, self._known(batch, quantity))

    def _known(self, batch: pa.RecordBatch, quantity: Floats) -> dict[str, pa.Array]:
        known = {FIELDS[role]: batch[field] for role, field in self.labels.items()}
        if self.times is not None:
            known[MOMENT] = pa.array(self.times.read(batch)).cast(pa.int64())
        if self.money is not None:
            amounts = self.money.read(batch)
            if self.money.role == "price":
                amounts = amounts * np.where(np.isnan(quantity), 1, quantity)
            amounts = np.where(np.abs(amounts) < _MOST_MONEY, amounts, 0)
            known[VALUE] = pa.array(np.rint(amounts * VALUE_SCALE).astype(np.int64))
        for role in self.split_by:
            if role == "time":
                part = pc.divide(known[MOMENT], DAY_SECONDS).cast(pa.int32()).cast(pa.date32())
            else:
                part = known[FIELDS[role]]
            # A line with an empty key would be left out.
            known[SPLIT_BY[role]] = clean_text(part).fill_null("?")
        return known


def _times(source: Source, roles: Roles, settings: InputSettings, beside: str) -> _Times:
    name, is_named = roles.columns["time"], "time" not in roles.found
    time_format = settings.time_format
    if time_format is None and not isinstance(source.types[name], TIME_TYPES):
        time_format = date_order(source, name, beside, may_choose=not is_named)
    source.read_by_clock(name)
    return _Times(source.field(name), time_format, name if is_named else None)
