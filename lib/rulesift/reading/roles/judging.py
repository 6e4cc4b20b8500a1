"""What only the whole log shows: whether a found column fits, and whether one key serves several visits."""

import shlex
from collections import Counter
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rulesift.engine.rows import Tallies
from rulesift.errors import InputError, LimitError
from rulesift.log.block import hashed
from rulesift.log.roles import CUSTOMER, FEW_CUSTOMERS, MAX_LABELS, MONEY_ROLES, ROLES, STRAYS, RoleCounts
from rulesift.reading.columns import listed
from rulesift.reading.roles.cells import CURRENCY, UNREAD
from rulesift.reading.roles.finding import Roles
from rulesift.reading.roles.visits import DAY_SECONDS, MIXED, Visits
from rulesift.reading.values.cleaning import Coded, clean_text
from rulesift.reading.values.numbers import MISSING, matches, not_a_number

# An order may run past midnight, but hardly for longer than this.
LONGEST_VISIT = 12 * 3600
# Without a clock, an order past midnight looks like a number reused the next day. Only the first is rare.
_MOST_OVERNIGHT = 1 / 3
_NOBODY = rf"{MISSING}|(?i)^(?:-1|guest|anonymous|unknown|none|cash|walk[- ]?in)(?: customer| sale)?$"
# The tally follows this many of the commonest ids, and estimates the number of all from this many hashes.
_COMMONEST_IDS, _LOWEST_HASHES = 5_000, 1_000
# Signs that have a code, so that € beside EUR is one currency.
_CODES = {"€": "EUR", "£": "GBP", "$": "USD", "US$": "USD", "¥": "JPY", "₹": "INR", "ZŁ": "PLN"}


class ReusedKeyError(InputError):
    """One key serves several visits."""

    # The options that tell the visits apart.
    options: list[str]


@dataclass
class VisitTally:
    """Adds up over blocks, and stays small."""

    counts: Counter[str] = field(default_factory=Counter)
    # How many baskets have each of the commonest customer ids, and each id that is a word such as `guest`.
    ids: Counter[str] = field(default_factory=Counter)
    lowest_hashes: NDArray[np.uint64] = field(default_factory=lambda: np.zeros(0, np.uint64))
    # The labels of each role. A set stops growing once it has more than MAX_LABELS.
    values: dict[str, set[str]] = field(default_factory=dict)
    # A key that serves several visits, in words.
    example: str | None = None
    # The first and the last day, once any basket has a date.
    days: list[str] = field(default_factory=list)

    def add(self, other: "VisitTally") -> None:
        self.counts += other.counts
        self.ids.update(other.ids)
        if len(self.ids) > 2 * _COMMONEST_IDS:
            self.ids = Counter(
                {each: self.ids[each] for each in [*dict(self.ids.most_common(_COMMONEST_IDS)), *self._words]}
            )
        self.lowest_hashes = np.union1d(self.lowest_hashes, other.lowest_hashes)[:_LOWEST_HASHES]
        for role, values in other.values.items():
            own = self.values.setdefault(role, set())
            if len(own) <= MAX_LABELS:
                own |= values
        self.example = min(filter(None, (self.example, other.example)), default=None)
        if days := self.days + other.days:
            self.days = [min(days), max(days)]

    @property
    def n_ids(self) -> int:
        """Exact up to _LOWEST_HASHES, and then to a few percent (Bar-Yossef and others 2002)."""
        n = len(self.lowest_hashes)
        return n if n < _LOWEST_HASHES else round((n - 1) * 2.0**64 / self.lowest_hashes[-1])

    def guests(self) -> list[str]:
        """The customer ids that stand for nobody: words that say so, and those with an outlying share.

        An id is outlying if it has ten times the baskets of the average id below it, and that ratio times its
        share of the baskets is 2 or more. So the smaller its share, the further out it must be.
        """
        words = self._words
        n_baskets = self.counts[f"known {CUSTOMER}"] - sum(self.ids[each] for each in words)
        others = sorted(self.ids.keys() - set(words), key=lambda each: (-self.ids[each], each))
        counts = np.array([self.ids[each] for each in others])
        n_below = self.n_ids - len(words) - np.arange(1, len(others) + 1)
        ratios = counts * n_below / np.maximum(n_baskets - counts.cumsum(), np.maximum(n_below, 1))
        outlying = np.flatnonzero((ratios >= 10) & (ratios * counts >= 2 * n_baskets))
        return words + others[: outlying.max(initial=-1) + 1]

    @property
    def _words(self) -> list[str]:
        return sorted(compress(self.ids, matches(pa.array(list(self.ids), pa.string()), _NOBODY)))


