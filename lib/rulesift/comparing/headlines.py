"""Folding the echoes of a change under it. One real change moves every rule that holds its items."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

# A row of changes/.
Change = dict[str, Any]

# Lift counts as steady within this many standard errors.
_STEADY = 3


@dataclass
class Headline:
    change: Change
    echoes: list[Change] = field(default_factory=list)


def headlines(changes: Iterable[Change], top: int) -> list[Headline]:
    """The first `top` changes that echo no surer one.

    An echo shares two items with a headline, or shares one while its own lift is steady: its items are no
    more tied to each other than before, and it moved only because that item did.
    """
    picked: list[tuple[set[str], Headline]] = []
    for change in changes:
        items = {*change["antecedent"], *change["consequent"]}
        least_shared = 1 if _lift_is_steady(change) else 2
        source = next((headline for held, headline in picked if len(held & items) >= least_shared), None)
        if source is not None:
            source.echoes.append(change)
        elif len(picked) < top:
            picked.append((items, Headline(change)))
    return [headline for _, headline in picked]


def _lift_is_steady(change: Change) -> bool:
    """With one lift, the two logs would share the hits in proportion to what independence expects of each."""
    old, new = (
        change[f"{side}_n_antecedent"] * change[f"{side}_n_consequent"] / change[f"{side}_n"]
        for side in ("old", "new")
    )
    hits, share = change["old_n_both"] + change["new_n_both"], new / (old + new)
    return abs(change["new_n_both"] - hits * share) <= _STEADY * math.sqrt(hits * share * (1 - share))
