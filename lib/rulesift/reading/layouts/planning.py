"""For each layout, the steps from a source's rows to blocks of baskets."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from pyspark.sql.types import ArrayType, DataType, LongType, NumericType, StringType

from rulesift.engine.rows import SparkRows, Tallies
from rulesift.errors import InputError
from rulesift.log.baskets import Baskets
from rulesift.log.roles import (
    CUSTOMER,
    FEW_CUSTOMERS,
    MONEY_ROLES,
    PROMOTION,
    QUANTITY_NAMES,
    ROLES,
)
from rulesift.log.time_groups import BY_HOUR, TIME_GROUPS
from rulesift.reading.columns import loosely
from rulesift.reading.filters.selection import Selection
from rulesift.reading.layouts import cells
from rulesift.reading.layouts.cells import ItemColumn, ItemsStep
from rulesift.reading.layouts.choosing import ARRAYS, ITEM_COLUMNS, ORDER_LINES, check_for_ids, choose_layout
from rulesift.reading.layouts.descriptions import DESCRIPTION, Describer
from rulesift.reading.packing.grouping import group_into_blocks
from rulesift.reading.packing.packer import GROUP_KEY, NO_VALUE, PACKED_SCHEMA, Packer, Summary, add_group_key
from rulesift.reading.profiling import profile_columns, refuse_strays
from rulesift.reading.roles.cells import SPLIT_BY, RoleReader
from rulesift.reading.roles.finding import RoleFinder, Roles, is_lasting_key
from rulesift.reading.roles.judging import check_amounts, unfit_roles
from rulesift.reading.roles.sample import LineSampler
from rulesift.reading.rows import FILE, LINE, kept_rows
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.source import Source
from rulesift.reading.values.cleaning import clean_text
from rulesift.reading.values.lists import BRACKETED
from rulesift.reading.values.numbers import matches
from rulesift.records import InputFacts

# The roles that an input can have where each row is a basket. Its money only tells refunds from purchases.
_OF_WHOLE_BASKETS = [
    role for role in ROLES if role not in ("till", "quantity", "price", "currency", PROMOTION)
]
# Groups of --by that are mostly smaller than this, and more than this many, are people.
_FEW_BASKETS = 30


@dataclass(frozen=True)
class RoleFindings:
    """What earlier passes over the log have shown."""

    # None until there has been one. The first rows then decide.
    roles: Roles | None = None
    sampled: tuple[str, ...] = ()
    # The columns that the whole log has ruled out, each with the reason.
    unfit: dict[str, str] = field(default_factory=dict)


class Keyed(NamedTuple):
    """Asks for baskets that keep their keys."""

    with_customers: bool = False
    keeps_empty: bool = False


class Plan:
    """`like` is the record of an earlier run, whose items these baskets must match."""

    def __init__(
        self,
        source: Source,
        settings: InputSettings,
        like: InputFacts,
        *,
        keyed: Keyed | None,
        findings: RoleFindings,
    ) -> None:
        self.with_customers = with_customers = keyed is not None and keyed.with_customers
        self._keeps_empty = keyed is not None and keyed.keeps_empty
        self.source, self._settings, self._like, self.keyed = source, settings, like, keyed is not None
        self.layout, self._items = choose_layout(source, settings)
        self._ignored = [source.find(name, "--ignore") for name in settings.ignore]
        self._keys = [*dict.fromkeys(source.find(name, "--basket") for name in settings.basket)]
        for name in set(self._items) & set(self._keys):
            raise InputError(f"Column '{name}' is both the key and the item. Name two different columns.")
        self.item_names = [*dict.fromkeys(source.find(name, "--item-name") for name in settings.item_name)]
        self.categories = [*dict.fromkeys(source.find(name, "--category") for name in settings.category)]
        by = loosely(settings.by or "")
        self.time_group = by if by in TIME_GROUPS and by not in map(loosely, source.columns) else None
        self.by = source.find(settings.by, "--by") if settings.by and not self.time_group else None
        self._selection = Selection(source, settings)
        self._ignore_case = settings.ignore_case or like.get("ignore_case", False)
        source.facts |= {
            "layout": self.layout,
            "basket": self._keys,
            "item": None if self.layout == "lines" else ", ".join(self._items) or None,
            "item_name": ", ".join(self.item_names) or None,
            "categories": self.categories,
            "by": self.by or self.time_group,
            "ignored": self._ignored,
            "ignore_case": self._ignore_case,
        }
        self._findings, self._finder = findings, self._role_finder()
        self.roles = findings.roles or self._finder.in_first_rows(findings.unfit)
        # Order lines are sampled as they are packed, so that the roles are judged by whole baskets.
        self._sampled: list[str] = []
        if self.has_order_lines and not settings.no_guess:
            every_column = self.roles.needs_every_column
            own = self._finder.worth_sampling(self.roles, every_column=every_column)
            self._sampled = list(dict.fromkeys([*findings.sampled, *own]))
        if keyed and not self._keys and self.layout in (ARRAYS, ITEM_COLUMNS):
            self._keys = [name for name in source.single_valued if name not in (*self._items, *self._ignored)]
        # Each key field's name and type.
        self.keys: dict[str, tuple[str, DataType]] = {
            source.field(name): (name, source.types[name]) for name in self._keys
        }
        if with_customers and CUSTOMER not in self.roles.columns:
            name = source.facts.get("source", "A frame")
            raise InputError(
                f"{name} has no column of customers, which --history needs. Name it with --customer."
            )
        self._check_levels_and_groups()
        self._prepare_source()

    @property
    def has_order_lines(self) -> bool:
        return self.layout == ORDER_LINES

    @property
    def describes_items(self) -> bool:
        """Whether the packed items are descriptions."""
        return bool(self.item_names or self.categories)

    @property
    def refuses_reuse(self) -> bool:
        """Whether a key that spans days or shops is a mistake."""
        return self.has_order_lines and self._settings.reused_keys is None and not is_lasting_key(self._keys)

    def packed(self) -> SparkRows:
        if self.has_order_lines:
            return self._order_lines(self._items[0])
        makers = {"table": self._attributes, "onehot": self._flags, ITEM_COLUMNS: self._item_columns}
        maker = makers.get(self.layout, self._arrays)()
        names = [*self._keys, *(each.name for each in maker.columns)]
        rows = self._with_roles(names, self.roles, [], numbered=self.keyed and not self._keys)
        if FILE in rows.types:
            self.keys[FILE] = ("file", StringType())
        if LINE in rows.types:
            self.keys[LINE] = ("line" if self.source.facts["format"] in ("csv", "dat") else "row", LongType())
        return rows.map(maker).map_counting(self._packer().pack_arrays, PACKED_SCHEMA)

    def check_files(self, tallies: Tallies) -> None:
        """Raise if rows were left out because their file lacks a column."""
        needed = {
            "no_key": self._keys,
            "no_item": self._items if self.layout != ITEM_COLUMNS else [],
            "no_time": [self._selection.time] if self._selection.time else [],
            "where": self._selection.condition_columns,
        }
        for reason, names in needed.items():
            for name in names if tallies[reason] else []:
                self.source.require_in_every_file(name, reason)

    def reconsidered(self, summary: Summary, n: int) -> RoleFindings | None:
        """What to read the log again with, if the pass has shown other roles to be right. Otherwise None."""
        unfit = dict(self._findings.unfit)
        if reason := unfit_roles(self.roles, summary.visits, n).get(CUSTOMER):
            unfit[self.roles.columns[CUSTOMER]] = reason
        if summary.sample is None:
            choose = self._finder.in_first_rows
        else:
            cells = summary.sample.select(list(map(self.source.field, self._sampled)))
            choose = partial(self._finder.choose, cells.rename_columns(self._sampled))
        roles = choose(unfit)
        if CUSTOMER not in roles.columns and unfit != self._findings.unfit:
            # With no rival in its place, a column can be dropped from the blocks as they are.
            unfit, roles = self._findings.unfit, choose(self._findings.unfit)
        needed = self._finder.worth_sampling(roles, every_column=roles.needs_every_column)
        if roles != self.roles or (self._sampled and not set(needed) <= set(self._sampled)):
            return RoleFindings(roles, tuple(self._sampled), unfit)
        self.roles = roles
        return None

    @property
    def stored_roles(self) -> dict[str, str]:
        keeps_money = self.has_order_lines and not self.keyed
        return {
            role: name
            for role, name in self.roles.columns.items()
            if ROLES[role].is_stored and (keeps_money or role not in MONEY_ROLES)
        }

    def check_amounts(self, tallies: Tallies) -> None:
        """Keyed baskets keep no money, so a doubt about it need not stop them."""
        if self.has_order_lines and not self.keyed:
            for doubt in self.roles.doubts:
                raise InputError(doubt)
            check_amounts(self.roles, tallies, self.by)

    def check_groups(self, packed: Baskets) -> None:
        """Under any name, a column is the customers' if most baskets are in groups too small to mine."""
        if self.time_group and list(packed.groups) == [NO_VALUE]:
            lacking = "times of day" if self.time_group in BY_HOUR else "dates"
            raise InputError(
                f"--by {self.time_group} needs {lacking}, and the log has none. Name them with --time."
            )
        least = _FEW_BASKETS * packed.n_purchases / packed.n
        in_small_groups = sum(n for n in packed.groups.values() if n < least)
        others = [name for role, name in self.roles.columns.items() if role != CUSTOMER]
        if ROLES[CUSTOMER].rank_of(self.by or "") is None:
            are_people = len(packed.groups) >= _FEW_BASKETS and 2 * in_small_groups > packed.n_purchases
        else:
            are_people = len(packed.groups) >= FEW_CUSTOMERS
        if are_people and self.by and self.by not in others:
            raise _ids_as_groups(self.by, " If it holds stores, name it with --store too.")

    def _role_finder(self) -> RoleFinder:
        settings = self._settings
        wanted = list(ROLES) if self.has_order_lines else _OF_WHOLE_BASKETS
        if self.keyed and not self.has_order_lines:
            wanted = [CUSTOMER, "time", "clock"] if self.with_customers else []
        guessed = [] if settings.no_guess or self.layout in ("table", "onehot") else wanted
        if "quantity" in guessed and "quantity" not in settings.named_roles:
            self.source.watch_for(QUANTITY_NAMES)
        taken = [*self._items, *self._ignored, *self.item_names, *self.categories]
        item = self._items[0] if self.has_order_lines else None
        return RoleFinder(self.source, settings, wanted, guessed, taken, self._keys, item)

    def _check_levels_and_groups(self) -> None:
        for name in set(self.categories) & {*self._items, *self._keys}:
            raise InputError(
                f"--category is '{name}', which is the item or the basket's key. Name another column."
            )
        if self.by in self._items:
            raise InputError(f"--by and the items are both '{self.by}'. Name two different columns.")
        is_named_customer = self.by == self.roles.columns.get(CUSTOMER) and CUSTOMER not in self.roles.found
        if self.by and (is_named_customer or [self.by] == self._keys):
            raise _ids_as_groups(self.by)

    def _prepare_source(self) -> None:
        source = self.source
        needed = {*self._keys, *self._selection.columns, self._items[0] if self._items else ""}
        needed |= {*self.item_names, *self.categories, self.by or ""}
        optional = {
            *self.roles.names,
            *self._sampled,
            *(self._items[1:] if self.layout == ITEM_COLUMNS else []),
        } - needed
        source.tolerance = replace(
            source.tolerance, optional=frozenset(optional), is_ragged=self.layout == ITEM_COLUMNS
        )
        for name in self._sampled:
            source.read_by_clock(name)
        source.spell_out([*self._keys, *filter(None, [self.by])])
        is_array = self.layout == ARRAYS and isinstance(source.types[self._items[0]], ArrayType)
        if (self.has_order_lines or is_array) and not self._selection.asks_spark_midway:
            source.expect_items_in(self._items[0])

    def _with_roles(
        self, names: list[str], roles: Roles, split_by: list[str], numbered: bool = False
    ) -> SparkRows:
        """The rows that count, with those columns and the roles."""
        source = self.source
        wanted = [*names, *roles.names, *self._sampled, *filter(None, [self.by])]
        # It comes first, since it tells the source in which form its columns are wanted.
        reader = RoleReader.of(source, roles, self._settings, split_by, beside=names[0])
        rows = self._selection.rows(wanted, numbered=numbered)
        rows = rows.map_counting(kept_rows)
        rows = rows.map_counting(reader) if roles.columns else rows
        if self.by is None:
            return rows
        # A basket whose lines differ in the column is a basket in each group, as it would be under --where.
        self.keys[GROUP_KEY] = (self.by, StringType())
        return rows.map(partial(add_group_key, source.field(self.by)))

    def _packer(self) -> Packer:
        return Packer(
            cleans=True,
            ignore_case=self._ignore_case,
            max_size=self._settings.max_basket_size,
            key_names={field: name for field, (name, _) in self.keys.items()},
            keeps_keys=self.keyed,
            keeps_customers=self.with_customers,
            places=self.roles.places,
            keeps_empty=self._keeps_empty,
            time_group=self.time_group,
        )

    def _order_lines(self, item: str) -> SparkRows:
        source = self.source
        if isinstance(source.types[item], ArrayType):
            raise InputError(f"--item is '{item}', which holds arrays. Use --items.")
        described_by = [*self.categories, *self.item_names]
        source.spell_out([item, *described_by])
        split_by = self._split_by() if self._settings.reused_keys == "split" else []
        for role in split_by:
            self.keys[SPLIT_BY[role]] = (self.roles.columns[role], StringType())
        lines = self._with_roles([*self._keys, item, *described_by], self.roles, split_by)
        field = source.field(item)
        if self.describes_items:
            categories, names = (list(map(source.field, each)) for each in (self.categories, self.item_names))
            lines, field = (
                lines.map_counting(Describer(field, categories, names, self._packer())),
                DESCRIPTION,
            )
        sampler = LineSampler(list(map(source.field, self._keys)), list(map(source.field, self._sampled)))
        return group_into_blocks(
            lines, field, self._packer(), source.estimate_rows(), sampler if self._sampled else None
        )

    def _split_by(self) -> list[str]:
        roles = [role for role in ("time", *self.roles.places) if role in self.roles.columns]
        if not roles:
            raise InputError("--reused-keys split needs a day or a shop. Name one with --time or --store.")
        return [role for role in roles if self.roles.columns[role] not in self._keys]

    def _arrays(self) -> ItemsStep:
        source, [name], separator = self.source, self._items, self._settings.item_separator
        columns = [ItemColumn(source.field(name), name)]
        source.spell_out([name], arrays=True)
        if isinstance(source.types[name], ArrayType):
            return ItemsStep(cells.from_arrays, columns)
        first_cells = clean_text(source.sample[name].combine_chunks()).drop_null()
        if separator is None or np.count_nonzero(matches(first_cells, BRACKETED)) > 0.9 * len(first_cells):
            return ItemsStep(partial(cells.from_lists, separator or ","), columns)
        return ItemsStep(partial(cells.from_separated, separator, self._settings.exact_items), columns)

    def _item_columns(self) -> ItemsStep:
        self.source.spell_out(self._items)
        return ItemsStep(
            cells.from_columns, [ItemColumn(self.source.field(name), name) for name in self._items]
        )

    def _flags(self) -> ItemsStep:
        source, names = self.source, self._unused_columns()
        check_for_ids(source.sample, names)
        marks = source.decimal_marks(names, self._settings.decimal)
        return ItemsStep(
            cells.from_flags, [ItemColumn(source.field(name), name, marks[name]) for name in names]
        )

    def _attributes(self) -> ItemsStep:
        source, names = self.source, self._unused_columns()
        marks = source.decimal_marks(names, self._settings.decimal)
        ranges = self._like["ranges"] if "ranges" in self._like else self._find_ranges(names, marks)
        source.facts["ranges"] = ranges
        prefixes = cells.item_prefixes(names)
        columns = [
            ItemColumn(source.field(name), name, marks[name], ranges.get(name), prefixes[name])
            for name in names
        ]
        return ItemsStep(cells.from_attributes, columns)

    def _find_ranges(self, names: list[str], marks: dict[str, str | None]) -> dict[str, list[float]]:
        """The edges for each numeric column; none for one whose few values stand as they are."""
        source = self.source
        as_text = {source.find(name, "--as-text") for name in self._settings.as_text}
        wanted = NumericType if source.typed else (NumericType, StringType)
        candidates = [
            name for name in names if name not in as_text and isinstance(source.types[name], wanted)
        ]
        if not candidates:
            return {}
        rows = self._selection.rows(candidates).map_counting(kept_rows)
        profiles, _ = profile_columns(
            rows, source, {name: marks[name] for name in candidates}, for_ranges=True
        )
        refuse_strays(profiles)
        return {
            name: profile.histogram.edges(self._settings.ranges) if profile.has_many_values else []
            for name, profile in profiles.items()
            if profile.is_numeric and (profile.has_many_values or not source.typed)
        }

    def _unused_columns(self) -> list[str]:
        roles = [*self._settings.named_roles.values(), self.by]
        used = {*self._keys, *self._ignored, *(self.source.find(name, "A role") for name in roles if name)}
        names = [name for name in self.source.columns if name not in used]
        if not names:
            raise InputError("No column is left to hold items. Check --ignore and --basket.")
        self.source.spell_out(names)
        return names


def _ids_as_groups(by: str | None, way_out: str = "") -> InputError:
    return InputError(
        f"--by is '{by}', which would make a group of each customer or basket, and put their ids into the "
        f"result. Name a column that many share, such as a store or a segment.{way_out}"
    )
