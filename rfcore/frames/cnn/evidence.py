"""What the network sees: the neighbouring steps, followed along the motion and summarised.

Straight-line fits over five spans of time stand for the steps themselves. One network then serves
any number of steps, at any times, and chooses at each point how long a span to believe.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rfcore import defaults
from rfcore.frames.clips import Clips
from rfcore.frames.cnn.following import Level, combine
from rfcore.frames.cnn.motion import estimate_motion
from rfcore.frames.filters import blur, by_tiles, constant, dot, enlarge, shrink
from rfcore.frames.tiles import Box, coarser

REACH = defaults.REACH["cnn"]
# The largest ratio of dx and dy in training.
MAX_ASPECT = 8
# The floors of the local sizes, as shares of the top speed, and in cells per step.
LEAST_JITTER, LEAST_CONTRAST, TINY = 1e-5, 3e-4, 1e-15
# Each fit's steps to each side, and the width in steps of its Gaussian weights.
NEAR_SPANS = ((1, 1.5), (2, 2.5), (4, 3.5))
# These add further steps to the last of those, at half resolution: fine detail does not last.
FAR_SPANS = ((7, 6.0), (REACH, 11.0))
# The slopes of long fits are small, and are magnified for the network.
NEAR_GAINS, FAR_GAINS = (1.0, 1.5, 2.5), (4.0, 4.0)
# Where no other step is seen, this draws a fit's slope to that of the neighbourhood.
SLOPE_DAMPING = 1e-3
# The channels of `Evidence.detail` and `Evidence.context`. Vectors come first.
DETAIL_VALUES, DETAIL_SLOPES, DETAIL_CHANNELS = slice(0, 8), slice(8, 14), 15
CONTEXT_VALUES, CONTEXT_SLOPES, ASPECT_CHANNEL, CONTEXT_CHANNELS = slice(0, 4), slice(4, 8), 12, 20


class Evidence(NamedTuple):
    """The network's inputs, and what turns its outputs into velocities, for a batch."""

    detail: Tensor  # at full resolution
    context: Tensor  # at half resolution
    base: Tensor  # the velocity by the longest fit at full resolution
    trend: Tensor  # the rate of change that a wide neighbourhood shares
    motion: Tensor
    jitter: Tensor  # the local size of noise and fine detail
    contrast: Tensor  # the local size of the flow's variation


class Survey(NamedTuple):
    """The parts of the evidence that depend on a wide neighbourhood, for the whole chart."""

    motion: Tensor  # at a quarter of the resolution
    trend: Tensor  # at an eighth


class _Sums(NamedTuple):
    """What the fits need to know of the steps, each ``[power of time, clip, span, ., y, x]``."""

    differences: Tensor
    weights: Tensor


def _kernels(
    times: np.ndarray, distances: Sequence[int], spans: Sequence[tuple[int, float]]
) -> np.ndarray:
    """``[clip, span, step]``: the weight of each step in each fit."""
    away = np.abs(np.array(distances, int))
    reaches, widths = np.array(spans).T[..., None]
    # Beyond a long gap in the series, a step still counts.
    distance = np.minimum(np.abs(times), 1.5 * away)
    return np.asarray(np.exp(-0.5 * (distance / widths) ** 2) * (away <= reaches))


def _gather(
    level: Level,
    box: Box,
    centre: Tensor,
    motion: Tensor,
    nearest: int,
    spans: Sequence[tuple[int, float]],
) -> tuple[_Sums, Tensor]:
    """Sum over the steps from ``nearest`` away. Also says how much is seen before, and after."""
    distances, count = level.clips.distances(nearest, spans[-1][0]), len(spans)
    differences, weights = level.follow(distances, motion, box, centre)
    times = level.clips.times(distances)[:, None]
    kernels = _kernels(times, distances, spans)
    sides = kernels[:, -1:] * np.concatenate([times < 0, times > 0], 1) / 4
    rows = np.concatenate([kernels, kernels * times, kernels * times**2, sides], 1)
    totals = combine(rows, weights)
    parts = combine(rows[:, : 2 * count], differences), totals[:, :-2]
    sums = _Sums(*(part.unflatten(1, (-1, count)).transpose(0, 1) for part in parts))
    return sums, totals[:, -2:, 0]


def survey(clips: Clips, view: int, points: int) -> Survey:
    """Do the work on one view that cannot be done in tiles."""
    smooth = (Level(clips, (view, name)) for name in ("smooth quarter", "smooth half"))
    motion = estimate_motion(next(smooth), next(smooth), points)
    half, distances = Level(clips, (view, "half")), clips.distances(1, 1)
    way, times = enlarge(motion / 2, 2), clips.times(distances)[:, None]
    leverage = _kernels(times, distances, NEAR_SPANS[:1]) * times

    def moments(box: Box) -> Tensor:
        centre = half.centre(box)
        differences, weights = half.follow(distances, way[..., *box], box, centre)
        parts = [combine(leverage, differences), combine(leverage * times, weights)]
        return torch.cat(parts, 2)[:, 0].mul_(centre[:, 2:])

    # A stream that speeds up changes the whole neighbourhood alike.
    trend = blur(shrink(by_tiles(moments, half.box, points), 4), 4.0)
    return Survey(motion, trend[:, :2] / (trend[:, 2:] + 1e-3))


