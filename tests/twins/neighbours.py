"""Neighbours and neighbourhoods by sorting all pairs."""

import numpy as np


def squared_distances(query, points, weights):
    """Numbers come first and have a weight each; every later column is a category that costs 2."""
    total = np.zeros(len(points))
    for column in range(points.shape[1]):
        if column < len(weights):
            total += weights[column] * (query[column] - points[:, column]) ** 2
        else:
            total += 2.0 * (query[column] != points[:, column])
    return total


def nearest(row, points, weights, keys, k):
    """(squared distance, row) of the k nearest other rows. Ties go by key, then by row."""
    distances = squared_distances(points[row], points, weights)
    ranked = sorted(zip(distances.tolist(), keys.tolist(), range(len(points)), strict=True))
    return [(distance, other) for distance, _, other in ranked if other != row][:k]


def kind(row, points, weights, keys, classes, k):
    m = sum(classes[other] != classes[row] for _, other in nearest(row, points, weights, keys, k))
    if m == k:
        return "noise"
    return "border" if m >= k / 2 else "safe"
