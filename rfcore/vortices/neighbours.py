"""Thinning out points that stand for the same thing."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree


def strongest_apart(
    points: np.ndarray, strength: np.ndarray, room: np.ndarray | float
) -> np.ndarray:
    """Indices of ``points[n, 2]`` that do not lie within the ``room`` of a stronger kept one."""
    room = np.broadcast_to(room, len(points))
    first, second = KDTree(points).query_pairs(room.max(initial=0), output_type="ndarray").T
    wins = strength[first] >= strength[second]
    strong, weak = np.where(wins, first, second), np.where(wins, second, first)
    close = np.square(points[strong] - points[weak]).sum(1) <= room[strong] ** 2
    strong, weak, kept = strong[close], weak[close], np.ones(len(points), dtype=bool)
    # Each round settles one more link of the longest chain of points that crowd out the next.
    while True:
        before, kept = kept, np.bincount(weak[kept[strong]], minlength=len(points)) == 0
        if np.array_equal(before, kept):
            return np.flatnonzero(kept)
