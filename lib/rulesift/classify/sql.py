"""A model as one SELECT, in any dialect that sqlglot writes.

Only a few of the strongest matching rules vote. So each match adds its strength, as text of a fixed width, to
a column of votes, whose first few are then read back. That takes no window function, array or join.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from rulesift.classify.bins import BinnedFeature
from rulesift.classify.model import RuleClassifier, range_of_levels
from rulesift.classify.outputs import probability_columns
from rulesift.classify.rules import MISSING, UNSEEN, ClassRule, Condition
from rulesift.errors import InputError

# sqlglot's releases differ in the base class of their nodes.
Node = Any
_LABEL_WIDTH, _STRENGTH_WIDTH = 4, 22
_WIDTH = _LABEL_WIDTH + _STRENGTH_WIDTH


def model_sql(model: RuleClassifier, table: str, dialect: str) -> str:
    """The table's columns, some working columns, `prediction` and the probabilities."""
    try:
        source: Node = exp.to_table(table, dialect=sqlglot.Dialect.get_or_raise(dialect.lower()))
    except (SqlglotError, ValueError) as error:
        raise InputError(
            f"--table {table!r} with --dialect {dialect!r} cannot be used: {str(error).splitlines()[0]}"
        ) from None
    vote, shares = model.vote, probability_columns(model)
    names = [name.removeprefix("probability_") for name in shares]
    if vote.head_starts is None:
        votes = {"votes": _votes(model, vote.rules)}
        scores = [_mean_strength(label, vote.top_rules) for label in range(len(names))]
    else:
        votes = {
            f"votes_{name}": _votes(model, [rule for rule in vote.rules if rule.label == label])
            for label, name in enumerate(names)
        }
        scores = [
            _joined(exp.Add, [_number(start), *(_strength(name, at) for at in range(vote.top_rules))])
            for name, start in zip(votes, vote.head_starts, strict=True)
        ]
    scored = {f"score_{name}": score for name, score in zip(names, scores, strict=True)}
    prediction, probabilities = _decision(model, [exp.column(name, quoted=True) for name in scored])
    for layer, columns in enumerate(
        [votes, scored, {"prediction": prediction, **dict(zip(shares, probabilities, strict=True))}]
    ):
        query = exp.select("*", *(each.as_(name, quoted=True) for name, each in columns.items())).from_(
            source
        )
        source = query.subquery(f"step_{layer + 1}")
    return query.sql(dialect.lower(), pretty=True)


def _decision(model: RuleClassifier, scores: Sequence[Node]) -> tuple[Node, list[Node]]:
    """Of equal classes the first wins."""
    vote, labels = model.vote, [_label(model, name) for name in model.classes]
    if vote.head_starts is None:
        leads, odds = scores, list(scores)
        is_unmatched = _joined(exp.Add, scores).eq(0)
        odds[vote.default] = exp.case().when(is_unmatched, _number(1)).else_(scores[vote.default])
        prediction = exp.case().when(is_unmatched, labels[vote.default])
    else:
        weights = vote.class_weights or [1] * len(scores)
        leads = [score + _number(math.log(weight)) for score, weight in zip(scores, weights, strict=True)]
        odds, prediction = [exp.Exp(this=score.copy()) for score in scores], exp.case()
    for at, (label, lead) in enumerate(zip(labels[:-1], leads, strict=False)):
        margin = _number(5e-13 if vote.head_starts is None else 5e-10)
        prediction = prediction.when(
            _joined(exp.And, [lead + margin >= later for later in leads[at + 1 :]]), label
        )
    return prediction.else_(labels[-1]), [
        exp.Div(this=each.copy(), expression=_joined(exp.Add, odds), typed=True) for each in odds
    ]


def _votes(model: RuleClassifier, rules: Sequence[ClassRule]) -> Node:
    """Each matching rule's class and strength, the strongest first, and then blanks of no class."""

    def token(label: int, strength: float) -> str:
        return f"{label:0{_LABEL_WIDTH}}{strength:0{_STRENGTH_WIDTH}.16f}"

    cases = [
        exp.case()
        .when(
            _joined(exp.And, [_condition(model.features[each.column], each) for each in rule.conditions]),
            _text(token(rule.label, rule.strength)),
        )
        .else_(_text(""))
        for rule in sorted(rules, key=lambda rule: -rule.strength)
    ]
    return _joined(exp.DPipe, [*cases, _text(token(len(model.classes), 0) * model.vote.top_rules)])


