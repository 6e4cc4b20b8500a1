"""What only the whole log shows: whether a found column fits, and whether one key serves several visits."""

import shlex
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from rulesift.errors import InputError, LimitError
from rulesift.log.roles import CUSTOMER, FEW_CUSTOMERS, MAX_LABELS, ROLES, STRAYS, RoleCounts
from rulesift.reading.columns import loosely
from rulesift.reading.roles.finding import Roles
from rulesift.reading.roles.visits import DAY_SECONDS, MIXED, Visits
from rulesift.reading.values.cleaning import Coded, clean_text
from rulesift.reading.values.numbers import MISSING, matches

# An order may run past midnight, but hardly for longer than this.
_LONGEST_VISIT = 12 * 3600
# Without a clock, an order past midnight looks like a number reused the next day. Only the first is rare.
_MOST_OVERNIGHT = 1 / 3
_NOBODY = rf"{MISSING}|(?i)^(?:guest|anonymous|unknown|none|cash|walk[- ]?in)(?: customer| sale)?$"
# These stand for nobody only if they are far too common to be somebody.
_PERHAPS_NOBODY = r"^(?:0+|-1|9{3,})$"
_NOBODYS_SHARE = 0.1


class ReusedKeyError(InputError):
    """One key serves several visits."""

    # The options that tell the visits apart.
    options: list[str]


@dataclass
class VisitTally:
    """Adds up over blocks, and stays small."""

    counts: Counter[str] = field(default_factory=Counter)
    # How many baskets have each customer id that may stand for nobody.
    nobodies: Counter[str] = field(default_factory=Counter)
    # By role, a few ids of each block, or its labels. A set stops growing once it has more than MAX_LABELS.
    values: dict[str, set[str]] = field(default_factory=dict)
    # A key that serves several visits, in words.
    example: str | None = None
    # The first and the last day, once any basket has a date.
    days: list[str] = field(default_factory=list)

    def add(self, other: "VisitTally") -> None:
        self.counts += other.counts
        self.nobodies += other.nobodies
        for role, values in other.values.items():
            own = self.values.setdefault(role, set())
            if len(own) <= MAX_LABELS:
                own |= values
        self.example = min(filter(None, (self.example, other.example)), default=None)
        if days := self.days + other.days:
            self.days = [min(days), max(days)]

    def guests(self, n: int) -> list[str]:
        """The customer ids that stand for nobody."""
        ids = list(self.nobodies)
        is_word = matches(pa.array(ids, pa.string()), _NOBODY)
        is_common = [self.nobodies[each] > _NOBODYS_SHARE * n for each in ids]
        has_many_others = len(self.values.get(CUSTOMER, ())) >= FEW_CUSTOMERS
        return [
            each
            for each, word, common in zip(ids, is_word, is_common, strict=True)
            if word or each == "-1" or (common and has_many_others)
        ]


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
    is_long = (last - first > _LONGEST_VISIT) & ~is_overnight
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
    for role, name in roles.columns.items():
        n_values = len(tally.values.get(role, ()))
        if role == CUSTOMER:
            n_values += len(tally.nobodies) - len(tally.guests(n))
        counts = RoleCounts(
            loosely(name), n, tally.counts[f"known {role}"], tally.counts[f"mixed {role}"], n_values
        )
        if role in roles.found:
            reasons[role] = next(filter(None, (check(counts) for check in ROLES[role].checks)), "")
        elif ROLES[role].kind == "label" and n_values > MAX_LABELS:
            raise LimitError(f"--{role} has more than {MAX_LABELS:,} values. Name a coarser column.")
    return {role: reason for role, reason in reasons.items() if reason}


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
    is_doubtful = matches(ids, f"{_PERHAPS_NOBODY}|{_NOBODY}")
    tally.nobodies.update(
        dict(zip(ids.filter(is_doubtful).to_pylist(), n_baskets[is_doubtful].tolist(), strict=True))
    )
    tally.nobodies = +tally.nobodies
    tally.values[CUSTOMER] = set(ids.filter(~is_doubtful & (n_baskets > 0))[:FEW_CUSTOMERS].to_pylist())
    # The codes for an unknown and a mixed customer read the last two.
    return np.append(~is_doubtful, [False, False])[customers.codes]


def _in_words(key: dict[str, object], first: int, last: int, in_two_places: bool) -> str:
    days = [_day(first), _day(last)]
    spans = [f"from {days[0]} to {days[1]}"] if days[0] != days[1] else []
    if in_two_places:
        spans.append("at more than one shop or till")
    named = " and ".join(f"{name} = {value!r}" for name, value in key.items())
    return f"{named} has lines {', '.join(spans) or 'many hours apart'}"


def _day(moment: int) -> str:
    return str(np.datetime64(int(moment), "s").astype("datetime64[D]"))
