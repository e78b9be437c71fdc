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
from rfcore.frames.cnn.cleaning import CleanStep, without_rim
from rfcore.frames.cnn.motion import estimate_motion, follow
from rfcore.frames.filters import blur, dot, enlarge, shrink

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
    """The network's inputs, and what turns its outputs into velocities."""

    detail: Tensor  # at full resolution
    context: Tensor  # at half resolution
    base: Tensor  # the velocity by the longest fit at full resolution
    trend: Tensor  # the rate of change that a wide neighbourhood shares
    motion: Tensor
    jitter: Tensor  # the local size of noise and fine detail
    contrast: Tensor  # the local size of the flow's variation

    @property
    def featureless(self) -> Tensor:
        """Where the flow is uniform to rounding, so that the network has nothing to go by."""
        return self.contrast < 1.1 * LEAST_CONTRAST * self.base.abs().max() + 2 * TINY


class _Sums(NamedTuple):
    """What the fits need to know of the steps, each ``[power of time, span, ., y, x]``."""

    differences: Tensor
    weights: Tensor


def _gather(
    images: Sequence[Tensor],
    offsets: Sequence[float],
    motion: Tensor,
    nearest: int,
    spans: Sequence[tuple[int, float]],
) -> tuple[_Sums, Tensor]:
    """Sum over the steps from ``nearest`` away. Also says how much is seen before, and after."""
    away = np.abs(np.arange(len(offsets)) - list(offsets).index(0))
    used = np.flatnonzero((away == 0) | ((away >= nearest) & (away <= spans[-1][0])))
    chosen = used.tolist()
    differences, weights = follow([images[k] for k in chosen], [offsets[k] for k in chosen], motion)
    times, away = (np.take(part, used[away[used] > 0]) for part in (offsets, away))
    # Beyond a long gap in the series, a step still counts.
    distance = np.minimum(np.abs(times), 1.5 * away)
    kernels = np.stack([np.exp(-0.5 * (distance / w) ** 2) * (away <= r) for r, w in spans])
    rows = motion.new_tensor(np.stack([kernels * times**power for power in range(3)]))
    sides = motion.new_tensor(kernels[-1] * np.stack([times < 0, times > 0]) / 4)
    sums = _Sums(torch.tensordot(rows[:2], differences, 1), torch.tensordot(rows, weights, 1))
    return sums, torch.tensordot(sides, weights[:, 0], 1)


def _fit(sums: _Sums, trend: Tensor) -> tuple[Tensor, Tensor]:
    """Each span's value less the central step's, and its slope less the trend."""
    count, first, second = sums.weights
    total, moment = torch.addcmul(sums.differences, sums.weights[1:], trend, value=-1)
    mean_time = first / count
    spread = torch.addcmul(second + SLOPE_DAMPING, mean_time, first, value=-1)
    slope = moment.addcmul_(mean_time, total, value=-1).div_(spread)
    return total.addcmul_(first, slope, value=-1).div_(count), slope


def _halved(sums: Tensor) -> Tensor:
    return shrink(sums[:, -1], 2)[:, None]


def _sizes(centre: Tensor, small: Tensor, broad: Tensor, change: Tensor) -> Tensor:
    """Jitter and contrast, at a quarter of the resolution, from the squares of their parts."""
    weight = centre[2] + 1e-3
    fine = shrink(torch.stack([small * weight, change * weight, weight]), 2)
    energies = blur(shrink(torch.cat([fine, broad * fine[2:]]), 2), 2.0)
    small, change, _, broad = energies / energies[2]
    floor = (centre[:2].abs().max() * centre.new_tensor([LEAST_JITTER, LEAST_CONTRAST]) + TINY) ** 2
    jitter = small + change + floor[0]
    return torch.stack([jitter, broad + change + jitter + floor[1]]).sqrt()


def gather_evidence(
    steps: Sequence[CleanStep], offsets: Sequence[float], aspect: Tensor
) -> Evidence:
    """Summarise steps in cells per step, at time offsets of which one is 0.

    ``aspect`` is dy/dx: one number, or one for each row at half resolution.
    """
    motion = estimate_motion(steps, offsets)
    centre = without_rim(steps[list(offsets).index(0)].full)
    valid, half_motion = centre[2:], shrink(motion, 2)
    near, near_sides = _gather([step.full for step in steps], offsets, motion, 1, NEAR_SPANS)
    far, far_sides = _gather(
        [step.half for step in steps], offsets, half_motion / 2, NEAR_SPANS[-1][0] + 1, FAR_SPANS
    )
    adjacent = shrink(near.weights[0, 0], 2) / 2
    near.weights[0] += valid + 0.01
    far = _Sums(*(outer + _halved(inner) for outer, inner in zip(far, near, strict=True)))

    # A stream that speeds up changes the whole neighbourhood alike.
    trend = blur(shrink(torch.cat([near.differences[1, 0], near.weights[2, 0]]) * valid, 8), 4.0)
    trend = trend[:2] / (trend[2:] + 1e-3)
    trend, half_trend = enlarge(trend, 8), enlarge(trend, 4)
    values, slopes = _fit(near, trend)
    far_values, far_slopes = _fit(far, half_trend)
    shift, slope = values[-1], slopes[-1]
    base = centre[:2] + shift
    fine, half_base = base - blur(base, 1.0), shrink(base, 2)
    broad = half_base - enlarge(blur(shrink(half_base, 2), 2.0), 2)

    small = dot(shift, shift) + dot(fine, fine)
    sizes = _sizes(centre, small, dot(broad, broad), dot(slopes[1], slopes[1]))
    jitter, contrast = enlarge(sizes, 4).split(1)
    half_jitter, half_contrast = enlarge(sizes, 2).split(1)

    near_gains, far_gains = (base.new_tensor(g).view(-1, 1, 1, 1) for g in (NEAR_GAINS, FAR_GAINS))
    parts = [-shift, (values[:-1] - shift).flatten(0, 1), fine, (slopes * near_gains).flatten(0, 1)]
    detail = torch.cat([*parts, valid])
    detail[:-1] /= jitter
    context = [
        # Far steps may hold anything, such as a vortex that the near ones do not.
        _compress((far_values - shrink(shift, 2)).flatten(0, 1) * (2 / half_jitter)),
        _compress(((far_slopes - shrink(slope, 2)) * far_gains).flatten(0, 1) / half_jitter),
        broad / half_contrast,
        _compress((half_base - half_motion) / half_contrast),
        aspect.clamp(1 / MAX_ASPECT, MAX_ASPECT).log().view(-1, 1).expand_as(adjacent),
        adjacent,
        shrink(near_sides, 2),
        far_sides,
        (half_jitter / half_contrast).log() / 2 + 0.5,
        half_contrast.clamp(1e-3, 10).log() / 3 + 1,
    ]
    return Evidence(detail, torch.cat(context), base, trend, motion, jitter, contrast)


def _compress(values: Tensor) -> Tensor:
    return values / (1 + values.abs() / 5)
