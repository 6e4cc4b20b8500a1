"""Ruling rows out before their exact distances are taken, by three lower bounds.

Leaves: a block of rows is cut into compact leaves, and a query passes over those that it cannot reach.

The axis: two points are at least as far apart as their shadows on any line. In many dimensions a box rules
out little, but the classes differ most along the line from the rows' centre to the queries' centre.

Products: in a frame centred on a leaf and scaled to its size, |q - x|² = |q|² + (|x|² - 2 q·x), and the
bracket is one float32 matrix product. Its rounding error is a small share of |q|² + |x|², which is taken off,
so no near row is lost.
"""

from collections.abc import Iterator

import numpy as np

from rulesift.neighbours.kernels import Singles, embed
from rulesift.neighbours.metric import CATEGORY_COST, Floats, Integers, Points

# Large enough for a matrix product to run at full speed.
LEAF_ROWS = 1024
_SAMPLED_ROWS = 64
# Far above the rounding error of a sum of doubles, and above a difference whose square underflows.
_RELATIVE_MARGIN = 1e-9
_ABSOLUTE_MARGIN = 1e-150
# Scores of one product, few enough to stay in the processor's cache.
_TILE_SCORES = 1 << 17
_EMBEDDED_QUERIES = 4096
# Categories of a column beyond this many share slots, which only loosens the bound.
_SLOTS_PER_COLUMN = 32
_UNDERFLOW_MARGIN = 1e-30


def split_into_leaves(
    rows: Points, members: Integers, queries: Floats, weights: Floats, depth: int
) -> Iterator[tuple[Integers, Integers]]:
    """Each leaf's rows, out of `members`, and the queries that fall in its region.

    Of a crowd of identical points only the first `depth` can be neighbours, so the rest are left out.
    """
    pending = [(members, np.arange(len(queries)))]
    while pending:
        members, visitors = pending.pop()
        if len(members) <= LEAF_ROWS:
            yield members, visitors
            continue
        sample = rows.points[members[:: len(members) // _SAMPLED_ROWS]]
        cut = _widest_cut(sample, weights) or _widest_cut(rows.points[members], weights)
        if cut is None:
            yield members[np.lexsort((rows.ids[members], rows.keys[members]))[:depth]], visitors
            continue
        column, pivot = cut
        below, visiting_below = rows.points[members, column] <= pivot, queries[visitors, column] <= pivot
        pending.append((members[below], visitors[visiting_below]))
        pending.append((members[~below], visitors[~visiting_below]))


def _widest_cut(points: Floats, weights: Floats) -> tuple[int, float] | None:
    """A column and a value that leave points on both sides, unless the points are all the same."""
    differing = (points != points[0]).mean(axis=0)
    if not differing.any():
        return None
    spread = differing * CATEGORY_COST / 2
    spread[: len(weights)] = points[:, : len(weights)].var(axis=0) * weights
    column = int(np.where(differing > 0, spread, -1).argmax())
    values = np.sort(points[:, column])
    below_highest = np.searchsorted(values, values[-1]) - 1
    return column, values[min(len(values) // 2, below_highest)]


class Axis:
    """Heights along the axis, rounded up for rows and down for queries."""

    def __init__(self, queries: Floats, typical_rows: Floats, weights: Floats) -> None:
        n_numbers, scales = len(weights), np.sqrt(weights)
        self._origin = typical_rows[:, :n_numbers].mean(axis=0)
        direction = (queries[:, :n_numbers].mean(axis=0) - self._origin) * scales
        self._slopes = scales * direction / max(float(np.linalg.norm(direction)), _ABSOLUTE_MARGIN)
        self._query_heights = self._heights(queries, -_RELATIVE_MARGIN)

    def row_heights(self, points: Floats) -> Floats:
        return self._heights(points, _RELATIVE_MARGIN)

    def least_depths(self, bounds: Floats) -> Floats:
        """For each query, the height below which no row is within its bound on the squared distance."""
        return self._query_heights - np.sqrt(np.abs(bounds)) * (1 + _RELATIVE_MARGIN) - _ABSOLUTE_MARGIN

    def _heights(self, points: Floats, margin: float) -> Floats:
        shifted = points[:, : len(self._origin)] - self._origin
        return shifted @ self._slopes + margin * (np.abs(shifted) @ np.abs(self._slopes))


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

    def __init__(self, screen: Screen, axis: Axis, rows: Points, members: Integers) -> None:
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

    def tiles(self, chosen: Integers, least_depths: Floats) -> Iterator[Tile]:
        """Each query meets at least the rows above its least depth. `least_depths` must not fall."""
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
                n_rows = max(1, self.depths.searchsorted(-least_depths[start + first], "right"))
                last = min(len(batch), first + _TILE_SCORES // n_rows)
                products = scores[: (last - first) * n_rows].reshape(-1, n_rows)
                np.matmul(embedded[first:last], self.embedded[:n_rows].T, out=products)
                yield batch[first:last], products, offsets[first:last], self.unit
                first = last
