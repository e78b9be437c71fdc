"""The horizontal grid of an xarray variable: geographic, projected or plain."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from rfcore.errors import InputError
from rfcore.io.formats.cf_variables import coordinate
from rfcore.io.options import ReadOptions
from rfcore.io.regridding import Regridder

_ADVICE = (
    "Interpolate u and v to one longitude-latitude grid first, for instance with xESMF or CDO."
)


class Plane(NamedTuple):
    """The dimensions along y and x, and the coordinates along each."""

    dims: tuple[Any, Any]
    x: np.ndarray
    y: np.ndarray
    unit: str  # of both, or "degrees"
    east: np.ndarray | None = None  # ``[y, x]``, complex: where east points, if u does not follow x

    def same_as(self, other: Plane) -> bool:
        """Whether two planes have the same points, to a hundredth of a cell."""
        return all(
            a.shape == b.shape and np.abs(a - b).max() <= 0.01 * np.abs(np.diff(a)).max(initial=0)
            for a, b in ((self.x, other.x), (self.y, other.y))
        )


def _along_one_dimension(variable: Any) -> Any:
    """A coordinate of two dimensions as one of one, if it varies along only one; or None."""
    if variable.ndim == 1:
        return variable
    for axis, dim in enumerate(variable.dims):
        if np.ptp(variable.values, axis).max() <= 1e-5 * np.ptp(variable.values):
            return variable.isel({dim: 0})
    return None


def _east(latitude: Any, x: Any, y: Any) -> np.ndarray:
    """East on a projected grid is the direction in which the latitude stays the same."""
    degrees = latitude.transpose(*y.dims, *x.dims).values.astype(float)
    rise_y, rise_x = np.gradient(degrees, y.values.astype(float), x.values.astype(float))
    return np.asarray(np.exp(1j * np.arctan2(-rise_x, rise_y)))


def find_plane(dataset: Any, variable: Any) -> Plane:
    """Raise, by name, for the grids that rfcore does not take."""
    longitude, latitude, x, y = (
        coordinate(dataset, variable, role) for role in ("longitude", "latitude", "x", "y")
    )
    on_globe = longitude is not None and latitude is not None
    if on_globe:
        columns, rows = map(_along_one_dimension, (longitude, latitude))
        if columns is not None and rows is not None:
            if columns.dims == rows.dims:
                raise InputError(f"The grid is unstructured: its points are a list. {_ADVICE}")
            dims = rows.dims[0], columns.dims[0]
            return Plane(dims, columns.values.astype(float), rows.values.astype(float), "degrees")
    if x is not None and y is not None:
        x, y = map(_along_one_dimension, (x, y))
    if x is None or y is None or x.dims == y.dims:
        if on_globe:
            raise InputError(f"The grid is curvilinear. {_ADVICE}")
        raise InputError(
            f"{variable.name!r} has no coordinates for longitude and latitude, or for x and y, "
            f"along its dimensions {list(variable.dims)}."
        )
    unit = str(x.attrs.get("units", ""))
    if "degree" in unit or (on_globe and unit in ("", "1")):
        raise InputError(f"The grid is curvilinear, or has a rotated pole. {_ADVICE}")
    if unit != str(y.attrs.get("units", unit)):
        raise InputError(f"x is in {unit!r}, but y in {y.attrs['units']!r}.")
    plane = Plane((y.dims[0], x.dims[0]), x.values.astype(float), y.values.astype(float), unit)
    if "eastward" not in str(variable.attrs.get("standard_name", "")):
        return plane
    if on_globe and latitude.ndim == 2:
        return plane._replace(east=_east(latitude, x, y))
    mapping = dataset.variables.get(variable.attrs.get("grid_mapping", ""))
    projection = "" if mapping is None else str(mapping.attrs.get("grid_mapping_name", ""))
    if projection and "mercator" not in projection and "cylindrical" not in projection:
        raise InputError(
            f"The velocity is eastward and northward on a {projection} grid, but the file has no "
            "longitudes and latitudes by which to turn it to x and y."
        )
    return plane


def regridder(plane: Plane, options: ReadOptions) -> tuple[Regridder, np.ndarray]:
    """The way to an even grid, and the columns of the data that it counts."""
    if plane.unit != "degrees":
        return Regridder(plane.x, plane.y, options), np.arange(len(plane.x))
    longitude = np.unwrap(plane.x, period=360)
    step = np.abs(np.diff(longitude)).min(initial=360)
    # Some global grids repeat their first column.
    kept = np.abs(longitude - longitude[0]) < 360 - step / 2
    if options.bounds is not None:
        # The box may count longitudes in the other way, or lie across the seam.
        start, end = options.bounds[:2]
        longitude = start + (longitude - start) % 360
        kept &= longitude <= end
        if kept.sum() < 3:
            raise InputError(f"The bounds {options.bounds} hold under 3 of the data's longitudes.")
    moved = not np.allclose(longitude[kept], plane.x[kept])
    west = (-180.0 if plane.x.min() < 0 else 0.0) if moved else None
    regrid = Regridder(longitude[kept], plane.y, options, geographic=True, west=west)
    return regrid, np.flatnonzero(kept)
