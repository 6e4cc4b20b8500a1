"""Which column has which role. Its name suggests that, and a sample of the baskets must bear it out."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pyspark.sql.types import BinaryType

from rulesift.engine.batches import with_columns
from rulesift.log.roles import (
    BASKET_ROLES,
    CUSTOMER,
    LASTING_KEY,
    LINE_ROLES,
    MONEY_ROLES,
    PROMOTION,
    ROLES,
    bare_name,
)
from rulesift.reading.roles.money import AmountFinder
from rulesift.reading.roles.sample import NEARLY_ALL, Sample, Spread
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.source import Source
from rulesift.reading.values.dates import seconds_of_day
from rulesift.reading.values.numbers import NO, YES, matches

_VOID = r"(?i)^(?:void(?:ed)?|cancell?ed|storniert|storno)$"
_CLOCK = r"(?i)^\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]\.?m\.?)?$"
# Lines of one key that are further apart than this may be of two visits.
_LONGEST_CHECKOUT = np.timedelta64(10, "m")
# A column that tells visits apart must do so for this many.
_LEAST_VISITS = 5


@dataclass(frozen=True)
class Roles:
    """Two are equal if a log is read alike under them."""

    # The column of each role that has one.
    columns: dict[str, str] = field(default_factory=dict)
    # The roles that no option named.
    found: frozenset[str] = frozenset()
    # Where the quantity's column was renamed between files, its other names.
    more_quantities: tuple[str, ...] = ()
    # Whether the status is an order's, and stands on only one of its lines.
    voids_baskets: bool = False
    # Columns that have a role's name but not its values, each with the reason.
    passed_over: dict[str, str] = field(default_factory=dict, compare=False)
    # The choices that only the user can make, each as a message.
    doubts: list[str] = field(default_factory=list, compare=False)
    # Whether a column of any name could change the choice.
    needs_every_column: bool = field(default=False, compare=False)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.columns.values(), *self.more_quantities]))

    @property
    def places(self) -> list[str]:
        """The roles of which one receipt has one value."""
        return [
            role for role, name in self.columns.items() if _marks_visit(role, name, role not in self.found)
        ]


class RoleFinder:
    """Of the roles `wanted`, it takes those that are named, and looks for those `guessed` outside `taken`.

    `item` is None where each row is a basket.
    """

    def __init__(
        self,
        source: Source,
        settings: InputSettings,
        wanted: Collection[str],
        guessed: Collection[str],
        taken: list[str],
        keys: list[str],
        item: str | None,
    ) -> None:
        self._source, self._settings, self._keys, self._item = source, settings, keys, item
        self._named = {
            role: source.find(name, f"--{role}")
            for role, name in settings.named_roles.items()
            if role in wanted
        }
        others = [
            name
            for name in source.single_valued
            if name not in (*taken, *self._named.values())
            and (source.types[name] != BinaryType() or ROLES[CUSTOMER].is_named_by(name))
        ]
        self._free = {
            role: [name for name in others if self._is_about(role, name)]
            if role in guessed and role not in self._named
            else []
            for role in ROLES
        }

    def worth_sampling(self, roles: Roles, *, every_column: bool) -> list[str]:
        """The columns by which a choice is checked. Reading more of them would slow every job."""
        rivals = [
            name
            for role, names in self._free.items()
            for name in names
            if every_column or ROLES[role].rank_of(name) not in (None, _ANY_NAME.get(role))
        ]
        return list(dict.fromkeys([*self._keys, *filter(None, [self._item]), *roles.names, *rivals]))

    def in_first_rows(self, unfit: Mapping[str, str]) -> Roles:
        if not any(self._free.values()):
            return Roles(self._named)
        first_rows = self._source.sample
        # A folder's column is not among them. A joined table's cells are not beside their own lines.
        absent = {
            name: pa.nulls(len(first_rows), pa.string())
            for name in self._source.columns
            if name not in first_rows.column_names
        }
        return self.choose(with_columns(first_rows, absent), unfit, trusted=self._source.joined_on)

    def choose(self, cells: pa.Table, unfit: Mapping[str, str], trusted: Collection[str] = ()) -> Roles:
        """Among the columns of `cells`, but for those that the whole log has shown to be `unfit`."""
        source, settings = self._source, self._settings
        names = [name for name in cells.column_names if name in source.single_valued]
        sample = Sample.of(
            cells, self._keys, self._item, source.decimal_marks(names, settings.decimal), settings.time_format
        )
        columns = dict(self._named)

        def free(role: str) -> list[str]:
            return [
                name for name in self._free[role] if name in names and name not in (*unfit, *columns.values())
            ]

        def take(role: str, name: str | None) -> None:
            columns.update({} if name is None else {role: name})

        take("time", _time(sample, free("time"), free(CUSTOMER)))
        take("clock", _clock(sample, free("clock"), columns.get("time")))
        for role in (name for name, each in ROLES.items() if each.kind == "label"):
            take(
                role,
                _best(
                    role,
                    sample,
                    [name for name in free(role) if not _is_the_items(role, sample, name)],
                    trusted,
                ),
            )
        visits = self._by_visit(sample, columns)
        take(CUSTOMER, _best(CUSTOMER, visits, free(CUSTOMER), trusted))
        witnesses = [] if trusted or is_lasting_key(self._keys) else _disagreements(visits, columns)
        if witnesses and "till" not in columns:
            take(
                "till",
                next((name for name in sorted(free("till")) if _explains(visits, name, witnesses)), None),
            )
            visits = self._by_visit(sample, columns)
        take("currency", _best("currency", sample, free("currency"), trusted))
        take(PROMOTION, _promotion(sample, free(PROMOTION)))
        take("status", _status(sample, free("status")))
        named = {role: name for role, name in self._named.items() if role in LINE_ROLES}
        candidates = {
            role: [name for name in free(role) if name not in self._keys]
            for role in ("quantity", *MONEY_ROLES)
        }
        amounts = AmountFinder(visits, candidates, named, set(source.joined_on)).find()
        columns |= amounts.columns
        return Roles(
            {role: columns[role] for role in ROLES if role in columns},
            frozenset(columns.keys() - self._named.keys()),
            tuple(amounts.more_quantities),
            "status" in columns and _is_on_one_line(visits, columns["status"]),
            dict(unfit) | amounts.passed_over,
            amounts.doubts,
            bool(witnesses) or ("price" in columns and "quantity" not in columns),
        )

    def _by_visit(self, sample: Sample, columns: dict[str, str]) -> Sample:
        """A receipt number that is reused must not make a visit's columns seem to vary."""
        if self._item is None or is_lasting_key(self._keys) or self._settings.reused_keys == "merge":
            return sample
        parts = [
            sample.codes(name)
            for role, name in columns.items()
            if _marks_visit(role, name, role in self._named)
        ]
        days = (
            [sample.moments(columns["time"]).astype("datetime64[D]").view(np.int64)]
            if "time" in columns
            else []
        )
        return sample.split_by(*parts, *days) if len(sample.baskets) else sample

    def _is_about(self, role: str, name: str) -> bool:
        """In a product table, `quantity` is the stock. In a customer table, `date` is when they signed up."""
        if (joined_on := self._source.joined_on.get(name)) is None:
            return True
        if role in BASKET_ROLES or ROLES[role].kind == "mark":
            return set(joined_on) <= set(self._keys)
        return set(joined_on) >= ({self._item} if role == "price" else {*self._keys, self._item})


