"""A bound from one direction: two points are at least as far apart as their shadows on any line.

In many dimensions a box rules out little. The line from the rows' centre to the queries' centre is the one
along which classes differ most, so it rules out more the better they are separated.
"""

import numpy as np

from rulesift.sampling.metric import Floats

# Far above the rounding error of a sum of doubles, and above a difference whose square underflows.
_RELATIVE_MARGIN = 1e-9
_ABSOLUTE_MARGIN = 1e-150


class Axis:
    """Heights along that line, rounded up for rows and down for queries."""

    def __init__(self, queries: Floats, typical_rows: Floats, weights: Floats) -> None:
        n_numbers, scales = len(weights), np.sqrt(weights)
        self._origin = typical_rows[:, :n_numbers].mean(axis=0)
        direction = (queries[:, :n_numbers].mean(axis=0) - self._origin) * scales
        self._slopes = scales * direction / max(float(np.linalg.norm(direction)), _ABSOLUTE_MARGIN)
        self._query_heights = self._heights(queries, -_RELATIVE_MARGIN)

    def row_heights(self, points: Floats) -> Floats:
        return self._heights(points, _RELATIVE_MARGIN)

    def floors(self, bounds: Floats) -> Floats:
        """For each query, the height below which no row is within its bound on the squared distance."""
        return self._query_heights - np.sqrt(np.abs(bounds)) * (1 + _RELATIVE_MARGIN) - _ABSOLUTE_MARGIN

    def _heights(self, points: Floats, margin: float) -> Floats:
        shifted = points[:, : len(self._origin)] - self._origin
        return shifted @ self._slopes + margin * (np.abs(shifted) @ np.abs(self._slopes))
