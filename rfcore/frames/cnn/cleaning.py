"""Work on one step alone, which all the frames that use the step share."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.derivatives import known
from rfcore.frames.filters import blur, by_tiles, continued, dot, enlarge, shrink
from rfcore.frames.tiles import Box, grown, whole, within

# The network halves the resolution three times.
STRIDE = 8
# A vector this many typical neighbour differences away from its neighbours' median is spurious.
OUTLIER_DISTANCE = 2.5
# The median test looks this many cells far.
OUTLIER_REACH = 3


def _with_rim(level: Tensor) -> Tensor:
    padded = continued(level, 1, 1)
    padded[:, 2, :: padded.shape[-2] - 1] = 0
    padded[:, 2, :, :: padded.shape[-1] - 1] = 0
    return padded


def _middle(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return a.maximum(b).clamp_max_(c).clamp_min_(a.minimum(b))


def _median(images: Tensor) -> Tensor:
    """The 3x3 median, by comparisons alone, which is many times as fast as sorting."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="reflect")
    a, b, c = padded[..., :-2, :], padded[..., 1:-1, :], padded[..., 2:, :]
    lesser, greater = a.minimum(b), a.maximum(b)
    mid = greater.minimum(c).clamp_min_(lesser)
    low, high = lesser.clamp_max_(c), greater.clamp_min_(c)
    return _middle(
        low[..., :-2].maximum(low[..., 1:-1]).clamp_min_(low[..., 2:]),
        _middle(mid[..., :-2], mid[..., 1:-1], mid[..., 2:]),
        high[..., :-2].minimum(high[..., 1:-1]).clamp_max_(high[..., 2:]),
    )


def replace_outliers(velocity: Tensor) -> Tensor:
    """Put the median of the neighbours in the place of each spurious vector."""
    median = _median(velocity)
    along_x, along_y = (
        functional.pad(dot(sides, sides)[:, None], padding, mode="reflect")
        for sides, padding in (
            (velocity.diff(dim=-1), (0, 1, 0, 0)),
            (velocity.diff(dim=-2), (0, 0, 0, 1)),
        )
    )
    # The second median serves where several outliers lie close together.
    limit = _median(_median(along_x.add_(along_y))).mul_(OUTLIER_DISTANCE**2 / 2)
    error = velocity - median
    return torch.where(dot(error, error)[:, None] > limit, median, velocity)


def _fill_holes(weighted: Tensor) -> Tensor:
    """Smooth fields from ``[step, 3, y, x]``: two components times a weight, and that weight."""
    weight, (height, width) = weighted[:, 2:], weighted.shape[-2:]
    field = weighted[:, :2] / weight.clamp_min(1e-12)
    if height * width == 1 or weight.amin() > 0:
        return field
    coarse = enlarge(_fill_holes(shrink(weighted, 2)), 2)
    return field.addcmul_(1 - weight.sign(), coarse[..., :height, :width])


def without_holes(velocity: Tensor) -> tuple[Tensor, Tensor]:
    """``velocity[step, 2, y, x]`` with its masks filled smoothly, and 1 where it was measured."""
    valid = known(velocity)
    return _fill_holes(torch.cat([velocity.nan_to_num(), valid], 1)), valid


def clean_steps(velocity: Tensor, points: int) -> dict[str, Tensor]:
    """``velocity[step, 2, y, x]`` without outliers or NaN, padded to the stride, at several levels.

    Each level is ``[step, 3, y + 2, x + 2]``: the two components, and 1 where the point was
    measured. A rim of unmeasured points surrounds it, so that a path which leaves the grid finds no
    data.
    """
    (filled, valid), shape = without_holes(velocity), velocity.shape[-2:]

    def cleaned(box: Box) -> Tensor:
        outer = grown(box, OUTLIER_REACH, shape)
        field = replace_outliers(filled[..., *outer])[..., *within(box, outer)]
        return torch.cat([field, valid[..., *box]], 1)

    full = by_tiles(cleaned, whole(shape), points)
    if shape[0] % STRIDE or shape[1] % STRIDE:
        full = functional.pad(full, (0, -shape[1] % STRIDE, 0, -shape[0] % STRIDE), "replicate")
        full[:, 2, shape[0] :] = full[:, 2, :, shape[1] :] = 0
    half = shrink(full, 2)
    smooth = blur(half, 0.8)
    quarter = blur(shrink(smooth, 2), 0.6)
    levels = {"full": full, "half": half, "smooth half": smooth, "smooth quarter": quarter}
    return {name: _with_rim(level) for name, level in levels.items()}
