"""Smoke as VTK images, and back. ParaView imports this: numpy and vtkmodules only.

Saved ParaView states refer to the name of the result's array, so it may not change.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData

from rfcore.errors import InputError
from rfcore.grid import Grid
from rfcore.io.arrays import COMPONENT_NAMES, array_names, attributes, choose_arrays
from rfcore.io.datasets import add_images, grid_image
from rfcore.io.images import hidden_masks, lattice, plane_grid, require_image
from rfcore.io.recording import naming
from rfcore.smoke.series import Smoke, SmokeStep
from rfcore.times import resolve_times

RESULT = "Density"
DENSITY_NAMES = ("density", "smoke", "rho", "concentration", "dye")


class _Array(NamedTuple):
    name: str
    on_cells: bool


def _listed(image: Any) -> dict[_Array, int]:
    """The components of each array."""
    found = {}
    for on_cells in (False, True):
        data = attributes(image, on_cells)
        for array in filter(None, map(data.GetArray, range(data.GetNumberOfArrays()))):
            if array.GetName() and not array.GetName().startswith("vtk"):
                found[_Array(array.GetName(), on_cells)] = array.GetNumberOfComponents()
    return found


def _named(image: Any, name: str, role: str) -> _Array:
    """An array of one component."""
    listed = _listed(image)
    for array, count in listed.items():
        if array.name == name and count == 1:
            return array
    listing = ", ".join(repr(array.name) for array in listed) or "none"
    raise InputError(
        f"There is no scalar array {name!r} for the {role}. The arrays are: {listing}."
    )


def _density_array(image: Any, name: str | None) -> _Array:
    if name:
        return _named(image, name, "density")
    scalars = [array for array, count in _listed(image).items() if count == 1]
    for usual in DENSITY_NAMES:
        for array in scalars:
            if array.name.lower() == usual:
                return array
    listing = ", ".join(repr(array.name) for array in _listed(image)) or "none"
    raise InputError(
        f"It is not clear which array is the density. Choose one. The arrays are: {listing}."
    )


def _velocity_arrays(image: Any, text: str | None, dimensions: int) -> list[_Array]:
    """One vector array, or one scalar array for each axis."""
    names = array_names(text)
    if names and len(names) == dimensions:
        return [_named(image, name, "velocity") for name in names]
    on_cells, chosen = choose_arrays(image, names, normal=2 if dimensions == 3 else None)
    arrays, listed = [_Array(name, on_cells) for name in chosen], _listed(image)
    if dimensions == 3 and len(arrays) == 2 and not names:
        thirds = [triple[2] for triple in COMPONENT_NAMES if triple[0] == chosen[0].lower()]
        arrays += [array for array in listed if array.name.lower() in thirds][:1]
    if sum(listed[array] for array in arrays) < dimensions:
        raise InputError(f"The velocity {', '.join(chosen)} lacks the third component of a volume.")
    return arrays


def _grid(image: Any, on_cells: bool) -> Grid:
    counts, spacing, origin = lattice(image, on_cells)
    if counts.min() <= 1:
        return plane_grid(image, on_cells)
    return Grid(tuple(counts[::-1]), tuple(spacing), tuple(origin), (0, 1, 2))


def _values(image: Any, array: _Array, on_cells: bool) -> np.ndarray:
    """An array as ``[z, y, x, component]``, on the cells or on the points."""
    data = attributes(image, array.on_cells)
    values = np.array(vtk_to_numpy(data.GetArray(array.name)))
    for mask in hidden_masks(data, array.on_cells):
        values[mask] = 0
    values = values.reshape(*lattice(image, array.on_cells)[0][::-1], -1)
    for axis, points in enumerate(image.GetDimensions()[::-1]):
        if array.on_cells != on_cells and points > 1:
            layers = np.moveaxis(values.astype(float), axis, 0)
            layers = layers if on_cells else np.concatenate([layers[:1], layers, layers[-1:]])
            values = np.moveaxis((layers[:-1] + layers[1:]) / 2, 0, axis)
    return values


def image_grid(data: Any, density: str | None) -> Grid:
    """The points, or centres of the cells, on which the density lies."""
    image = require_image(data)
    return _grid(image, _density_array(image, density).on_cells)


def image_step(data: Any, density: str | None, velocity: str | None, grid: Grid) -> SmokeStep:
    """Copies of the density and velocity of one step, which must lie on the series' grid."""
    image = require_image(data)
    scalar = _density_array(image, density)
    if not (own := _grid(image, scalar.on_cells)).matches(grid):
        raise InputError(f"The grid changes within the series, from {grid} to {own}.")
    arrays = _velocity_arrays(image, velocity, len(grid.shape))
    vectors = np.concatenate([_values(image, array, scalar.on_cells) for array in arrays], -1)
    vectors = vectors.take(grid.axes, -1) if vectors.shape[-1] == 3 else vectors
    return SmokeStep(
        _values(image, scalar, scalar.on_cells).reshape(grid.shape),
        vectors.reshape(*grid.shape, -1),
    )


def image_series(
    load: Callable[[int], Any],
    names: Sequence[object],
    times: ArrayLike | None,
    dt: float | None,
    density: str | None,
    velocity: str | None,
) -> Smoke:
    """Lazy smoke from the images that ``load(step)`` gives. ``names`` are for error messages."""
    with naming(str(names[0])):
        first = load(0)
        grid = image_grid(first, density)
        image_step(first, density, velocity, grid)

    def read(step: int) -> SmokeStep:
        with naming(str(names[step])):
            return image_step(load(step), density, velocity, grid)

    return Smoke.lazy(read, grid, resolve_times(len(names), times, dt))


def density_image(density: np.ndarray, grid: Grid) -> vtkImageData:
    """An image whose active scalars, on its points, are Density."""
    image = grid_image(grid)
    data = image.GetPointData()
    data.SetScalars(add_images(data, RESULT, [density.reshape(-1, density.shape[-1])]))
    return image
