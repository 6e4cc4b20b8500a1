"""The roles that a log's columns can have, each declared once.

A role's option, the search for its column, its parser, its checks, its place in the baskets and its part in
the test all follow from its declaration. Nothing here imports anything heavy.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from rulesift.records import InputFacts

# The columns that a block's context may have, beside one for each role of kind "label".
# A customer is a number from 0 that counts only within the block, which holds all of their baskets.
CUSTOMER, STORE = "customer", "store"
# Months and days since the start of 1970, and the hour of the day.
MONTH, DAY, HOUR = "period", "day", "hour"
GROUP = "group"
PROMOTION = "promotion"
# Only baskets that keep their keys may have the customer's own id, and their moment. They are never stored.
WHO, WHEN = "_who", "_when"

MAX_LABELS = 50_000
FEW_CUSTOMERS = 10
# With fewer baskets than this for each of its values, a column cannot say what baskets are like.
_BASKETS_A_LABEL = 5
# Up to this share of baskets may disagree with themselves, as an order that was amended does.
STRAYS = 0.02

_ID = r"(id|no|nr|num|number|#|key|code)"
_BUYER = r"(customer|cust|client|household|hh|member|shopper|buyer|kunden?|cliente|loyalty(card)?)"
_PERSON = rf"({_BUYER}|user)"
_SHOP = rf"(store|shop|branch|outlet|location|filiale|magasin|tienda)({_ID}|name)?"
_PLACE = rf".*(store|shop|branch|outlet|location|filiale|restaurant|cafe|kiosk|site)({_ID}|name)?"
_OF_LINE = r"(order(ed)?|item|line|lineitem|sales?|product)?"
_NO_SALES = (
    r"cost|cogs|tax|vat|disc|coupon|profit|margin|fee|ship|freight|weight|point|tip|refund|tender|balance"
    rf"|percent|.rate|quantity|qty|units|count|items$|(?<!pa){_ID}$"
)
# In a column's name, these say nothing of its role.
_ASIDES = (
    r"\(.*?\)|\[.*?\]|(incl?|excl?|with(out)?|after|before|pre)(uding)?[\W_]*(tax|vat|discount)|discounted"
)
_SALE = r"(invoice|order|transaction|txn|trans|purchase|sale|sales|receipt|bill|event|visit)"
# A key with such a name is meant to last.
LASTING_KEY = rf"({_PERSON}|session|visitor|patient|account)({_ID}|name|email)?"


@dataclass(frozen=True)
class RoleCounts:
    """What the whole log shows of a basket's role."""

    column: str
    n_baskets: int
    # The baskets that have a value, and those whose lines disagree on it.
    n_known: int
    n_mixed: int
    # An estimate, past some thousands.
    n_values: int
    # From the log's first day to its last. None if it has no dates.
    n_days: int | None = None


# Gives the reason to pass over a column that was found by its name, if there is one.
Check = Callable[[RoleCounts], str | None]


@dataclass(frozen=True)
class Role:
    name: str
    # For its option. None for a role that has no option of its own.
    help: str | None
    # How its cells are read. A label is one value whatever its letter case, and an id may be a case-sensitive
    # hash. Those two, a time and a clock belong to a basket, and the others to a line.
    kind: Literal["amount", "mark", "id", "label", "time", "clock"]
    # Patterns for the names that say so, and for those that only hint at it. The likeliest come first.
    names: tuple[str, ...]
    hints: tuple[str, ...] = ()
    # A pattern for a part of a name that rules the column out.
    unless: str = "^$"
    checks: tuple[Check, ...] = ()
    # The columns of the context by which like baskets are compared, each with a word for it.
    strata: tuple[tuple[str, str], ...] = ()
    # A pattern for the names under which one receipt has one value, so that two show a reused number.
    marks_visit: str | None = None
    is_stored: bool = True

    def rank_of(self, column: str) -> int | None:
        """From 0, how well a column's name fits. A nested field may go by its last part."""
        if self.rules_out(column):
            return None
        spellings = [bare_name(column), bare_name(column.rpartition(".")[2])]
        patterns = enumerate([*self.names, *self.hints])
        return next(
            (at for at, each in patterns if any(re.fullmatch(each, name) for name in spellings)), None
        )

    def is_named_by(self, column: str) -> bool:
        return (rank := self.rank_of(column)) is not None and rank < len(self.names)

    def rules_out(self, column: str) -> bool:
        return re.search(self.unless, bare_name(column)) is not None


def bare_name(column: str) -> str:
    """`unitprice`, for `Unit Price (EUR)`."""
    return re.sub(r"[^\w#]|_", "", re.sub(_ASIDES, "", unicodedata.normalize("NFC", column).casefold()))


def _constant_within_baskets(counts: RoleCounts) -> str | None:
    return "it varies within baskets" if counts.n_mixed > STRAYS * counts.n_baskets else None


def _has_some_labels(counts: RoleCounts) -> str | None:
    if counts.n_values > min(MAX_LABELS, max(counts.n_known / _BASKETS_A_LABEL, 2 * FEW_CUSTOMERS)):
        return "it has too many values"
    return None if counts.n_values else "it is empty"


def _has_enough_ids(counts: RoleCounts) -> str | None:
    """A few ids could confirm no rule. In a log of a few baskets, nor could anything else."""
    needs_many = may_be_a_kind(counts.column) or counts.n_known >= 2 * FEW_CUSTOMERS
    return "it has too few values" if counts.n_values < (FEW_CUSTOMERS if needs_many else 2) else None


def _shops_like_a_person(counts: RoleCounts) -> str | None:
    most = max(counts.n_days or 365, 30)
    return "its ids have more baskets than shoppers do" if counts.n_known > most * counts.n_values else None


