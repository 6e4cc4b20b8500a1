"""How a column's numbers are written, and so which type holds them without loss."""

from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql.types import DataType, DecimalType, DoubleType, LongType, StringType

from rulesift.reading.values.cleaning import clean_text
from rulesift.reading.values.numbers import matches, parse_numbers

_DOUBLE_DIGITS = 15
_DECIMAL_DIGITS = 38
# A column with more different spellings than this is a measurement, whatever pairs it holds.
_FEW_SPELLINGS = 100
_PLAIN = r"^[-+]?\d*\.?\d*(?:[eE][-+]?\d+)?$"


@dataclass(frozen=True)
class Notation:
    """Each flag says that at least one number is written so."""

    with_plus: bool = False
    negative: bool = False
    with_point: bool = False
    # 2E2, which is more often a code than a number.
    bare_exponent: bool = False
    # 1.5e-07 or inf, as programs print doubles.
    scientific: bool = False
    # 2.50
    padded: bool = False
    beyond_double: bool = False
    # The most digits before and after the point.
    whole_digits: int = 0
    scale: int = 0
    # The different spellings, or just over _FEW_SPELLINGS of them.
    spellings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, cells: pa.Array, values: NDArray, decimal: str | None) -> "Notation":
        """Of cells that all hold numbers."""
        text = plain_digits(cells, values, decimal)
        has_letters = _holds(text, "e") | _holds(text, "E") | np.isinf(values)
        is_bare = matches(text.filter(has_letters), r"^[-+]?\d+[eE]\d+$")
        digits = pc.ascii_ltrim(text.filter(~has_letters), "+-")
        lengths, points = np.asarray(pc.binary_length(digits)), np.asarray(pc.find_substring(digits, "."))
        scales = np.where(points < 0, 0, lengths - points - 1)
        is_long = lengths > _DOUBLE_DIGITS
        return cls(
            with_plus=pc.starts_with(text, "+").true_count > 0,
            negative=bool((values < 0).any()),
            with_point=bool((points >= 0).any()),
            bare_exponent=bool(is_bare.any()),
            scientific=not is_bare.all(),
            padded=bool((np.asarray(pc.ends_with(digits, "0")) & (scales > 1)).any()),
            beyond_double=not _survive_as_doubles(digits.filter(is_long), values[~has_letters][is_long]),
            whole_digits=int(np.where(points < 0, lengths, points).max(initial=0)),
            scale=int(scales.max(initial=0)),
            spellings=digits.unique()[: _FEW_SPELLINGS + 1].to_pylist(),
        )

    def merged(self, other: "Notation") -> "Notation":
        greater = {name: max(value, getattr(other, name)) for name, value in vars(self).items()}
        spellings = sorted({*self.spellings, *other.spellings})[: _FEW_SPELLINGS + 1]
        return replace(Notation(**greater), spellings=spellings)

    def data_type(self) -> DataType:
        """Text, if no number can stand for what was written."""
        is_whole = not (self.with_point or self.scientific)
        looks_like_phone_numbers = self.with_plus and not self.negative
        if (is_whole and (self.bare_exponent or looks_like_phone_numbers)) or self._has_versions():
            return StringType()
        if self.scientific or self.bare_exponent:
            return DoubleType()
        if is_whole and self.whole_digits <= _DOUBLE_DIGITS:
            return LongType()
        precision = self.whole_digits + self.scale
        if (is_whole or self.padded or self.beyond_double) and precision <= _DECIMAL_DIGITS:
            return DecimalType(precision, self.scale)
        return StringType() if is_whole or self.beyond_double else DoubleType()

    def _has_versions(self) -> bool:
        """Whether it tells 1.1 from 1.10, which numbers would merge."""
        if len(self.spellings) > _FEW_SPELLINGS:
            return False
        values = [Decimal(text) for text in self.spellings]
        fractions = [value for value in values if value != value.to_integral_value()]
        return len(set(fractions)) < len({value.as_tuple() for value in fractions})


def plain_digits(cells: pa.Array, values: NDArray, decimal: str | None) -> pa.Array:
    """Numbers with every digit that they were written with, a point as their mark, and no grouping."""
    if decimal != "," and matches(cells, _PLAIN).all():
        return cells
    if decimal is None:
        has_comma_mark = np.isnan(parse_numbers(cells, ".").values)
    else:
        has_comma_mark = np.full(len(cells), decimal == ",")
    text = pc.utf8_normalize(clean_text(cells), "NFKC")
    swapped = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    text = pc.replace_substring_regex(pc.if_else(pa.array(has_comma_mark), swapped, text), "[, ']", "")
    signs = pa.array(np.where(values < 0, "-", ""), pa.string())
    return pc.binary_join_element_wise(signs, pc.utf8_trim(text, "-−()"), "")


def _holds(text: pa.Array, letter: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring(text, letter))


def _survive_as_doubles(digits: pa.Array, values: NDArray) -> bool:
    """Whether each value prints with the digits that it was read from."""
    printed = pa.array(np.abs(values)).cast(pa.string())
    differs = pc.not_equal(digits, printed)
    pairs = zip(digits.filter(differs).to_pylist(), printed.filter(differs).to_pylist(), strict=True)
    return all(Decimal(written) == Decimal(shown) for written, shown in pairs)
