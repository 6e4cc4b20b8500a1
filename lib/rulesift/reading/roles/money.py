"""Which columns hold a line's quantity and its money. Names suggest them, and the amounts must add up."""

import re
import shlex
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from rulesift.log.roles import MONEY_ROLES, ROLES, bare_name
from rulesift.measures.counts import Floats
from rulesift.reading.columns import listed
from rulesift.reading.roles.sample import Sample

_AMOUNT_ROLES = ("quantity", "price", "value")
# The rank of a name that suggests nothing.
_UNSUGGESTED = 9
# A product is looked for on this many lines, among this many columns.
_LINES_MULTIPLIED, _COLUMNS_MULTIPLIED = 500, 40
# Tax and discounts keep a line's money within these multiples of its price times its quantity.
_LEAST_RATIO, _MOST_RATIO = 0.4, 1.5
_LARGEST_USUAL_QUANTITY = 50
# Small whole numbers under such a name are no quantity.
_NO_COUNT = (
    r"(id|no|nr|code|key)$|line|pos|seq|order$|day|week|month|year|hour|age$|rating|score|disc|tax|vat"
)
_NOT_POSITIVE = "it is zero or less on most lines"


@dataclass
class Amounts:
    columns: dict[str, str] = field(default_factory=dict)
    # Where the quantity's column was renamed between files, its other names.
    more_quantities: list[str] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    # The choices that the data cannot make, each as a message.
    doubts: list[str] = field(default_factory=list)


