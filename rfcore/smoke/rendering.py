"""The fine density of one step, from its coarse density and its patches."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rfcore.smoke import cages as cage
from rfcore.smoke.fields import look_up_each, typical
from rfcore.smoke.passes import Patches
from rfcore.smoke.refining import Blocks
from rfcore.smoke.repository import Repository


class _Look(NamedTuple):
    """What was tuned on the validation scenes, for their spectrum and their change over time."""

    gain: float  # the strength of the detail
    steepness: float  # of the density's rise across the coarse range
    shifts: int  # how often the edges are moved to keep the cells' means
    giving_way: float  # the share of the joint weight below which a patch is not shown


LOOKS = {2: _Look(0.75, 1.7, 0, 0.0), 3: _Look(0.36, 3.4, 1, 0.25)}
# Where the weights add up to less than about this, the detail fades instead of being normalised.
FAINT = 0.3
# Averaged over the coarse cells, the result differs from the input by at most this (relative L1).
TOLERANCE, CORRECTIONS = 0.095, 6
# The blur, in cells, of the first correction, which leaves the edges sharp.
SOFTNESS = 0.7
# How far a correction may lift the density above the highest nearby.
OVERSHOOT = 1.2
# So many patches are placed at a time, and so many fine cells sampled, to stay in the cache.
PATCHES_AT_ONCE, SAMPLES_AT_ONCE = {2: 512, 3: 32}, 2**16


class _Group(NamedTuple):
    """The `cage.Footprint` of the patches from ``start`` on, with flat places and weights."""

    start: int
    points: Tensor
    place: Tensor
    weight: Tensor


def _corner_offsets(shape: torch.Size, device: torch.device) -> Tensor:
    """How far the corners of a cell lie from its first, in a flattened array of this shape."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    corners = itertools.product(*((0, stride) for stride in strides))
    return torch.tensor(list(map(sum, corners)), device=device)


def _footprints(patches: Patches, shape: torch.Size) -> tuple[list[_Group], Tensor]:
    """The patches' places and weights at the corners of the cells, and the weights' joint size.

    A patch gives way where others are much stronger. That saves work, and avoids double images.
    """
    groups, power = [], patches.weights.new_zeros(math.prod(shape) + 1)
    for start in range(0, len(patches.ids), PATCHES_AT_ONCE[len(shape)]):
        _, cages, fades = patches.where(slice(start, start + PATCHES_AT_ONCE[len(shape)]))
        index, place = cage.footprint(cages + 0.5, shape, exact=True)
        weight = (cage.kernel(place).flatten(1) * fades[:, None]).flatten()
        power.index_add_(0, index.flatten(), weight.square())
        groups.append(_Group(start, index, place.flatten(1), weight))
    rivals, power = LOOKS[len(shape)].giving_way * power.sqrt(), torch.full_like(power, FAINT**2)
    for group in groups:
        group.weight.sub_(rivals[group.points.flatten()]).clamp_(min=0)
        power.index_add_(0, group.points.flatten(), group.weight.square())
    return groups, power.sqrt()


def _detail(blocks: Blocks, patches: Patches, repository: Repository) -> Tensor:
    """The blend of the patches' detail, as ``[cell, part]``.

    The details of two patches are little related, so the squares of their weights add up to 1:
    that keeps the contrast.
    """
    device, active = blocks.means.device, blocks.active
    # The smoky cell that each corner is the first of, counted from 1.
    numbers = torch.where(active, active.flatten().cumsum(0).view_as(active), 0)
    corners = functional.pad(numbers, (0, 1) * blocks.dimensions)
    cell_at = functional.pad(corners.flatten(), (0, 1))
    total = blocks.means.new_zeros(len(blocks.means), blocks.parts)
    groups, size = _footprints(patches, corners.shape)
    repository.keep_only(patches.ids)

    for start, index, place, weight in groups:
        stored = repository.detail(patches.ids[start : start + len(index)])
        offsets, cells = _corner_offsets(index.shape[1:], device), cell_at[index.flatten()]
        touched = torch.zeros_like(weight[: -int(offsets[-1])])
        for offset in offsets.tolist():
            touched += weight[offset : offset + len(touched)]
        firsts = ((touched > 0.02) & (cells[: len(touched)] > 0)).nonzero()[:, 0]
        for first in firsts.split(max(SAMPLES_AT_ONCE // blocks.parts, 1)):
            around = first[:, None] + offsets
            places = place[:, around] @ blocks.from_corners
            values = look_up_each(stored, first // index[0].numel(), places)[0]
            total.index_add_(0, cells[first] - 1, values.mul_(weight[around] @ blocks.from_corners))

    around = corners.flatten().nonzero() + _corner_offsets(corners.shape, device)
    # The same interpolation as the weights', so that a lone patch has the same gain everywhere.
    return total.div_(size[around] @ blocks.from_corners)


def _dressed(blocks: Blocks, detail: Tensor) -> Tensor:
    """Smoke with detail. Like real smoke it has sharp edges, and stays within the range nearby."""
    look, means = LOOKS[blocks.dimensions], blocks.means
    smooth = blocks.restored(blocks.restored(blocks.smooth(blocks.density)))
    low, high = blocks.envelope()
    span = (high - low).clamp_(min=1e-6)
    share = (smooth - low).div_(span).add_(detail, alpha=look.gain).sub_(0.5)

    def shaped() -> Tensor:
        ramp = (share * (look.steepness / 1.5)).add_(0.5).clamp_(0, 1)
        # Wisps thin out with the coarse smoke, and so do not end at the side of a cell.
        return low.addcmul(ramp.square().mul_(3 - 2 * ramp), span).clamp_(max=5 * smooth)

    for _ in range(look.shifts):
        lack = torch.zeros_like(blocks.density[0])
        lack[blocks.active] = (means - shaped().mean(1)) / (span.mean(1) + 0.02)
        share += blocks.smooth(lack)
    return _faithful(blocks, blocks.restored(shaped(), SOFTNESS), OVERSHOOT * high.maximum(smooth))


def _faithful(blocks: Blocks, fine: Tensor, ceiling: Tensor) -> Tensor:
    """Bring a density within the tolerance: by smooth scaling or, failing that, cell by cell."""
    fine.clamp_(max=ceiling)
    for attempt in range(CORRECTIONS + 1):
        error = blocks.error(fine)
        if error <= TOLERANCE:
            break
        flat = blocks.means[:, None].expand_as(fine)
        closer = (
            blocks.restored(fine.clone()).clamp_(max=ceiling) if attempt < CORRECTIONS else flat
        )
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
    fine = _detail(blocks, patches, repository)
    fine = _dressed(blocks, fine) if len(fine) else fine
    return blocks.whole(fine.mul_(level), coarse).cpu().numpy()