# The rank of the pattern that every name fits.
_ANY_NAME = {"time": ROLES["time"].rank_of("x")}


def is_lasting_key(keys: list[str]) -> bool:
    """Whether the key is a customer's, whose basket spans days and shops by its nature."""
    return any(re.fullmatch(LASTING_KEY, bare_name(name)) for name in keys)


def void_pattern(status: str) -> str:
    """For the cells of a line that was not sold."""
    return f"{_VOID}|{YES}|^1$" if ROLES["status"].rank_of(status) == 0 else _VOID


def _marks_visit(role: str, name: str, is_named: bool) -> bool:
    pattern = ROLES[role].marks_visit
    return pattern is not None and (is_named or re.fullmatch(pattern, bare_name(name)) is not None)


def _best(role: str, sample: Sample, names: list[str], trusted: Collection[str]) -> str | None:
    """The rival that passes the checks, has the plainest name, and says most."""
    declared = ROLES[role]

    def merit(name: str) -> tuple:
        counts = sample.role_counts(name)
        # A shop that varies within baskets is what shows that receipt numbers are reused.
        is_excused = name in trusted or (_marks_visit(role, name, False) and counts.n_mixed > 0)
        fails = not is_excused and any(check(counts) for check in declared.checks)
        return fails, declared.rank_of(name), -counts.n_known, -counts.n_values, name

    return min((name for name in names if declared.rank_of(name) is not None), key=merit, default=None)


