"""Lower bounds on distances from float32 matrix products.

In a frame centred on the leaf and scaled to its size, |q - x|² = |q|² + (|x|² - 2 q·x), and the bracket is
one product. Its rounding error is a small share of |q|² + |x|², which is taken off, so no near row is lost.
"""

from collections.abc import Iterator

import numpy as np

from rulesift.sampling.axis import Axis
from rulesift.sampling.metric import CATEGORY_COST, Floats, Integers
from rulesift.sampling.rows import Rows
from rulesift.sampling.search_kernels import Singles, embed

# Scores of one product, few enough to stay in the processor's cache.
_TILE_SCORES = 1 << 17
_EMBEDDED_QUERIES = 4096
# Categories of a column beyond this many share slots, which only loosens the bound.
_SLOTS_PER_COLUMN = 32
_UNDERFLOW_MARGIN = 1e-30

# The queries; their scores against a leaf's first rows; and offsets and a unit, such that
# score + offset <= unit * squared distance.
Tile = tuple[Integers, Singles, Floats, float]


class Screen:
    """The queries and one block of rows, with each category given a slot in the products."""

    def __init__(self, queries: Floats, points: Floats, weights: Floats) -> None:
        self.queries, self.weights = queries, weights
        self.n_categories = points.shape[1] - len(weights)
        self.row_slots = np.empty((len(points), self.n_categories), np.int64)
        self.query_slots = np.empty((len(queries), self.n_categories), np.int64)
        self.width = len(weights)
        for at, column in enumerate(range(len(weights), points.shape[1])):
            codes, positions = np.unique(points[:, column], return_inverse=True)
            self.row_slots[:, at] = self.width + positions % _SLOTS_PER_COLUMN
            positions = np.searchsorted(codes, queries[:, column]).clip(max=len(codes) - 1)
            known = codes[positions] == queries[:, column]
            self.query_slots[:, at] = np.where(known, self.width + positions % _SLOTS_PER_COLUMN, -1)
            self.width += min(len(codes), _SLOTS_PER_COLUMN)
        # The last place holds |x|².
        self.width += 1
        self.error = (self.width + 8) * float(np.finfo(np.float32).eps)


class Leaf:
    """Rows that lie close together, ready to be multiplied. The highest on the axis comes first."""

    def __init__(self, screen: Screen, axis: Axis, rows: Rows, members: Integers) -> None:
        self.screen = screen
        depths = -axis.row_heights(rows.points[members])
        order = np.argsort(depths)
        members, self.depths = members[order], depths[order]
        self.rows = rows[members]
        self.box = np.stack([self.rows.points.min(axis=0), self.rows.points.max(axis=0)])
        n_numbers = len(screen.weights)
        size = screen.weights @ np.square(self.box[1] - self.box[0])[:n_numbers]
        self.unit = 1 / max(size + CATEGORY_COST * screen.n_categories, 1e-200)
        centre = self.rows.points[:, :n_numbers].mean(axis=0).clip(*self.box[:, :n_numbers])
        self.frame = np.stack([centre, np.sqrt(screen.weights) * np.sqrt(self.unit)])
        embedded = np.zeros((len(members), screen.width), np.float32)
        norms = embed(members, rows.points, screen.row_slots, self.frame, 0.5, embedded)
        embedded *= -2
        embedded[:, -1] = norms * (1 - 2 * screen.error)
        self.embedded = embedded

    def tiles(self, chosen: Integers, floors: Floats) -> Iterator[Tile]:
        """Each query meets at least the rows above its floor. `floors` must not fall."""
        screen, match = self.screen, CATEGORY_COST * self.unit
        scores = np.empty(_TILE_SCORES, np.float32)
        for start in range(0, len(chosen), _EMBEDDED_QUERIES):
            batch = chosen[start : start + _EMBEDDED_QUERIES]
            embedded = np.zeros((len(batch), screen.width), np.float32)
            embedded[:, -1] = 1
            norms = embed(batch, screen.queries, screen.query_slots, self.frame, match, embedded)
            offsets = (norms + match * screen.n_categories) * (1 - screen.error) - _UNDERFLOW_MARGIN
            first = 0
            while first < len(batch):
                n_rows = max(1, self.depths.searchsorted(-floors[start + first], "right"))
                last = min(len(batch), first + _TILE_SCORES // n_rows)
                products = scores[: (last - first) * n_rows].reshape(-1, n_rows)
                np.matmul(embedded[first:last], self.embedded[:n_rows].T, out=products)
                yield batch[first:last], products, offsets[first:last], self.unit
                first = last
