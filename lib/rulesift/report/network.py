"""The shortlist as a network: items lead to a rule's number, and the number to what the rule predicts."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulesift.report.boxes import Points, text_width
from rulesift.report.formats import shorten
from rulesift.report.graph_layout import lay_out
from rulesift.sifting.sifted import Pick

WIDTH = 1030
_FONT_SIZE, _LINE_HEIGHT, _DOT = 12, 14, 24
_LINE_WIDTH = 135
# More would no longer be read as a picture.
_MOST_RULES, _MOST_ITEMS = 30, 80


@dataclass(frozen=True)
class ItemBox:
    name: str
    # Each line with the width that it is drawn at.
    lines: list[tuple[str, float]]
    predicted: bool
    centre: Points
    size: Points


@dataclass(frozen=True)
class Link:
    start: Points
    end: Points
    predicts: bool


@dataclass(frozen=True)
class Network:
    boxes: list[ItemBox]
    dots: list[tuple[Pick, Points]]
    links: list[Link]
    height: float
    width: float = WIDTH


def shortlist_network(picks: Sequence[Pick]) -> Network | None:
    """The network of as many of the first picks as fit."""
    picks = picks[:_MOST_RULES]
    while len(_items_of(picks)) > _MOST_ITEMS:
        picks = picks[:-1]
    if not picks:
        return None
    names = _items_of(picks)
    node_of = {name: len(picks) + place for place, name in enumerate(names)}
    edges = [(node_of[name], dot) for dot, pick in enumerate(picks) for name in pick.rule.antecedent]
    edges += [(dot, node_of[name]) for dot, pick in enumerate(picks) for name in pick.rule.consequent]
    labels = [_label(name) for name in names]
    box_sizes = [(max(width for _, width in lines) + 16, _LINE_HEIGHT * len(lines) + 10) for lines in labels]
    sizes = np.array([(_DOT, _DOT)] * len(picks) + box_sizes, float)
    centres, height = lay_out(sizes, np.array(edges), WIDTH)

    predicted = {name for pick in picks for name in pick.rule.consequent}
    boxes = [
        ItemBox(name, lines, name in predicted, centres[node_of[name]], sizes[node_of[name]])
        for name, lines in zip(names, labels, strict=True)
    ]
    links = [Link(centres[a], _on_border(centres[a], centres[b], sizes[b]), a < b) for a, b in edges]
    return Network(boxes, list(zip(picks, centres, strict=False)), links, height)


def _items_of(picks: Sequence[Pick]) -> list[str]:
    """Antecedents first, then consequents."""
    antecedents = [name for pick in picks for name in pick.rule.antecedent]
    return list(dict.fromkeys(antecedents + [name for pick in picks for name in pick.rule.consequent]))


def _label(name: str) -> list[tuple[str, float]]:
    text = shorten(name, 48)
    letters = int(_LINE_WIDTH * len(text) / max(text_width(text, _FONT_SIZE), 1))
    # A cell of a table breaks best between its column and its value.
    column, equals, value = text.partition("=")
    pieces = [column + equals, value] if len(text) > letters else [text]
    longest_word = max(map(len, " ".join(pieces).split()), default=1)
    width = max(letters, min(longest_word, letters * 3 // 2), 1)
    lines = [line for piece in pieces for line in textwrap.wrap(piece, width)] or [text]
    return [(line, text_width(line, _FONT_SIZE)) for line in lines]


def _on_border(start: Points, centre: Points, size: Points) -> Points:
    """Where a line from `start` meets a box, so that an arrowhead is seen."""
    way = start - centre
    return centre + way / (np.abs(way) / (size / 2)).max()
