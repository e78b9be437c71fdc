"""Looking at the neighbouring steps along paths. Units are pixels and steps."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.clips import Clips
from rfcore.frames.filters import constant
from rfcore.frames.tiles import Box, box_shape, grown, whole, within

# The steps that are sampled at once have at most this many points, unless the paths have more.
SOURCE_POINTS = 2**24


class Seen(NamedTuple):
    """What other steps show along the paths, less what the central step shows."""

    differences: Tensor  # [clip, step, 2, y, x], which fade to 0 at masks and outside the grid
    weights: Tensor  # [clip, step, 1, y, x], of that fading


def combine(factors: np.ndarray, images: Tensor) -> Tensor:
    """Sums over the steps of ``images[clip, step, ...]`` times ``factors[clip, row, step]``."""
    total = torch.bmm(images.new_tensor(factors), images.flatten(2))
    return total.view(*total.shape[:2], *images.shape[2:])


@functools.lru_cache(maxsize=8)
def _starts(
    first: tuple[int, ...], shape: tuple[int, ...], source: tuple[int, ...], device: torch.device
) -> Tensor:
    """``[2, y, x]``: a box's pixels as grid_sample counts them, from -1 to 1 across the source."""
    with torch.inference_mode(False):
        y, x = (
            ((2 * torch.arange(start, start + count, device=device) + 1 - size) / size)
            for start, count, size in zip(first, shape, source, strict=True)
        )
        return torch.stack(torch.meshgrid(x, y, indexing="xy"))


class Level(NamedTuple):
    """One level of `clean_steps`, in one view, for a batch of clips. Boxes leave out the rim."""

    clips: Clips
    name: tuple[int, str]

    @property
    def box(self) -> Box:
        """All of the level."""
        return whole([size - 2 for size in self.clips.shape(self.name)])

    def centre(self, box: Box | None = None) -> Tensor:
        """``[clip, 3, y, x]`` of the central steps."""
        return self.clips.centres(self.name, _stored(box or self.box))

    def follow(self, distances: Sequence[int], motion: Tensor, box: Box, centre: Tensor) -> Seen:
        """Follow ``motion[clip, 2, y, x]`` from a box's pixels to the steps at some distances.

        ``centre`` is `centre` of that box.
        """
        if not distances:
            nothing = centre.new_empty(len(centre), 0, *centre.shape[1:])
            return Seen(nothing[:, :, :2], nothing[:, :, 2:])
        times, shape = self.clips.times(distances), self.clips.shape(self.name)
        source, part = whole(shape), None
        if box != self.box:
            reach = math.ceil(float(motion.abs().amax()) * np.abs(times).max()) + 2
            source = part = grown(_stored(box), reach, shape)
        height, width = size = box_shape(source)
        first = tuple(side.start for side in within(_stored(box), source))
        way = motion * constant((2 / width, 2 / height), motion).view(2, 1, 1)
        grids = torch.addcmul(
            _starts(first, box_shape(box), size, motion.device),
            way[:, None],
            way.new_tensor(times)[..., None, None, None],
        )
        count = max(SOURCE_POINTS, grids[:, :, 0].numel()) // (len(times) * height * width) or 1
        paths = [
            functional.grid_sample(
                self.clips.stack(self.name, distances[start : start + count], part).flatten(0, 1),
                grids[:, start : start + count].flatten(0, 1).permute(0, 2, 3, 1),
                padding_mode="border",
                align_corners=False,
            ).unflatten(0, (len(times), -1))
            for start in range(0, len(distances), count)
        ]
        seen = paths[0] if len(paths) == 1 else torch.cat(paths, 1)
        weights = seen[:, :, 2:]
        weights.add_(weights).sub_(1).clamp_min_(0)
        if not times.all():
            weights.mul_(weights.new_tensor(times != 0)[..., None, None, None])
        return Seen(seen[:, :, :2].sub_(centre[:, None, :2]).mul_(weights), weights)


def _stored(box: Box) -> Box:
    return tuple(slice(part.start + 1, part.stop + 1) for part in box)
