"""How the pattern of the flow moves, estimated coarse to fine. Units are cells and steps."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.cnn.cleaning import CleanStep, without_rim
from rfcore.frames.derivatives import directional, gradient
from rfcore.frames.filters import blur, cell_positions, dot, enlarge, shrink

# Shares of the surrounding flow to start from: wakes drift with it, while ocean eddies do not.
DRIFT_SHARES = (0.0, 0.5, 1.0)
# The refinements: cells per pixel, and steps to each side. Far steps need a good start.
SCHEDULE = ((4, 1), (4, 1), (4, 3), (2, 6))
# How strongly the mismatch that remains holds a refinement back.
CAUTION = 0.15


def follow(
    images: Sequence[Tensor], offsets: Sequence[float], motion: Tensor
) -> tuple[Tensor, Tensor]:
    """What each other step shows along the motion, less what the step at offset 0 shows.

    ``images`` are one level of `CleanStep`. Returns the differences ``[step, 2, y, x]``, which fade
    to 0 where the path meets a mask or leaves the grid, and the weights ``[step, 1, y, x]`` of that
    fading.
    """
    centre = without_rim(images[list(offsets).index(0)])
    # grid_sample counts from -1 to 1, and is fastest with the coordinates last.
    pixel = 2 / motion.new_tensor(images[0].shape[:0:-1]).view(2, 1, 1)
    start = torch.addcmul(1.5 * pixel - 1, cell_positions(centre), pixel)
    start, way = (part.permute(1, 2, 0).contiguous()[None] for part in (start, motion * pixel))
    paths = [
        functional.grid_sample(
            image[None], torch.add(start, way, alpha=t), padding_mode="border", align_corners=False
        )
        for image, t in zip(images, offsets, strict=True)
        if t
    ]
    seen = torch.cat(paths) if paths else centre.new_empty(0, *centre.shape)
    weights = (2 * seen[:, 2:]).sub_(1).clamp_min_(0)
    return (seen[:, :2] - centre[:2]).mul_(weights), weights


def _first_guess(images: Sequence[Tensor], offsets: Sequence[float], factor: int) -> Tensor:
    """The share of the smoothed flow that best carries the pattern along."""
    around = blur(without_rim(images[list(offsets).index(0)])[:2], 1.5)
    totals = []
    for share in DRIFT_SHARES:
        differences, weights = follow(images, offsets, around * (share / factor))
        totals += [dot(differences, differences).sum(0), weights[:, 0].square().sum(0)]
    smooth = blur(torch.stack(totals), 3.0)
    mismatch = smooth[::2] / (smooth[1::2] + 1e-6)
    floor = (1e-5 * around.abs().max()) ** 2 + 1e-30
    # A share whose paths all leave the grid matches nothing, however small its mismatch.
    merit = 6 * (smooth[1::2] + 1e-9).clamp_max(0.3).log() - 4 * (mismatch + floor).log()
    shares = around.new_tensor(DRIFT_SHARES).view(-1, 1, 1)
    return around * (merit.softmax(0) * shares).sum(0)


def _refine(
    images: Sequence[Tensor],
    offsets: Sequence[float],
    motion: Tensor,
    factor: int,
    speed_squared: Tensor,
) -> Tensor:
    """One damped Lucas-Kanade step. ``motion`` lives on the grid of 4 cells per pixel."""
    local = enlarge(motion, 4 // factor) / factor
    differences, weights = follow(images, offsets, local)
    times = motion.new_tensor([t for t in offsets if t]).view(-1, 1, 1, 1)
    leverage = times.square().sum()
    centre = without_rim(images[list(offsets).index(0)])
    v_x, v_y = gradient(centre[:2] + differences.sum(0) / len(images))
    trust = (weights * times.square()).sum(0) / leverage
    slope = (differences * times).sum(0) / leverage
    # A stream that speeds up changes the whole neighbourhood alike, and moves nothing.
    trend = blur(shrink(torch.cat([slope, trust]), 4 // factor), 12.0)
    slope = slope - trust * enlarge(trend[:2] / (trend[2:] + 1e-3), 4 // factor)
    target = directional(v_x, v_y, local) * trust - slope
    products = [dot(a, b) * trust[0] for a, b in ((v_x, v_x), (v_x, v_y), (v_y, v_y))]
    products += [dot(v_x, target), dot(v_y, target)]
    products.append(dot(differences, differences).sum(0) / leverage)
    sums = blur(shrink(torch.stack(products) * centre[2], 4 // factor), 1.2)
    floor = (1e-5 * centre[:2].abs().max()) ** 2 + 1e-30
    xx, xy, yy, pull_x, pull_y, mismatch = sums / (sums[0] + sums[2] + sums[5] + floor)
    # A pattern seldom outruns the flow, so in a slow flow noise may move the estimate less.
    hold = CAUTION * (1 + factor**2 / (speed_squared + 1e-3)) * mismatch + 0.01 * (xx + yy) + 1e-3
    prior_x, prior_y = blur(motion, 2.0) / factor
    xx, yy, pull_x, pull_y = xx + hold, yy + hold, pull_x + hold * prior_x, pull_y + hold * prior_y
    solution = torch.stack([yy * pull_x - xy * pull_y, xx * pull_y - xy * pull_x])
    return solution * (factor / (xx * yy - xy * xy))


def estimate_motion(steps: Sequence[CleanStep], offsets: Sequence[float]) -> Tensor:
    """The velocity ``[2, y, x]`` of the pattern at the step whose time offset is 0."""
    centre = list(offsets).index(0)

    def near(factor: int, reach: int) -> tuple[list[Tensor], Sequence[float]]:
        chosen = slice(max(centre - reach, 0), centre + reach + 1)
        images = [s.smooth_half if factor == 2 else s.smooth_quarter for s in steps[chosen]]
        return images, offsets[chosen]

    motion = _first_guess(*near(4, 2), 4)
    coarse = without_rim(steps[centre].smooth_quarter)[:2]
    speed_squared = blur(dot(coarse, coarse)[None], 3.0)[0]
    for factor, reach in SCHEDULE:
        motion = _refine(*near(factor, reach), motion, factor, speed_squared)
    return enlarge(blur(motion, 0.7), 4)
