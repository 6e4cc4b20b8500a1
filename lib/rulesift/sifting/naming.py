"""Putting the items' names in place of their codes, in whatever sifting has found."""

from dataclasses import replace
from typing import Any, TypeVar

from rulesift.baskets.labels import Labels
from rulesift.sifting.sifted import Beneath, Branch, Cluster, Pick, Related, Rule, RuleList, Shortlist, Sifted

Found = TypeVar("Found")


def named(found: Found, labels: Labels | None) -> Found:
    """With every rule in it showing its items' names in place of their codes."""
    if labels is None:
        return found
    name_of = dict(zip(labels.codes.to_pylist(), labels.names.to_pylist(), strict=True))

    def visit(part: Any) -> Any:
        if isinstance(part, Rule):
            sides = (sorted(side, key=name_of.__getitem__) for side in (part.antecedent, part.consequent))
            left, right = map(tuple, sides)
            antecedent, consequent = (tuple(name_of[code] for code in side) for side in (left, right))
            return replace(part, antecedent=antecedent, consequent=consequent, codes=(left, right))
        if isinstance(part, Shortlist):
            part = replace(part, has_codes=True)
        if isinstance(part, Sifted | Shortlist | Pick | Related | Beneath | Branch | Cluster | RuleList):
            return replace(part, **{name: visit(inner) for name, inner in vars(part).items()})
        return list(map(visit, part)) if isinstance(part, list) else part

    return visit(found)
