"""Cores and tracks as plain arrays. ParaView imports this, so it needs only numpy."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from rfcore.grid import Grid

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Vortices:
    """One row for each vortex, in the flow's units.

    Attributes
    ----------
    position
        ``[n, 2]``, in the input's coordinates.
    sense
        1 for counter-clockwise, with x to the right and y up, and -1 for clockwise.
    circulation, radius
        The circle on which the mean swirling speed peaks, and the circulation around it.
    swirl
        The angular speed of the fluid at the core, seen from the steady frame.
    drift
        ``[n, 2]``, the velocity of the core.
    confidence
        From 0 to 1.
    """

    position: np.ndarray = field(repr=False)
    sense: np.ndarray = field(repr=False)
    circulation: np.ndarray = field(repr=False)
    radius: np.ndarray = field(repr=False)
    swirl: np.ndarray = field(repr=False)
    drift: np.ndarray = field(repr=False)
    confidence: np.ndarray = field(repr=False)
    grid: Grid

    def __len__(self) -> int:
        return len(self.position)

    def _table(self, **first: object) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(
            {
                **first,
                "x": self.position[:, 0],
                "y": self.position[:, 1],
                "circulation": self.circulation,
                "sense": self.sense,
                "radius": self.radius,
                "swirl": self.swirl,
                "drift_x": self.drift[:, 0],
                "drift_y": self.drift[:, 1],
                "confidence": self.confidence,
            }
        )


PROPERTIES = ("position", "sense", "circulation", "radius", "swirl", "drift", "confidence")


@dataclass(frozen=True, eq=False)
class Cores(Vortices):
    """The vortices of one step. `Vortices` describes the arrays."""

    step: int
    time: float

    def to_dataframe(self) -> pd.DataFrame:
        """One row for each core: time, x, y, circulation and the other properties."""
        return self._table(time=self.time).assign(step=self.step)


@dataclass(frozen=True, eq=False)
class Tracks(Vortices):
    """The vortices of all steps, sorted by ``track`` and then by ``time``.

    Tracks are numbered from 0 in the order of their birth. `Vortices` describes the other arrays.
    """

    track: np.ndarray = field(repr=False)
    step: np.ndarray = field(repr=False)
    time: np.ndarray = field(repr=False)

    @property
    def lengths(self) -> np.ndarray:
        """The number of rows of each track."""
        return np.bincount(self.track)

    def to_dataframe(self) -> pd.DataFrame:
        """One row for each vortex and step: track, time, x, y, circulation and so on."""
        return self._table(track=self.track, time=self.time).assign(step=self.step)
