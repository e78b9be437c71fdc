"""Flows and frames as VTK images, and back. ParaView imports this: numpy and vtkmodules only.

Saved ParaView states refer to these array names, so they may not change.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkFloatArray
from vtkmodules.vtkCommonDataModel import vtkImageData

from rfcore import defaults
from rfcore.errors import InputError
from rfcore.frames.basis import RIGID, Basis
from rfcore.frames.frame import Frame, later
from rfcore.grid import Grid
from rfcore.io.images import describe, plane_grid
from rfcore.vortices.results import Cores

FRAME_ARRAYS = ("CoreConfidence", "CoreUncertainty", "FrameCoefficients")  # not in all frames
# Components are interleaved for this many points at a time, which stay in the cache.
CACHED_POINTS = 16384
PARAMETER_NAMES = ("omega", "alpha", "w_x", "w_y", "a_x", "a_y")


def add_array(data: Any, name: str, values: ArrayLike) -> Any:
    """Copy ``[n]`` or ``[n, component]`` into point, cell or field data."""
    array = numpy_to_vtk(np.ascontiguousarray(values), deep=True)
    array.SetName(name)
    data.AddArray(array)
    return array


def add_images(data: Any, name: str, images: Sequence[np.ndarray | float]) -> Any:
    """Copy images ``[y, x]``, or numbers, into the components of a new float array."""
    array, shape = vtkFloatArray(), max(map(np.shape, images))
    array.SetName(name)
    array.SetNumberOfComponents(len(images))
    array.SetNumberOfTuples(math.prod(shape))
    values, rows = vtk_to_numpy(array).reshape(*shape, -1), max(CACHED_POINTS // shape[1], 1)
    images = [np.broadcast_to(image, shape) for image in images]
    for part in (slice(first, first + rows) for first in range(0, shape[0], rows)):
        for component, image in enumerate(images):
            values[part, :, component] = image[part]
    data.AddArray(array)
    return array


def add_vectors(data: Any, name: str, vectors: np.ndarray, grid: Grid) -> Any:
    """Copy planar ``[y, x, 2]`` into a new array of three components."""
    images = [
        vectors[..., grid.axes.index(axis)] if axis in grid.axes else 0.0 for axis in range(3)
    ]
    return add_images(data, name, images)


def get_array(data: Any, name: str) -> np.ndarray:
    """A view of an array that an earlier rfcore operation must have made."""
    array = data.GetArray(name)
    if array is None:
        raise InputError(
            f"The input has no array {name!r}. It must be the result of the step before: "
            "a reference frame for cores and residuals, and cores for tracks."
        )
    return np.asarray(vtk_to_numpy(array))


def in_space(vectors: np.ndarray, grid: Grid, third: ArrayLike = 0.0) -> np.ndarray:
    """Planar ``[..., 2]`` as ``[n, 3]``, with ``third`` along the plane's normal."""
    spatial = np.empty((vectors.size // 2, 3), vectors.dtype)
    for component, axis in enumerate(grid.axes):
        spatial[:, axis] = vectors[..., component].ravel()
    spatial[:, 3 - sum(grid.axes)] = third
    return spatial


def grid_image(grid: Grid) -> vtkImageData:
    """An image without arrays, whose points are those of a plane or a volume."""
    counts, spacing, origin = (np.full(3, flat) for flat in (1, grid.cell_size, float(grid.level)))
    axes = list(grid.axes)
    counts[axes], spacing[axes], origin[axes] = grid.shape[::-1], grid.spacing, grid.origin
    image = vtkImageData()
    image.SetDimensions(*counts.tolist())
    image.SetOrigin(*origin.tolist())
    image.SetSpacing(*np.abs(spacing).tolist())
    image.SetDirectionMatrix(*np.diag(np.sign(spacing)).ravel().tolist())
    describe(image, grid)
    return image


def velocity_image(velocity: np.ndarray, grid: Grid) -> vtkImageData:
    """One step of a flow, as the point array "Velocity"."""
    image = grid_image(grid)
    data = image.GetPointData()
    data.SetVectors(add_vectors(data, "Velocity", velocity, grid))
    return image


def stamp(dataset: Any, result: Frame | Cores) -> None:
    """Store the step and true time: the pipeline's own time may be only a step number."""
    add_array(dataset.GetFieldData(), "FlowTime", np.array([result.time], dtype=float))
    add_array(dataset.GetFieldData(), "FlowStep", np.array([result.step]))


def stamp_of(dataset: Any) -> dict[str, Any]:
    """The step and true time of a frame or of cores."""
    data = dataset.GetFieldData()
    return {
        "step": int(get_array(data, "FlowStep")[0]),
        "time": float(get_array(data, "FlowTime")[0]),
    }


def frame_to_image(frame: Frame) -> vtkImageData:
    """An image whose active vectors are SteadyVelocity, and whose active scalars FlowVorticity."""
    image = grid_image(frame.grid)
    data = image.GetPointData()
    data.SetVectors(add_vectors(data, "SteadyVelocity", frame.velocity, frame.grid))
    add_vectors(data, "FrameVelocity", frame.parameters[..., 2:4], frame.grid)
    parameters = add_images(data, "FrameParameters", list(frame.parameters.transpose(2, 0, 1)))
    for index, name in enumerate(PARAMETER_NAMES):
        parameters.SetComponentName(index, name)
    data.SetScalars(add_array(data, "FlowVorticity", frame.vorticity.ravel()))
    if frame.confidence is not None and frame.uncertainty is not None:
        add_array(data, "CoreConfidence", frame.confidence.ravel())
        add_array(data, "CoreUncertainty", frame.uncertainty.ravel())
    if not frame.basis.rigid:
        add_array(data, "FrameCoefficients", frame.coefficients.reshape(frame.vorticity.size, -1))
        basis = [defaults.INVARIANCES.index(frame.invariance), frame.basis.order]
        add_array(image.GetFieldData(), "FrameBasis", np.array(basis))
    stamp(image, frame)
    return image


def frame_version(image: Any) -> tuple[Any, ...]:
    """The same for two images only if they share the unchanged arrays of one frame."""
    names = ("SteadyVelocity", "FrameParameters", *FRAME_ARRAYS)
    arrays = [*map(image.GetPointData().GetArray, names), image.GetFieldData().GetArray("FlowTime")]
    return plane_grid(image), *(0 if array is None else array.GetMTime() for array in arrays)


def image_to_frame(image: Any) -> Frame:
    """The inverse of `frame_to_image`."""
    data = image.GetPointData()
    steady = get_array(data, "SteadyVelocity")
    grid = plane_grid(image)
    marked = data.HasArray("CoreConfidence")
    parameters = get_array(data, "FrameParameters").reshape(*grid.shape, 6)
    if image.GetFieldData().HasArray("FrameBasis"):
        invariance, order = get_array(image.GetFieldData(), "FrameBasis").tolist()
        basis = Basis(defaults.INVARIANCES[invariance], order)
        coefficients = get_array(data, "FrameCoefficients").reshape(*grid.shape, -1)
    else:
        basis, coefficients = RIGID, later(lambda: RIGID.of_rigid(parameters))
    return Frame(
        parameters,
        np.stack([steady[:, axis].reshape(grid.shape) for axis in grid.axes]).transpose(1, 2, 0),
        get_array(data, "FlowVorticity").reshape(grid.shape),
        coefficients,
        basis,
        grid,
        confidence=get_array(data, "CoreConfidence").reshape(grid.shape) if marked else None,
        uncertainty=get_array(data, "CoreUncertainty").reshape(grid.shape) if marked else None,
        **stamp_of(image),
    )


def _with_scalars(frame_image: Any, name: str, values: np.ndarray) -> vtkImageData:
    image = vtkImageData()
    image.ShallowCopy(frame_image)
    add_array(image.GetPointData(), name, values.ravel())
    image.GetPointData().SetActiveScalars(name)
    return image


def with_residual(frame_image: Any, residual: np.ndarray) -> vtkImageData:
    """A frame's image with the active scalars "Residual" added."""
    return _with_scalars(frame_image, "Residual", residual)


def with_regions(frame_image: Any, regions: np.ndarray) -> vtkImageData:
    """A frame's image with the active scalars "Region" added."""
    return _with_scalars(frame_image, "Region", regions)
