"""Cores, tracks and boundaries as VTK points and lines. ParaView imports this.

Saved ParaView states refer to these array names, so they may not change.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

from rfcore.grid import Grid
from rfcore.io.datasets import add_array, get_array, in_space, stamp, stamp_of
from rfcore.io.images import describe, description
from rfcore.vortices.results import (
    ANGLES,
    OUTWARD,
    PROPERTIES,
    SCALARS,
    TALLY,
    Cores,
    Tracks,
    Vortices,
)

_OF_TRACKS = ("track", "time", "step", "region", "interpolated", "split_from", "merged_into")


def _title(name: str) -> str:
    return name.title().replace("_", "")


def _cells(offsets: ArrayLike, points: ArrayLike) -> vtkCellArray:
    cells = vtkCellArray()
    cells.SetData(
        *(numpy_to_vtk(np.array(a, dtype=np.int64), deep=True) for a in (offsets, points))
    )
    return cells


def _mesh(points: np.ndarray) -> vtkPolyData:
    mesh, container = vtkPolyData(), vtkPoints()
    container.SetData(numpy_to_vtk(points, deep=True))
    mesh.SetPoints(container)
    return mesh


def _markers(vortices: Vortices, height: ArrayLike) -> vtkPolyData:
    grid = vortices.grid
    mesh = _mesh(in_space(grid.beside(vortices.position), grid, height))
    data = mesh.GetPointData()
    for name in (*SCALARS, "outline"):
        add_array(data, _title(name), getattr(vortices, name))
    add_array(data, "Drift", in_space(vortices.drift, grid))
    data.SetActiveScalars("Sense")
    numbers = [*grid.shape, *grid.spacing, *grid.origin, *grid.axes, grid.level]
    add_array(mesh.GetFieldData(), "FlowGrid", np.array(numbers))
    add_array(mesh.GetFieldData(), "Tally", np.array([vortices.tally[name] for name in TALLY]))
    describe(mesh, grid)
    return mesh


def mesh_grid(mesh: Any) -> Grid:
    """The grid of the flow that cores or tracks were found in."""
    numbers = get_array(mesh.GetFieldData(), "FlowGrid").tolist()
    shape, spacing, origin, axes = (tuple(numbers[k : k + 2]) for k in (0, 2, 4, 6))
    return Grid(shape, spacing, origin, axes, numbers[8], **description(mesh))


def cores_to_mesh(cores: Cores) -> vtkPolyData:
    """One vertex for each core."""
    mesh = _markers(cores, cores.grid.level)
    mesh.SetVerts(_cells(np.arange(len(cores) + 1), np.arange(len(cores))))
    add_array(mesh.GetPointData(), "Region", np.arange(len(cores)) + 1)
    if cores.faint and len(cores.faint["sense"]):
        table = np.column_stack([cores.faint[name] for name in PROPERTIES])
        add_array(mesh.GetFieldData(), "FaintCores", table)
    stamp(mesh, cores)
    return mesh


def _faint(mesh: Any) -> dict[str, np.ndarray] | None:
    if not mesh.GetFieldData().HasArray("FaintCores"):
        return None
    table = get_array(mesh.GetFieldData(), "FaintCores").copy()
    *vectors, scalars = np.split(table, [2, 4, 4 + len(ANGLES)], axis=1)
    rows = dict(zip(PROPERTIES, (*vectors, *scalars.T), strict=True))
    return {**rows, "sense": rows["sense"].astype(int)}


def mesh_to_cores(mesh: Any) -> Cores:
    """The inverse of `cores_to_mesh`."""
    grid, data = mesh_grid(mesh), mesh.GetPointData()
    rows: dict[str, Any]
    if mesh.GetNumberOfPoints():
        rows = {name: get_array(data, _title(name)).copy() for name in (*SCALARS, "outline")}
        rows["position"] = grid.wrapped(vtk_to_numpy(mesh.GetPoints().GetData()).take(grid.axes, 1))
        rows["drift"] = get_array(data, "Drift").take(grid.axes, 1)
    else:
        # Files and filters drop the arrays of an empty dataset.
        rows = {name: np.empty(0, int if name == "sense" else float) for name in SCALARS}
        rows["position"] = rows["drift"] = np.empty((0, 2))
        rows["outline"] = np.empty((0, len(ANGLES)))
    tally = dict(zip(TALLY, get_array(mesh.GetFieldData(), "Tally").tolist(), strict=True))
    return Cores(grid=grid, tally=tally, faint=_faint(mesh), **rows, **stamp_of(mesh))


def tracks_to_mesh(tracks: Tracks, time_scale: float = 0.0) -> vtkPolyData:
    """One line for each of `Tracks.pieces`, rising by ``time_scale`` per unit of time.

    A piece of one step is a vertex.
    """
    elapsed = tracks.time - tracks.time.min(initial=np.inf)
    mesh = _markers(tracks, tracks.grid.level + time_scale * elapsed)
    pieces = tracks.pieces
    lengths = np.bincount(pieces)
    alone = lengths[pieces] == 1
    mesh.SetVerts(_cells(np.arange(alone.sum() + 1), np.flatnonzero(alone)))
    mesh.SetLines(_cells(np.r_[0, lengths[lengths > 1].cumsum()], np.flatnonzero(~alone)))
    for name in _OF_TRACKS:
        add_array(mesh.GetPointData(), _title(name), getattr(tracks, name) + 0)
    return mesh


def boundaries_of(markers: Any) -> vtkPolyData:
    """A closed line around each point of cores or tracks, with that point's arrays."""
    grid, count, corners = mesh_grid(markers), markers.GetNumberOfPoints(), len(ANGLES)
    if not count:
        return _mesh(np.empty((0, 3)))
    centres, data = vtk_to_numpy(markers.GetPoints().GetData()), markers.GetPointData()
    ways = get_array(data, "Outline")[..., None] * OUTWARD
    loops = grid.moved(centres.take(grid.axes, 1)[:, None], ways)
    mesh = _mesh(in_space(loops, grid, centres[:, 3 - sum(grid.axes)].repeat(corners)))
    around = corners * np.arange(count)[:, None] + np.arange(corners + 1) % corners
    mesh.SetLines(_cells((corners + 1) * np.arange(count + 1), around.ravel()))
    for array in map(data.GetArray, range(data.GetNumberOfArrays())):
        if array and array.GetName() != "Outline":
            add_array(mesh.GetPointData(), array.GetName(), vtk_to_numpy(array).repeat(corners, 0))
    mesh.GetPointData().SetActiveScalars("Sense")
    return mesh