class AmountFinder:
    """`free` has the columns that may take each role, and `named` those that options gave."""

    def __init__(
        self, sample: Sample, free: dict[str, list[str]], named: dict[str, str], joined: set[str]
    ) -> None:
        self._sample, self._free, self._named, self._joined = sample, free, named, joined
        self._found = Amounts()
        self._values: dict[str, Floats] = {}
        for name in dict.fromkeys([*named.values(), *(name for names in free.values() for name in names)]):
            is_suggested = name in named.values() or any(
                self._rank(role, name) < _UNSUGGESTED for role in free
            )
            if (values := sample.amounts(name, may_have_words=is_suggested)) is not None:
                self._values[name] = values

    def find(self) -> Amounts:
        found = self._found
        fitting = {role: self._fitting(role) for role in _AMOUNT_ROLES}
        product = self._product(fitting)
        quantity = self._named.get("quantity") or product.get("quantity") or self._best("quantity", fitting)
        if quantity is not None:
            found.columns["quantity"] = quantity
            found.more_quantities = [
                name for name in self._free["quantity"] if self._stands_in_for(quantity, name)
            ]
        for role in MONEY_ROLES:
            fitting[role] = [name for name in fitting[role] if name != quantity]
        role, money = self._money(fitting, product, quantity)
        if money is not None and role == "price" and quantity is None:
            money = self._without_a_quantity(money)
        if money is not None:
            found.columns[role] = money
            rivals = {*fitting["price"], *fitting["value"]} - {money, *product.values()}
            found.passed_over |= dict.fromkeys(sorted(rivals), f"{money} is the money")
        for name in (*found.columns.values(), *found.more_quantities):
            found.passed_over.pop(name, None)
        return found

    def _rank(self, role: str, name: str) -> int:
        rank = ROLES[role].rank_of(name)
        return -1 if self._named.get(role) == name else _UNSUGGESTED if rank is None else rank

    def _is_list_price(self, name: str) -> bool:
        """Such a price is the money only for want of any other."""
        return self._rank("price", name) == len(ROLES["price"].names) + len(ROLES["price"].hints) - 1

    def _fitting(self, role: str) -> list[str]:
        """The columns whose names suggest it and whose values do not speak against it."""
        fitting = []
        for name in (name for name in self._free[role] if self._rank(role, name) < _UNSUGGESTED):
            if (reason := self._why_not(role, name)) is None:
                fitting.append(name)
            elif ROLES[role].is_named_by(name) or (role != "quantity" and name in self._values):
                self._found.passed_over[name] = reason
        return fitting

    def _why_not(self, role: str, name: str) -> str | None:
        if name not in self._values:
            return "it holds no amounts"
        known, is_plain = _known(self._values[name]), ROLES[role].is_named_by(name)
        if set(known) <= {0, 1} and (role == "value" or (0 in known and not is_plain)):
            return "it is a flag"
        if not _are_mostly_positive(known):
            return _NOT_POSITIVE
        if self._is_fixed_by(self._sample.baskets, name, 3 if is_plain else 1):
            return "it belongs to the order, not to the line"
        if (
            role == "quantity"
            and self._rank(role, name) > 0
            and self._is_fixed_by(self._sample.items, name, 3)
        ):
            return "it describes the item"
        if role == "quantity" and not is_plain and not _is_like_a_count(known):
            return "it is no count"
        return None

    def _is_fixed_by(self, groups: np.ndarray, name: str, least_groups: int) -> bool:
        sizes = np.abs(self._values[name])
        codes = np.where(np.isnan(sizes), -1, np.unique(sizes, return_inverse=True)[1])
        # A line that repeats its basket's item says nothing new.
        _, lines = np.unique([self._sample.baskets, self._sample.items], axis=1, return_index=True)
        return self._sample.is_fixed_by(groups[lines], codes[lines], least_groups)

    def _product(self, fitting: dict[str, list[str]]) -> dict[str, str]:
        """A quantity and a price whose product is a third column, by their roles. Empty if there are none."""
        names = sorted(
            self._values, key=lambda name: (min(self._rank(role, name) for role in _AMOUNT_ROLES), name)
        )
        names = names[:_COLUMNS_MULTIPLIED]
        able = {role: [name for name in names if self._may_be(role, name)] for role in _AMOUNT_ROLES}
        products = []
        for quantity, price in permutations(names, 2):
            if quantity in able["quantity"] and price in able["price"]:
                totals = self._totals_of(
                    quantity, price, [name for name in able["value"] if name not in (quantity, price)]
                )
                products += [
                    dict(zip(_AMOUNT_ROLES, (quantity, price, total), strict=True)) for total in totals
                ]
        products = [each for each in products if self._is_money(each, fitting)]

        def rank(product: dict[str, str]) -> tuple:
            counts = _known(self._values[product["quantity"]])
            is_the_items = self._is_fixed_by(self._sample.items, product["quantity"], 1)
            return sum(self._rank(*pair) for pair in product.items()), not _are_whole(counts), is_the_items

        products.sort(
            key=lambda each: (rank(each), np.nanmean(self._values[each["quantity"]]), *each.values())
        )
        if products and not self._named.keys() & MONEY_ROLES:
            self._doubt("value", [each["value"] for each in products if rank(each) == rank(products[0])])
        return products[0] if products else {}

    def _may_be(self, role: str, name: str) -> bool:
        if role in self._named:
            return self._named[role] == name
        is_free = name in self._free[role] and not ROLES[role].rules_out(name)
        return is_free and _are_mostly_positive(_known(self._values[name]))

    def _totals_of(self, quantity: str, price: str, names: list[str]) -> list[str]:
        """Lines where a factor is 0 or 1 prove nothing. Some of the others may have a discount."""
        counts, prices = np.abs(self._values[quantity]), np.abs(self._values[price])
        lines = np.flatnonzero((counts * prices > 0) & (counts != 1) & (prices != 1))[:_LINES_MULTIPLIED]
        # A price that was rounded to cents is out by half a cent for each unit.
        products, slack = (
            counts[lines] * prices[lines],
            0.0051 * (1 + np.minimum(counts[lines], prices[lines])),
        )
        n_equal = {
            name: np.count_nonzero(np.abs(np.abs(self._values[name][lines]) - products) <= slack)
            for name in names
        }
        return [name for name, n in n_equal.items() if n >= max(2, len(lines) / 2)]

    def _is_money(self, product: dict[str, str], fitting: dict[str, list[str]]) -> bool:
        """Packs times their size are a product too, and so is a weight."""
        if not all(map(self._is_list_price, fitting["price"])) or "price" in self._named:
            return self._rank("price", product["price"]) < _UNSUGGESTED or ROLES["value"].is_named_by(
                product["value"]
            )
        is_suggested = any(self._rank(role, product[role]) < _UNSUGGESTED for role in MONEY_ROLES)
        return is_suggested or not (fitting["value"] or _are_whole(_known(self._values[product["price"]])))

    def _best(self, role: str, fitting: dict[str, list[str]]) -> str | None:
        """By name. The log's own column comes before a joined table's."""
        names = fitting[role]
        ranks = {
            name: (name in self._joined and role != "quantity", self._rank(role, name)) for name in names
        }
        if role == "quantity" and len(names) > 1:
            # One that is called the quantity, but never varies for an item, is no better than its rivals.
            suspects = [name for name in names if self._is_fixed_by(self._sample.items, name, 3)]
            ranks |= dict.fromkeys(
                suspects, min((ranks[name] for name in names if name not in suspects), default=(False, 0))
            )
        best = sorted(name for name in names if ranks[name] == min(ranks.values()))
        self._doubt(role, [name for name in best if not self._stands_in_for(best[0], name)])
        return next(iter(best), None)

    def _money(
        self, fitting: dict[str, list[str]], product: dict[str, str], quantity: str | None
    ) -> tuple[str, str | None]:
        for role in self._named.keys() & MONEY_ROLES:
            return role, self._named[role]
        plain = {"value": [name for name in fitting["value"] if ROLES["value"].is_named_by(name)]}
        if product and (set(plain["value"]) <= {product["value"]}):
            return "value", product["value"]
        price = product.get("price") or self._best("price", fitting)
        prefers_price = price is not None and quantity is not None and price not in self._joined
        prefers_price = prefers_price and not self._is_list_price(str(price))
        value = self._best("value", plain if plain["value"] or prefers_price else fitting)
        if value is not None and price is not None:
            counts = self._values.get(quantity or "", 1)
            with np.errstate(all="ignore"):
                ratios = np.abs(self._values[value] / (self._values[price] * counts))
            ratio = np.median(ratios[np.isfinite(ratios)]) if np.isfinite(ratios).any() else 1
            if ratio < _LEAST_RATIO or (quantity is not None and ratio > _MOST_RATIO):
                self._found.doubts.append(
                    f"{value!r} and {price!r} both look like a line's money, but they do not add up. "
                    f"Give --value {shlex.quote(value)} or --price {shlex.quote(price)}."
                )
            return "value", value
        money = value or price
        if value is not None and not plain["value"] and _is_like_a_count(_known(self._values[value]), 5):
            self._found.passed_over[value] = "it may be a count"
            return "value", None
        return self._kind_shown(money, quantity) or ("value" if value else "price"), money

    def _kind_shown(self, money: str | None, quantity: str | None) -> str | None:
        """The role that it shows by growing with the quantity of one item, or not. None if unclear."""
        if money is None or quantity not in self._values:
            return None
        amounts, counts, items = self._values[money], self._values[quantity], self._sample.items
        singles, others = (np.flatnonzero((amounts > 0) & each) for each in (counts == 1, counts >= 2))
        usual = pd.Series(amounts[singles]).groupby(items[singles]).median().reindex(items[others]).to_numpy()
        growth = _known(np.log(amounts[others] / usual) / np.log(counts[others]))
        if len(growth) < 5 or 0.2 < (share := np.mean(growth > 0.5)) < 0.8:
            return None
        return "value" if share > 0.5 else "price"

    def _without_a_quantity(self, price: str) -> str | None:
        """A price counts once for each line, but only if no column could be its quantity."""
        reasons = self._found.passed_over
        if "price" not in self._named and any(
            reasons.get(name) == _NOT_POSITIVE and ROLES["quantity"].is_named_by(name) for name in reasons
        ):
            reasons[price] = "its quantity was passed over"
            return None
        if able := sorted(
            name for name in self._free["quantity"] if name != price and self._could_count(name)
        ):
            self._found.doubts.append(
                f"{price!r} is a price, and its quantity could be {listed([*map(repr, able)])}. "
                f"Name that with --quantity {shlex.quote(able[0])}, or if each line is one unit, "
                f"give --ignore {shlex.quote(able[0])}."
            )
        return price

    def _could_count(self, name: str) -> bool:
        if (
            name not in self._values
            or ROLES["quantity"].rules_out(name)
            or _known(self._values[name]).max() <= 1
        ):
            return False
        values, baskets = self._values[name], self._sample.baskets
        if ROLES["quantity"].is_named_by(name):
            return True
        is_weight = re.search(r"weight|kg|volume|lit(re|er)s|gallons", bare_name(name))
        if re.search(_NO_COUNT, bare_name(name)) or not (is_weight or _is_like_a_count(_known(values))):
            return False
        n_distinct = np.unique([baskets, values], axis=1).shape[1]
        numbers_the_lines = (
            n_distinct == len(values) > len(np.unique(baskets))
            and np.nanmax(values) <= np.bincount(baskets).max()
        )
        return not (
            numbers_the_lines
            or any(self._is_fixed_by(each, name, 3) for each in (baskets, self._sample.items))
        )

    def _stands_in_for(self, quantity: str, name: str) -> bool:
        """Whether it is the quantity's other name, in files that lack the first."""
        if name == quantity or "quantity" in self._named or not ROLES["quantity"].is_named_by(name):
            return False
        return not pc.and_(*(self._sample.text(each).is_valid() for each in (quantity, name))).true_count

    def _doubt(self, role: str, rivals: list[str]) -> None:
        rivals = list(dict.fromkeys(rivals))
        if any(
            not np.allclose(self._values[rivals[0]], self._values[name], equal_nan=True)
            for name in rivals[1:]
        ):
            choices = " or ".join(f"--{role} {shlex.quote(name)}" for name in rivals)
            self._found.doubts.append(
                f"Several columns could be the {role}, and they differ. Give {choices}."
            )


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _are_mostly_positive(values: Floats) -> bool:
    return 2 * int(np.count_nonzero(values > 0)) >= len(values)


def _are_whole(values: Floats) -> bool:
    return bool(np.mean(values == np.rint(values)) >= 0.9)


def _is_like_a_count(values: Floats, largest_usual: float = _LARGEST_USUAL_QUANTITY) -> bool:
    return _are_whole(values) and 0 < float(np.median(values)) <= largest_usual
