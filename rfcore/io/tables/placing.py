"""From the rows of tables to fields on one grid, by their coordinates alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from rfcore.errors import InputError
from rfcore.io.lattices import Lattice, find_lattice
from rfcore.io.options import ReadOptions
from rfcore.io.recording import mask_blank_patches
from rfcore.io.regridding import Regridder
from rfcore.io.tables.files import Table
from rfcore.io.triangles import TriangleSampler, grid_for

# A triangle spans a body if it is this many times as long as the gaps at each of its corners.
HOLE = 4.0
LEAST_SCATTERED = 100


def _triangulate(table: Table) -> np.ndarray:
    """Delaunay's triangles, less those that bridge a hole or lie within walls at rest."""
    from scipy import spatial

    points = table.points
    try:
        if len(points) < LEAST_SCATTERED:
            raise ValueError
        triangles = spatial.Delaunay(points - points.mean(0)).simplices
    except (spatial.QhullError, ValueError):
        raise InputError(
            f"The {len(points)} points neither lie on a grid nor cover an area. "
            "The file may be truncated, or its columns may not be x, y, u and v."
        ) from None
    gaps = spatial.KDTree(points).query(points, [7])[0][:, 0]
    corners = points[triangles]
    longest = np.linalg.norm(corners - np.roll(corners, 1, 1), axis=-1).max(1)
    walls = (table.vectors == 0).all(1)[triangles].all(1)
    return np.asarray(triangles[(longest < HOLE * gaps[triangles].max(1)) & ~walls])


def _stops_early(lattice: Lattice, nodes: np.ndarray, abruptly: bool) -> bool:
    """Whether rows go through a lattice line by line, and end before its last corner.

    Programs also leave out masked rows. So the file must end abruptly, or lack no earlier row.
    """
    places = np.divmod(nodes, len(lattice.x))
    sizes = len(lattice.y), len(lattice.x)
    slow = int(np.count_nonzero(np.diff(places[1])) < np.count_nonzero(np.diff(places[0])))
    # Count each axis from the end at which the rows start.
    line, along = (
        places[axis] if 2 * places[axis][0] < sizes[axis] else sizes[axis] - 1 - places[axis]
        for axis in (slow, 1 - slow)
    )
    order = line * sizes[1 - slow] + along
    early = (np.diff(order) > 0).all() and order[-1] < lattice.size - 1
    return bool(early and (abruptly or order[-1] == len(nodes) - 1))


class Placer:
    """Puts each table of a series on the grid of the first."""

    def __init__(self, first: Table, options: ReadOptions) -> None:
        placing: dict[str, Any] = {
            "axes": first.axes,
            "level": first.level,
            "geographic": first.roles.geographic,
        }
        self._points, found = first.points, find_lattice(first.points)
        self._lattice = found[0] if found else None
        if found:
            self._nodes = found[1]
            self._check(first, self._nodes)
            self._regrid = Regridder(*found[0], options, **placing)
            self.grid, self.notes = self._regrid.grid, self._regrid.notes
        else:
            triangles = _triangulate(first)
            self.grid = grid_for(first.points, triangles, options, **placing)
            self._sampler = TriangleSampler(first.points, triangles, self.grid)
            self.notes = [
                f"The {len(first.points):,} scattered points are resampled to {self.grid}."
            ]

    def _check(self, table: Table, nodes: np.ndarray) -> None:
        """Raise if points repeat, or if the rows stop before the end of the lattice."""
        assert self._lattice is not None
        counts = np.bincount(nodes, minlength=self._lattice.size)
        if counts.max() > 1:
            placed = self._lattice.spread(nodes, table.vectors).reshape(-1, 2)[nodes]
            if not np.allclose(placed, table.vectors, rtol=1e-3, equal_nan=True):
                raise InputError(
                    "Points repeat with different vectors. If the table holds several times or "
                    "planes, it needs a column called time or z."
                )
        if len(nodes) < self._lattice.size and _stops_early(
            self._lattice, nodes, table.ends_abruptly
        ):
            raise InputError(
                f"The file is truncated: it ends after {len(nodes):,} of the grid's "
                f"{self._lattice.size:,} points."
            )

    def field(self, table: Table) -> np.ndarray:
        """``[y, x, 2]``, with NaN where a table has no vector."""
        same = np.array_equal(table.points, self._points)
        if self._lattice is None:
            sampler = (
                self._sampler
                if same
                else TriangleSampler(table.points, _triangulate(table), self.grid)
            )
            return sampler(table.vectors)
        nodes = self._nodes if same else self._lattice.locate(table.points)
        if nodes is None:
            raise InputError(
                f"The points are not on the first file's grid of {self.grid}. The grid changes "
                "within the series, or the first file is truncated."
            )
        if not same:
            self._check(table, nodes)
        field = mask_blank_patches(self._lattice.spread(nodes, table.vectors))
        return self._regrid(field[self._regrid.window])