def _is_the_items(role: str, sample: Sample, name: str) -> bool:
    """Such as a product's shelf, or the day of its launch."""
    if ROLES[role].rank_of(name) is None or ROLES[role].is_named_by(name):
        return False
    codes = sample.codes(name)
    return sample.varies_within_baskets(codes) and sample.is_fixed_by(sample.items, codes, 3)


def _time(sample: Sample, names: list[str], customers: list[str]) -> str | None:
    role = ROLES["time"]
    buyers = [sample.codes(name) for name in customers if ROLES[CUSTOMER].is_named_by(name)]

    def fits(name: str) -> bool:
        if role.is_named_by(name):
            return sample.holds_dates(name, least_number=0)
        least_number = np.inf if role.rank_of(name) == _ANY_NAME["time"] else 1e9
        if sample.text(name).null_count == len(sample.cells) or not sample.holds_dates(
            name, least_number=least_number
        ):
            return False
        firsts = np.unique(sample.baskets, return_index=True)[1]
        is_the_buyers = any(
            sample.is_fixed_by(each[firsts] + 1, sample.codes(name)[firsts], 3) for each in buyers
        )
        return not (is_the_buyers or _is_the_items("time", sample, name))

    ranks = {name: rank for name in names if (rank := role.rank_of(name)) is not None}
    for rank in sorted(set(ranks.values())):
        if fitting := [name for name in ranks if ranks[name] == rank and fits(name)]:
            return min(fitting, key=lambda name: (-len(sample.text(name).unique()), name))
    return None


def _clock(sample: Sample, names: list[str], time: str | None) -> str | None:
    if time is None or matches(sample.text(time), r"[1-9].?:|:.?[1-9]").any():
        return None
    shown = {
        name: matches(sample.text(name).drop_null(), _CLOCK)
        for name in names
        if ROLES["clock"].is_named_by(name)
    }
    return min((name for name, is_clock in shown.items() if 2 * is_clock.sum() > len(is_clock)), default=None)


def _status(sample: Sample, names: list[str]) -> str | None:
    """The one that shows voided lines, or else one that may later. If most are, they were asked for."""
    n_void = {
        name: matches(sample.text(name), void_pattern(name)).sum()
        for name in names
        if ROLES["status"].rank_of(name) is not None
    }
    able = [
        name
        for name, n in n_void.items()
        if (n or ROLES["status"].is_named_by(name)) and 2 * n <= len(sample.cells)
    ]
    return min(able, key=lambda name: (-n_void[name], name), default=None)


def _promotion(sample: Sample, names: list[str]) -> str | None:
    """Only a flag is taken for its name."""
    cells = {name: sample.text(name).drop_null() for name in names if ROLES[PROMOTION].is_named_by(name)}
    return min((name for name in cells if matches(cells[name], f"{YES}|{NO}|^[01]$").all()), default=None)


def _is_on_one_line(sample: Sample, name: str) -> bool:
    spread = Spread.of(sample.codes(name), sample.baskets)
    return bool((spread.n_lines > 1).any() and (spread.n_known[spread.n_lines > 0] == 1).all())


def _disagreements(sample: Sample, columns: dict[str, str]) -> list[NDArray]:
    """The codes of the customers or the times, if these differ within many of the baskets."""
    found = [sample.codes(columns[CUSTOMER])] if CUSTOMER in columns else []
    if "time" in columns and len(sample.baskets):
        moments = sample.moments(columns["time"])
        if "clock" in columns:
            moments += seconds_of_day(sample.text(columns["clock"]))
        times = pd.Series(moments)
        waits = (times - times.groupby(sample.baskets).transform("min")) // _LONGEST_CHECKOUT
        found.append(waits.fillna(-1).to_numpy(np.int64))
    return [codes for codes in found if sample.varies_within_baskets(codes)]


def _explains(sample: Sample, name: str, witnesses: list[NDArray]) -> bool:
    """Whether it is a place: lines that disagree on who or when agree once they are parted by it."""
    places = sample.codes(name)
    if not 1 < len(np.unique(places)) <= len(places) / _LEAST_VISITS:
        return False
    visits = sample.split_by(places).baskets
    for codes in witnesses:
        in_doubt = (Spread.of(codes, sample.baskets).n_values > 1)[sample.baskets]
        spread = Spread.of(codes[in_doubt], visits[in_doubt])
        telling = spread.n_known > 1
        if telling.sum() >= _LEAST_VISITS and (spread.n_values[telling] == 1).mean() >= NEARLY_ALL:
            return True
    return False
