"""Folding the echoes of a change under it. One real change moves every rule that holds its items."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

# A row of changes/ or item_changes/.
Change = dict[str, Any]

ITEM_TITLES = {
    "new": "New items",
    "gone": "Items that are gone",
    "more": "Items that sell more",
    "less": "Items that sell less",
}


@dataclass
class Headline:
    change: Change
    echoes: list[Change] = field(default_factory=list)


def headlines(changes: Iterable[Change], top: int) -> list[Headline]:
    """The first `top` changes that share no two items with a surer one.

    An echo whose items are only some of its headline's takes that place, since it says the same more simply.
    """
    picked: list[Headline] = []
    for change in changes:
        items = _items_of(change)
        source = next((each for each in picked if len(_items_of(each.change) & items) >= 2), None)
        if source is None:
            if len(picked) < top:
                picked.append(Headline(change))
        elif items < _items_of(source.change):
            source.echoes.insert(0, source.change)
            source.change = change
        else:
            source.echoes.append(change)
    return picked


def _items_of(change: Change) -> set[str]:
    return {*change["antecedent"], *change["consequent"]}