def tally_visits(visits: Visits, places: list[str], keys: dict[str, pa.Array], n: int) -> VisitTally:
    """`keys` has each basket's key, by the names that a user knows."""
    tally = VisitTally()
    has_customer = np.zeros(n, bool)
    for role, coded in visits.labels.items():
        tally.counts[f"mixed {role}"] = int(np.count_nonzero(coded.codes == MIXED))
        tally.counts[f"known {role}"] = int(np.count_nonzero(coded.codes >= 0))
        if role == CUSTOMER:
            has_customer = _tally_customers(coded, tally)
        elif ROLES[role].checks:
            tally.values[role] = set(
                clean_text(coded.values().unique()).drop_null()[: MAX_LABELS + 1].to_pylist()
            )
    first, last = visits.span or (np.zeros(n, np.int64),) * 2
    is_dated, has_clock = (visits.is_dated, visits.has_clock) if visits.span else (np.zeros(n, bool),) * 2
    if is_dated.any():
        tally.days = [_day(first[is_dated].min()), _day(last[is_dated].max())]
    is_overnight = ~has_clock & (last - first == DAY_SECONDS)
    is_long = (last - first > LONGEST_VISIT) & ~is_overnight
    in_two_places = np.zeros(n, bool)
    for role in places:
        in_two_places |= visits.labels[role].codes == MIXED
    # One order from several sellers is placed in one second.
    in_two_places &= ~(has_clock & (first == last))
    is_reused = is_long | in_two_places
    tally.counts.update(
        {
            name: int(np.count_nonzero(marked))
            for name, marked in {
                "known time": is_dated,
                "clocked": has_clock,
                "mixed time": is_long,
                "reused": is_reused,
                "overnight": is_overnight & ~is_reused,
                "reused by one customer": is_reused & has_customer,
                "overnight by one customer": is_overnight & ~is_reused & has_customer,
            }.items()
        }
    )
    if len(suspects := np.flatnonzero(is_reused | is_overnight)) and keys:
        at = pa.table(keys).append_column("_at", pa.array(np.arange(n))).take(suspects)
        row = at.sort_by([(name, "ascending") for name in keys]).slice(0, 1).to_pylist()[0]
        basket = row.pop("_at")
        tally.example = _in_words(row, first[basket], last[basket], in_two_places[basket])
    return tally


def unfit_roles(roles: Roles, tally: VisitTally, n: int) -> dict[str, str]:
    """The found roles that are passed over, each with the reason."""
    reasons = {}
    n_days = int(np.ptp(np.array(tally.days, "datetime64[D]")).astype(int)) + 1 if tally.days else None
    for role, name in roles.columns.items():
        n_known, n_values = tally.counts[f"known {role}"], len(tally.values.get(role, ()))
        if role == CUSTOMER:
            guests = tally.guests()
            n_known, n_values = n_known - sum(tally.ids[each] for each in guests), tally.n_ids - len(guests)
        counts = RoleCounts(name, n, n_known, tally.counts[f"mixed {role}"], n_values, n_days)
        if role in roles.found:
            reasons[role] = next(filter(None, (check(counts) for check in ROLES[role].checks)), "")
        elif ROLES[role].kind == "label" and n_values > MAX_LABELS:
            raise LimitError(f"--{role} has more than {MAX_LABELS:,} values. Name a coarser column.")
    return {role: reason for role, reason in reasons.items() if reason}


