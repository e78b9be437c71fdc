"""Thinning out points that stand for the same thing."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree


def strongest_apart(
    points: np.ndarray, strength: np.ndarray, room: np.ndarray | float
) -> np.ndarray:
    """Indices of ``points[n, 2]`` that do not lie within the ``room`` of a stronger kept one."""
    kept = np.ones(len(points), dtype=bool)
    neighbours = KDTree(points).query_ball_point(points, room)
    order = np.argsort(-strength, kind="stable")
    rank = np.argsort(order)
    for index in order:
        if kept[index] and len(neighbours[index]) > 1:
            near = np.array(neighbours[index])
            kept[near[rank[near] > rank[index]]] = False
    return np.flatnonzero(kept)
