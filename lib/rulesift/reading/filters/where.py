"""--where on columns of text: those that the condition uses as numbers are read as numbers."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pyspark.errors import AnalysisException, ParseException

from rulesift.errors import InputError
from rulesift.reading.columns import find_column, listed, loosely, quoted

_TOKEN = re.compile(r"""`(?:[^`]|``)*`|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\d[\w.]*|[^\W\d]\w*""")
_COMPARISON = r"(?:[<>=!]=?|<>|<=>)"
_NUMBER = r"[-+]?\.?\d"
_BEFORE_NUMBER = re.compile(rf"\s*(?:{_COMPARISON}|[-+*/%]|(?:not\s+)?(?:between|in\s*\())\s*{_NUMBER}", re.I)
_AFTER_NUMBER = re.compile(rf"(?<![\w`])[\d.]+\s*(?:{_COMPARISON}|[-+*/%])\s*$")
_BEFORE_TEXT = re.compile(
    r"""\s*(?:(?:==?|!=|<>|<=>|(?:not\s+)?in\s*\()\s*['"]|(?:not\s+)?(?:[ir]?like|regexp)\b|is\s|\|\|)""",
    re.I,
)
_AFTER_TEXT = re.compile(
    r"""(?:['"]\s*(?:==?|!=|<>|<=>)|\b(?!(?:abs|round|floor|ceil|sqrt|ln|log|exp|pow|least|greatest|coalesce|nvl"""
    r"""|cast|int|double|and|or|not|when|then|else)\s*\()\w+\s*\()\s*$""",
    re.I,
)
# A word in these places is a field, a type, a unit, a function or a typed literal, not a column.
_NO_COLUMN_AFTER = re.compile(r"(?:\.|\bas\s|\binterval\s+\S+\s)\s*$", re.I)
_NO_COLUMN_BEFORE = re.compile(r"\s*['(]")
_KEYWORDS = {
    "and",
    "or",
    "not",
    "in",
    "is",
    "like",
    "between",
    "null",
    "true",
    "false",
    "when",
    "then",
    "end",
}


@dataclass(frozen=True)
class Condition:
    as_typed: str
    # With exact column names, and a name of its own for each column that is read as numbers.
    sql: str
    columns: list[str]
    # Those names, by column.
    numbers: dict[str, str]


def parse_condition(
    text: str, columns: list[str], is_text: Callable[[str], bool], holds_numbers: Callable[[str], bool]
) -> Condition:
    """A text column is a number where it meets one, and where it holds numbers unless it is used as text."""
    by_name = {loosely(name): name for name in columns} | {name: name for name in columns}
    used: dict[str, None] = {}
    numbers: dict[str, str] = {}

    def rewrite(token: re.Match[str]) -> str:
        before, after = text[: token.start()], text[token.end() :]
        word = _column_word(token[0], before, after)
        name = None if word is None else by_name.get(word, by_name.get(loosely(word)))
        if name is None:
            return token[0]
        used[name] = None
        meets_number = _BEFORE_NUMBER.match(after) or _AFTER_NUMBER.search(before)
        used_as_text = _BEFORE_TEXT.match(after) or _AFTER_TEXT.search(before)
        if is_text(name) and (meets_number or (not used_as_text and holds_numbers(name))):
            return numbers.setdefault(name, f"_number{len(numbers)}")
        return quoted(name)

    return Condition(text, _TOKEN.sub(rewrite, text), list(used), numbers)


@contextmanager
def condition_errors(text: str, columns: list[str]) -> Iterator[None]:
    """Say what Spark finds wrong with the condition, without its query plan."""
    try:
        yield
    except (AnalysisException, ParseException) as error:
        message = str(error).strip().splitlines()[0].split(" SQLSTATE")[0]
        if unknown := re.search(r"UNRESOLVED_COLUMN.*?name `(.+?)` cannot", message):
            find_column(columns, unknown[1], "A name in --where")
        raise InputError(
            f"--where is {text!r}, which Spark SQL refuses: {message} Put text in 'single quotes', "
            f"and a column name with spaces in `backticks`. Columns: {listed(columns)}."
        ) from None


def _column_word(token: str, before: str, after: str) -> str | None:
    if token[0] == "`":
        return None if before.endswith(".") else token[1:-1].replace("``", "`")
    if token[0] == '"':
        # Standard SQL quotes a name like this. Spark would compare the name itself.
        return (
            token[1:-1]
            if re.match(rf"\s*(?:{_COMPARISON}|(?:is|in|not|like|between)\b)", after, re.I)
            else None
        )
    is_word = token[0] != "'" and not token[0].isdigit() and token.lower() not in _KEYWORDS
    return (
        token if is_word and not (_NO_COLUMN_AFTER.search(before) or _NO_COLUMN_BEFORE.match(after)) else None
    )
