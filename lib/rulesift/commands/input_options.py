"""The options that say how an input is read. Each fills the InputSettings field of its name."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from rulesift.reading.settings import FORMATS, LAYOUTS, InputSettings

Command = TypeVar("Command", bound=Callable[..., Any])

_BASKET_OPTIONS = (
    click.option(
        "--basket", metavar="COL", multiple=True, help="The basket's key. Repeat for a compound key."
    ),
    click.option("--item", metavar="COL", help="The item, in a log with one row per order line."),
    click.option("--items", metavar="COL", help="An array column that holds each basket's items."),
    click.option(
        "--layout",
        type=click.Choice(LAYOUTS),
        help="lines: a basket per line. table: each cell is an item column=value. onehot: item columns.",
    ),
    click.option("--item-name", metavar="COL", help="Show this column's product names in place of codes."),
    click.option("--item-separator", metavar="TEXT", help="What separates the items, when --items is text."),
    click.option("--quantity", metavar="COL", help="Leave out order lines with zero or less here: returns."),
    click.option("--ignore-case", is_flag=True, help="Put items in lower case, which merges Tea and TEA."),
    click.option(
        "--ranges",
        metavar="N",
        default=InputSettings.ranges,
        help="Quantile ranges for each numeric column of --layout table.",
    ),
    click.option(
        "--max-basket-size",
        metavar="N",
        default=InputSettings.max_basket_size,
        help="Stop at a basket with more items than this.",
    ),
)

_ROW_OPTIONS = (
    click.option("--where", metavar="SQL", help='Keep the rows that meet a condition: "Quantity > 0".'),
    click.option("--ignore", metavar="COL", multiple=True, help="A column to leave out. Repeatable."),
    click.option(
        "--as-text", metavar="COL", multiple=True, help="A column of codes, not numbers. Repeatable."
    ),
    click.option("--time", metavar="COL", help="The date or time column that the window applies to."),
    click.option("--since", metavar="DATE", help="The window's first day."),
    click.option("--until", metavar="DATE", help="The window's last day."),
    click.option("--last", metavar="SPAN", help="A window that ends with --as-of: 12h, 28d, 4w, 3mo or 1y."),
    click.option("--as-of", metavar="DATE", help="The last day of --last.  [default: today]"),
    click.option("--time-format", metavar="FORMAT", help="day-first, month-first, or a pattern: %d/%m/%Y."),
    click.option("--format", type=click.Choice(FORMATS), help="[default: from the file's extension]"),
    click.option("--delimiter", metavar="CHAR", help="A character, tab or space.  [default: detected]"),
    click.option("--encoding", metavar="NAME", help="Such as windows-1252 or gbk.  [default: detected]"),
    click.option("--decimal", type=click.Choice((".", ",")), help="The decimal mark.  [default: detected]"),
    click.option("--skip-rows", metavar="N", type=int, help="Title rows in each file.  [default: detected]"),
    click.option("--sheet", metavar="NAME", multiple=True, help="A workbook's sheet to read. Repeatable."),
)


def table_options(command: Command) -> Command:
    """For a command that reads a table."""
    for option in reversed(_ROW_OPTIONS):
        command = option(command)
    return command


def basket_options(command: Command) -> Command:
    """For a command that reads baskets."""
    command = table_options(command)
    for option in reversed(_BASKET_OPTIONS):
        command = option(command)
    return command
