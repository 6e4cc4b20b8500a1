"""Laying out a small graph of boxes on a page of fixed width, with no box on another."""

import numpy as np
from numpy.typing import NDArray

from rulesift.report.boxes import Points, offsets_around, overlaps

Edges = NDArray[np.int64]

# An edge's length across and down. Labels are wide, so the page is stretched to suit them.
_EDGE = np.array([112.0, 54.0])
_CLEARANCE = np.array([9.0, 8.0])
_GAP = np.array([30.0, 26.0])
_MOVES = offsets_around(16, 12, steps=7)
# How far a box is worth moving, to take one edge out from under one box.
_CROSSING_COST = 150
_ALONG_AN_EDGE = np.linspace(0.1, 0.9, 7)[:, None, None]


def lay_out(sizes: Points, edges: Edges, width: float) -> tuple[Points, float]:
    """The centre of each box, and the height of the page. Each connected part gets a patch of its own."""
    hops = _hops(len(sizes), edges)
    firsts, part_of = np.unique(np.isfinite(hops).argmax(axis=1), return_inverse=True)
    centres = np.zeros_like(sizes)
    parts = [np.flatnonzero(part_of == part) for part in range(len(firsts))]
    extents = []
    for nodes in parts:
        own_edges = np.searchsorted(nodes, edges[np.isin(edges[:, 0], nodes)])
        halves = sizes[nodes] / 2
        targets = _by_stress(hops[np.ix_(nodes, nodes)]) * _EDGE
        placed = _settled(_within(targets, halves, width), halves, own_edges, width)
        centres[nodes] = placed - (placed - halves).min(axis=0)
        extents.append((centres[nodes] + halves).max(axis=0))
    corners, height = _on_shelves(np.array(extents), width)
    return centres + corners[part_of], height


def _hops(n_nodes: int, edges: Edges) -> Points:
    """The fewest edges between each two nodes. At this size, it is done before scipy.sparse has loaded."""
    hops = np.where(np.eye(n_nodes), 0, np.inf)
    hops[edges, edges[:, ::-1]] = 1
    for node in range(n_nodes):
        hops = np.minimum(hops, hops[:, [node]] + hops[node])
    return hops


def _by_stress(hops: Points) -> Points:
    """Points whose distances follow the graph's, by stress majorisation, longest way across."""
    squares = hops**2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    values, vectors = np.linalg.eigh(-centred / 2)
    points = vectors[:, :-3:-1] * np.sqrt(np.abs(values[:-3:-1]))
    # Two leaves of one node start at one point, and would never part.
    points += np.random.default_rng(0).normal(0, 0.05, points.shape)
    weights = np.divide(1, squares, out=np.zeros_like(hops), where=hops > 0)
    solver = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, rcond=1e-10)
    for _ in range(120):
        distances = np.linalg.norm(points[:, None] - points, axis=-1)
        pulls = weights * hops / np.maximum(distances, 1e-9)
        points = solver @ (np.diag(pulls.sum(axis=1)) - pulls) @ points
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    if np.ptp(points[:, 1]) < 0.3:
        # A chain, which would take many more rounds to straighten.
        points[:, 1] = 0
    # The last node is a rule's consequent, which reads best on the right.
    return points if points[-1, 0] > 0 else -points


def _within(targets: Points, halves: Points, width: float) -> Points:
    """Targets centred on the page, and squeezed if they are wider than it."""
    squeeze = min(1.0, (width - 2 * halves[:, 0].max()) / max(np.ptp(targets[:, 0]), 1))
    middle = (targets.min(axis=0) + targets.max(axis=0)) / 2
    return (targets - middle) * [squeeze, 1] + [width / 2, 0]


def _settled(targets: Points, halves: Points, edges: Edges, width: float) -> Points:
    """Move each box in turn to the best free place near its target."""
    centres = targets.copy()
    placed = np.zeros(len(targets), bool)
    for node in [*np.argsort(-halves[:, 0], kind="stable")] * 2:
        placed[node] = False
        below_all = [targets[node, 0], (centres + halves)[:, 1].max() + halves[node, 1] + _GAP[1]]
        places = np.vstack([targets[node] + _MOVES, below_all])
        places[:, 0] = places[:, 0].clip(halves[node, 0], width - halves[node, 0])
        places = places[
            ~overlaps(places, halves[node] + _CLEARANCE, centres[placed], halves[placed]).any(axis=1)
        ]
        moves = np.linalg.norm(places - targets[node], axis=1)
        costs = moves + _CROSSING_COST * _crossings(node, places, centres, halves, edges)
        centres[node], placed[node] = places[costs.argmin()], True
    return centres


def _crossings(node: int, places: Points, centres: Points, halves: Points, edges: Edges) -> NDArray:
    """For each place of a box: the other edges that it covers, and the boxes that cover its own."""
    own = (edges == node).any(axis=1)
    crossings = _covered(centres[edges[~own, 0]], centres[edges[~own, 1]], places, halves[node]).sum(axis=0)
    near = np.flatnonzero(overlaps(centres[[node]], 3 * _EDGE, centres, halves)[0])
    for neighbour in edges[own].sum(axis=1) - node:
        others = near[(near != node) & (near != neighbour)]
        crossings += _covered(places, centres[neighbour], centres[others], halves[others]).sum(axis=1)
    return crossings


def _covered(starts: Points, ends: Points, centres: Points, halves: Points) -> NDArray[np.bool_]:
    """A matrix: whether line i passes under box j."""
    points = starts + _ALONG_AN_EDGE * (ends - starts)
    under = overlaps(points.reshape(-1, 2), np.full(2, 4.0), centres, halves)
    return np.asarray(under.reshape(*points.shape[:2], len(centres)).any(axis=0))


def _on_shelves(extents: Points, width: float) -> tuple[Points, float]:
    """The top left corner of each part, in rows from the tallest down, and the height of them all."""
    shelves: list[list[int]] = []
    for part in np.argsort(-extents[:, 1], kind="stable"):
        roomy = (
            shelf for shelf in shelves if (extents[shelf, 0] + _GAP[0]).sum() + extents[part, 0] <= width
        )
        if (shelf := next(roomy, None)) is None:
            shelves.append([part])
        else:
            shelf.append(part)
    corners = np.zeros_like(extents)
    top = 0.0
    for shelf in shelves:
        widths, heights = extents[shelf].T
        space = (width - widths.sum()) / len(shelf)
        corners[shelf, 0] = np.cumsum(widths + space) - widths - space / 2
        corners[shelf, 1] = top + (heights.max() - heights) / 2
        top += heights.max() + _GAP[1]
    return corners, top - _GAP[1]
