"""The flow on circles around cores, and how much like a vortex it is."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rfcore.vortices.results import OUTWARD

# In cells. The steps grow, since wide vortices are smooth.
RADII = 0.75 * 1.2 ** np.arange(26)
GROUP = 256
_FORWARD = OUTWARD[:, ::-1] * (-1, 1)


def planar(field: np.ndarray) -> np.ndarray:
    """``field[y, x, channel]`` with its channels apart in memory, where numpy is fastest."""
    return np.ascontiguousarray(field.transpose(2, 0, 1)).transpose(1, 2, 0)


def _sampled(field: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`bilinear`, with the channel first."""
    height, width = field.shape[:2]
    i, j = (np.minimum(np.maximum(np.floor(z), 0), n - 2) for z, n in ((x, width), (y, height)))
    s, t = (x - i).astype(field.dtype), (y - j).astype(field.dtype)
    s[(np.minimum(s, t) < 0) | (np.maximum(s, t) > 1)] = np.nan
    planes, first = (
        field.transpose(2, 0, 1).reshape(-1, height * width),
        (j * width + i).astype(int),
    )
    a, b, c, d = (planes.take(first + step, 1, mode="clip") for step in (0, 1, width, width + 1))
    a += s * (b - a)
    return np.asarray(a + t * (c + s * (d - c) - a))


def bilinear(field: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Values of ``field[y, x, channel]`` at (x, y) in cells. NaN outside, and next to NaN."""
    return np.moveaxis(_sampled(field, cells[..., 0], cells[..., 1]), 0, -1).astype(float)


def known_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of the values that are not NaN, or 0."""
    known = ~np.isnan(values)
    return np.where(known, values, 0).sum(axis) / np.maximum(known.sum(axis), 1)


class Rings(NamedTuple):
    """A velocity field ``[y, x, 2]``, as seen from some points that move with it."""

    velocity: np.ndarray
    cells: np.ndarray
    drift: np.ndarray
    spacing: np.ndarray  # dx and dy at each point, as lengths

    @property
    def cell_size(self) -> np.ndarray:
        """The unit of the radii at each point."""
        return np.asarray(np.sqrt(np.abs(self.spacing.prod(1))))

    def select(self, chosen: np.ndarray | slice) -> Rings:
        """The same for some of the points."""
        return Rings(self.velocity, *(part[chosen] for part in self[1:]))

    def in_groups(self) -> Iterator[Rings]:
        """The points in at least one group. Small groups keep their rings in the cache."""
        starts = range(0, max(len(self.cells), 1), GROUP)
        return (self.select(slice(start, start + GROUP)) for start in starts)

    def speeds(self, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The counter-clockwise and outward speeds, at radii that fit ``[point, ring, angle]``."""
        per_radius = (self.cell_size / self.spacing.T)[..., None, None] * OUTWARD.T[:, None, None]
        x, y = self.cells.T[..., None, None] + radii * per_radius
        u, v = _sampled(self.velocity, x, y) - self.drift.T[..., None, None]
        return u * _FORWARD[:, 0] + v * _FORWARD[:, 1], u * OUTWARD[:, 0] + v * OUTWARD[:, 1]


def vortex_likeness(rings: Rings) -> np.ndarray:
    """From 0 to 1: how well the flow within a few cells circles each point.

    The share of the speed that goes round is 1 in a round vortex, 0.71 in pure shear, and low in
    noise. It is mapped to a confidence that is 0.5 for an ellipse of about 2.7 to 1.
    """
    return np.concatenate([_likeness(group) for group in rings.in_groups()])


def _likeness(rings: Rings) -> np.ndarray:
    around, outward = rings.speeds(np.array([[1.0], [2.0], [3.0], [4.0]]))
    energy = known_mean(around**2 + outward**2, 2).sum(1)
    circling = known_mean(around, 2)
    circling = (circling * np.abs(circling)).sum(1)
    share = np.sqrt(np.abs(circling) / np.maximum(energy, 1e-300))
    # Half a ring, at a border or mask, cannot tell shear from rotation.
    seen = np.isfinite(around).mean((1, 2))
    likeness = np.clip((share - 0.7) / 0.2, 0, 1) * np.clip((seen - 0.5) / 0.2, 0, 1)
    likely = likeness > 0
    likeness[likely] *= _concentration(rings.select(likely))
    return likeness


def _concentration(rings: Rings) -> np.ndarray:
    """From 0 to 1: whether the turning slows on all sides, unlike that of a rotating background."""
    turning = rings.speeds(RADII[:, None])[0] / RADII[:, None]
    central = known_mean(turning[:, 0], 1)
    loss = (turning[:, :1] - turning) * np.sign(central)[:, None, None]
    mean_loss = known_mean(loss, 2)
    slower = mean_loss > 0.25 * np.abs(central)[:, None]
    ring = np.arange(len(central)), slower.argmax(1)
    evenness = mean_loss[ring] / np.sqrt(known_mean(loss[ring] ** 2, 1) + 1e-300)
    evenness *= np.sqrt(np.isfinite(loss[ring]).mean(1))
    return slower.any(1) * np.clip((evenness - 0.5) / 0.2, 0, 1)
