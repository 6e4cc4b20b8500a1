"""Item names and table rows as HTML. A report has thousands, which a template macro makes slowly."""

from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Any

from markupsafe import Markup

from rulesift.report.formats import FILTERS, setting, shorten

NUMERIC_KINDS = ("count", "number", "money", "percent", "p_value")
_MOST_ITEMS = 30


def items_html(names: Sequence[str], side: str = "if") -> Markup:
    """Item names side by side. Long names and long lists are shortened."""
    return Markup(_items(names, side))


def rule_html(antecedent: Sequence[str], consequent: Sequence[str]) -> Markup:
    return Markup(f'{_items(antecedent, "if")} <span class="arrow">→</span> {_items(consequent, "then")}')


def rows_html(rows: Sequence[Sequence[Any]], kinds: Sequence[str]) -> Markup:
    """A row may have further values, which are not shown."""
    cells = ("".join(map(_cell, row, kinds)) for row in rows)
    return Markup("".join(f"<tr>{row}</tr>\n" for row in cells))


def _cell(value: Any, kind: str) -> str:
    if kind in NUMERIC_KINDS:
        return f'<td class="n">{escape(FILTERS[kind](value))}</td>'
    return f"<td>{_WORDS[kind](value)}</td>"


def _items(names: Sequence[str], side: str) -> str:
    chips = [_chip(name, side) for name in names[:_MOST_ITEMS]]
    if len(names) > _MOST_ITEMS:
        chips.append(f'<span class="muted">and {len(names) - _MOST_ITEMS:,} more</span>')
    return ' <span class="arrow">+</span> '.join(chips)


@lru_cache(maxsize=4096)
def _chip(name: str, side: str) -> str:
    return f'<bdi class="{side}">{escape(shorten(name))}</bdi>'


_WORDS: dict[str, Any] = {
    "text": lambda value: escape(setting(value)),
    "html": Markup.escape,
    "items": lambda names: _items(names, "if"),
    "then": lambda names: _items(names, "then"),
    "rule": lambda sides: rule_html(*sides),
}