def _dates_most_baskets(counts: RoleCounts) -> str | None:
    if 2 * counts.n_known < counts.n_baskets:
        return "most baskets have no date in it"
    return "it varies within baskets" if 2 * counts.n_mixed > counts.n_baskets else None


def may_be_a_kind(column: str) -> bool:
    """A column that is only called `customer` may hold kinds of customer, such as `member` and `walk-in`."""
    return re.fullmatch(_PERSON, bare_name(column)) is not None


_DECLARED = (
    Role(
        "quantity",
        "Lines with zero or less here are returns.",
        "amount",
        (
            rf"{_OF_LINE}(quantity|qty|quantit[éeà]|menge|cantidad|quantidade|aantal|anzahl)(ordered|sold)?",
            rf"{_OF_LINE}units(ordered|sold)?",
        ),
        (r".*(quantity|qty).*", r"(item|unit|product)?count|pieces|pcs|stück|sold|amount"),
        r"stock|onhand|available|remaining|return|refund|cancel|fulfillable|pack|reorder|backorder",
    ),
    Role(
        CUSTOMER,
        "Who bought.",
        "id",
        (rf"{_PERSON}unique{_ID}", rf"{_BUYER}{_ID}", rf"{_PERSON}(name|email)?|user{_ID}|e?mail(address)?"),
        (rf".*{_PERSON}.*({_ID}|ref|hash|email)|(billing|contact)email",),
        r"staff|cashier|employee|operator|clerk|seller|custom(?!er)|type|group|segment|tier|status|zip|post"
        r"|country|addressid|order|invoice",
        checks=(_constant_within_baskets, _has_enough_ids, _shops_like_a_person),
    ),
    Role(
        STORE,
        "The shop, country or channel.",
        "label",
        (_SHOP,),
        (_PLACE, r"(sales)?channel|country"),
        r"bin|shelf|aisle|stock|storage|ship|deliver|customer|billing",
        checks=(_constant_within_baskets, _has_some_labels),
        strata=((STORE, "store"),),
        # A country or a channel may be an item's.
        marks_visit=f"{_SHOP}|{_PLACE}",
    ),
    Role(
        "till",
        None,
        "label",
        (rf"(till|register|terminal|lane|pos){_ID}|till|register",),
        (rf".*(till|register|terminal|device){_ID}",),
        marks_visit=".*",
        is_stored=False,
    ),
    # Its option is also a table's, for the time window.
    Role(
        "time",
        None,
        "time",
        (
            rf"{_SALE}?(date|datetime|timestamp)|(ordered|purchased|sold)at|datum|fecha",
            rf"{_SALE}?(time|day|dt|ts)",
        ),
        (r".*(date|time|day|created|sold).*", ".+"),
        r"birth|dob|ship|deliver|due|expir|update|modif|signup|regist|cancel|refund"
        r"|join|first|last|launch|since",
        checks=(_dates_most_baskets,),
        strata=((MONTH, "month"), (DAY, "day"), (HOUR, "hour")),
    ),
    # The time of day, where the date has a column of its own.
    Role("clock", None, "clock", (rf"{_SALE}?time(ofday)?|uhrzeit|heure|hora",), is_stored=False),
    Role(
        "value",
        "A line's money.",
        "amount",
        (
            r"(sales|line|net|lineitem)(value|amount)|(line|lineitem|net)total|net(sales|revenue)|extendedprice",
            r"sales|(item)?revenue",
        ),
        (
            r".*(total|amount|sales|revenue|gross|spen[dt]|paid|betrag|umsatz|summe|montant|importe).*|value|net",
        ),
        _NO_SALES,
    ),
    Role(
        "price",
        "The same, for one of the quantity.",
        "amount",
        (
            r"(unit|selling|sales?|net|actual)price|price(each|perunit)|einzelpreis|prixunitaire|preciounitario",
            r"(item|product|lineitem)?price|preis|prix|precio",
        ),
        (r"(?!.*(list|original|regular|compare|retail)).*price.*|rate", r".*price.*|mrp|msrp"),
        f"{_NO_SALES}|total|extended",
    ),
    Role(
        "currency",
        None,
        "mark",
        (r"currency(code)?|ccy|währung|devise",),
        (r".*currency(code)?",),
        is_stored=False,
    ),
    Role(
        PROMOTION,
        "Whether the line was on promotion: a flag, or a discount.",
        "mark",
        (
            r"(is|on|was|has|line|item)*(promo|promotion|promoted|deal|offer|aktion)(item)?(flag|yn|ind|applied)?",
        ),
    ),
    # Whether the line was voided.
    Role(
        "status",
        None,
        "mark",
        (r"(is|line)?(void(ed)?|cancell?ed)(flag)?", rf"({_SALE}|financial|payment|line|item)?status"),
        (r".*status",),
        is_stored=False,
    ),
)
ROLES = {role.name: role for role in _DECLARED}
LINE_ROLES = [name for name, role in ROLES.items() if role.kind in ("amount", "mark")]
BASKET_ROLES = [name for name in ROLES if name not in LINE_ROLES]
MONEY_ROLES = ("value", "price")


def context_columns(role: str) -> list[str]:
    return [MONTH, DAY, HOUR] if ROLES[role].kind == "time" else [role]


def strata_of(read: InputFacts) -> dict[str, str]:
    """The columns of the context that stratify, each with its word. Formats 1 and 2 kept only the month."""
    unknown = {DAY, HOUR} - set(read.get("calendar", []))
    pairs = (pair for name, role in ROLES.items() if name in read.get("roles", {}) for pair in role.strata)
    return {column: word for column, word in pairs if column not in unknown}


QUANTITY_NAMES = "|".join(ROLES["quantity"].names)
