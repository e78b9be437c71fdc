"""What the network sees: the neighbouring steps, followed along the motion and summarised.

Straight-line fits over short, medium and long spans of time stand for the steps themselves. One
network then serves any number of steps, at any times.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rfcore import defaults
from rfcore.frames.cnn.cleaning import CleanStep
from rfcore.frames.cnn.motion import estimate_motion, follow
from rfcore.frames.filters import blur, dot, enlarge, shrink

REACH = defaults.REACH["cnn"]
# The largest ratio of dx and dy in training.
MAX_ASPECT = 8
# The floors of the local sizes, as shares of the top speed, and in cells per step.
LEAST_JITTER, LEAST_CONTRAST, TINY = 1e-5, 3e-4, 1e-15
# Each fit's steps to each side, and the width in steps of its Gaussian weights.
SPANS = ((1, 1.5), (3, 2.2), (REACH, 5.0))
# The channels of `Evidence.inputs`: the vectors, some of which the network mixes, then log(dy/dx).
VALUES, SLOPES, VECTOR_CHANNELS, CHANNELS = slice(0, 8), slice(8, 14), 18, 25


class Evidence(NamedTuple):
    """The network's inputs ``[CHANNELS, y, x]``, and what turns its outputs into velocities."""

    inputs: Tensor
    base: Tensor  # the medium fit's velocity
    trend: Tensor  # the rate of change that a wide neighbourhood shares
    motion: Tensor
    jitter: Tensor  # the local size of noise and fine detail
    contrast: Tensor  # the local size of the flow's variation

    @property
    def featureless(self) -> Tensor:
        """Where the flow is uniform to rounding, so that the network has nothing to go by."""
        return self.contrast < 1.1 * LEAST_CONTRAST * self.base.abs().max() + 2 * TINY


def _fit_weights(offsets: Sequence[float]) -> np.ndarray:
    """Rows that turn the other steps' differences into the values, then the slopes, of the fits."""
    times = np.asarray(offsets)
    steps_away = np.abs(np.arange(len(times)) - list(offsets).index(0))
    values, slopes = [], []
    for reach, width in SPANS:
        weight = (np.exp(-0.5 * (times / width) ** 2) + 1e-6) * (steps_away <= reach)
        weight /= weight.sum()
        centred = times - weight @ times
        slope = weight * centred / (weight @ centred**2)
        values.append(weight - (weight @ times) * slope)
        slopes.append(slope)
    short, medium, long = values
    return np.stack([-medium, short - medium, long - medium, *slopes])[:, times != 0]


def gather_evidence(
    steps: Sequence[CleanStep], offsets: Sequence[float], aspect: Tensor
) -> Evidence:
    """Summarise steps in cells per step, at time offsets of which one is 0, with dy/dx given."""
    motion = estimate_motion(steps, offsets)
    centre = steps[list(offsets).index(0)].full
    differences, weights = follow([step.full for step in steps], offsets, motion)
    times, valid = centre.new_tensor([t for t in offsets if t]), centre[2:]
    mixes = centre.new_tensor(_fit_weights(offsets))
    fits = torch.tensordot(mixes, differences, 1)
    # Take out what a steady acceleration adds to each fit, which is less where steps are missing.
    response = torch.tensordot(mixes * times, weights, 1)
    trend = blur(shrink(torch.cat([fits[3], response[3]]) * valid, 8), 4.0)
    trend = enlarge(trend[:2] / (trend[2:] + 1e-3), 8)
    base = centre[:2] - fits.addcmul_(response, trend, value=-1)[0]
    fine = base - blur(base, 1.0)
    broad = base - enlarge(blur(shrink(base, 4), 2.0), 4)

    energies = torch.stack([dot(fits[0], fits[0]) + dot(fine, fine), dot(broad, broad)])
    energies = torch.cat([energies + dot(fits[4], fits[4]), torch.ones_like(valid)])
    energies = blur(shrink(energies * (valid + 1e-3), 4), 2.0)
    floor = (centre[:2].abs().max() * centre.new_tensor([LEAST_JITTER, LEAST_CONTRAST]) + TINY) ** 2
    jitter = energies[0] / energies[2] + floor[0]
    sizes = torch.stack([jitter, energies[1] / energies[2] + jitter + floor[1]]).sqrt()
    jitter, contrast = enlarge(sizes, 4).split(1)

    nearness = torch.exp(-0.5 * (times / SPANS[-1][1]) ** 2) / 4
    sides = torch.stack([nearness * (times < 0), nearness * (times > 0), nearness / times.abs()])
    inputs = torch.cat(
        [
            fits[:3].flatten(0, 1) / jitter,
            fine / jitter,
            fits[3:].flatten(0, 1) / jitter,
            broad / contrast,
            _compress((base - motion) / contrast),
            aspect.clamp(1 / MAX_ASPECT, MAX_ASPECT)
            .log()
            .view(-1, 1)
            .repeat_interleave(2, 0)[: 1 if aspect.ndim == 0 else None]
            .expand_as(valid),
            valid,
            torch.tensordot(sides, weights[:, 0], 1).clamp_max(2),
            (jitter / contrast).log() / 2 + 0.5,
            contrast.clamp(1e-3, 10).log() / 3 + 1,
        ]
    )
    return Evidence(inputs, base, trend, motion, jitter, contrast)


def _compress(values: Tensor) -> Tensor:
    return values / (1 + values.abs() / 4)
