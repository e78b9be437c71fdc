"""From vtkImageData to fields and grids. ParaView imports this: numpy and vtkmodules only."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

import numpy as np
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkDataSetAttributes

from rfcore.errors import InputError
from rfcore.grid import Grid
from rfcore.io.arrays import VelocityArrays, attributes
from rfcore.units import Units


def require_image(data: Any) -> Any:
    """The vtkImageData that ``data`` is, or holds as its only block."""
    while hasattr(data, "GetNumberOfBlocks") and data.GetNumberOfBlocks() == 1:
        data = data.GetBlock(0)
    if not hasattr(data, "IsA") or not data.IsA("vtkImageData"):
        kind = data.GetClassName() if hasattr(data, "IsA") else type(data).__name__
        raise InputError(
            f"The data must be an image (vtkImageData), not {kind}. Resample it first."
        )
    return data


def _direction(image: Any) -> np.ndarray | None:
    """The way that each axis of an image points, or None if it is rotated."""
    matrix = np.reshape(image.GetDirectionMatrix().GetData(), (3, 3))
    return None if np.abs(matrix - np.diag(matrix.diagonal())).max() > 1e-6 else matrix.diagonal()


def is_flat_image(data: Any) -> bool:
    """Whether a dataset is an upright image that is one point or one cell thick."""
    if not data.IsA("vtkImageData") or min(data.GetDimensions()) > 2 or _direction(data) is None:
        return False
    return bool(min(data.GetDimensions()) < 2 or not data.GetPointData().GetNumberOfArrays())


def describe(dataset: Any, grid: Grid) -> None:
    """Store what a grid knows beside its points: its units, and whether it is geographic."""
    if grid.geographic or grid.units != Units():
        text = vtkStringArray()
        text.SetName("FlowUnits")
        facts = {"geographic": grid.geographic, "west": grid.west, **dataclasses.asdict(grid.units)}
        text.InsertNextValue(json.dumps(facts))
        dataset.GetFieldData().AddArray(text)


def description(dataset: Any) -> dict[str, Any]:
    """What `describe` stored, as arguments of `Grid`."""
    text = dataset.GetFieldData().GetAbstractArray("FlowUnits")
    if text is None:
        return {}
    facts = json.loads(text.GetValue(0))
    return {
        "geographic": facts.pop("geographic"),
        "west": facts.pop("west"),
        "units": Units(**facts),
    }


def lattice(image: Any, on_cells: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The counts, spacing and origin along x, y and z of an image's points or cell centres."""
    direction = _direction(image)
    if direction is None:
        raise InputError("The image is rotated against the axes. Resample it to an upright image.")
    counts, spacing = np.array(image.GetDimensions()), direction * image.GetSpacing()
    halves = (counts > 1) * on_cells
    return (
        counts - halves,
        spacing,
        image.GetOrigin() + spacing * (image.GetExtent()[::2] + halves / 2),
    )


def plane_grid(image: Any, on_cells: bool = False) -> Grid:
    """The grid of an image that is flat along one axis."""
    counts, spacing, origin = lattice(image, on_cells)
    if counts.min() < 1:
        raise InputError("The image is empty.")
    if counts.min() > 1:
        raise InputError(f"The image is a volume of {' x '.join(map(str, counts))} values.")
    normal = int(np.flatnonzero(counts == 1)[-1])
    axes = [axis for axis in range(3) if axis != normal]
    shape, level = tuple(counts[axes[::-1]]), float(origin[normal])
    return Grid(
        shape, tuple(spacing[axes]), tuple(origin[axes]), tuple(axes), level, **description(image)
    )


def hidden_masks(data: Any, on_cells: bool) -> list[np.ndarray]:
    """VTK's own masks. Resampling leaves zeros, not NaN, where it found no data."""
    flag = vtkDataSetAttributes.HIDDENCELL if on_cells else vtkDataSetAttributes.HIDDENPOINT
    valid, ghosts = data.GetArray("vtkValidPointMask"), data.GetArray("vtkGhostType")
    masks = [vtk_to_numpy(valid) == 0] if valid else []
    return masks + ([vtk_to_numpy(ghosts) & flag != 0] if ghosts else [])


def velocity_values(image: Any, arrays: VelocityArrays, axes: tuple[int, ...]) -> np.ndarray:
    """The components along ``axes`` as ``[n, 2]``, in VTK's order, with NaN where masked."""
    data = attributes(image, arrays.on_cells)
    tables = (np.atleast_2d(vtk_to_numpy(data.GetArray(name)).T) for name in arrays.names)
    columns = [column for table in tables for column in table]
    values = np.empty((len(columns[0]), 2), np.float32)
    with np.errstate(over="ignore"):
        values[:, 0], values[:, 1] = [columns[k] for k in axes] if len(columns) == 3 else columns
    for mask in hidden_masks(data, arrays.on_cells):
        values[mask] = np.nan
    return values


def plane_velocity(image: Any, arrays: VelocityArrays, expected: Grid) -> np.ndarray:
    """The velocity ``[y, x, 2]`` of one step, which must lie on the series' grid."""
    grid = plane_grid(image, arrays.on_cells)
    if not grid.matches(expected):
        raise InputError(f"The grid changes within the series, from {expected} to {grid}.")
    return velocity_values(image, arrays, grid.axes).reshape(*grid.shape, 2)
