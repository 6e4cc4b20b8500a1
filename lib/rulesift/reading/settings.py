"""How an input is read, and what a basket is. docs/inputs.md describes each option."""

import codecs
from dataclasses import dataclass, field
from typing import ClassVar

from rulesift.errors import InputError
from rulesift.log.roles import LINE_ROLES, MONEY_ROLES, ROLES
from rulesift.log.time_groups import TIME_GROUPS
from rulesift.reading.filters.window import Window, resolve_window
from rulesift.settings import (
    COLUMN,
    Choice,
    GivenFrame,
    Settings,
    SomeSettings,
    Switch,
    Table,
    Text,
    Whole,
    flag_of,
    option,
)

LAYOUTS = ("lines", "table", "onehot")
FORMATS = ("csv", "dat", "jsonl", "orc", "parquet", "xlsx")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
NO_TIME = "--since, --until and --last need --time COL, the column with each row's date."
NO_BASKET = "--item needs --basket COL, the column that says which basket a line is in."
_DATE = Text("DATE")
_ROLE_OPTIONS = {name: role.help for name, role in ROLES.items() if role.help}


@dataclass(frozen=True, kw_only=True)
class TableSettings(Settings):
    """Which files and rows are read. Every command takes these."""

    where: str | None = option(None, Text("SQL"), 'Keep the rows that meet a condition: "Quantity > 0".')
    ignore: tuple[str, ...] = option((), COLUMN, "A column to leave out. Repeatable.")
    as_text: tuple[str, ...] = option((), COLUMN, "A column of codes, not numbers. Repeatable.")

    time: str | None = option(None, COLUMN, "The column of dates, for a window and the season.")
    since: str | None = option(None, _DATE, "The window's first day.")
    until: str | None = option(None, _DATE, "The window's last day.")
    last: str | None = option(None, Text("SPAN"), "A window that ends with --as-of: 12h, 28d, 4w, 3mo or 1y.")
    as_of: str | None = option(None, _DATE, "The last day of --last.  [default: today]")
    time_format: str | None = option(None, Text("FORMAT"), "day-first, month-first, or a pattern: %d/%m/%Y.")

    format: str | None = option(None, Choice(FORMATS), "[default: from the file's extension]")
    delimiter: str | None = option(None, Text("CHAR"), "A character, tab or space.  [default: detected]")
    encoding: str | None = option(None, Text("NAME"), "Such as windows-1252 or gbk.  [default: detected]")
    decimal: str | None = option(None, Choice((".", ",")), "The decimal mark.  [default: detected]")
    skip_rows: int | None = option(None, Whole(0), "Title rows in each file.  [default: detected]")
    sheet: tuple[str, ...] = option((), Text("NAME"), "A workbook's sheet to read. Repeatable.")

    # Only baskets have a layout.
    layout: str | None = field(default=None, init=False)
    has_seasons: ClassVar[bool] = False

    @property
    def window(self) -> Window | None:
        return resolve_window(self.since, self.until, self.last, self.as_of)

    @property
    def stated_delimiter(self) -> str | None:
        return self.delimiter and _DELIMITER_NAMES.get(self.delimiter, self.delimiter)

    @property
    def named_columns(self) -> list[str]:
        """The columns that the input must have, by which its header is recognised."""
        return [*self.ignore, self.time] if self.time else list(self.ignore)

    def check(self) -> None:
        mark = self.stated_delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise InputError(f"--delimiter is '{mark}'. Use one character, such as ';', or tab or space.")
        try:
            codecs.getincrementaldecoder(self.encoding or "utf-8")
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"--encoding is '{self.encoding}'. Use a name such as utf-8, windows-1252, utf-16 or gbk."
            ) from None
        if self.window is not None and self.time is None and not self.has_seasons:
            raise InputError(NO_TIME)
        if self.window is None and self.time is not None and not self.has_seasons:
            raise InputError(f"--time {self.time} needs a window. Add --since, --until or --last.")


def _with_role_options(kind: type[SomeSettings]) -> type[SomeSettings]:
    kind.__annotations__ = kind.__annotations__ | dict.fromkeys(_ROLE_OPTIONS, str | None)
    for name, meaning in _ROLE_OPTIONS.items():
        setattr(kind, name, option(None, COLUMN, f"{meaning}  [default: found by name]"))
    return kind


