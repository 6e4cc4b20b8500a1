"""Placing labels, and the boxes of a small graph, so that none covers another. Lengths are pixels."""

import unicodedata
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pygraphviz import AGraph

Points = NDArray[np.float64]
_PIXELS_PER_INCH = 72
# Edges run from left to right, or from top to bottom.
_DIRECTIONS = ("LR", "TB")
# How many connected parts may stand side by side.
_PARTS_ACROSS = (1, 2, 3, 4)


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


class GraphLayout(NamedTuple):
    centres: Points
    # For each edge, from border to border: the start, and then three points for each cubic Bézier piece.
    curves: list[Points]
    width: float
    height: float


def lay_out(sizes: Points, edges: Sequence[tuple[int, int]], width: float) -> GraphLayout:
    """No box lies on another. It is the lowest arrangement that fits the width, or else the narrowest."""
    tried = [_arranged(sizes, edges, *arrangement) for arrangement in product(_DIRECTIONS, _PARTS_ACROSS)]
    if fitting := [layout for layout in tried if layout.width <= width]:
        return min(fitting, key=lambda layout: layout.height)
    return min(tried, key=lambda layout: layout.width)


def _arranged(sizes: Points, edges: Sequence[tuple[int, int]], direction: str, n_across: int) -> GraphLayout:
    """Graphviz is given the boxes' sizes and no text, so no font can change the result."""
    graph = AGraph(directed=True, strict=False, rankdir=direction, nodesep=0.15, ranksep=0.3)
    # The connected parts go into a grid, in the order of their first boxes. LR turns that grid on its side.
    graph.graph_attr.update(pack=28, packmode=f"array_{'ci' if direction == 'LR' else 'i'}{n_across}")
    graph.node_attr.update(shape="box", fixedsize="true", label="")
    graph.edge_attr.update(dir="none")
    for box, (width, height) in enumerate(sizes / _PIXELS_PER_INCH):
        graph.add_node(box, width=width, height=height)
    for key, edge in enumerate(edges):
        graph.add_edge(*edge, key=key)
    graph.layout("dot")

    [(left, bottom), (right, top)] = _points(graph.graph_attr["bb"])

    def on_page(positions: str) -> Points:
        # Graphviz counts upwards, but its turned grid starts at the bottom.
        if direction == "LR":
            return _points(positions) - [left, bottom]
        return (_points(positions) - [left, top]) * [1, -1]

    centres = np.vstack([on_page(graph.get_node(box).attr["pos"]) for box in range(len(sizes))])
    curves = [on_page(graph.get_edge(*edge, key=key).attr["pos"]) for key, edge in enumerate(edges)]
    return GraphLayout(centres, curves, right - left, top - bottom)


def _points(text: str) -> Points:
    return np.array(text.replace(",", " ").split(), float).reshape(-1, 2)
