"""The regular grid that a field lives on."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from rfcore.errors import InputError
from rfcore.units import Units

MAX_POINTS = 4096 * 4096
MAX_VOLUME_POINTS = 512**3
EARTH_RADIUS = 6_371_000.0
DEGREE = EARTH_RADIUS * math.pi / 180
# Nearer the poles, east turns too much from cell to cell. Those rows are masked.
MAX_LATITUDE = 85.0


def is_finite_list(values: np.ndarray, count: int) -> bool:
    """Whether an array is a list of ``count`` finite, real numbers."""
    real = values.dtype.kind in "fiu"
    return real and values.shape == (count,) and bool(np.isfinite(values).all())


def require_size(shape: tuple[int, ...]) -> None:
    """Raise if a grid of this shape is over the limit. Call it before allocating."""
    limit = MAX_VOLUME_POINTS if len(shape) == 3 else MAX_POINTS
    if math.prod(map(int, shape)) > limit:
        size = " x ".join(map(str, shape[::-1]))
        raise InputError(f"The grid has {size} points, over the limit of {limit:,}.")


@dataclass(frozen=True)
class Grid:
    """Evenly spaced points, in any number of dimensions.

    Attributes
    ----------
    shape
        Points along each axis, in array order: (ny, nx).
    spacing, origin
        In coordinate order: (dx, dy) and (x0, y0). A negative spacing is a descending axis.
    axes, level
        Where a plane lies in VTK's space: the axes that are its x and y, and its coordinate on
        the third.
    units
        Those of the flow on the grid.
    geographic
        Whether x and y are longitude and latitude in degrees. Lengths are then in metres.
    west
        On a geographic grid, the longitude from which positions count: by default 0 or -180,
        whichever holds the grid.
    """

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    axes: tuple[int, ...] = (0, 1)
    level: float = 0.0
    units: Units = dataclasses.field(default_factory=Units)
    geographic: bool = False
    west: float | None = None

    def __post_init__(self) -> None:
        for name in ("spacing", "origin"):
            values = np.asarray(getattr(self, name))
            if not is_finite_list(values, len(self.shape)):
                raise InputError(
                    f"{name} must be {len(self.shape)} finite numbers, not {values.tolist()}."
                )
            object.__setattr__(self, name, tuple(values.astype(float).tolist()))
        object.__setattr__(self, "shape", tuple(map(int, self.shape)))
        object.__setattr__(self, "axes", tuple(map(int, self.axes)))
        if 0 in self.spacing:
            raise InputError(f"spacing must not be zero, but is {self.spacing}.")
        if min(self.shape) < 3:
            raise InputError(f"The grid is {self}, but needs at least 3 points along each axis.")
        require_size(self.shape)
        if self.geographic:
            self._settle_on_the_globe()

    def _settle_on_the_globe(self) -> None:
        longitude, latitude = self.coordinates
        if np.abs(latitude).max() > 90.01 or np.ptp(longitude) > 360 - abs(self.spacing[0]) / 2:
            raise InputError(f"The grid of {self} does not fit the globe's degrees.")
        object.__setattr__(self, "units", dataclasses.replace(self.units, length="m"))
        if self.west is None:
            low, high = longitude.min(), longitude.max()
            fitting = [west for west in (0.0, -180.0) if west <= low and high < west + 360]
            object.__setattr__(self, "west", [*fitting, float(low)][0])

    def __str__(self) -> str:
        size = " x ".join(map(str, self.shape[::-1]))
        origin, spacing = (", ".join(f"{x:.7g}" for x in v) for v in (self.origin, self.spacing))
        unit = "degrees" if self.geographic else self.units.length
        return f"{size} points from ({origin}), spaced ({spacing}) {unit}".rstrip()

    @property
    def periodic(self) -> bool:
        """Whether the last column is followed by the first, around the globe."""
        return self.geographic and abs(self.shape[-1] - 360 / abs(self.spacing[0])) < 0.05

    @property
    def cell_size(self) -> float:
        """The side of a square or cube as large as one cell, in coordinates."""
        return float(abs(math.prod(self.spacing)) ** (1 / len(self.spacing)))

    @property
    def cell_length(self) -> float:
        """`cell_size` as a length: on a geographic grid, in metres at the equator."""
        return self.cell_size * (DEGREE if self.geographic else 1)

    @property
    def relative_spacing(self) -> tuple[float, ...]:
        """The spacing in units of `cell_size`."""
        return tuple(step / self.cell_size for step in self.spacing)

    @property
    def coordinates(self) -> tuple[np.ndarray, ...]:
        """The coordinates along each axis, x first."""
        axes = zip(self.origin, self.spacing, self.shape[::-1], strict=True)
        return tuple(start + step * np.arange(count) for start, step, count in axes)

    def metric(self, position: np.ndarray) -> np.ndarray:
        """The length of one unit of each coordinate, at ``position[..., 2]``."""
        lengths = np.ones(np.shape(position))
        if self.geographic:
            lengths[..., 0] = np.cos(np.radians(position[..., 1].clip(-MAX_LATITUDE, MAX_LATITUDE)))
            lengths *= DEGREE
        return lengths

    def wrapped(self, position: np.ndarray, west: float | None = None) -> np.ndarray:
        """Positions whose longitudes lie in the 360 degrees from ``west``, or the grid's own."""
        if not self.geographic:
            return position
        turns = np.floor((position[..., :1] - (self.west if west is None else west)) / 360)
        return np.asarray(position - turns * (360, 0))

    def beside(self, position: np.ndarray) -> np.ndarray:
        """Positions whose longitudes lie among `coordinates`, for drawing over the grid."""
        middle = self.origin[0] + self.spacing[0] * (self.shape[-1] - 1) / 2
        return self.wrapped(position, middle - 180)

    def to_coordinates(self, cells: np.ndarray) -> np.ndarray:
        """The coordinates of points that are given in cells, x first."""
        return self.wrapped(np.add(self.origin, cells * self.spacing))

    def to_cells(self, position: np.ndarray) -> np.ndarray:
        """The inverse of `to_coordinates`."""
        return np.asarray((self.beside(position) - self.origin) / self.spacing)

    def way(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """The lengths along x and y from ``start`` to a nearby ``end``."""
        return np.asarray(self.wrapped(end - start, -180) * self.metric((start + end) / 2))

    def moved(self, position: np.ndarray, way: np.ndarray) -> np.ndarray:
        """Where a short ``way`` leads, without wrapping the longitude."""
        return np.asarray(position + way / self.metric(position))

    def embedded(self, position: np.ndarray) -> np.ndarray:
        """Points in a flat space in which short distances are true."""
        if not self.geographic:
            return position
        longitude, latitude = np.radians(position).T
        ring = np.cos(latitude)
        parts = [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        return EARTH_RADIUS * np.stack(parts, -1)

    def matches(self, other: Grid) -> bool:
        """Whether two grids have the same points, to a hundredth of a cell."""
        if (self.shape, self.axes) != (other.shape, other.axes):
            return False
        corners = np.outer([0, 1], self.shape[::-1])
        apart = np.subtract(self.origin, other.origin)
        apart = apart + corners * np.subtract(self.spacing, other.spacing)
        return bool(np.abs(apart / self.spacing).max() < 0.01)


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cross product of vectors ``[..., 2]`` in the plane."""
    return np.asarray(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0])
