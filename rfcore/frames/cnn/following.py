"""Looking at the neighbouring steps along paths. Units are pixels and steps."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames.clips import Clips
from rfcore.frames.filters import constant
from rfcore.frames.tiles import Box, as_box, whole

# The steps that are sampled at once have about this many points: on a CPU, what the cache holds.
CPU_SAMPLED_POINTS, GPU_SAMPLED_POINTS = 2**17, 2**23


class Seen(NamedTuple):
    """What other steps show along the paths, less what the central step shows."""

    differences: Tensor  # [clip, step, 2, y, x], which fade to 0 at masks and outside the grid
    weights: Tensor  # [clip, step, 1, y, x], of that fading


def combine(factors: np.ndarray, images: Tensor) -> Tensor:
    """Sums over the steps of ``images[clip, step, ...]`` times ``factors[clip, row, step]``."""
    total = torch.bmm(images.new_tensor(factors), images.flatten(2))
    return total.view(*total.shape[:2], *images.shape[2:])


@functools.lru_cache(maxsize=4)
def _starts(
    ranges: tuple[tuple[int, int], ...], source: tuple[int, ...], device: torch.device
) -> Tensor:
    """``[2, y, x]``: some pixels as grid_sample counts them, from -1 to 1 across the source."""
    with torch.inference_mode(False):
        y, x = (
            ((2 * torch.arange(*ends, device=device) + 1 - size) / size)
            for ends, size in zip(ranges, source, strict=True)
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
        times, (height, width) = self.clips.times(distances), self.clips.shape(self.name)
        # Paths count across the whole image, so that they round alike in any tile.
        start = _starts(
            tuple((p.start, p.stop) for p in _stored(box)), (height, width), motion.device
        )
        way = (motion * constant((2 / width, 2 / height), motion).view(2, 1, 1))[:, None]
        spans, own = way.new_tensor(times)[..., None, None, None], centre[:, None, :2]
        differences = own.new_empty(*times.shape, *own.shape[2:])
        weights = own.new_empty(*times.shape, 1, *own.shape[3:])
        most = GPU_SAMPLED_POINTS if motion.is_cuda else CPU_SAMPLED_POINTS
        count = max(most // (len(times) * height * width), 1)
        for group in (slice(k, k + count) for k in range(0, len(distances), count)):
            images = self.clips.whole(self.name, distances[group])
            grids = torch.addcmul(start, way, spans[:, group]).flatten(0, 1).permute(0, 2, 3, 1)
            seen = functional.grid_sample(images, grids, padding_mode="border", align_corners=False)
            seen = self.clips.paced(seen.unflatten(0, (len(times), -1)))
            fading = torch.add(
                constant((-1,), seen), seen[:, :, 2:], alpha=2, out=weights[:, group]
            )
            fading.clamp_min_(0)
            if not times[:, group].all():
                fading.mul_(spans[:, group].sign().abs_())
            torch.sub(seen[:, :, :2], own, out=differences[:, group]).mul_(fading)
        return Seen(differences, weights)


def _stored(box: Box) -> Box:
    return as_box(slice(part.start + 1, part.stop + 1) for part in box)