@dataclass(frozen=True, kw_only=True)
@_with_role_options
class InputSettings(TableSettings):
    """Also what a basket is."""

    basket: tuple[str, ...] = option((), COLUMN, "The basket's key. Repeat for a compound key.")
    item: str | None = option(None, COLUMN, "The item, in a log with one row per order line.")
    items: tuple[str, ...] = option(
        (), COLUMN, "The column that lists a basket's items. For several, repeat it or write 'Item *'."
    )
    layout: str | None = option(
        None,
        Choice(LAYOUTS),
        "lines: a basket per line. table: each cell is an item column=value. onehot: item columns.",
    )
    item_name: tuple[str, ...] = option(
        (), COLUMN, "Show this column's names in place of codes. Repeat to join type, brand and size."
    )
    join: tuple[str | GivenFrame, ...] = option(
        (), Table(), "Add the columns of a product, store or customer table. Repeatable."
    )
    on: tuple[str, ...] = option(
        (), Text("LOG_COL=TABLE_COL"), "What --join matches. Repeatable.  [default: the columns in both]"
    )
    item_separator: str | None = option(None, Text("TEXT"), "What separates the items, when --items is text.")
    reused_keys: str | None = option(
        None,
        Choice(("split", "merge")),
        "Whether a key that spans days or shops is a basket for each, or one.  [default: stop and ask]",
    )
    ignore_case: bool = option(False, Switch(), "Put items in lower case.")
    exact_items: bool = option(False, Switch(), "Keep apart Tea and TEA, and 305 and 305.0.")
    ranges: int = option(4, Whole(2), "Quantile ranges for each numeric column of --layout table.")
    max_basket_size: int = option(10_000, Whole(1), "Stop at a basket with more items than this.")
    no_guess: bool = option(False, Switch(), "Take only the columns that are named.")

    # Only a log that is mined has levels and groups.
    category: tuple[str, ...] = field(default=(), init=False)
    by: str | None = field(default=None, init=False)
    has_seasons: ClassVar[bool] = True

    @property
    def may_be_nested(self) -> bool:
        """Whether the items may be a field of an array's records, as `items.item_name` is."""
        return "." in (self.item or "".join(self.items[:1]))

    @property
    def named_roles(self) -> dict[str, str]:
        """The column of each role that an option names."""
        return {role: name for role in ROLES if (name := getattr(self, role, None))}

    @property
    def named_columns(self) -> list[str]:
        roles, by = self.named_roles.values(), None if str(self.by).lower() in TIME_GROUPS else self.by
        single = [name for name in (self.item, *self.item_name, *self.category, by, *roles) if name]
        # Patterns are not names.
        items = [name for name in self.items if "*" not in name]
        # With a joined table, any of them may be the table's.
        return [] if self.join else [*self.basket, *items, *single, *self.ignore]

    def check(self) -> None:
        super().check()
        if self.item_separator == "":
            raise InputError("--item-separator is empty. Use what stands between two items, such as ';'.")
        given = {"--item": self.item, "--items": self.items or None, "--layout": self.layout}
        chosen = [flag for flag, value in given.items() if value is not None]
        if len(chosen) > 1:
            raise InputError(f"{' and '.join(chosen)} each say what a basket is. Give only one of them.")
        if self.item is not None and not self.basket and not self.may_be_nested:
            raise InputError(NO_BASKET)
        if self.item is not None and self.item in self.basket:
            raise InputError(f"--basket and --item are both '{self.item}'. Name two different columns.")
        if self.on and not self.join:
            raise InputError("--on says what --join matches. Give --join FILE with it.")
        for name in ("item_name", "category", *LINE_ROLES, "reused_keys"):
            if getattr(self, name, None) and self.item is None and not self.may_be_nested:
                raise InputError(
                    f"{flag_of(name)} is for order lines. Give --basket COL and --item COL with it."
                )
        if self.named_roles.keys() >= {*MONEY_ROLES}:
            raise InputError("--value and --price each give a line's money. Give only one of them.")
        if self.ignore_case and self.exact_items:
            raise InputError("--ignore-case merges what --exact-items keeps apart. Give only one of them.")
        if self.item_separator is not None and not self.items and self.layout != "lines":
            raise InputError("--item-separator needs --items COL, the column that lists a basket's items.")
        if self.layout == "lines" and (self.named_columns or self.where or self.join):
            raise InputError(
                "--layout lines reads a file that has no columns, so --basket, --ignore, --time and --where "
                "do not apply. Leave them out."
            )


@dataclass(frozen=True, kw_only=True)
class LogSettings(InputSettings):
    """Also the levels and the groups that are mined."""

    category: tuple[str, ...] = option(
        (), COLUMN, "The item's group, which gets a result of its own. Repeat from finest to coarsest."
    )
    by: str | None = option(
        None,
        COLUMN,
        f"Mine each value of this column apart, such as each store. Or: {', '.join(TIME_GROUPS)}.",
    )


@dataclass(frozen=True, kw_only=True)
class InspectSettings(LogSettings):
    top: int = option(20, Whole(1, 100_000), "Items to list.")
