"""The roles that a log's columns can have, each declared once.

A role's option, the search for its column, its parser, its checks, its place in the baskets and its part in
the test all follow from its declaration. Nothing here imports anything heavy.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

# The columns that a block's context may have, beside one for each role of kind "label".
# A customer is a number from 0 that counts only within the block, which holds all of their baskets.
CUSTOMER, STORE = "customer", "store"
# Months and days since the start of 1970, and the hour of the day.
MONTH, DAY, HOUR = "period", "day", "hour"
GROUP = "group"
# Only baskets that keep their keys may have the customer's own id. They are never stored.
WHO = "_who"

MAX_LABELS = 50_000
FEW_CUSTOMERS = 10
# Up to this share of baskets may disagree with themselves, as an order that was amended does.
STRAYS = 0.02

_ID = r"(id|no\.?|nr\.?|num|number|#|key|code)"
_PERSON = r"(customer|cust|client|household|hh|member|user|shopper|buyer|kunde|cliente)"
_SHOP = rf"(store|shop|branch|outlet|location|filiale|magasin|tienda)({_ID}|name)?"
_SALE = r"(invoice|order|transaction|txn|trans|purchase|sale|sales|receipt|bill|event|visit)"
# A key with such a name is meant to last.
LASTING_KEY = rf"({_PERSON}|session|visitor|patient|account)({_ID}|name|email)?"


@dataclass(frozen=True)
class RoleCounts:
    """What the whole log shows of a basket's role."""

    # The column's name, without case or spacing.
    column: str
    n_baskets: int
    # The baskets that have a value, and those whose lines disagree on it.
    n_known: int
    n_mixed: int
    # Counted only as far as any check needs.
    n_values: int


# Gives the reason to pass over a column that was found by its name, if there is one.
Check = Callable[[RoleCounts], str | None]


@dataclass(frozen=True)
class Role:
    name: str
    # For its option. None for a role that has no option of its own.
    help: str | None
    # Patterns for the names that suggest it, the plainest first.
    names: tuple[str, ...]
    # How its cells are read. An amount belongs to a line, and the others to a basket. A label is one value
    # whatever its letter case, and an id may be a case-sensitive hash.
    kind: Literal["amount", "id", "label", "time"]
    checks: tuple[Check, ...] = ()
    # The columns of the context by which like baskets are compared, each with a word for it.
    strata: tuple[tuple[str, str], ...] = ()
    # A pattern for the names under which one receipt has one value, so that two show a reused number.
    marks_visit: str | None = None
    is_stored: bool = True


def _constant_within_baskets(counts: RoleCounts) -> str | None:
    return "it varies within baskets" if counts.n_mixed > STRAYS * counts.n_baskets else None


def _has_some_labels(counts: RoleCounts) -> str | None:
    if counts.n_values > MAX_LABELS:
        return "it has too many values"
    return None if counts.n_values else "it is empty"


def _has_enough_ids(counts: RoleCounts) -> str | None:
    return (
        "it has too few values"
        if counts.n_values < (FEW_CUSTOMERS if may_be_a_kind(counts.column) else 2)
        else None
    )


def _dates_most_baskets(counts: RoleCounts) -> str | None:
    if 2 * counts.n_known < counts.n_baskets:
        return "most baskets have no date in it"
    return "it varies within baskets" if 2 * counts.n_mixed > counts.n_baskets else None


def may_be_a_kind(loose_name: str) -> bool:
    """A column that is only called `customer` may hold kinds of customer, such as `member` and `walk-in`."""
    return re.fullmatch(_PERSON, loose_name) is not None


_DECLARED = (
    Role(
        "quantity",
        "Lines with zero or less here are returns.",
        (r"(order(ed)?|item|line|sales)?(quantity|qty\.?|quantité|menge|cantidad|units)(ordered|sold)?",),
        "amount",
    ),
    Role(
        CUSTOMER,
        "Who bought.",
        (rf"({_PERSON}|loyalty|loyaltycard){_ID}", rf"{_PERSON}(name|email)?"),
        "id",
        checks=(_constant_within_baskets, _has_enough_ids),
    ),
    Role(
        STORE,
        "The shop, country or channel.",
        (_SHOP, r"(sales)?channel|country"),
        "label",
        checks=(_constant_within_baskets, _has_some_labels),
        strata=((STORE, "store"),),
        # A country or a channel may be an item's.
        marks_visit=_SHOP,
    ),
    Role(
        "till",
        None,
        (rf"(till|register|terminal|lane|pos){_ID}|till|register",),
        "label",
        marks_visit=".*",
        is_stored=False,
    ),
    # Its option is also a table's, for the time window.
    Role(
        "time",
        None,
        (
            rf"{_SALE}?(date|datetime|timestamp)|(ordered|purchased|sold)at|datum|fecha",
            rf"{_SALE}?(time|day|dt|ts)",
        ),
        "time",
        checks=(_dates_most_baskets,),
        strata=((MONTH, "month"),),
    ),
    Role(
        "value",
        "A line's money.",
        (r"(sales|line|net)(value|amount)|linetotal|(net)?sales|revenue",),
        "amount",
    ),
    Role(
        "price",
        "The same, for one of the quantity.",
        (r"(unit|item|selling)?price|price(each|perunit)",),
        "amount",
    ),
)
ROLES = {role.name: role for role in _DECLARED}
LINE_ROLES = [name for name, role in ROLES.items() if role.kind == "amount"]
BASKET_ROLES = [name for name in ROLES if name not in LINE_ROLES]
MONEY_ROLES = ("value", "price")


def context_columns(role: str) -> list[str]:
    return [MONTH, DAY, HOUR] if ROLES[role].kind == "time" else [role]


def strata_of(roles: Collection[str]) -> dict[str, str]:
    """For a log with these roles, the columns of its context that stratify, each with its word."""
    return dict(pair for name, role in ROLES.items() if name in roles for pair in role.strata)
