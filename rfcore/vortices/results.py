"""Cores and tracks as plain arrays. ParaView imports this, so it needs only numpy."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from rfcore.grid import Grid
from rfcore.units import DIMENSIONS

if TYPE_CHECKING:
    import pandas as pd

# The directions from a core in which its boundary is measured, counter-clockwise from +x.
ANGLES = np.arange(24) * (2 * np.pi / 24)
OUTWARD = np.stack([np.cos(ANGLES), np.sin(ANGLES)], -1)
# The properties that are one number for each vortex, and those that are several.
SCALARS = (
    *("circulation", "sense", "radius", "swirl", "peak_speed", "ellipticity"),
    *("confidence", "uncertainty"),
)
PROPERTIES = ("position", "drift", "outline", *SCALARS)
# What `Vortices.tally` counts: all candidates, those that each test rejected, and masked steps.
TALLY = ("candidates", "not swirling", "low confidence", "duplicate", "empty steps")


@dataclass(frozen=True, eq=False, kw_only=True)
class Vortices:
    """One row for each vortex, in the flow's units.

    Attributes
    ----------
    position
        ``[n, 2]``, in the input's coordinates.
    sense
        1 for counter-clockwise, with x to the right and y up, and -1 for clockwise.
    outline
        ``[n, 24]``: the distance to the `boundary` in each direction.
    circulation, peak_speed
        The circulation around the boundary, and the mean speed along it.
    radius, ellipticity
        Of the circle with the boundary's area, and 1 less the ratio of its short and long axis.
    swirl
        The angular speed of the fluid at the core, seen from the steady frame.
    drift
        ``[n, 2]``, the velocity of the core.
    confidence
        From 0 to 1.
    uncertainty
        The distance within which the true core lies in two cases out of three. Only the "cnn"
        method gives one; it is NaN for the others.
    tally
        How many candidates there were, and how many each test rejected.
    """

    position: np.ndarray = field(repr=False)
    sense: np.ndarray = field(repr=False)
    outline: np.ndarray = field(repr=False)
    circulation: np.ndarray = field(repr=False)
    peak_speed: np.ndarray = field(repr=False)
    radius: np.ndarray = field(repr=False)
    ellipticity: np.ndarray = field(repr=False)
    swirl: np.ndarray = field(repr=False)
    drift: np.ndarray = field(repr=False)
    confidence: np.ndarray = field(repr=False)
    uncertainty: np.ndarray = field(repr=False)
    grid: Grid
    tally: dict[str, int] = field(default_factory=lambda: dict.fromkeys(TALLY, 0))

    def __len__(self) -> int:
        return len(self.position)

    @property
    def boundary(self) -> np.ndarray:
        """``[n, 24, 2]``: the closed streamline on which the fluid is fastest, in coordinates."""
        return self.grid.moved(self.position[:, None], self.outline[..., None] * OUTWARD)

    @property
    def units(self) -> dict[str, str]:
        """The unit of each column that has one, or "" where the input's is unknown."""
        units = self.grid.units
        x, y = ("degrees_east", "degrees_north") if self.grid.geographic else (units.length,) * 2
        return {"x": x, "y": y, **{name: units.of(*p) for name, p in DIMENSIONS.items()}}

    def explain(self) -> str:
        """Say what became of the candidates: why there are no more vortices than these."""
        count = self.tally
        empty = f" Steps without any data: {count['empty steps']}." * bool(count["empty steps"])
        if not count["candidates"]:
            return (
                "There was no candidate: the flow stands still nowhere in its steady frame. "
                f"Check the velocity array, the time step and the units.{empty}"
            )
        return (
            f"Of {count['candidates']} candidates (zeros of the steady velocity), "
            f"{count['not swirling']} did not swirl, {count['low confidence']} were below the "
            f"minimum confidence, and {count['duplicate']} repeated a nearby core.{empty}"
        )

    def _table(self, time: Any, **first: object) -> pd.DataFrame:
        import pandas as pd

        (x, y), (drift_x, drift_y) = self.position.T, self.drift.T
        scalars = {name: getattr(self, name) for name in SCALARS}
        columns = {"time": time, "x": x, "y": y, **scalars, "drift_x": drift_x, "drift_y": drift_y}
        table = pd.DataFrame({**first, **columns})
        if self.grid.units.epoch:
            table["date"] = self.grid.units.dates(table["time"].to_numpy())
        table.attrs["units"] = self.units
        return table


@dataclass(frozen=True, eq=False, kw_only=True)
class Cores(Vortices):
    """The vortices of one step. `Vortices` describes the arrays.

    Attributes
    ----------
    faint
        The `PROPERTIES` of candidates a little below the minimum confidence. They are no cores,
        but `link` lets them carry on the track of one.
    """

    step: int
    time: float
    faint: dict[str, np.ndarray] | None = field(default=None, repr=False)

    def to_dataframe(self) -> pd.DataFrame:
        """One row for each core: time, x, y, circulation and the other properties."""
        return self._table(self.time).assign(step=self.step, region=np.arange(len(self)) + 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracks(Vortices):
    """The vortices of all steps, sorted by ``track`` and then by ``time``.

    Tracks are numbered from 0 in the order of their birth. `Vortices` describes the other arrays.

    Attributes
    ----------
    region
        The vortex's number in its step's `vortex_regions`, or 0 if it was too faint or unseen.
    interpolated
        Whether the row bridges a step in which the vortex was not seen.
    split_from, merged_into
        In a track's first and last row, the track that it left or joined. Otherwise -1.
    span
        The first and last step that were searched.
    """

    track: np.ndarray = field(repr=False)
    step: np.ndarray = field(repr=False)
    time: np.ndarray = field(repr=False)
    region: np.ndarray = field(repr=False)
    interpolated: np.ndarray = field(repr=False)
    split_from: np.ndarray = field(repr=False)
    merged_into: np.ndarray = field(repr=False)
    span: tuple[int, int]

    @property
    def lengths(self) -> np.ndarray:
        """The number of rows of each track."""
        return np.bincount(self.track)

    @functools.cached_property
    def pieces(self) -> np.ndarray:
        """The number of each row's line in a drawing: a track breaks at the seam of the globe."""
        jumps = np.abs(np.diff(self.grid.beside(self.position)[:, 0])) > 180
        breaks = (np.diff(self.track) != 0) | (jumps & self.grid.geographic)
        return np.asarray(np.r_[0, breaks.cumsum()][: len(self)])

    def to_dataframe(self) -> pd.DataFrame:
        """One row for each vortex and step: track, time, x, y, circulation and so on."""
        names = ("step", "region", "interpolated", "split_from", "merged_into")
        table = self._table(self.time, track=self.track)
        return table.assign(**{name: getattr(self, name) for name in names})

    def summary(self) -> pd.DataFrame:
        """One row for each track: when, where and how it began and ended, and its usual size."""
        from rfcore.vortices.summary import summarise

        return summarise(self)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a .csv table, a .nc file of CF trajectories, or .vtp lines."""
        from rfcore.io.exports import save_tracks

        save_tracks(self, path, overwrite)
