"""How the pattern of the flow moves, estimated coarse to fine. Units are cells and steps.

It is smooth, and depends on a wide neighbourhood. So it is found for the whole chart at once, at a
quarter of the resolution.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from rfcore.frames.cnn.following import Level, combine
from rfcore.frames.derivatives import directional, gradient
from rfcore.frames.filters import blur, by_tiles, constant, dot, enlarge, shrink
from rfcore.frames.tiles import Box

# Shares of the surrounding flow to start from: wakes drift with it, while ocean eddies do not.
DRIFT_SHARES = (0.0, 0.5, 1.0)
# The refinements: cells per pixel, and steps to each side. Far steps need a good start.
SCHEDULE = ((4, 1), (4, 1), (4, 3), (2, 6))
# How strongly the mismatch that remains holds a refinement back.
CAUTION = 0.15


def _first_guess(level: Level, centre: Tensor, floor: Tensor, points: int) -> Tensor:
    """The share of the smoothed flow that best carries the pattern along."""
    around, distances = blur(centre[:, :2], 1.5), level.clips.distances(1, 2)

    def totals(box: Box) -> Tensor:
        parts = []
        for share in DRIFT_SHARES:
            motion = around[..., *box] * (share / 4)
            differences, weights = level.follow(distances, motion, box, centre[..., *box])
            parts += [part.mul_(part).flatten(1, 2).sum(1) for part in (differences, weights)]
        return torch.stack(parts, 1)

    smooth = blur(by_tiles(totals, level.box, points), 3.0)
    mismatch = (smooth[:, ::2] / (smooth[:, 1::2] + 1e-6)).add_(floor[:, None])
    # A share whose paths all leave the grid matches nothing, however small its mismatch.
    merit = (smooth[:, 1::2] + 1e-9).clamp_max_(0.3).log_().mul_(6).sub_(mismatch.log_(), alpha=4)
    shares = constant(DRIFT_SHARES, around).view(-1, 1, 1)
    return around * merit.softmax(1).mul_(shares).sum(1, keepdim=True)


def _along(level: Level, centre: Tensor, motion: Tensor, reach: int, points: int) -> Tensor:
    """Along the paths: the mean difference, its slope, the slope's weight, and the mismatch."""
    distances = level.clips.distances(1, reach)
    times = level.clips.times(distances)[:, None]
    per_leverage = 1 / np.square(times).sum(-1, keepdims=True)
    per_step = np.ones_like(times) / ((times != 0).sum(-1, keepdims=True) + 1)

    def sums(box: Box) -> Tensor:
        differences, weights = level.follow(distances, motion[..., *box], box, centre[..., *box])
        parts = [
            combine(np.concatenate([per_step, times * per_leverage], 1), differences),
            combine(times**2 * per_leverage, weights),
            combine(per_leverage + 0 * times, dot(differences, differences)[:, :, None]),
        ]
        return torch.cat([part.flatten(1, 2) for part in parts], 1)

    return by_tiles(sums, level.box, points)


def _equations(centre: Tensor, along: Tensor, motion: Tensor, factor: int) -> Tensor:
    """Lucas and Kanade's sums, and the mismatch, with ``factor`` times fewer pixels a side."""
    v_x, v_y = gradient(centre[:, :2] + along[:, :2])
    slope, trust = along[:, 2:4], along[:, 4:5]
    # A stream that speeds up changes the whole neighbourhood alike, and moves nothing.
    trend = blur(shrink(along[:, 2:5], factor), 12.0)
    trend = enlarge(trend[:, :2] / (trend[:, 2:] + 1e-3), factor)
    target = directional(v_x, v_y, motion).add_(trend).mul_(trust).sub_(slope)
    pairs = (v_x, v_x), (v_x, v_y), (v_y, v_y), (v_x, target), (v_y, target)
    products = torch.stack([*(dot(*pair) for pair in pairs), along[:, 5]], 1)
    products[:, :3].mul_(trust)
    return blur(shrink(products.mul_(centre[:, 2:]), factor), 1.2)


def _refine(sums: Tensor, prior: Tensor, caution: Tensor, floor: Tensor) -> Tensor:
    """One damped Lucas-Kanade step from `_equations`, in their pixels."""
    xx, xy, yy, pull_x, pull_y, mismatch = sums.unbind(1)
    sums.div_((xx + yy).add_(mismatch).add_(floor)[:, None])
    hold = (caution * mismatch).add_(xx + yy, alpha=0.01).add_(1e-3)
    xx, yy = xx + hold, yy + hold
    sums[:, 3:5].addcmul_(hold[:, None], prior)
    x, y = (
        (yy * pull_x).addcmul_(xy, pull_y, value=-1),
        (xx * pull_y).addcmul_(xy, pull_x, value=-1),
    )
    return torch.stack([x, y], 1).div_(xx.mul_(yy).addcmul_(xy, xy, value=-1)[:, None])


def estimate_motion(quarter: Level, half: Level, points: int) -> Tensor:
    """The velocity ``[clip, 2, y / 4, x / 4]`` of the pattern, from the two smooth levels."""
    levels = {4: (quarter, quarter.centre()), 2: (half, half.centre())}
    coarse, floor = levels[4][1], (1e-5 * quarter.clips.top_speed) ** 2 + 1e-30
    motion = _first_guess(quarter, coarse, floor, points)
    slowness = blur(dot(coarse[:, :2], coarse[:, :2]), 3.0).add_(1e-3).reciprocal_()
    for factor, reach in SCHEDULE:
        (level, centre), local = levels[factor], enlarge(motion / factor, 4 // factor)
        sums = _equations(centre, _along(level, centre, local, reach, points), local, 4 // factor)
        # A pattern seldom outruns the flow, so in a slow flow noise may move the estimate less.
        caution = (slowness * (CAUTION * factor**2)).add_(CAUTION)
        motion = _refine(sums, blur(motion, 2.0).div_(factor), caution, floor).mul_(factor)
    return blur(motion, 0.7)
