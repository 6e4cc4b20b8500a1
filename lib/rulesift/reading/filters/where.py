"""--where on columns of text: those that the condition uses as numbers are read as numbers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import sqlglot
from pyspark.errors import AnalysisException, ParseException
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.tokens import TokenType

from rulesift.errors import InputError
from rulesift.reading.columns import find_column, listed, loosely

# A part of a parsed condition. Its class has had several names.
Node = Any

_COMPARISONS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.In)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.Neg)
_ON_TEXT = (exp.Like, exp.ILike, exp.RegexpLike, exp.DPipe, exp.Is)
# Any other function is taken to want text.
_ON_NUMBERS = (
    *(exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Sqrt, exp.Ln, exp.Log, exp.Exp, exp.Pow),
    *(exp.Least, exp.Greatest, exp.Coalesce, exp.Cast, exp.Case, exp.If, exp.Connector),
)


@dataclass(frozen=True)
class Condition:
    as_typed: str
    # With exact column names, and a name of its own for each column that is read as numbers.
    sql: str
    columns: list[str]
    # Those names, by column.
    numbers: dict[str, str]


def parse_condition(
    text: str,
    columns: list[str],
    is_text: Callable[[str], bool],
    holds_numbers: Callable[[str], bool],
    sql_of: Callable[[str], str],
) -> Condition:
    """A text column is a number where it meets one, and where it holds numbers unless it is used as text."""
    by_name = {loosely(name): name for name in columns} | {name: name for name in columns}
    used: dict[str, None] = {}
    numbers: dict[str, str] = {}
    # The rest of the text stays as it was typed, for Spark to read.
    sql, copied_up_to = "", 0
    for word, operand in sorted(_names_in(text, columns), key=lambda found: found[0].meta["start"]):
        name = by_name.get(word.name, by_name.get(loosely(word.name)))
        if name is None:
            continue
        used[name] = None
        new = sql_of(name)
        if is_text(name) and (
            _meets_number(operand) or (not _is_used_as_text(operand) and holds_numbers(name))
        ):
            new = numbers.setdefault(name, f"_number{len(numbers)}")
        sql += text[copied_up_to : word.meta["start"]] + new
        copied_up_to = word.meta["end"] + 1
    return Condition(text, sql + text[copied_up_to:], list(used), numbers)


@contextmanager
def condition_errors(text: str, columns: list[str]) -> Iterator[None]:
    """Say what Spark finds wrong with the condition, without its query plan."""
    try:
        yield
    except (AnalysisException, ParseException) as error:
        for name in _unknown_names(text, columns):
            find_column(columns, name, "A name in --where")
        raise _refused(text, str(error).strip().partition("\n")[0], columns) from None


def _refused(text: str, cause: str, columns: list[str]) -> InputError:
    return InputError(
        f"--where is {text!r}, which is not Spark SQL that can be run: {cause.rstrip('.;')}. Put text in "
        f"'single quotes', and a column name with spaces in `backticks`. Columns: {listed(columns)}."
    )


def _names_in(text: str, columns: list[str]) -> Iterator[tuple[Node, Node]]:
    """Each word that may name a column, with the operand that it starts."""
    try:
        tree = _parsed(text, columns)
    except SqlglotError as error:
        details = getattr(error, "errors", None)
        raise _refused(text, details[0]["description"] if details else str(error), columns) from None
    for operand in tree.walk():
        if isinstance(operand, exp.Column) and "start" in operand.parts[0].meta:
            yield operand.parts[0], operand
        elif _is_quoted_name(operand, text):
            yield operand, operand


def _parsed(text: str, columns: list[str]) -> Node:
    """As a condition. Spark lets nearly any keyword name a column, such as `set`, `desc` or `order`."""
    spark_sql, known = sqlglot.Dialect.get_or_raise("spark"), set(map(loosely, columns))
    tokens = spark_sql.tokenize(text)
    for token, following in zip_longest(tokens, tokens[1:]):
        is_word = text[token.start : token.end + 1].isidentifier()
        # As in date(x) and date '2024-01-31'.
        opens_more = following is not None and following.token_type in (TokenType.L_PAREN, TokenType.STRING)
        if is_word and loosely(token.text) in known and not opens_more:
            token.token_type = TokenType.VAR
    with suppress(SqlglotError):
        return spark_sql.parser().parse_into(exp.Condition, tokens, text)[0]
    # The word was meant as the keyword, as END is after CASE.
    return spark_sql.parser().parse_into(exp.Condition, spark_sql.tokenize(text), text)[0]


def _is_quoted_name(operand: Node, text: str) -> bool:
    """Standard SQL writes a name in double quotes. Spark would compare the name itself."""
    is_on_the_left = operand.arg_key == "this" and isinstance(operand.parent, exp.Predicate)
    return (
        is_on_the_left
        and operand.is_string
        and "start" in operand.meta
        and text[operand.meta["start"]] == '"'
    )


def _unknown_names(text: str, columns: list[str]) -> list[str]:
    known = set(map(loosely, columns))
    words = [word.name for word, operand in _names_in(text, columns) if isinstance(operand, exp.Column)]
    return [word for word in words if loosely(word) not in known]


def _others_beside(operand: Node) -> list[Node]:
    return (
        [other for other in operand.parent.iter_expressions() if other is not operand]
        if operand.parent
        else []
    )


def _meets_number(operand: Node) -> bool:
    in_number_place = isinstance(operand.parent, (*_COMPARISONS, *_ARITHMETIC))
    return in_number_place and any(other.is_number for other in _others_beside(operand))


def _is_used_as_text(operand: Node) -> bool:
    parent = operand.parent
    if isinstance(parent, _EQUALITIES):
        return any(other.is_string for other in _others_beside(operand))
    return isinstance(parent, _ON_TEXT) or (
        isinstance(parent, exp.Func) and not isinstance(parent, _ON_NUMBERS)
    )
