"""Work on one step alone, which all the frames that use the step share."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.filters import blur, dot, enlarge, shrink

# The network halves the resolution three times.
STRIDE = 8
# A vector this many typical neighbour differences away from its neighbours' median is spurious.
OUTLIER_DISTANCE = 2.5


class CleanStep(NamedTuple):
    """A step without outliers or holes, padded to the stride, at several resolutions.

    Each level is ``[3, y + 2, x + 2]``: the two components, and 1 where the point was measured.
    A rim of unmeasured points surrounds it, so that a path which leaves the grid finds no data.
    """

    full: Tensor
    half: Tensor
    smooth_half: Tensor
    smooth_quarter: Tensor

    def scaled(self, factor: float) -> CleanStep:
        """The same step with its velocity multiplied."""
        if factor == 1:
            return self
        factors = self.full.new_tensor([factor, factor, 1]).view(3, 1, 1)
        return CleanStep(*(level * factors for level in self))


def _with_rim(level: Tensor) -> Tensor:
    padded = functional.pad(level, (1, 1, 1, 1), mode="replicate")
    padded[2, :: padded.shape[1] - 1] = 0
    padded[2, :, :: padded.shape[2] - 1] = 0
    return padded


def without_rim(level: Tensor) -> Tensor:
    """The points of a level of `CleanStep` that belong to the grid."""
    return level[:, 1:-1, 1:-1]


def _middle(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return torch.maximum(torch.minimum(a, b), torch.minimum(torch.maximum(a, b), c))


def _median(images: Tensor) -> Tensor:
    """The 3x3 median, by comparisons alone, which is many times as fast as sorting."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="reflect")
    a, b, c = padded[:, :-2], padded[:, 1:-1], padded[:, 2:]
    low, mid, high = a.minimum(b).minimum(c), _middle(a, b, c), a.maximum(b).maximum(c)
    return _middle(
        low[..., :-2].maximum(low[..., 1:-1]).maximum(low[..., 2:]),
        _middle(mid[..., :-2], mid[..., 1:-1], mid[..., 2:]),
        high[..., :-2].minimum(high[..., 1:-1]).minimum(high[..., 2:]),
    )


def replace_outliers(velocity: Tensor) -> Tensor:
    """Put the median of the neighbours in the place of each spurious vector."""
    median = _median(velocity)
    along_x = functional.pad(velocity.diff(dim=-1), (0, 1, 0, 0), mode="reflect")
    along_y = functional.pad(velocity.diff(dim=-2), (0, 0, 0, 1), mode="reflect")
    # The second median serves where several outliers lie close together.
    typical = _median(_median((dot(along_x, along_x) + dot(along_y, along_y))[None] / 2))
    error = velocity - median
    return torch.where(dot(error, error) > OUTLIER_DISTANCE**2 * typical, median, velocity)


def fill_holes(weighted: Tensor) -> Tensor:
    """A smooth field from ``[3, y, x]``: two components times a weight, and that weight."""
    weight = weighted[2:]
    known = weighted[:2] / weight.clamp_min(1e-12)
    if weight.numel() == 1 or weight.min() > 0:
        return known
    coarse = enlarge(fill_holes(shrink(weighted, 2)), 2)
    return torch.where(weight > 0, known, coarse[:, : weight.shape[1], : weight.shape[2]])


def clean_step(velocity: Tensor) -> CleanStep:
    """Prepare ``velocity[2, y, x]``, in which NaN marks masked points."""
    valid = (~velocity[:1].isnan()).to(velocity.dtype)
    filled = fill_holes(torch.cat([velocity.nan_to_num(), valid]))
    height, width = velocity.shape[1:]
    padding = (0, -width % STRIDE, 0, -height % STRIDE)
    padded = functional.pad(replace_outliers(filled), padding, mode="replicate")
    full = torch.cat([padded, functional.pad(valid, padding)])
    half = shrink(full, 2)
    smooth = blur(half, 0.8)
    return CleanStep(*map(_with_rim, (full, half, smooth, blur(shrink(smooth, 2), 0.6))))
