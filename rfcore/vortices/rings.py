"""The flow on circles around cores: how much like a vortex it is, how wide and how strong."""

from __future__ import annotations

import numpy as np

from rfcore.grid import Grid

# In cells. The steps grow, since wide vortices are smooth.
RADII = 0.75 * 1.2 ** np.arange(26)
_ANGLES = np.arange(24) * (2 * np.pi / 24)
OUTWARD = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], -1)
_FORWARD = OUTWARD[:, ::-1] * (-1, 1)


def bilinear(field: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Values of ``field[y, x, channel]`` at (x, y) in cells. NaN outside, and next to NaN."""
    height, width = field.shape[:2]
    x, y = cells[..., 0], cells[..., 1]
    i, j = x.astype(int).clip(0, width - 2), y.astype(int).clip(0, height - 2)
    outside = (x < 0) | (x > width - 1) | (y < 0) | (y > height - 1)
    s, t = np.where(outside, np.nan, x - i)[..., None], (y - j)[..., None]
    flat, first = field.reshape(height * width, -1), j * width + i
    a, b, c, d = (flat.take(first + step, axis=0) for step in (0, 1, width, width + 1))
    return (a + s * (b - a)) * (1 - t) + (c + s * (d - c)) * t


def known_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """The mean of the values that are not NaN, or 0."""
    known = ~np.isnan(values)
    return np.where(known, values, 0).sum(axis) / np.maximum(known.sum(axis), 1)


def _ring_speeds(
    velocity: np.ndarray, grid: Grid, cells: np.ndarray, drift: np.ndarray, radii: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The counter-clockwise and outward speeds ``[core, radius, angle]``, relative to the core."""
    ring = radii[:, None, None] * OUTWARD / grid.relative_spacing
    relative = bilinear(velocity, cells[:, None, None] + ring) - drift[:, None, None]
    u, v = relative[..., 0], relative[..., 1]
    return u * _FORWARD[:, 0] + v * _FORWARD[:, 1], u * OUTWARD[:, 0] + v * OUTWARD[:, 1]


def vortex_likeness(
    velocity: np.ndarray, grid: Grid, cells: np.ndarray, drift: np.ndarray
) -> np.ndarray:
    """From 0 to 1: how well the flow within a few cells circles each point.

    The share of the speed that goes round is 1 in a round vortex, 0.71 in pure shear, and low in
    noise. It is mapped to a confidence that is 0.5 for an ellipse of about 2.7 to 1.
    """
    around, outward = _ring_speeds(velocity, grid, cells, drift, np.array([1.0, 2.0, 3.0, 4.0]))
    energy = known_mean(around**2 + outward**2, 2).sum(1)
    circling = known_mean(around, 2)
    circling = (circling * np.abs(circling)).sum(1)
    share = np.sqrt(np.abs(circling) / np.maximum(energy, 1e-300))
    # Half a ring, at a border or mask, cannot tell shear from rotation.
    seen = np.isfinite(around).mean((1, 2))
    likeness = np.clip((share - 0.7) / 0.2, 0, 1) * np.clip((seen - 0.5) / 0.2, 0, 1)
    likely = likeness > 0
    likeness[likely] *= _concentration(velocity, grid, cells[likely], drift[likely])
    return likeness


def _concentration(
    velocity: np.ndarray, grid: Grid, cells: np.ndarray, drift: np.ndarray
) -> np.ndarray:
    """From 0 to 1: whether the turning slows on all sides, unlike that of a rotating background."""
    turning = _ring_speeds(velocity, grid, cells, drift, RADII)[0] / RADII[:, None]
    central = known_mean(turning[:, 0], 1)
    loss = (turning[:, :1] - turning) * np.sign(central)[:, None, None]
    mean_loss = known_mean(loss, 2)
    slower = mean_loss > 0.25 * np.abs(central)[:, None]
    ring = np.arange(len(cells)), slower.argmax(1)
    evenness = mean_loss[ring] / np.sqrt(known_mean(loss[ring] ** 2, 1) + 1e-300)
    evenness *= np.sqrt(np.isfinite(loss[ring]).mean(1))
    return slower.any(1) * np.clip((evenness - 0.5) / 0.2, 0, 1)


def radius_and_circulation(
    velocity: np.ndarray, grid: Grid, cells: np.ndarray, drift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The radius at which the mean speed round each core first peaks, and the circulation there."""
    around = _ring_speeds(velocity, grid, cells, drift, RADII)[0]
    # On a ring that a border or mask cuts, only opposite points cancel a stream that passes by.
    paired = (around + np.roll(around, len(_ANGLES) // 2, 2)) / 2
    cornered = np.isnan(paired).all(2) & (RADII < 4)
    speed = np.where(cornered, known_mean(around, 2), known_mean(paired, 2))
    sense = np.sign(speed[:, :5].sum(1))
    speed = speed * sense[:, None]
    # Stop where the speed has clearly fallen, so that neither a ripple nor a neighbour counts.
    fallen = speed < 0.95 * np.maximum.accumulate(speed, 1)
    fallen[:, :3] = False
    peak = np.where(fallen.cumsum(1) > 0, -np.inf, speed).argmax(1)
    rows, middle = np.arange(len(cells)), peak.clip(1, len(RADII) - 2)
    before, top, after = (speed[rows, middle + side] for side in (-1, 0, 1))
    bend = 2 * top - before - after
    rounded = (peak == middle) & (bend > 0) & (after > 0)
    shift = np.divide(after - before, 2 * bend, out=np.zeros(len(cells)), where=rounded)
    radius = RADII[peak] * (RADII[1] / RADII[0]) ** shift * grid.cell_size
    peak_speed = speed[rows, peak] + (after - before) * shift / 4
    return radius, 2 * np.pi * radius * peak_speed * sense
