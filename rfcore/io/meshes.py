"""Any VTK dataset as a field on a grid. ParaView imports this: numpy and vtkmodules only."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPlane
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkCellCenters, vtkCutter
from vtkmodules.vtkFiltersGeneral import vtkDataSetTriangleFilter

from rfcore.errors import InputError
from rfcore.io.arrays import VelocityArrays, choose_arrays
from rfcore.io.images import is_flat_image, plane_grid, plane_velocity, velocity_values
from rfcore.io.lattices import Lattice, find_lattice
from rfcore.io.options import ReadOptions
from rfcore.io.regridding import Regridder
from rfcore.io.triangles import TriangleSampler, doubled_areas, grid_for

# A dataset that is thinner than this share of its length is flat.
FLAT = 1e-5


def _run(algorithm: Any, data: Any) -> Any:
    algorithm.SetInputData(data)
    algorithm.Update()
    return algorithm.GetOutput()


def _leaves(data: Any) -> Iterator[Any]:
    if not hasattr(data, "IsA") or not (data.IsA("vtkDataSet") or data.IsA("vtkCompositeDataSet")):
        raise InputError(f"The data must be a VTK dataset, not {type(data).__name__}.")
    if data.IsA("vtkDataSet"):
        yield data
        return
    blocks = data.NewIterator()
    blocks.InitTraversal()
    while not blocks.IsDoneWithTraversal():
        yield from _leaves(blocks.GetCurrentDataObject())
        blocks.GoToNextItem()


def _joined(parts: list[Any]) -> Any:
    """An unstructured grid, which has explicit points."""
    append = vtkAppendFilter()
    append.SetMergePoints(len(parts) > 1)
    for part in parts:
        append.AddInputData(part)
    append.Update()
    return append.GetOutput()


def fluid_part(data: Any) -> Any:
    """One dataset from the blocks that fill space. Their boundaries are often blocks too."""
    parts = [part for part in _leaves(data) if part.GetNumberOfCells()]
    if not parts:
        raise InputError("The data has no cells.")
    if len(parts) == 1:
        return parts[0]
    dimensions = [part.GetCell(part.GetNumberOfCells() // 2).GetCellDimension() for part in parts]
    parts = [part for part, own in zip(parts, dimensions, strict=True) if own == max(dimensions)]
    return parts[0] if len(parts) == 1 else _joined(parts)


def _points(data: Any) -> np.ndarray:
    data = data if data.IsA("vtkPointSet") else _joined([data])
    return np.array(vtk_to_numpy(data.GetPoints().GetData()), dtype=float)


def _layers(data: Any, axis: int, thickness: float) -> int:
    """How many different coordinates the points have along an axis."""
    if hasattr(data, "GetSpacing") or data.IsA("vtkRectilinearGrid"):
        return int(np.ptp(data.GetExtent()[2 * axis : 2 * axis + 2])) + 1
    return 1 + int((np.diff(np.sort(_points(data)[:, axis])) > 1e-3 * thickness).sum())


def _choose_plane(data: Any, options: ReadOptions) -> tuple[int, float, float | None]:
    """The axis across the plane, the plane's place, and where to cut unless the data is flat."""
    low, high = np.reshape(data.GetBounds(), (3, 2)).T
    sides, cut = high - low, options.cut()
    flat = [axis for axis in (2, 1, 0) if sides[axis] <= FLAT * sides.max()]
    if flat and (cut is None or cut[0] == flat[0]):
        return flat[0], float(low[flat[0]]), None
    if cut is None:
        thin = [axis for axis in (2, 1, 0) if _layers(data, axis, sides[axis]) == 2]
        if not thin:
            raise InputError(
                "The data is a volume, or a surface that lies in no plane of two axes. Choose a "
                'plane such as "z=0.5" (--plane; in ParaView, Slice); or, if z is time, read it '
                'with time_axis="z" (--time-axis z).'
            )
        cut = thin[0], None
    axis, place = cut[0], (low + high)[cut[0]] / 2 if cut[1] is None else cut[1]
    # A cut exactly through a layer of points would find its cells twice, or not at all.
    slack = 1e-5 * sides[axis]
    if flat or not low[axis] - slack <= place <= high[axis] + slack:
        extent = f"{'xyz'[axis]} = {low[axis]:g} to {high[axis]:g}"
        raise InputError(f"The plane {options.plane} does not cut the data, which is at {extent}.")
    return axis, float(place), float(min(place + 2 * slack, high[axis] - slack))