def check_amounts(roles: Roles, tallies: Tallies, by: str | None) -> None:
    """Raise if more than a few amounts could not be read, or if the money is in several currencies."""
    for role, name in roles.columns.items():
        n_allowed = max(3, tallies["rows"] // 1000) if role in roles.found else 0
        if (n_unread := tallies[UNREAD + role]) > n_allowed:
            cell = min(_named_in(tallies, f"{UNREAD}{role} "))
            way_out = (
                f"Such cells: {n_unread:,}. Correct them, name another column with --{role}, "
                f"or give --ignore {shlex.quote(name)}."
            )
            raise not_a_number(name, cell, way_out)
    currencies = sorted({_CODES.get(each, each) for each in _named_in(tallies, CURRENCY)})
    # A dollar is the dollar that the log's own column names.
    if (
        "currency" in roles.columns
        and tallies[f"{CURRENCY}$"]
        and not tallies[f"{CURRENCY}USD"]
        and len(currencies) == 2
    ):
        currencies.remove("USD")
    column = roles.columns.get("currency")
    if len(currencies) > 1 and (by is None or by != column):
        [money] = (shlex.quote(name) for role, name in roles.columns.items() if role in MONEY_ROLES)
        converted = f" If it is all converted already, give --ignore {shlex.quote(column)}." if column else ""
        raise InputError(
            f"The money in {money} is in several currencies ({listed(currencies, 5)}), which cannot be "
            f"added. Keep one with --where, convert them, or rank without money by giving --ignore {money}."
            f"{converted}"
        )


def _named_in(tallies: Tallies, start: str) -> list[str]:
    return [key.removeprefix(start) for key in tallies if key.startswith(start)]


def count_reused(tally: VisitTally, n: int, *, knows_customers: bool) -> int:
    """The keys that seem to serve several visits. One customer's lines are one order, however it was made."""
    reused, overnight = (
        tally.counts[name] - (tally.counts[f"{name} by one customer"] if knows_customers else 0)
        for name in ("reused", "overnight")
    )
    return reused + overnight if reused + overnight > max(_MOST_OVERNIGHT * n, 1) else reused


def check_for_reuse(n_reused: int, n: int, roles: Roles, tally: VisitTally, keys: list[str]) -> list[str]:
    """Raise ReusedKeyError if they are too many to be amended orders. Otherwise, the notices."""
    if not n_reused:
        return []
    found = f"{n_reused:,} of the {n:,} basket keys span several days or shops"
    if n_reused <= STRAYS * n:
        # A notice is stored with the result, which holds no keys.
        return [f"{found}. Each is one basket. If they are separate visits, give --reused-keys split."]
    witnesses = [roles.columns[role] for role in ("time", *roles.places) if role in roles.columns]
    options = [word for name in dict.fromkeys([*keys, *witnesses]) for word in ("--basket", name)]
    if tally.counts["clocked"]:
        # The lines of one receipt may be seconds apart, so the time cannot be part of the key.
        options = [*options[: 2 * len(keys)], "--reused-keys", "split"]
    error = ReusedKeyError(
        f"{found}: {tally.example}. Receipt numbers that start again would merge separate baskets. "
        f"To keep them apart, give: {shlex.join(options)}\n"
        "If a basket is meant to span days and shops, as a customer's does, give --reused-keys merge."
    )
    error.options = options
    raise error


def _tally_customers(customers: Coded, tally: VisitTally) -> np.ndarray:
    """Gives the baskets that are surely somebody's."""
    ids = clean_text(customers.names)
    n_baskets = np.bincount(customers.codes[customers.codes >= 0], minlength=len(ids))
    is_nobody = matches(ids, _NOBODY)
    commonest = np.argsort(-n_baskets, kind="stable")[:_COMMONEST_IDS]
    followed = np.union1d(commonest, np.flatnonzero(is_nobody))
    tally.ids = +Counter(dict(zip(ids.take(followed).to_pylist(), n_baskets[followed].tolist(), strict=True)))
    tally.lowest_hashes = np.unique(hashed(ids.filter(n_baskets > 0)))[:_LOWEST_HASHES]
    # An id that a tenth of the baskets share vouches for none of them.
    is_somebody = ~is_nobody & (n_baskets <= max(len(customers.codes) / 10, FEW_CUSTOMERS))
    # The codes for an unknown and a mixed customer read the last two.
    return np.append(is_somebody, [False, False])[customers.codes]


def _in_words(key: dict[str, object], first: int, last: int, in_two_places: bool) -> str:
    days = [_day(first), _day(last)]
    spans = [f"from {days[0]} to {days[1]}"] if days[0] != days[1] else []
    if in_two_places:
        spans.append("at more than one shop or till")
    named = " and ".join(f"{name} = {value!r}" for name, value in key.items())
    return f"{named} has lines {', '.join(spans) or 'many hours apart'}"


def _day(moment: int) -> str:
    return str(np.datetime64(int(moment), "s").astype("datetime64[D]"))
