"""The boundary of each vortex, and the size, shape and strength that it gives.

The mean speed on circles about the core peaks at some radius. The boundary is the streamline, as
seen from the core, that has that circle's mean stream function; or the last closed one inside it.
"""

from __future__ import annotations

import numpy as np

from rfcore.vortices.results import ANGLES
from rfcore.vortices.rings import RADII, Rings, known_mean

# The boundary keeps within these multiples of that circle's radius.
NEAREST, FARTHEST = 0.4, 2.2
# Where no streamline closes, the boundary holds at least this share of the stream function.
LEAST_LEVEL = 0.35
# A knee is where the speed rises as a power of the radius below this, and later as a higher one.
KNEE, RECOVERY = 0.55, 0.15
# The boundary's shape keeps this many waves around the core.
HARMONICS = 6
_OPPOSITE = np.roll(np.arange(len(ANGLES)), len(ANGLES) // 2)


def _sharpened(velocity: np.ndarray) -> np.ndarray:
    """Undo in advance the blur of bilinear sampling, which would widen a narrow vortex."""
    sharp = velocity.copy("K")
    for plane in sharp.transpose(2, 0, 1):
        bend = plane[1:-1, :-2] + plane[1:-1, 2:] + plane[:-2, 1:-1] + plane[2:, 1:-1]
        bend -= 4 * plane[1:-1, 1:-1]
        np.copyto(bend, 0, where=np.isnan(bend))
        bend /= 12
        plane[1:-1, 1:-1] -= bend
    return sharp


def _fastest_circle(speed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The radius and height of the first peak of each profile ``speed[core, radius]``."""
    # Stop where the speed has clearly fallen, so that neither a ripple nor a neighbour counts.
    fallen = speed < 0.95 * np.maximum.accumulate(speed, 1)
    fallen[:, :3] = False
    # Within a larger vortex, a small one may only slow the rise of the speed for a while.
    slope = np.gradient(np.log(speed.clip(1e-300)), np.log(RADII[1] / RADII[0]), axis=1)
    flattest = np.minimum.accumulate(slope, 1)
    recovered = ((slope > flattest + RECOVERY) & (flattest < KNEE) & (RADII > 2)).cumsum(1) > 0
    past_knee = np.arange(len(RADII)) > np.where(recovered, np.inf, slope).argmin(1)[:, None]
    beyond = (fallen.cumsum(1) > 0) | (past_knee & recovered.any(1, keepdims=True))
    peak = np.where(beyond, -np.inf, speed).argmax(1)
    rows, middle = np.arange(len(speed)), peak.clip(1, len(RADII) - 2)
    before, top, after = (speed[rows, middle + side] for side in (-1, 0, 1))
    bend = 2 * top - before - after
    rounded = (peak == middle) & (bend > 0) & (after > 0) & (after <= top)
    shift = np.divide(after - before, 2 * bend, out=np.zeros(len(speed)), where=rounded)
    radius = RADII[peak] * (RADII[1] / RADII[0]) ** shift
    return radius, speed[rows, peak] + (after - before) * shift / 4


def _streamline(around: np.ndarray, circle: np.ndarray) -> np.ndarray:
    """The distances ``[core, angle]`` to the boundary, from the speeds round each core."""
    # Rings beyond the first that is too far for every core cannot matter.
    count = 1 + int(np.searchsorted(RADII[:-1], FARTHEST * circle.max(initial=0), "right"))
    radii, size, around = np.append(0, RADII[:count]), circle[:, None], around[:, :count].copy()
    np.copyto(around, around.take(_OPPOSITE, 2), where=np.isnan(around))
    np.copyto(around, known_mean(around, 2)[..., None], where=np.isnan(around))
    around = np.concatenate([np.zeros_like(around[:, :1]), around], 1)
    stream = np.zeros_like(around)
    stream[:, 1:] = ((around[:, 1:] + around[:, :-1]) * np.diff(radii)[:, None] / 2).cumsum(1)
    # A ray ends where the flow turns against the vortex.
    turned = (around <= 0) & (radii > NEAREST * size)[..., None]
    ended = np.logical_or.accumulate(turned, 1) | (radii > FARTHEST * size)[..., None]
    stream[:, 1:][ended[:, :-1]] = -np.inf
    highest = np.maximum.accumulate(stream, 1)

    rows, outer = np.arange(len(circle)), np.searchsorted(radii, circle).clip(1, count)
    low, high = (highest[rows, outer + side].mean(1) for side in (-1, 0))
    level = low + (high - low) * (circle - radii[outer - 1]) / np.diff(radii)[outer - 1]
    level = np.clip(0.999 * highest[:, -1].min(1), LEAST_LEVEL * level, level)
    levels = np.minimum(level[:, None], highest[:, -1])[:, None]
    outer = (highest >= levels).argmax(1, keepdims=True).clip(1)
    low, high = (np.take_along_axis(highest, outer + side, 1) for side in (-1, 0))
    share = np.divide(levels - low, high - low, out=np.zeros_like(low), where=high > low)
    distance = (radii[outer - 1] + share * np.diff(radii)[outer - 1])[:, 0]
    return np.asarray(distance.clip(NEAREST * size, FARTHEST * size))


def measure_boundaries(rings: Rings) -> dict[str, np.ndarray]:
    """The sense, outline, radius, circulation, peak speed and ellipticity at each point."""
    rings = rings._replace(velocity=_sharpened(rings.velocity))
    groups = [_measured(group) for group in rings.in_groups()]
    return {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}


def _measured(rings: Rings) -> dict[str, np.ndarray]:
    around = rings.speeds(RADII[:, None])[0]
    # On a ring that a border or mask cuts, only opposite points cancel a stream that passes by.
    paired = (around + around.take(_OPPOSITE, 2)) / 2
    cornered = np.isnan(paired).all(2) & (RADII < 4)
    paired[cornered] = around[cornered]
    speed = known_mean(paired, 2)
    sense = np.where(speed[:, :5].sum(1) < 0, -1, 1)
    circle, circle_speed = _fastest_circle(speed * sense[:, None])

    waves = np.fft.rfft(np.log(_streamline(around * sense[:, None, None], circle)))
    waves[:, HARMONICS + 1 :] = 0
    outline = np.exp(np.fft.irfft(waves))
    slope = outline * np.fft.irfft(waves * (1j * np.arange(waves.shape[1])))
    along, outward = (part[:, 0] for part in rings.speeds(outline[:, None]))
    circulation = 2 * np.pi * (along * outline + outward * slope).mean(1) * sense
    radius = np.sqrt((outline**2).mean(1))
    peak_speed = circulation / (2 * np.pi * np.hypot(outline, slope).mean(1))
    # The circle stands in for a boundary that a border or mask cuts.
    whole = circulation > 0
    outline *= np.where(whole, 1, circle / radius)[:, None]
    circulation = np.where(whole, circulation, 2 * np.pi * circle * circle_speed)
    lopsided = np.abs((outline**4 * np.exp(2j * ANGLES)).sum(1)) / (outline**4).sum(1)
    return {
        "sense": sense,
        "outline": outline * rings.cell_size[:, None],
        "radius": np.where(whole, radius, circle) * rings.cell_size,
        "circulation": np.abs(circulation) * sense * rings.cell_size,
        "peak_speed": np.abs(np.where(whole, peak_speed, circle_speed)),
        "ellipticity": 1 - np.sqrt((1 - lopsided) / (1 + lopsided)),
    }
