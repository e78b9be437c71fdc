"""The fine density of one step, from its coarse density and its patches."""

from __future__ import annotations

import itertools
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rfcore.smoke import cages as cage
from rfcore.smoke.fields import look_up_each, typical
from rfcore.smoke.passes import Patches
from rfcore.smoke.refining import Blocks
from rfcore.smoke.repository import Repository

# Where the weights add up to less than about this, the detail fades instead of being normalised.
FAINT = 0.15
# The strength of the detail, and how steeply the density then rises across the coarse range.
GAIN, STEEPNESS = 1.0, 1.3
# Averaged over the coarse cells, the result differs from the input by at most this (relative L1).
TOLERANCE, CORRECTIONS = 0.095, 6
SOFTNESS = 0.7
# So many patches are placed at a time, and so many fine cells sampled, to stay in the cache.
PATCHES_AT_ONCE, SAMPLES_AT_ONCE = {2: 1024, 3: 64}, 2**17


def _weight(place: Tensor, fades: Tensor) -> Tensor:
    return cage.kernel(place) * fades.view(-1, *[1] * len(place))


def _corner_offsets(shape: torch.Size, device: torch.device) -> Tensor:
    """How far the corners of a cell lie from its first, in a flattened array of this shape."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    corners = itertools.product(*((0, stride) for stride in strides))
    return torch.tensor(list(map(sum, corners)), device=device)


def _detail(blocks: Blocks, patches: Patches, repository: Repository) -> Tensor:
    """The blend of the patches' detail, as ``[cell, part]``.

    Places and weights are found at the cells' corners, and interpolated from there. The details of
    two patches are unrelated, so the squares of the weights add up to 1: that keeps the contrast.
    """
    dimensions, device = blocks.dimensions, blocks.means.device
    numbers = torch.where(
        blocks.active, blocks.active.flatten().cumsum(0).view_as(blocks.active), 0
    )
    # The cell that each corner is the first of, counted from 1.
    corners = functional.pad(numbers, (0, 1) * dimensions)
    cell_at = functional.pad(corners.flatten(), (0, 1))
    total = blocks.means.new_zeros(len(blocks.means), blocks.parts)
    if not len(patches.ids):
        return total
    power = torch.full_like(cell_at, FAINT**2, dtype=torch.float32)
    stored = repository.detail(patches.ids)

    for group in torch.arange(len(patches.ids), device=device).split(PATCHES_AT_ONCE[dimensions]):
        _, cages, fades = patches.where(group)
        index, place = cage.footprint(cages + 0.5, corners.shape, exact=True)
        weight = _weight(place, fades)
        power.index_add_(0, index.flatten(), weight.square().flatten())
        offsets = _corner_offsets(index.shape[1:], device)
        cells, weight = cell_at[index.flatten()], weight.flatten()
        touched = torch.zeros_like(weight[: -int(offsets[-1])])
        for offset in offsets.tolist():
            touched += weight[offset : offset + len(touched)]
        firsts = ((touched > 0.02) & (cells[: len(touched)] > 0)).nonzero()[:, 0]
        own = stored[group[0] : group[-1] + 1]
        for first in firsts.split(max(SAMPLES_AT_ONCE // blocks.parts, 1)):
            around = first[:, None] + offsets
            places = place.flatten(1)[:, around] @ blocks.from_corners
            values = look_up_each(own, first // index[0].numel(), places)[0]
            total.index_add_(0, cells[first] - 1, values * (weight[around] @ blocks.from_corners))

    around = corners.flatten().nonzero() + _corner_offsets(corners.shape, device)
    # The same interpolation as the weights', so that a lone patch has the same gain everywhere.
    return total / (power.sqrt()[around] @ blocks.from_corners)


def _dressed(blocks: Blocks, smooth: Tensor, detail: Tensor) -> Tensor:
    """Smoke with detail. Like real smoke it has sharp edges, and stays within the range nearby."""
    low, high = blocks.envelope()
    span = high.sub_(low).clamp_(min=1e-6)
    share = (smooth - low).div_(span).add_(detail, alpha=GAIN)
    share = share.sub_(0.5).mul_(STEEPNESS / 1.5).add_(0.5).clamp_(0, 1)
    dressed = low.addcmul_(share.square().mul_(3 - 2 * share), span)
    # Wisps thin out with the coarse smoke, and so do not end at the side of a cell.
    return blocks.restored(dressed.minimum(5 * smooth), SOFTNESS)


def _faithful(blocks: Blocks, fine: Tensor) -> Tensor:
    """Bring a density within the tolerance: by smooth scaling or, failing that, cell by cell."""
    for attempt in range(CORRECTIONS + 1):
        error = blocks.error(fine)
        if error <= TOLERANCE:
            break
        flat = blocks.means[:, None].expand_as(fine)
        closer = blocks.restored(fine.clone()) if attempt < CORRECTIONS else flat
        # Going no further than is needed keeps the result continuous from step to step.
        needed = (error - TOLERANCE + 1e-5) / max(error - blocks.error(closer), 1e-9)
        fine.lerp_(closer, min(needed, 1))
    return fine


def render(density: np.ndarray, patches: Patches, repository: Repository, scale: int) -> np.ndarray:
    """A density with ``scale`` times the cells along each axis, and with the patches' detail."""
    coarse = torch.from_numpy(density)[None].to(repository.device)
    patches = Patches(*(values.to(repository.device) for values in patches))
    level = typical(coarse)
    blocks = Blocks(coarse / level, scale)
    fine = blocks.smooth(blocks.density)
    if len(fine):
        fine = blocks.restored(blocks.restored(fine))
        fine = _faithful(blocks, _dressed(blocks, fine, _detail(blocks, patches, repository)))
    return blocks.whole(fine.mul_(level), coarse).cpu().numpy()
