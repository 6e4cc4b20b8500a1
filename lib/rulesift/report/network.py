"""The shortlist as a network: items lead to a rule's number, and the number to what the rule predicts."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rulesift.report.formats import shorten
from rulesift.report.graph_layout import Points, lay_out, text_width
from rulesift.sifting.sifted import Pick

# A wider network is scaled down to the page. An arrangement that needs no smaller scale than this fits.
_PAGE_WIDTH, _LEAST_SCALE = 1030, 0.85
_FONT_SIZE, _LINE_HEIGHT, _DOT = 12, 14, 24
_LINE_WIDTH = 135
# More would no longer be read as a picture, and Graphviz's time rises steeply with the links.
_MOST_RULES, _MOST_ITEMS, _MOST_LINKS = 30, 80, 120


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
    # The start, and then three points for each cubic Bézier piece.
    curve: Points
    predicts: bool


@dataclass(frozen=True)
class Network:
    boxes: list[ItemBox]
    dots: list[tuple[Pick, Points]]
    links: list[Link]
    width: float
    height: float


def shortlist_network(picks: Sequence[Pick]) -> Network | None:
    """The network of as many of the first picks as fit."""
    picks = picks[:_MOST_RULES]
    while len(_items_of(picks)) > _MOST_ITEMS or _count_links(picks) > _MOST_LINKS:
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
    layout = lay_out(sizes, edges, _PAGE_WIDTH / _LEAST_SCALE)
    width = max(layout.width, _PAGE_WIDTH)
    to_middle = np.array([(width - layout.width) / 2, 0])
    centres = layout.centres + to_middle

    predicted = {name for pick in picks for name in pick.rule.consequent}
    boxes = [
        ItemBox(name, lines, name in predicted, centres[node_of[name]], sizes[node_of[name]])
        for name, lines in zip(names, labels, strict=True)
    ]
    links = [
        Link(curve + to_middle, predicts=start < len(picks))
        for (start, _), curve in zip(edges, layout.curves, strict=True)
    ]
    return Network(boxes, list(zip(picks, centres, strict=False)), links, width, layout.height)


def _items_of(picks: Sequence[Pick]) -> list[str]:
    """Antecedents first, then consequents."""
    antecedents = [name for pick in picks for name in pick.rule.antecedent]
    return list(dict.fromkeys(antecedents + [name for pick in picks for name in pick.rule.consequent]))


def _count_links(picks: Sequence[Pick]) -> int:
    return sum(len(pick.rule.antecedent) + len(pick.rule.consequent) for pick in picks)


def _label(name: str) -> list[tuple[str, float]]:
    text = shorten(name)
    letters = int(_LINE_WIDTH * len(text) / max(text_width(text, _FONT_SIZE), 1))
    # A cell of a table breaks best between its column and its value.
    column, equals, value = text.partition("=")
    pieces = [column + equals, value] if len(text) > letters else [text]
    longest_word = max(map(len, " ".join(pieces).split()), default=1)
    width = max(letters, min(longest_word, letters * 3 // 2), 1)
    lines = [line for piece in pieces for line in textwrap.wrap(piece, width)] or [text]
    return [(line, text_width(line, _FONT_SIZE)) for line in lines]
