"""Cleaning the text of an item, a key or a cell."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulesift.log.block_kernels import count_codes

# White space, with the zero-width space and byte-order mark that copied text brings along.
_BLANKS = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
_ASCII_BLANKS = "".join(filter(str.isascii, _BLANKS))
_NO_BREAK_SPACES = str.maketrans("\xa0\u2007\u202f", "   ")
# Stands between the cells that are joined into one text. Nobody types it, and cleaning leaves it alone.
SEPARATOR = "\x01"


def clean_cell(text: str) -> str:
    """Trimmed and NFC-normalised, with plain spaces for no-break ones."""
    return unicodedata.normalize("NFC", text.strip(_BLANKS).translate(_NO_BREAK_SPACES))


def clean_text(values: pa.Array) -> pa.Array:
    """`clean_cell` for a column of text or numbers. What is left empty becomes null, as does NaN."""
    if pa.types.is_floating(values.type):
        values = _whole_without_point(values)
    text = pc.ascii_trim(values.cast(pa.string()), _ASCII_BLANKS)
    foreign = pc.invert(pc.string_is_ascii(text)).fill_null(False)
    if foreign.true_count:
        distinct = text.filter(foreign).dictionary_encode()
        cleaned = pa.array(map(clean_cell, distinct.dictionary.to_pylist()), pa.string())
        text = pc.replace_with_mask(text, foreign, cleaned.take(distinct.indices))
    return pc.if_else(pc.equal(text, ""), None, text)


@dataclass(frozen=True)
class Coded:
    """Value i is names[codes[i]], or nothing where the code is negative."""

    codes: NDArray[np.int32]
    names: pa.Array
    n_tidied: int = 0

    @classmethod
    def of(cls, values: pa.Array) -> "Coded":
        encoded = values.dictionary_encode()
        codes = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
        coded = cls(np.array(codes, np.int32), encoded.dictionary)
        return coded._without_unused() if pa.types.is_dictionary(values.type) else coded

    def _without_unused(self) -> "Coded":
        """A file's dictionary also names the values of other rows."""
        is_used = count_codes(self.codes, len(self.names)) > 0
        if is_used.all():
            return self
        new_code = np.append(np.cumsum(is_used) - 1, -1).astype(np.int32)
        return Coded(new_code[self.codes], self.names.filter(is_used))

    def values(self) -> pa.Array:
        return self.names.take(pa.array(self.codes, mask=self.codes < 0))

    def respelt(self, names: pa.Array) -> "Coded":
        """With a new name for each old one. Equal names merge, and null is nothing."""
        if names.equals(self.names):
            return self
        merged = Coded.of(names)
        return Coded(np.append(merged.codes, np.int32(-1))[self.codes], merged.names, self.n_tidied)

    def cleaned(self) -> "Coded":
        """Cleaning only the distinct values makes its cost negligible."""
        names = clean_text(self.names)
        result = self.respelt(names)
        if result is self or not pa.types.is_string(self.names.type):
            return result
        changed = np.append(np.asarray(pc.not_equal(names, self.names).fill_null(False)), False)
        return Coded(result.codes, result.names, int(np.count_nonzero(changed[self.codes])))


def code_ids(values: pa.Array) -> Coded:
    """For keys and other ids. Whole numbers stay numbers, and 7.0 is 7, as when pandas saved one file."""
    if pa.types.is_integer(values.type):
        return Coded.of(values)
    coded = Coded.of(values).cleaned()
    if not pc.any(pc.ends_with(coded.names, ".0")).as_py():
        return coded
    return coded.respelt(pc.replace_substring_regex(coded.names, r"^(\d+)\.0$", r"\1"))


def code_tuples(parts: list[Coded]) -> tuple[NDArray[np.int32], list[pa.Array]]:
    """A code for each row, -1 where any part of its key is missing, and the parts of each code's key."""
    codes, keys = parts[0].codes, [parts[0].names]
    for part in parts[1:]:
        width = max(len(part.names), 1)
        pairs = Coded.of(pa.array(codes * np.int64(width) + part.codes, mask=(codes < 0) | (part.codes < 0)))
        earlier, own = np.divmod(np.asarray(pairs.names), width)
        codes, keys = pairs.codes, [*(key.take(earlier) for key in keys), part.names.take(own)]
    return codes, keys


def part_of(joined: pa.Array, at: int) -> pa.Array:
    """One of the parts between SEPARATORs, from 0. An empty one is null."""
    part = pc.list_element(pc.split_pattern(joined, SEPARATOR), at)
    return pc.if_else(pc.equal(part, ""), None, part)


def _whole_without_point(numbers: pa.Array) -> pa.Array:
    """pandas stores ids as floats once one is missing, and Arrow would write long ones with an exponent."""
    values = numbers.to_numpy(zero_copy_only=False)
    whole = (np.abs(values) < 2**63) & (values == np.rint(values))
    digits = pa.array(np.where(whole, values, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(pa.array(whole), digits, pa.array(values, from_pandas=True).cast(pa.string()))
