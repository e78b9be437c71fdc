"""Whether the time step, the units and the axes of a flow agree with how its pattern moves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from rfcore.errors import InputError
from rfcore.grid import Grid

# The side of the piece that is looked at, and how many of its points are followed.
PIECE, FOLLOWED = 160, 1000
# The distances, in cells, at which the pattern is looked for along the flow and against it.
_AHEAD = 0.1 * 1.4 ** np.arange(16)
SHIFTS = np.r_[-_AHEAD[::-1], 0, _AHEAD]
# A shift is real if it leaves less than these shares of the mismatch of a rival shift, of the
# opposite shift, and of unrelated patterns.
BEATS_RIVAL, BEATS_OPPOSITE, BEATS_CHANCE = 0.85, 0.7, 0.6
# How many times as fast as the fluid a pattern may be carried, or may change in any way.
MOST_CARRIED, MOST_CHANGE = 10, 100
# A pattern may be any amount slower than the fluid, unless that moves this many cells a step.
MOST_CELLS = 40
_ADVICE = "If the data is right as it is, turn this test off with check=False (--no-check)."


class Motion(NamedTuple):
    """What some successive steps show. Distances are in cells, per interval."""

    fluid: float  # per unit of time
    mismatch: np.ndarray  # after each of `SHIFTS` along the flow
    change: float  # the distance that would explain the steady change of the pattern, or 0
    mirrored: bool

    @property
    def carried(self) -> float | None:
        """How far the flow carries the pattern, if it clearly does."""
        best = int(self.mismatch.argmin())
        still, opposite = self.mismatch[[len(_AHEAD), -1 - best]]
        limit = min(BEATS_RIVAL * still, BEATS_OPPOSITE * opposite, BEATS_CHANCE)
        if not self.mismatch[best] < limit or opposite == np.inf:
            return None
        if (
            best in (0, len(SHIFTS) - 1)
            or not np.isfinite(self.mismatch[best - 1 : best + 2]).all()
        ):
            return float(SHIFTS[best])
        a, b, _ = np.polyfit(SHIFTS[best - 1 : best + 2], self.mismatch[best - 1 : best + 2], 2)
        return float(-b / (2 * a))

    @property
    def likely_step(self) -> float | None:
        """The time step at which the pattern would move as fast as the fluid around it."""
        carried = self.carried
        return carried / self.fluid if carried and carried > 0 and self.fluid else None


def _piece(field: np.ndarray) -> tuple[slice, slice]:
    """The part of a step in which the velocity varies most."""
    stride = max(max(field.shape) // 64, 1)
    coarse = field[::stride, ::stride]
    changes = np.abs(coarse[1:, 1:] - coarse[:-1, :-1]).sum(-1)
    lively = ndimage.uniform_filter(np.nan_to_num(changes), max(PIECE // stride // 2, 1))
    centre = np.unravel_index(lively.argmax(), lively.shape) if lively.size else (0, 0)
    starts = np.clip(
        np.multiply(centre, stride) - PIECE // 2,
        0,
        np.maximum(np.subtract(field.shape[:2], PIECE), 0),
    )
    return slice(starts[0], starts[0] + PIECE), slice(starts[1], starts[1] + PIECE)


def _smooth(fields: np.ndarray, width: int) -> np.ndarray:
    """The mean of the known values of ``[..., y, x]`` in a box, or NaN where few are known."""
    known = np.isfinite(fields)
    total, share = (
        ndimage.uniform_filter(part, width, axes=(-2, -1))
        for part in (np.where(known, fields, 0), known.astype(np.float32))
    )
    return np.asarray(total / np.where(share > 0.7, share, np.nan))


def _correlation(first: np.ndarray, second: np.ndarray, floor: float = 0.0) -> float:
    known = np.isfinite(first + second)
    if known.sum() < 200:
        return 0.0
    first, second = (part[known].astype(float) - part[known].mean() for part in (first, second))
    return float(np.mean(first * second) / (first.std() * second.std() + floor + 1e-300))


def _mismatch(
    before: np.ndarray, after: np.ndarray, carrier: np.ndarray, steps: int = 1
) -> tuple[float, np.ndarray]:
    """The speed of the carrier where the pattern is, and the mismatch after each shift along it."""
    rows, columns = np.nonzero(np.isfinite(before + after + carrier[0]))
    every = slice(None, None, len(rows) // FOLLOWED + 1)
    rows, columns = rows[every], columns[every]
    weight = (after - before)[rows, columns].astype(float) ** 2 + 1e-300
    way = carrier[::-1, rows, columns]
    speed = float(np.sqrt(np.hypot(*way) ** 2 @ weight / weight.sum())) if len(rows) else 0.0
    if not speed:
        return 0.0, np.full(len(SHIFTS), np.inf)
    half = way[:, None] * (SHIFTS[:, None] * steps / 2 / speed)
    first, second = (
        ndimage.map_coordinates(
            image, np.array([rows, columns])[:, None] + side * half, order=1, cval=np.nan
        )
        for image, side in ((before, -1), (after, 1))
    )
    known = np.isfinite(first + second)
    first, second = (
        np.where(known, part - before[rows, columns].mean(), 0) for part in (first, second)
    )
    size = (first**2 + second**2).sum(1, dtype=float)
    enough = (known.mean(1) > 0.5) & (known.sum(1) > 100) & (size > 0.3 * size[len(_AHEAD)])
    mismatch = ((first - second) ** 2).sum(1) / np.where(enough, size, 1)
    # Differences as small as rounding decide nothing.
    return speed, np.where(enough, mismatch + 1e-6, np.inf)


def measure(fields: Sequence[np.ndarray], grid: Grid) -> Motion:
    """Look at one to three successive steps ``[y, x, 2]``."""
    piece = _piece(fields[0])
    velocity = np.stack([field[piece] for field in fields]).transpose(0, 3, 1, 2)
    top = float(np.fmax.reduce(np.abs(velocity), axis=None))
    if not top > 0:
        return Motion(0.0, np.full(len(SHIFTS), np.inf), 0.0, False)
    latitude = grid.coordinates[1][piece[0]]
    spacing = grid.metric(np.stack([latitude, latitude], -1)).T[..., None] * np.reshape(
        grid.spacing, (2, 1, 1)
    )
    spacing = (spacing / grid.cell_length).astype(np.float32)
    velocity = _smooth(_smooth(velocity / top, 3), 5)
    (u_y, v_y), (u_x, v_x) = (
        slope.swapaxes(0, 1) / step
        for slope, step in zip(np.gradient(velocity, axis=(2, 3)), spacing[::-1], strict=True)
    )
    # An incompressible flow stretches along y where it shrinks along x. With v mirrored the two go
    # together, and more so than the shears, which go together in a flow that is truly compressed.
    floor = 1e-3 * float(np.nan_to_num(u_y**2 + v_x**2).mean()) + 1e-10
    stretches = _correlation(u_x, v_y, floor)
    mirrored = stretches > max(0.25, _correlation(u_y, v_x, floor) + 0.1)

    curl, carrier = v_x - u_y, _smooth(velocity[0], 5) / spacing
    speed, mismatch = _mismatch(curl[0], curl[min(len(curl) - 1, 1)], carrier)
    change = 0.0
    if len(curl) > 2 and _correlation(curl[1] - curl[0], curl[2] - curl[1]) > 0.2:
        slopes = np.nan_to_num(np.gradient(curl[1]))
        steady = np.nan_to_num((curl[1] - curl[0]) * (curl[2] - curl[1]))
        change = float(np.sqrt(max(2 * steady.sum(), 0) / ((slopes**2).sum() + 1e-30)))
    motion = Motion(speed * top / grid.cell_length, mismatch, change, mirrored)
    if motion.carried is None and len(curl) > 2:
        # Over two intervals, the motion stands out twice as far from the noise.
        speed, mismatch = _mismatch(curl[0], curl[2], carrier, 2)
        if motion._replace(mismatch=mismatch).carried:
            return Motion(speed * top / grid.cell_length, mismatch, change, mirrored)
    return motion


def require_plausible(motion: Motion, step: float, grid: Grid) -> None:
    """Raise if the motion clearly contradicts the time ``step``, or the direction of v."""
    if motion.mirrored:
        raise InputError(
            "v seems to point against the y axis: the flow is far from incompressible as it is, "
            "and near it with v reversed. Check whether y counts downwards, as in an image; "
            f"flip_v=True (--flip-v) reverses v. {_ADVICE}"
        )
    fluid, carried = motion.fluid * step, motion.carried
    allowed = (SHIFTS >= 0) & (MOST_CARRIED * fluid >= SHIFTS)
    # A pattern that repeats in space also matches at wrong shifts.
    only = carried and motion.mismatch.min() < BEATS_RIVAL * motion.mismatch[allowed].min()
    if carried and only and carried < -0.3 * fluid and not grid.geographic:
        raise InputError(
            "The pattern moves against the flow. Check that the steps are in the order of time, "
            f"and the signs of u and v. {_ADVICE}"
        )
    pattern = abs(carried) if carried else motion.change
    too_fast = (only and pattern > MOST_CARRIED * fluid) or motion.change > MOST_CHANGE * fluid > 0
    if too_fast or (carried and fluid > MOST_CELLS * max(pattern, 1)):
        hint = (
            f" A time step near {motion.likely_step:.2g} would fit." if motion.likely_step else ""
        )
        raise InputError(
            f"The pattern moves {pattern:.2g} cells a step, but at a time step of {step:g} "
            f"{grid.units.time or 'units'} the fluid would move {fluid:.2g}.{hint} Check the time "
            f"step, and the units of length and velocity, such as mm beside m/s. {_ADVICE}"
        )
