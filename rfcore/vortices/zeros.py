"""Zeros of a planar vector field."""

from __future__ import annotations

import numpy as np

from rfcore.grid import cross


def turning_zeros(field: np.ndarray) -> np.ndarray:
    """The zeros of ``field[y, x, 2]`` that are not saddles, as (x, y) in cells.

    The field is linear on two triangles per cell. Triangles with a NaN corner hold no zero.
    """
    # Only a cell in which both components change sign can hold a zero.
    signs = (field[..., 0] > 0).view(np.uint8) + 2 * (field[..., 1] > 0).view(np.uint8)
    first = signs[:-1, :-1]
    changes = (first ^ signs[:-1, 1:]) | (first ^ signs[1:, :-1]) | (first ^ signs[1:, 1:])
    rows, columns = np.divmod(np.flatnonzero(changes == 3), changes.shape[1])
    found = []
    for corner, way in ((0, 1), (1, -1)):
        j, i = rows + corner, columns + corner
        origin = field[j, i].astype(np.float64)
        along_x, along_y = field[j, i + way] - origin, field[j + way, i] - origin
        area = cross(along_x, along_y)
        s, t = cross(along_y, origin), cross(origin, along_x)
        slack = 1e-9 * area
        inside = (area > 0) & (s >= -slack) & (t >= -slack) & (s + t <= area + slack)
        shift = way * np.stack([s, t], -1)[inside] / area[inside, None]
        found.append(np.stack([i, j], -1)[inside] + shift)
    # A zero on an edge belongs to both triangles.
    return np.unique(np.concatenate(found).round(7).view(complex)).view(float).reshape(-1, 2)
