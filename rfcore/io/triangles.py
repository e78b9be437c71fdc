"""Resampling from triangles to a grid. ParaView imports this: numpy only."""

from __future__ import annotations

from typing import Any

import numpy as np

from rfcore.errors import InputError
from rfcore.grid import Grid, cross
from rfcore.io.options import ReadOptions
from rfcore.io.regridding import covering_grid

# Grid points are tested against triangles this many at a time.
BATCH = 2_000_000


def doubled_areas(corners: np.ndarray) -> np.ndarray:
    """Twice the signed area of ``corners[n, 3, 2]``."""
    return cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def grid_for(points: np.ndarray, triangles: np.ndarray, options: ReadOptions, **more: Any) -> Grid:
    """A grid of square cells that are as large as the mesh's median one."""
    corners = points[triangles]
    areas = np.abs(doubled_areas(corners))
    if not areas.any():
        raise InputError("The points cover no area.")
    if options.bounds is not None:
        centres = corners.mean(1)
        inside = ((centres > options.bounds[::2]) & (centres < options.bounds[1::2])).all(1)
        areas = areas[inside] if areas[inside].any() else areas
    cell = float(np.sqrt(np.median(areas[areas > 0])))
    return covering_grid(points.min(0), points.max(0), (cell, cell), len(points), options, **more)


class TriangleSampler:
    """Interpolates between the corners of triangles. Grid points in no triangle are masked."""

    def __init__(self, points: np.ndarray, triangles: np.ndarray, grid: Grid) -> None:
        self.grid, self._count = grid, len(points)
        cells = (points - grid.origin) / grid.spacing
        areas = doubled_areas(cells[triangles])
        self._kept = np.flatnonzero(np.abs(areas) > 1e-14)
        self._triangles, areas = triangles[self._kept], areas[self._kept]
        corners = cells[self._triangles]
        opposite = np.roll(corners, -2, 1) - np.roll(corners, -1, 1)
        # The gradient of each corner's weight.
        self._slopes = opposite[..., ::-1] * (-1, 1) / areas[:, None, None]
        self._sizes = np.abs(areas)
        self._owner = self._find_owners(corners)
        self._nodes = np.flatnonzero(self._owner >= 0)
        self._owner = self._owner[self._nodes]
        places = np.stack(np.divmod(self._nodes, grid.shape[1])[::-1], -1)
        self._ways = (places[:, None] - corners[self._owner]).astype(np.float32)
        self._weights = (1 + (self._ways * self._slopes[self._owner]).sum(-1)).astype(np.float32)

    def _find_owners(self, corners: np.ndarray) -> np.ndarray:
        """For each grid point, the triangle that holds it, or -1."""
        height, width = self.grid.shape
        low = np.ceil(corners.min(1) - 1e-6).clip(0, (width, height)).astype(int)
        high = np.floor(corners.max(1) + 1e-6).clip(-1, (width - 1, height - 1)).astype(int)
        sides = (high + 1 - low).clip(0)
        counts, owner = sides.prod(1), np.full(height * width, -1)
        edges = np.flatnonzero(np.diff(counts.cumsum() // BATCH)) + 1
        for batch in np.split(np.arange(len(counts)), edges):
            which = np.repeat(batch, counts[batch])
            starts = np.repeat(counts[batch].cumsum() - counts[batch], counts[batch])
            offset = np.divmod(np.arange(len(which)) - starts, sides[which, 0])
            places = low[which] + np.stack(offset[::-1], -1)
            weights = 1 + ((places[:, None] - corners[which]) * self._slopes[which]).sum(-1)
            inside = (weights > -1e-5).all(1)
            owner[places[inside] @ (1, width)] = which[inside]
        return owner

    def from_cells(self, values: np.ndarray) -> np.ndarray:
        """``[y, x, 2]`` from ``values[triangle, 2]``."""
        values = values[self._kept]
        corners = self._at_corners(values)
        # Averaging blurs. Adding back what the corners fail to explain undoes most of that.
        for _ in range(2):
            corners += np.nan_to_num(self._at_corners(values - corners[self._triangles].mean(1)))
        return self(corners)

    def _at_corners(self, values: np.ndarray) -> np.ndarray:
        """The mean around each point of ``values[kept triangle, n]``, without the NaN ones."""
        known = np.isfinite(values).all(1)
        weights = (
            np.column_stack([np.where(known[:, None], values, 0), known]) * self._sizes[:, None]
        )
        corners = self._triangles.ravel()
        sums = np.stack(
            [np.bincount(corners, part.repeat(3), self._count) for part in weights.T], -1
        )
        return np.asarray(sums[:, :-1] / np.where(sums[:, -1:] > 0, sums[:, -1:], np.nan))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """``[y, x, 2]`` from ``values[point, 2]``."""
        values = np.where(np.isfinite(values), values, np.nan)
        gradients = np.einsum("tkc,tkd->tcd", values[self._triangles], self._slopes)
        gradients = np.nan_to_num(self._at_corners(gradients.reshape(-1, 4))).reshape(-1, 2, 2)
        corners = self._triangles[self._owner]
        # Half of each corner's slope makes this exact for parabolas, so the facets do not show.
        guesses = values[corners] + np.einsum("nkcd,nkd->nkc", gradients[corners], self._ways) / 2
        field = np.full((np.prod(self.grid.shape), 2), np.nan, np.float32)
        field[self._nodes] = np.einsum("nk,nkc->nc", self._weights, guesses)
        return field.reshape(*self.grid.shape, 2)
