"""Numbers written as text."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.errors import InputError
from rulesift.reading.values.cleaning import clean_text

Floats = NDArray[np.float64]

# Among numbers, these are missing numbers. Among text they are text.
MISSING = (
    r"^(?:None|(?i:\?|na|n/a|n\.a\.|nan|<na>|null|\\N|--?|\."
    r"|#n/a|#div/0!|#value!|#ref!|#num!|#name\?|#null!))$"
)
YES, NO = r"(?i)^(?:true|t|yes|y|x|✓|✔)$", r"(?i)^(?:false|f|no|n)$"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_POINT = rf"(?:\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity)"
_COMMA = rf"(?:\d+,?\d*|,\d+){_EXPONENT}|(?i:inf|infinity)"
_SPELLINGS = {
    ".": rf"^[+-]?(?:{_POINT}|[1-9]\d{{0,2}}(?:[, ']\d{{3}})+(?:\.\d+)?)$",
    ",": rf"^[+-]?(?:{_COMMA}|[1-9]\d{{0,2}}(?:[. ']\d{{3}})+(?:,\d+)?)$",
}
# A sign, a code, or a short word such as zł, Rs. or руб. A lone letter may be an id's, or mean thousands.
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|\pL{2,3}\.?|[円元원R]"
_AMOUNT = (
    rf"^(?P<sign>[-−(]?)[\s\pZ]*(?P<before>{_CURRENCY})?[\s\pZ]*(?P<digits>[-−]?[\d.,][\d.,' \pZ]*?)"
    rf"[\s\pZ]*(?P<after>{_CURRENCY})?[\s\pZ]*(?P<end>[-)]?)$"
)
_MARKS = (".", ",")


@dataclass(frozen=True)
class Numbers:
    # NaN where a cell is missing or is no number.
    values: Floats
    # The cells that are neither numbers nor missing.
    others: pa.Array


def parse_numbers(cells: pa.Array, decimal: str | None) -> Numbers:
    """With no decimal mark known, either one is read, but 1,234 is not: it could mean two things."""
    if pa.types.is_float32(cells.type):
        # By way of text, so that 0.1 does not become 0.10000000149.
        return parse_numbers(cells.cast(pa.string()), ".")
    if decimal != "," or not pa.types.is_string(cells.type):
        try:
            values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
            return Numbers(values, pa.array([], pa.string()))
        except pa.ArrowInvalid:
            pass
    encoded = cells.dictionary_encode(null_encoding="encode")
    text = _as_digits(encoded.dictionary)
    values = _with_mark(text, decimal or ".")
    if decimal is None:
        with_comma = _with_mark(text, ",")
        ambiguous = matches(text, ",") & ~np.isnan(values) & ~np.isnan(with_comma)
        values = np.where(ambiguous, np.nan, np.where(np.isnan(values), with_comma, values))
    other = np.isnan(values) & np.asarray(text.is_valid()) & ~matches(text, MISSING)
    codes = np.asarray(encoded.indices)
    return Numbers(values[codes], text.take(codes[other[codes]]))


def split_currency(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Amounts such as $2.39, 1.234,50 € or EUR 5 without their currency, and each one's currency or null."""
    if not pa.types.is_string(cells.type) or not matches(cells, r"[^\d.,\-]").any():
        return cells, pa.nulls(len(cells), pa.string())
    coded = cells.dictionary_encode()
    sign, before, digits, after, end = pc.extract_regex(clean_text(coded.dictionary), _AMOUNT).flatten()
    numbers = pc.coalesce(pc.binary_join_element_wise(sign, digits, end, ""), coded.dictionary)
    currencies = clean_text(pc.binary_join_element_wise(before, after, ""))
    return numbers.take(coded.indices), currencies.take(coded.indices)


def require_numbers(cells: pa.Array, decimal: str | None, name: str, way_out: str) -> Floats:
    numbers = parse_numbers(cells, decimal)
    if len(numbers.others):
        raise not_a_number(name, numbers.others[0].as_py(), way_out)
    return numbers.values


def not_a_number(name: str, value: str, way_out: str) -> InputError:
    if any(matches(pa.array([value]), spelling)[0] for spelling in _SPELLINGS.values()):
        return InputError(
            f"Column {name!r} holds {value!r}, and its decimal mark is not clear. "
            "Give --decimal . or --decimal , and write every number that way."
        )
    return InputError(f"Column {name!r} holds {value[:60]!r}, which is not a number. {way_out}")


def decimal_marks(sample: pa.Table, names: Iterable[str]) -> dict[str, str | None]:
    """Each column's decimal mark: the one that its own numbers show, or else the one that the others show."""
    texts = [name for name in sample.column_names if pa.types.is_string(sample[name].type)]
    shown = {name: _mark_shown(_as_digits(split_currency(sample[name].unique())[0])) for name in texts}
    marks = set(shown.values()) - {None}
    common = marks.pop() if len(marks) == 1 else None
    return {name: shown.get(name) or common for name in names}


def matches(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def _as_digits(cells: pa.Array) -> pa.Array:
    """Cleaned, with a plain sign and digits for −1, an accountant's (1) or 1-, and a wide １."""
    text = pc.replace_substring_regex(
        clean_text(cells), r"^(?:−(.+)|\(([\d.,' ]+)\)|([\d.,' ]+)-)$", r"-\1\2\3"
    )
    return pc.if_else(pa.array(matches(text, r"^[-.,－．，０-９]+$")), pc.utf8_normalize(text, "NFKC"), text)


def _mark_shown(text: pa.Array) -> str | None:
    point, comma = (matches(text, _SPELLINGS[mark]) for mark in _MARKS)
    if np.count_nonzero(point | comma) * 2 <= len(text) - text.null_count:
        return None
    only_point, only_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if only_point == only_comma else _MARKS[int(only_comma)]


def _with_mark(text: pa.Array, mark: str) -> Floats:
    numbers = pc.if_else(pa.array(matches(text, _SPELLINGS[mark])), text, None)
    ungrouped = pc.replace_substring_regex(numbers, r"^\+|[, ']" if mark == "." else r"^\+|[. ']", "")
    return pc.replace_substring(ungrouped, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
