"""Placing labels so that none covers another. Lengths are pixels."""

import unicodedata

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]


def text_width(text: str, font_size: float) -> float:
    """An estimate for a sans-serif font, as only the browser knows which one it will use."""
    return font_size * sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if unicodedata.combining(letter):
        return 0
    if unicodedata.east_asian_width(letter) in "WF" or letter in "…@":
        return 1
    if letter in " !'(),-./:;I[]fijlrt|":
        return 0.29
    return 0.86 if letter in "%MWmw" else 0.68 if letter.isupper() else 0.55


def overlaps(centres: Points, halves: Points, others: Points, other_halves: Points) -> NDArray[np.bool_]:
    """A matrix: whether box i meets other box j. A box is a centre, with half its width and height."""
    apart = np.abs(centres[:, None] - others[None])
    reach = np.reshape(halves, (-1, 1, 2)) + np.reshape(other_halves, (1, -1, 2))
    return (apart[..., 0] < reach[..., 0]) & (apart[..., 1] < reach[..., 1])


def offsets_around(across: float, down: float, steps: int) -> Points:
    """A lattice of moves, `steps` of the given lengths each way, shortest first."""
    ticks = np.arange(-steps, steps + 1)
    moves = np.stack(np.meshgrid(ticks * across, ticks * down), axis=-1).reshape(-1, 2).astype(float)
    return moves[np.argsort(np.hypot(*moves.T), kind="stable")]
