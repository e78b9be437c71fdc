"""A time series of smoke. ParaView imports this: numpy only."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rfcore.errors import InputError
from rfcore.grid import Grid
from rfcore.smoke.settings import MAX_SCALE
from rfcore.times import resolve_times, step_index

# Solvers undershoot a little. Beyond this share of the mass, the array is no density.
NEGATIVE_SHARE = 0.05


class SmokeStep(NamedTuple):
    """``density[(z,) y, x]`` and ``velocity[(z,) y, x, axis]``, with the x component first."""

    density: np.ndarray
    velocity: np.ndarray


def require_fields(density: ArrayLike, velocity: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Both as arrays of all steps."""
    density, velocity = np.asanyarray(density), np.asanyarray(velocity)
    real = density.dtype.kind in "fiu" and velocity.dtype.kind in "fiu"
    if (
        not real
        or density.ndim not in (3, 4)
        or velocity.shape != (*density.shape, density.ndim - 1)
    ):
        raise InputError(
            "density and velocity must be real numbers in the shapes [t, y, x] and [t, y, x, 2], "
            f"or [t, z, y, x] and [t, z, y, x, 3], but are {density.dtype} in "
            f"{list(density.shape)} and {velocity.dtype} in {list(velocity.shape)}."
        )
    return density, velocity


def array_grid(shape: Sequence[int], spacing: ArrayLike, origin: ArrayLike | None) -> Grid:
    """The grid of one step of a density array."""
    count = len(shape)
    spacings = np.full(count, spacing) if np.ndim(spacing) == 0 else np.asarray(spacing)
    start = (0.0,) * count if origin is None else tuple(np.atleast_1d(origin))
    return Grid(tuple(shape), tuple(spacings), start, tuple(range(count)))


def refined(grid: Grid, scale: int) -> Grid:
    """The centres of the parts, when the cell around each point is cut ``scale`` times."""
    if not isinstance(scale, numbers.Integral) or not 1 <= scale <= MAX_SCALE:
        raise InputError(f"scale must be a whole number from 1 to {MAX_SCALE}, not {scale!r}.")
    spacing = np.array(grid.spacing) / scale
    return dataclasses.replace(
        grid,
        shape=tuple(scale * count for count in grid.shape),
        spacing=tuple(spacing),
        origin=tuple(grid.origin - spacing * (scale - 1) / 2),
    )


def _known(values: np.ndarray, name: str, step: int) -> np.ndarray:
    with np.errstate(over="ignore"):
        field = np.array(values, dtype=np.float32, order="C")
    field[np.isnan(field) | np.ma.getmask(values)] = 0
    if np.isinf(field).any():
        raise InputError(f"The {name} is infinite in step {step}. Did the simulation blow up?")
    return field


class Smoke:
    """Density and velocity on one grid, in 2D or 3D, at increasing times.

    Parameters
    ----------
    density, velocity
        ``[t, (z,) y, x]`` and ``[t, (z,) y, x, axis]``, with the x component first, both at the
        centres of the cells. NaN counts as empty and at rest. They are not copied.
    spacing, origin
        The size of a cell, or its sides (dx, dy, dz), and the centre of the first cell.
    times, dt
        The time of each step, or the time between steps. One of them is required. Velocity,
        length and time must be in consistent units. The density's unit does not matter.

    Examples
    --------
    >>> smoke = Smoke(np.ones((4, 30, 50)), np.zeros((4, 30, 50, 2)), spacing=0.1, dt=0.5)
    >>> len(smoke), smoke.dimensions, smoke[0].density.shape
    (4, 2, (30, 50))
    """

    grid: Grid
    times: np.ndarray
    _load: Callable[[int], tuple[np.ndarray, np.ndarray]]

    def __init__(
        self,
        density: ArrayLike,
        velocity: ArrayLike,
        spacing: float | Sequence[float],
        origin: Sequence[float] | None = None,
        times: ArrayLike | None = None,
        *,
        dt: float | None = None,
    ) -> None:
        densities, velocities = require_fields(density, velocity)
        if not len(densities):
            raise InputError("The series has no steps.")
        self.grid = array_grid(densities.shape[1:], spacing, origin)
        self.times = resolve_times(len(densities), times, dt)
        self._load = lambda step: (densities[step], velocities[step])

    @classmethod
    def lazy(
        cls, load: Callable[[int], tuple[np.ndarray, np.ndarray]], grid: Grid, times: ArrayLike
    ) -> Smoke:
        """Smoke that calls ``load(step)`` for the density and velocity whenever it needs them."""
        smoke = cls.__new__(cls)
        smoke.grid, smoke._load = grid, load
        smoke.times = resolve_times(np.size(times), times, None)
        return smoke

    @property
    def dimensions(self) -> int:
        """2 or 3."""
        return len(self.grid.shape)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, step: int) -> SmokeStep:
        """One step in float32, without NaN or negative density."""
        step = step_index(step, len(self))
        density, velocity = self._load(step)
        if (density.shape, velocity.shape) != (
            self.grid.shape,
            (*self.grid.shape, self.dimensions),
        ):
            raise InputError(
                f"Step {step} has the shapes {density.shape} and {velocity.shape}; "
                f"the grid is {self.grid}."
            )
        density = _known(density, "density", step)
        positive = density.clip(min=0)
        if (positive - density).sum(dtype=float) > NEGATIVE_SHARE * positive.sum(dtype=float):
            raise InputError(
                f"The density goes down to {density.min():g} in step {step}, but must be 0 in "
                "clear air and positive in smoke. Is it the right array?"
            )
        return SmokeStep(positive, _known(velocity, "velocity", step))

    def __iter__(self) -> Iterator[SmokeStep]:
        return (self[step] for step in range(len(self)))

    def __repr__(self) -> str:
        span = f"t = {self.times[0]:g} to {self.times[-1]:g}"
        return f"<Smoke: {len(self)} steps, {span}, {self.grid}>"
