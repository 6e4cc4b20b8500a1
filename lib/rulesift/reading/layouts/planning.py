"""For each layout, the steps from a source's rows to blocks of baskets."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.sql.types import ArrayType, DataType, LongType, NumericType, StringType

from rulesift.errors import InputError
from rulesift.reading.filters.selection import Selection
from rulesift.reading.layouts import cells
from rulesift.reading.layouts.cells import Basketmaker, Cells
from rulesift.reading.layouts.choosing import ARRAYS, ORDER_LINES, check_for_ids, choose_layout
from rulesift.reading.layouts.grouping import group_into_blocks
from rulesift.reading.layouts.order_lines import product_names, purchases
from rulesift.reading.layouts.packer import Packer
from rulesift.reading.profiling import profile_columns
from rulesift.reading.rows import FILE, LINE, Rows, kept_rows
from rulesift.reading.settings import InputSettings
from rulesift.reading.sources.source import Source
from rulesift.reading.values.cleaning import Spelling


class Plan:
    """`like` is the record of an earlier run, whose items these baskets must match."""

    def __init__(
        self, source: Source, settings: InputSettings, like: Mapping[str, Any], *, keyed: bool
    ) -> None:
        self._source, self._settings, self._like, self._keyed = source, settings, like, keyed
        self._layout, self._item = choose_layout(source, settings)
        self._ignored = [source.find(name, "--ignore") for name in settings.ignore]
        self._keys = [*dict.fromkeys(source.find(name, "--basket") for name in settings.basket)]
        if self._item in self._keys:
            raise InputError(
                f"Column '{self._item}' is both the key and the item. Name two different columns."
            )
        self._selection = Selection(source, settings)
        self._spelling = Spelling(settings.ignore_case or like.get("ignore_case", False))
        source.facts |= {
            "layout": self._layout,
            "basket": self._keys,
            "item": None if self._layout == "lines" else self._item,
            "ignored": self._ignored,
            "ignore_case": self._spelling.ignore_case,
        }
        if keyed and not self._keys and self._layout == ARRAYS:
            self._keys = [name for name in source.single_valued if name not in (self._item, *self._ignored)]
        # Each key field's name and type.
        self.keys: dict[str, tuple[str, DataType]] = {
            source.field(name): (name, source.types[name]) for name in self._keys
        }
        source.spell_out(self._keys)
        holds_items = self._layout == ORDER_LINES or isinstance(source.types.get(self._item or ""), ArrayType)
        if holds_items and settings.where is None:
            source.expect_items_in(str(self._item))

    def packed(self) -> Rows:
        if self._layout == ORDER_LINES:
            return self._order_lines(str(self._item))
        maker = {"table": self._attributes, "onehot": self._flags}.get(self._layout, self._arrays)()
        numbered = self._keyed and not self._keys
        rows = self._selection.rows([*self._keys, *(each.name for each in maker.columns)], numbered=numbered)
        if FILE in rows.types:
            self.keys[FILE] = ("file", StringType())
        if LINE in rows.types:
            self.keys[LINE] = (
                "line" if self._source.facts["format"] in ("csv", "dat") else "row",
                LongType(),
            )
        return rows.then(kept_rows).then(maker).then(self._packer().pack_arrays)

    def _packer(self) -> Packer:
        names = {field: name for field, (name, _) in self.keys.items()}
        return Packer(self._spelling, self._settings.max_basket_size, names, self._keyed)

    def _order_lines(self, item: str) -> Rows:
        source, settings = self._source, self._settings
        if isinstance(source.types[item], ArrayType):
            raise InputError(f"--item is '{item}', which holds arrays. Use --items.")
        source.spell_out([item])
        if settings.item_name is not None:
            name = source.find(settings.item_name, "--item-name")
            source.spell_out([name])
            named = purchases(self._selection, [item, name], settings)
            names, source.facts["chosen_names"] = product_names(
                named,
                source.field(item),
                source.field(name),
                self._spelling,
                self._like.get("chosen_names", {}),
            )
            self._spelling = replace(self._spelling, names=names)
            source.facts["item_name"] = name
        lines = purchases(self._selection, [*self._keys, item], settings)
        return group_into_blocks(lines, source.field(item), self._packer(), source.estimate_rows())

    def _arrays(self) -> Basketmaker:
        source, name, separator = self._source, str(self._item), self._settings.item_separator
        columns = [Cells(source.field(name), name)]
        source.spell_out([name], arrays=True)
        if isinstance(source.types[name], ArrayType):
            return Basketmaker(cells.from_arrays, columns)
        return Basketmaker(
            cells.from_json if separator is None else partial(cells.from_separated, separator), columns
        )

    def _flags(self) -> Basketmaker:
        source, names = self._source, self._item_columns()
        check_for_ids(source.sample, names)
        marks = source.decimal_marks(names, self._settings.decimal)
        return Basketmaker(cells.from_flags, [Cells(source.field(name), name, marks[name]) for name in names])

    def _attributes(self) -> Basketmaker:
        source, names = self._source, self._item_columns()
        marks = source.decimal_marks(names, self._settings.decimal)
        ranges = self._like["ranges"] if "ranges" in self._like else self._find_ranges(names, marks)
        source.facts["ranges"] = ranges
        columns = [Cells(source.field(name), name, marks[name], ranges.get(name)) for name in names]
        return Basketmaker(cells.from_attributes, columns)

    def _find_ranges(self, names: list[str], marks: dict[str, str | None]) -> dict[str, list[float]]:
        """The edges for each numeric column; none for one whose few values stand as they are."""
        source = self._source
        as_text = {source.find(name, "--as-text") for name in self._settings.as_text}
        wanted = NumericType if source.typed else (NumericType, StringType)
        candidates = [
            name for name in names if name not in as_text and isinstance(source.types[name], wanted)
        ]
        if not candidates:
            return {}
        rows = self._selection.rows(candidates).then(kept_rows)
        profiles, _ = profile_columns(
            rows, source, {name: marks[name] for name in candidates}, for_ranges=True
        )
        return {
            name: profile.histogram.edges(self._settings.ranges) if profile.has_many_values else []
            for name, profile in profiles.items()
            if profile.is_numeric(name) and (profile.has_many_values or not source.typed)
        }

    def _item_columns(self) -> list[str]:
        unused = {*self._keys, *self._ignored, self._selection.time}
        names = [name for name in self._source.columns if name not in unused]
        if not names:
            raise InputError("No column is left to hold items. Check --ignore and --basket.")
        self._source.spell_out(names)
        return names