class PlaneSampler:
    """Gives the velocity of each dataset of a series on one grid, which the first decides."""

    def __init__(self, data: Any, options: ReadOptions, on_cells: bool | None = None) -> None:
        data, self._options = fluid_part(data), options
        self.notes: list[str] = []
        self.is_direct = is_flat_image(data) and not options.regrids
        if self.is_direct:
            self.arrays: VelocityArrays = choose_arrays(data, options.array, on_cells)
            self.grid = plane_grid(data, self.arrays.on_cells)
            return
        self._normal, level, self._cut = _choose_plane(data, options)
        self._axes = [axis for axis in range(3) if axis != self._normal]
        self.arrays = choose_arrays(data, options.array, on_cells, self._normal)
        plane = self._flatten(data)
        placing: dict[str, Any] = {"axes": tuple(self._axes), "level": level}
        self._points = _points(plane)[:, self._axes]
        centres = _run(vtkCellCenters(), plane) if self.arrays.on_cells else None
        sites = self._points if centres is None else _points(centres)[:, self._axes]
        self._sample: Callable[[np.ndarray], np.ndarray]
        found = find_lattice(sites)
        if found and min(map(len, found[0])) > 2 and self._fills(plane, *found):
            (lattice, nodes), regrid = found, Regridder(*found[0], options, **placing)
            self.grid, self.notes = regrid.grid, regrid.notes
            self._sample = lambda values: regrid(lattice.spread(nodes, values)[regrid.window])
        else:
            triangles, cells = _triangulate(plane)
            self.grid = grid_for(self._points, triangles, options, **placing)
            self._sample = self._interpolator(triangles, cells)
            self.notes = [f"The mesh of {len(self._points):,} points is resampled to {self.grid}."]

    def _fills(self, plane: Any, lattice: Lattice, nodes: np.ndarray) -> bool:
        """Whether the nodes that a lattice lacks are holes in the mesh, not larger cells."""
        known = np.isfinite(lattice.spread(nodes, np.zeros((len(nodes), 2)))[..., 0])
        if known.all():
            return True
        sides: Any = np.gradient if self.arrays.on_cells else np.diff
        if not self.arrays.on_cells:
            known = known[1:, 1:] & known[1:, :-1] & known[:-1, 1:] & known[:-1, :-1]
        area = np.abs(doubled_areas(self._points[_triangulate(plane)[0]])).sum() / 2
        return bool(abs(sides(lattice.y) @ known @ sides(lattice.x) / area - 1) < 0.002)

    def _flatten(self, data: Any) -> Any:
        if self._cut is None:
            return data
        normal, plane, cutter = np.eye(3)[self._normal], vtkPlane(), vtkCutter()
        plane.SetNormal(*normal)
        plane.SetOrigin(*normal * self._cut)
        cutter.SetCutFunction(plane)
        cutter.GenerateTrianglesOff()
        cut = _run(cutter, data)
        if not cut.GetNumberOfCells():
            raise InputError(f"The plane {self._options.plane} cuts no cell.")
        return cut

    def _interpolator(
        self, triangles: np.ndarray, cells: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        sampler = TriangleSampler(self._points, triangles, self.grid)
        if self.arrays.on_cells:
            return lambda values: sampler.from_cells(values[cells])
        return sampler

    def velocity(self, data: Any) -> np.ndarray:
        """``[y, x, 2]``, with NaN where the dataset is masked or has no cells."""
        data = fluid_part(data)
        arrays = choose_arrays(data, self.arrays.names, self.arrays.on_cells)
        if arrays.on_cells != self.arrays.on_cells or (self.is_direct and not is_flat_image(data)):
            raise InputError("The kind of data changes within the series.")
        if self.is_direct:
            return plane_velocity(data, arrays, self.grid)
        plane = self._flatten(data)
        points = _points(plane)[:, self._axes]
        if not np.array_equal(points, self._points):
            self._points = points
            self._sample = self._interpolator(*_triangulate(plane))
        return self._sample(velocity_values(plane, arrays, tuple(self._axes)))


def _triangulate(plane: Any) -> tuple[np.ndarray, np.ndarray]:
    """The corners of the triangles of a flat dataset, and the cell that each is part of."""
    bare = plane.NewInstance()
    bare.CopyStructure(plane)
    bare.GetCellData().SetScalars(numpy_to_vtk(np.arange(plane.GetNumberOfCells()), deep=True))
    mesh = _run(vtkDataSetTriangleFilter(), bare)
    starts, corners = (
        vtk_to_numpy(array)
        for array in (mesh.GetCells().GetOffsetsArray(), mesh.GetCells().GetConnectivityArray())
    )
    chosen = np.diff(starts) == 3
    if not chosen.any():
        raise InputError("The mesh has no cell that covers an area.")
    cells = vtk_to_numpy(mesh.GetCellData().GetScalars())[chosen]
    return corners[starts[:-1][chosen, None] + np.arange(3)], cells
