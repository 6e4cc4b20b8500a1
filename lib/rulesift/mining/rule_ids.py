"""A rule's id: `r` and 16 hex digits, from its sorted items alone. The letter keeps it text in a spreadsheet.

The digits are Spark's `xxhash64` of the antecedent's size, its items and the consequent's items. Spark seeds
the XXH64 of each value with that of the one before.
"""

import numpy as np
import pyarrow as pa
from numba.extending import register_jitable
from numpy.typing import NDArray

from rulesift.engine.compiled import kernel
from rulesift.log.block_kernels import Int64s

Bytes = NDArray[np.uint8]
Word = np.uint64

_SPARKS_SEED = Word(42)
_ID_LENGTH = 17
_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_LETTER = ord("r")
_PRIME_1, _PRIME_2, _PRIME_3 = Word(0x9E3779B185EBCA87), Word(0xC2B2AE3D27D4EB4F), Word(0x165667B19E3779F9)
_PRIME_4, _PRIME_5 = Word(0x85EBCA77C2B2AE63), Word(0x27D4EB2F165667C5)


def rule_ids(antecedents: pa.ListArray, consequents: pa.ListArray) -> pa.Array:
    sides = [_laid_out(side) for side in (antecedents, consequents)]
    text = _spell_ids(*sides)
    ends = np.arange(0, len(text) + 1, _ID_LENGTH, dtype=np.int32)
    return pa.Array.from_buffers(
        pa.string(), len(antecedents), [None, pa.py_buffer(ends), pa.py_buffer(text)]
    )


def _laid_out(lists: pa.ListArray) -> tuple[Int64s, Int64s, Bytes]:
    """Where each list starts among the items, where each item starts in the text, and the text."""
    items = lists.flatten().cast(pa.large_string())
    _, starts, text = items.buffers()
    return (
        np.append(0, np.cumsum(lists.value_lengths(), dtype=np.int64)),
        np.frombuffer(starts, np.int64)[items.offset :].copy(),
        np.frombuffer(text or b"", np.uint8).copy(),
    )


@kernel
def _spell_ids(left: tuple[Int64s, Int64s, Bytes], right: tuple[Int64s, Int64s, Bytes]) -> Bytes:
    n_rules = len(left[0]) - 1
    ids, size = np.empty(n_rules * _ID_LENGTH, np.uint8), np.empty(4, np.uint8)
    for rule in range(n_rules):
        for at in range(4):
            size[at] = left[0][rule + 1] - left[0][rule] >> 8 * at & 255
        hashed = _xxh64(size, 0, 4, _SPARKS_SEED)
        for firsts, starts, text in (left, right):
            for item in range(firsts[rule], firsts[rule + 1]):
                hashed = _xxh64(text, starts[item], starts[item + 1], hashed)
        ids[rule * _ID_LENGTH] = _LETTER
        for digit in range(1, _ID_LENGTH):
            ids[rule * _ID_LENGTH + digit] = _DIGITS[hashed >> Word(64 - 4 * digit) & Word(15)]
    return ids


@register_jitable
def _xxh64(text: Bytes, at: int, end: int, seed: Word) -> Word:
    """Of text[at:end], as Yann Collet's specification has it."""
    length, state = Word(end - at), seed + _PRIME_5
    if end - at >= 32:
        one, two, three, four = seed + _PRIME_1 + _PRIME_2, seed + _PRIME_2, seed, seed - _PRIME_1
        while end - at >= 32:
            one, two = _mixed(one, _read(text, at, 8)), _mixed(two, _read(text, at + 8, 8))
            three, four = _mixed(three, _read(text, at + 16, 8)), _mixed(four, _read(text, at + 24, 8))
            at += 32
        state = _rotated(one, 1) + _rotated(two, 7) + _rotated(three, 12) + _rotated(four, 18)
        for lane in (one, two, three, four):
            state = (state ^ _mixed(Word(0), lane)) * _PRIME_1 + _PRIME_4
    state += length
    while end - at >= 8:
        state = _rotated(state ^ _mixed(Word(0), _read(text, at, 8)), 27) * _PRIME_1 + _PRIME_4
        at += 8
    if end - at >= 4:
        state = _rotated(state ^ _read(text, at, 4) * _PRIME_1, 23) * _PRIME_2 + _PRIME_3
        at += 4
    for last in range(at, end):
        state = _rotated(state ^ Word(text[last]) * _PRIME_5, 11) * _PRIME_1
    state = (state ^ state >> Word(33)) * _PRIME_2
    state = (state ^ state >> Word(29)) * _PRIME_3
    return state ^ state >> Word(32)


@register_jitable
def _read(text: Bytes, at: int, n_bytes: int) -> Word:
    word = Word(0)
    for place in range(n_bytes):
        word |= Word(text[at + place]) << Word(8 * place)
    return word


@register_jitable
def _mixed(state: Word, word: Word) -> Word:
    return _rotated(state + word * _PRIME_2, 31) * _PRIME_1


@register_jitable
def _rotated(word: Word, bits: int) -> Word:
    return word << Word(bits) | word >> Word(64 - bits)
