"""A time series of velocity fields."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from rfcore.errors import InputError
from rfcore.grid import Grid
from rfcore.times import require_series, resolve_times, step_index
from rfcore.units import Units


def require_fields(velocity: ArrayLike) -> np.ndarray:
    """``velocity`` as an array ``[t, y, x, 2]``."""
    fields = np.asanyarray(velocity)
    if fields.ndim != 4 or fields.shape[-1] != 2 or fields.dtype.kind not in "fiu":
        raise InputError(
            "velocity must be real numbers in the shape [t, y, x, 2], a series of planes, "
            f"but is {fields.dtype} in the shape {list(fields.shape)}."
        )
    return fields


class Flow:
    """Planar velocity fields on one grid, at increasing times.

    Parameters
    ----------
    velocity
        ``[t, y, x, 2]``, with the x component first. NaN marks masked points. It is not copied.
    spacing, origin
        (dx, dy), and the coordinates of ``velocity[:, 0, 0]``.
    times, dt
        The time of each step, or the time between steps. One of them is required. Velocity,
        length and time must be in consistent units.
    units
        The names of those units, which the results then carry.
    geographic
        Whether x and y are longitude and latitude in degrees. Velocity is then eastward and
        northward, in metres per unit of time.

    Attributes
    ----------
    notes
        What `read` assumed, converted or left out.

    Examples
    --------
    >>> flow = Flow(np.zeros((4, 30, 50, 2)), spacing=(0.1, 0.1), dt=0.5)
    >>> len(flow), flow[0].shape, float(flow.times[-1])
    (4, (30, 50, 2), 1.5)
    """

    grid: Grid
    times: np.ndarray
    notes: tuple[str, ...] = ()
    # For a flow from files: opens them in another process, and gives the loader of their steps.
    reopen: Callable[[], Callable[[int], np.ndarray]] | None = None
    _load: Callable[[int], np.ndarray]

    def __init__(
        self,
        velocity: ArrayLike,
        spacing: tuple[float, ...],
        origin: tuple[float, ...] = (0.0, 0.0),
        times: ArrayLike | None = None,
        *,
        dt: float | None = None,
        units: Units | None = None,
        geographic: bool = False,
    ) -> None:
        fields = require_fields(velocity)
        require_series(len(fields))
        self.grid = Grid(
            fields.shape[1:3], spacing, origin, units=units or Units(), geographic=geographic
        )
        self.times = resolve_times(len(fields), times, dt)
        self._load = fields.__getitem__
        self.require_data()

    @classmethod
    def lazy(cls, load: Callable[[int], np.ndarray], grid: Grid, times: ArrayLike) -> Flow:
        """A flow that calls ``load(step)`` for ``[y, x, 2]`` whenever a step is needed."""
        flow = cls.__new__(cls)
        flow.grid, flow.times, flow._load = grid, resolve_times(np.size(times), times, None), load
        return flow

    @functools.cached_property
    def usual_step(self) -> float:
        """The median time between steps."""
        require_series(len(self))
        return float(np.median(np.diff(self.times)))

    def require_data(self, source: str = "") -> None:
        """Raise unless some step has an unmasked point. This reads up to the first such step."""
        if all(np.isnan(field).all() for field in self):
            raise InputError(f"The velocity{source} is NaN at every point of every step.")

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, step: int) -> np.ndarray:
        """One step as float32 ``[y, x, 2]``, with both components NaN at masked points."""
        source = self._load(step_index(step, len(self)))
        if source.shape != (*self.grid.shape, 2):
            raise InputError(f"Step {step} has the shape {source.shape}; the grid is {self.grid}.")
        with np.errstate(over="ignore"):
            field = np.array(source, dtype=np.float32, order="C")
        known = np.isfinite(field)
        if np.ma.is_masked(source):
            known &= ~np.ma.getmask(source)
        # As one number, the two flags of a point are tested several times as fast.
        field.reshape(-1, 2)[np.flatnonzero(known.view(np.uint16) != 0x0101)] = np.nan
        return field

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[step] for step in range(len(self)))

    def __repr__(self) -> str:
        return (
            f"<Flow: {len(self)} steps, t = {self.times[0]:g} to {self.times[-1]:g}, {self.grid}>"
        )
