"""The regular grid that a field lives on."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from rfcore.errors import InputError

MAX_POINTS = 4096 * 4096


def is_finite_list(values: np.ndarray, count: int) -> bool:
    """Whether an array is a list of ``count`` finite, real numbers."""
    real = values.dtype.kind in "fiu"
    return real and values.shape == (count,) and bool(np.isfinite(values).all())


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
    """

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    axes: tuple[int, ...] = (0, 1)
    level: float = 0.0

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
        if math.prod(self.shape) > MAX_POINTS:
            raise InputError(f"The grid is {self}, over the limit of {MAX_POINTS:,} points.")

    def __str__(self) -> str:
        size = " x ".join(map(str, self.shape[::-1]))
        return f"{size} points from {self.origin}, spaced {self.spacing}"

    @property
    def cell_size(self) -> float:
        """The side of a square or cube as large as one cell."""
        return float(abs(math.prod(self.spacing)) ** (1 / len(self.spacing)))

    @property
    def relative_spacing(self) -> tuple[float, ...]:
        """The spacing in units of `cell_size`."""
        return tuple(step / self.cell_size for step in self.spacing)

    @property
    def coordinates(self) -> tuple[np.ndarray, ...]:
        """The coordinates along each axis, x first."""
        axes = zip(self.origin, self.spacing, self.shape[::-1], strict=True)
        return tuple(start + step * np.arange(count) for start, step, count in axes)

    def to_coordinates(self, cells: np.ndarray) -> np.ndarray:
        """The coordinates of points that are given in cells, x first."""
        return np.add(self.origin, cells * self.spacing)

    def matches(self, other: Grid) -> bool:
        """Whether two grids have the same points, to a hundredth of a cell."""
        if (self.shape, self.axes) != (other.shape, other.axes):
            return False
        corners = np.outer([0, 1], self.shape[::-1])
        apart = (self.to_coordinates(corners) - other.to_coordinates(corners)) / self.spacing
        return bool(np.abs(apart).max() < 0.01)