def _strength(votes: str, at: int) -> Node:
    return exp.cast(_part(votes, at * _WIDTH + _LABEL_WIDTH, _STRENGTH_WIDTH), "double")


def _mean_strength(label: int, top_rules: int) -> Node:
    def total(amount: Callable[[int], Node]) -> Node:
        own = (
            _part("votes", at * _WIDTH, _LABEL_WIDTH).eq(_text(f"{label:0{_LABEL_WIDTH}}"))
            for at in range(top_rules)
        )
        return _joined(
            exp.Add, [exp.case().when(is_own, amount(at)).else_(_number(0)) for at, is_own in enumerate(own)]
        )

    n_votes = exp.Nullif(this=total(lambda _: _number(1)), expression=_number(0))
    mean = exp.Div(this=total(lambda at: _strength("votes", at)), expression=n_votes, typed=True)
    return exp.Coalesce(this=mean, expressions=[_number(0)])


def _condition(feature: BinnedFeature, condition: Condition) -> Node:
    column, levels = exp.column(feature.name, quoted=True), condition.levels
    text = exp.Trim(this=exp.cast(column, "text"))
    # Some engines sort NaN above every number.
    blanks = ["nan"] if feature.is_number else ["", *feature.missing_text]
    is_missing = exp.Coalesce(this=exp.Lower(this=text.copy()), expressions=[_text(blanks[0])]).isin(
        *map(_text, blanks)
    )
    tests: list[Node] = []
    if levels and feature.is_number:
        (above, up_to), value = range_of_levels(feature, levels), exp.cast(column, "double")
        bounds = [
            *([] if above is None else [value > _number(above)]),
            *([] if up_to is None else [value <= _number(up_to)]),
        ]
        tests.append(_joined(exp.And, [exp.not_(is_missing), *bounds]))
    elif UNSEEN in condition.codes:
        outside = sorted(set(range(1, feature.n_levels + 1)) - set(levels))
        refused = [is_missing, *([_is_among(feature, outside, text)] if outside else [])]
        tests.append(_joined(exp.And, list(map(exp.not_, refused))))
    elif levels:
        tests.append(_is_among(feature, levels, text))
    return _joined(exp.Or, [*tests, *([is_missing] if MISSING in condition.codes else [])])


def _is_among(feature: BinnedFeature, levels: Sequence[int], text: Node) -> Node:
    exact, loose = feature.spellings(levels)
    folded = exp.Anonymous(this="REPLACE", expressions=[exp.Lower(this=text.copy()), _text(" "), _text("")])
    return _joined(
        exp.Or, [text.isin(*map(_text, exact)), *([folded.isin(*map(_text, loose))] if loose else [])]
    )


def _joined(operator: type[exp.Binary], nodes: Sequence[Node]) -> Node:
    """In runs, since engines limit how deeply an expression may nest."""
    if len(nodes) > 32:
        return _joined(operator, [_joined(operator, nodes[at : at + 32]) for at in range(0, len(nodes), 32)])
    whole = reduce(lambda one, other: operator(this=one, expression=other), (each.copy() for each in nodes))
    return exp.Paren(this=whole) if len(nodes) > 1 else whole


def _part(name: str, start: int, length: int) -> Node:
    return exp.Substring(
        this=exp.column(name, quoted=True),
        start=exp.Literal.number(start + 1),
        length=exp.Literal.number(length),
    )


def _text(text: str) -> Node:
    """Spark would put a setting's value in place of ${name}, even inside quotes."""
    return _joined(exp.DPipe, list(map(exp.Literal.string, re.split(r"(?<=\$)(?=\{)", text))))


def _number(value: float) -> Node:
    """With an exponent, which makes it a double and not a decimal."""
    digits = repr(float(value))
    return exp.Literal.number(digits if "e" in digits else f"{digits}e0")


def _label(model: RuleClassifier, name: str) -> Node:
    if model.label_type == "boolean":
        return exp.convert(name == "true")
    is_number = re.fullmatch(r"\w*int|float|double|decimal.*", model.label_type) and math.isfinite(
        float(name)
    )
    return exp.Literal.number(name) if is_number else _text(name)
