"""How an input is read, and what a basket is."""

import codecs
from dataclasses import dataclass

from rulesift.errors import InputError
from rulesift.reading.window import Window, resolve_window

LAYOUTS = ("lines", "table", "onehot")
FORMATS = ("csv", "dat", "jsonl", "orc", "parquet", "xlsx")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class InputSettings:
    """Each field is the command-line option of the same name; docs/inputs.md describes them."""

    basket: tuple[str, ...] = ()
    item: str | None = None
    items: str | None = None
    layout: str | None = None
    item_name: str | None = None
    item_separator: str | None = None
    quantity: str | None = None
    ignore_case: bool = False
    ranges: int = 4
    max_basket_size: int = 10_000

    where: str | None = None
    ignore: tuple[str, ...] = ()
    as_text: tuple[str, ...] = ()

    time: str | None = None
    since: str | None = None
    until: str | None = None
    last: str | None = None
    as_of: str | None = None
    time_format: str | None = None

    format: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    sheet: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("basket", "ignore", "as_text", "sheet"):
            names = getattr(self, name) or ()
            object.__setattr__(self, name, (names,) if isinstance(names, str) else tuple(names))
        for name in ("since", "until", "as_of"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        if self.delimiter is not None:
            object.__setattr__(self, "delimiter", _DELIMITER_NAMES.get(self.delimiter, self.delimiter))
        self._check_values()
        self._check_layout()
        self._check_window()

    @property
    def window(self) -> Window | None:
        return resolve_window(self.since, self.until, self.last, self.as_of)

    @property
    def named_columns(self) -> list[str]:
        """The columns that the input must have, by which its header is recognised."""
        single = (self.item, self.items, self.item_name, self.quantity, self.time)
        return [*self.basket, *(name for name in single if name is not None), *self.ignore]

    def _check_values(self) -> None:
        for option, value, choices in (
            ("--layout", self.layout, LAYOUTS),
            ("--format", self.format, FORMATS),
            ("--decimal", self.decimal, (".", ",")),
        ):
            if value is not None and value not in choices:
                raise InputError(f"{option} is '{value}'. Use one of {', '.join(map(repr, choices))}.")
        for option, number, least in (
            ("--max-basket-size", self.max_basket_size, 1),
            ("--ranges", self.ranges, 2),
            ("--skip-rows", self.skip_rows, 0),
        ):
            if number is not None and number < least:
                raise InputError(f"{option} is {number}. Use {least} or more.")
        mark = self.delimiter
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise InputError(f"--delimiter is '{mark}'. Use one character, such as ';', or tab or space.")
        if self.item_separator == "":
            raise InputError("--item-separator is empty. Use what stands between two items, such as ';'.")
        try:
            codecs.getincrementaldecoder(self.encoding or "utf-8")
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"--encoding is '{self.encoding}'. Use a name such as utf-8, windows-1252, utf-16 or gbk."
            ) from None

    def _check_layout(self) -> None:
        given = {"--item": self.item, "--items": self.items, "--layout": self.layout}
        chosen = [option for option, value in given.items() if value is not None]
        if len(chosen) > 1:
            raise InputError(f"{' and '.join(chosen)} each say what a basket is. Give only one of them.")
        if self.item is not None and not self.basket:
            raise InputError("--item needs --basket COL, the column that says which basket a line is in.")
        if self.item is not None and self.item in self.basket:
            raise InputError(f"--basket and --item are both '{self.item}'. Name two different columns.")
        for option, value in (("--item-name", self.item_name), ("--quantity", self.quantity)):
            if value is not None and self.item is None:
                raise InputError(f"{option} is for order lines. Give --basket COL and --item COL with it.")
        if self.item_separator is not None and self.items is None:
            raise InputError("--item-separator needs --items COL, the column that lists a basket's items.")
        if self.layout == "lines" and (self.named_columns or self.where):
            raise InputError(
                "--layout lines reads a file that has no columns, so --basket, --ignore, --time and --where "
                "do not apply. Leave them out."
            )

    def _check_window(self) -> None:
        if self.window is not None and self.time is None:
            raise InputError("--since, --until and --last need --time COL, the column with each row's date.")
        if self.window is None and self.time is not None:
            raise InputError(f"--time {self.time} needs a window. Add --since, --until or --last.")