def _fit(sums: _Sums, trend: Tensor) -> tuple[Tensor, Tensor]:
    """Each span's value less the central step's, and its slope less the trend. Uses up ``sums``."""
    count, first, second = sums.weights
    total, moment = sums.differences.addcmul_(sums.weights[1:], trend[:, None], value=-1)
    mean_time = first / count
    spread = second.addcmul_(mean_time, first, value=-1).add_(SLOPE_DAMPING)
    slope = moment.addcmul_(mean_time, total, value=-1).div_(spread)
    return total.addcmul_(first, slope, value=-1).div_(count), slope


def _sizes(valid: Tensor, small: Tensor, broad: Tensor, change: Tensor, top: Tensor) -> Tensor:
    """Jitter and contrast, at a quarter of the resolution, from the squares of their parts."""
    weight = valid[:, 0] + 1e-3
    fine = shrink(torch.stack([small.mul_(weight), change.mul_(weight), weight], 1), 2)
    energies = blur(shrink(torch.cat([fine, broad[:, None] * fine[:, 2:]], 1), 2), 2.0)
    small, change, _, broad = (energies / energies[:, 2:3]).unbind(1)
    jitter = (small + change).add_((LEAST_JITTER * top + TINY) ** 2)
    contrast = (broad + change).add_(jitter).add_((LEAST_CONTRAST * top + TINY) ** 2)
    return torch.stack([jitter, contrast], 1).sqrt_()


def featureless(evidence: Evidence, top_speed: Tensor) -> Tensor:
    """1 where the flow is uniform to rounding, so that the network has nothing to go by; else 0."""
    limit = 1.1 * LEAST_CONTRAST * top_speed[:, None] + 2 * TINY
    return (limit - evidence.contrast).sign_().clamp_min_(0)


def gather_evidence(clips: Clips, view: int, wide: Survey, box: Box, aspect: Tensor) -> Evidence:
    """Summarise the clips in a box of one view, whose sides are multiples of the stride.

    ``aspect`` is dy/dx: one number, or one for each row of the box at half resolution.
    """
    full, half = (Level(clips, (view, name)) for name in ("full", "half"))
    motion = enlarge(wide.motion[..., *coarser(box, 4)], 4)
    centre, half_box, half_motion = full.centre(box), coarser(box, 2), shrink(motion, 2)
    valid = centre[:, 2:]
    near, near_sides = _gather(full, box, centre, motion, 1, NEAR_SPANS)
    far, far_sides = _gather(
        half, half_box, half.centre(half_box), half_motion / 2, NEAR_SPANS[-1][0] + 1, FAR_SPANS
    )
    adjacent = shrink(near.weights[0, :, 0], 2).div_(2)
    near.weights[0].add_(valid[:, None] + 0.01)
    for outer, inner in zip(far, near, strict=True):
        outer.add_(shrink(inner[:, :, -1:], 2))

    trend, half_trend = (enlarge(wide.trend[..., *coarser(box, 8)], factor) for factor in (8, 4))
    values, slopes = _fit(near, trend)
    far_values, far_slopes = _fit(far, half_trend)
    shift, slope = values[:, -1], slopes[:, -1]
    base = centre[:, :2] + shift
    fine, half_base = base - blur(base, 1.0), shrink(base, 2)
    broad = half_base - enlarge(blur(shrink(half_base, 2), 2.0), 2)

    small, change = dot(shift, shift).add_(dot(fine, fine)), dot(slopes[:, 1], slopes[:, 1])
    sizes = _sizes(valid, small, dot(broad, broad), change, clips.top_speed)
    jitter, contrast = enlarge(sizes, 4).split(1, 1)
    half_jitter, half_contrast = enlarge(sizes, 2).split(1, 1)

    near_gains, far_gains = (constant(g, base).view(-1, 1, 1, 1) for g in (NEAR_GAINS, FAR_GAINS))
    detail, unit = base.new_empty(len(base), DETAIL_CHANNELS, *base.shape[2:]), jitter.reciprocal()
    vectors = detail[:, :-1].unflatten(1, (-1, 2))
    torch.mul(shift, -unit, out=vectors[:, 0])
    torch.addcmul(vectors[:, :1], values[:, :-1], unit[:, None], out=vectors[:, 1:3])
    torch.mul(fine, unit, out=vectors[:, 3])
    torch.mul(slopes, near_gains * unit[:, None], out=vectors[:, 4:])
    detail[:, -1:] = valid
    far_values = far_values.sub_(shrink(shift, 2)[:, None]).flatten(1, 2).mul_(2 / half_jitter)
    far_slopes = far_slopes.sub_(shrink(slope, 2)[:, None]).mul_(far_gains).flatten(1, 2)
    context = [
        # Far steps may hold anything, such as a vortex that the near ones do not.
        _compress(far_values),
        _compress(far_slopes.div_(half_jitter)),
        broad.div_(half_contrast),
        _compress(half_base.sub_(half_motion).div_(half_contrast)),
        aspect.clamp(1 / MAX_ASPECT, MAX_ASPECT).log().view(-1, 1).expand_as(adjacent),
        adjacent,
        shrink(near_sides, 2),
        far_sides,
        (half_jitter / half_contrast).log_().div_(2).add_(0.5),
        half_contrast.clamp(1e-3, 10).log_().div_(3).add_(1),
    ]
    return Evidence(detail, torch.cat(context, 1), base, trend, motion, jitter, contrast)


def _compress(values: Tensor) -> Tensor:
    return values.div_(values.abs().mul_(0.2).add_(1))
