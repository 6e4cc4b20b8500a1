"""What the whole log settles once it is packed: its roles, its spellings, its names and its levels."""

from collections import Counter
from dataclasses import replace
from functools import partial

import pyarrow as pa

from rulesift.errors import InputError
from rulesift.log.baskets import Baskets
from rulesift.log.block import VALUE_SCALE
from rulesift.log.labels import Categories
from rulesift.log.roles import CUSTOMER, DAY, HOUR, MONEY_ROLES, STORE, context_columns
from rulesift.reading.accounting import account
from rulesift.reading.joining.joined import count_unmatched
from rulesift.reading.layouts.descriptions import Descriptions, LevelNames, distinct_labels
from rulesift.reading.layouts.planning import Plan
from rulesift.reading.packing.collecting import Finish, finish_baskets
from rulesift.reading.packing.packer import Summary
from rulesift.reading.packing.twins import Merging, find_merging
from rulesift.reading.roles.judging import check_for_reuse, count_reused, unfit_roles
from rulesift.reading.settings import InputSettings
from rulesift.records import InputFacts


class Finaliser:
    """`merges` is False for baskets that will be matched to the spellings of another log.

    Level 0 is the items, and the categories follow.
    """

    def __init__(
        self, plan: Plan, packed: Baskets, summary: Summary, settings: InputSettings, merges: bool
    ) -> None:
        self._plan, self._packed, self._summary = plan, packed, summary
        self._merges = merges and not settings.exact_items
        self._unfit = unfit_roles(plan.roles, summary.visits, packed.n)
        self._roles = {role: name for role, name in plan.stored_roles.items() if role not in self._unfit}
        self._notices = [*plan.source.notices, *self._reuse_notices()]
        self._notices += count_unmatched(plan.source.facts, summary.tallies)
        plan.check_amounts(summary.tallies)
        plan.check_groups(packed)
        self._described = Descriptions.of(packed, len(plan.categories)) if plan.describes_items else None
        self._mergings = [self._item_merging(level) for level in range(1 + len(plan.categories))]
        self._names = LevelNames.of(self._described.whole, self._mergings) if self._described else None
        self._group_merging = Merging()
        if packed.groups:
            totals = pa.table({"item": list(packed.groups), "count": list(packed.groups.values())})
            self._group_merging = self._merging(totals, {})

    def baskets(self) -> Baskets:
        """The packed blocks are released, unless they are the finished ones."""
        baskets = self._finished(0)
        if self._described is not None:
            levels = {name: self._finished(level) for level, name in enumerate(self._plan.categories, 1)}
            baskets = replace(baskets, levels=levels)
        if self._described is not None and self._plan.item_names:
            codes = self._spelt(0)
            own_names = {code: code for code in codes.to_pylist()}
            names = self._described.commonest(codes, self._described.names)
            baskets = replace(baskets, labels=distinct_labels(own_names | names))
        if baskets.rows is not self._packed.rows:
            self._packed.release()
        return baskets

    def _reuse_notices(self) -> list[str]:
        plan, n, visits = self._plan, self._packed.n, self._summary.visits
        if not plan.refuses_reuse:
            return []
        n_reused = count_reused(visits, n, knows_customers=CUSTOMER in self._roles)
        return check_for_reuse(n_reused, n, plan.roles, visits, plan.source.facts["basket"])

    def _item_merging(self, level: int) -> Merging:
        described = self._described
        if described is None:
            return self._merging(self._packed.totals, {})
        if described.levels[level].null_count == len(described.counts):
            raise InputError(
                f"--category is '{self._plan.categories[level - 1]}', which is empty on every line. "
                "If it is a joined table's, check what --on matches."
            )
        names = {} if level else described.commonest(described.levels[0], described.names)
        return self._merging(described.totals(level), names)

    def _merging(self, totals: pa.Table | None, names: dict[str, str]) -> Merging:
        if not self._merges:
            return Merging()
        return find_merging(
            replace(self._packed, totals=totals), names, is_table=self._plan.layout == "table"
        )

    def _spelt(self, level: int) -> pa.Array:
        """Each description's item at that level."""
        assert self._described is not None and self._names is not None
        return self._names.at(level, self._described.whole)

    def _finished(self, level: int) -> Baskets:
        plan, packed, summary = self._plan, self._packed, self._summary
        merging = self._mergings[level]
        respell = merging.apply if merging.changes_anything else None
        finish = Finish(
            partial(self._names.at, level) if self._names else respell, [], None, self._group_merging
        )
        if not plan.keyed:
            guests = summary.visits.guests() if CUSTOMER in self._roles else None
            finish = replace(
                finish,
                dropped=[name for role in self._unfit for name in context_columns(role)],
                guests=guests,
                numbered=self._guessed_labels(),
            )
        baskets, tallies = packed, summary.tallies
        if finish.changes_anything:
            baskets, second = finish_baskets(packed, summary.n_blocks, finish)
            tallies = tallies + second.tallies
        facts = self._facts(level, tallies + self._losses(level, baskets))
        if baskets.groups:
            facts["counts"]["groups"] = len(baskets.groups)
        return replace(baskets, facts=facts, categories=self._categories(level))

    def _guessed_labels(self) -> dict[str, pa.Array]:
        """A column that was taken for the store may hold addresses, which no result should."""
        found = self._plan.roles.found & self._roles.keys()
        return {
            role: pa.array(sorted(own), pa.string())
            for role, own in self._summary.visits.values.items()
            if role in found
        }

    def _losses(self, level: int, finished: Baskets) -> Counter[str]:
        """Twins in one basket became one item, and so did the items of one category."""
        n_lacking = self._described.n_lacking(level) if self._described else 0
        n_repeats = self._packed.n_purchases - finished.n_purchases - n_lacking
        return Counter(
            {
                "items_used": finished.n_purchases,
                "no_item": n_lacking,
                "repeat" if self._plan.has_order_lines else "repeated_items": n_repeats,
                "empty_baskets": self._packed.n - finished.n,
                "merged_spellings": len(self._mergings[level].old),
            }
        )

    def _facts(self, level: int, tallies: Counter[str]) -> InputFacts:
        plan, merging = self._plan, self._mergings[level]
        passed_over = {plan.roles.columns[role]: reason for role, reason in self._unfit.items()}
        if "value" in plan.roles.columns and not plan.has_order_lines:
            passed_over[plan.roles.columns["value"]] = "it belongs to the order, and money needs order lines"
        facts = plan.source.facts | account(tallies)
        facts |= {
            "overlooked": merging.spelling.overlooked,
            "roles": self._roles,
            "passed_over": plan.roles.passed_over | passed_over,
            "notices": self._notices + merging.notices,
        }
        if level:
            facts |= {
                "item": plan.categories[level - 1],
                "item_name": None,
                "categories": plan.categories[level:],
                "items_are_paths": True,
            }
        if self._roles.keys() & MONEY_ROLES:
            facts["money"] = self._summary.money / VALUE_SCALE
        if "time" in self._roles and self._summary.visits.days:
            facts["calendar"] = [DAY, HOUR] if self._summary.visits.counts["clocked"] else [DAY]
            facts["period"] = " to ".join(dict.fromkeys(self._summary.visits.days))
        if STORE in self._roles:
            facts["counts"]["stores"] = len(self._summary.visits.values[STORE])
        return facts

    def _categories(self, level: int) -> Categories | None:
        """An item that is in several categories of one level counts as in its commonest."""
        coarser = self._plan.categories[level:]
        if self._described is None or not coarser:
            return None
        items = self._spelt(level)
        codes = items.unique().drop_null().sort()
        columns = {}
        for at, name in enumerate(coarser, level + 1):
            category_of = self._described.commonest(items, self._spelt(at))
            columns[name] = pa.array(map(category_of.get, codes.to_pylist()), pa.string())
        return Categories(codes, columns)
