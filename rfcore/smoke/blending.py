"""Placing the patches' stored detail on the fine grid, and blending it."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rfcore.smoke import cages as cage
from rfcore.smoke.fields import look_up_each
from rfcore.smoke.passes import Patches
from rfcore.smoke.refining import Blocks
from rfcore.smoke.repository import Repository

# Where the weights add up to less than about this, the detail fades instead of being normalised.
FAINT = 0.3
# The share of the joint weight below which a patch is not shown. In 2D, few enough overlap.
GIVING_WAY = {2: 0.0, 3: 0.25}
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
    rivals, power = GIVING_WAY[len(shape)] * power.sqrt(), torch.full_like(power, FAINT**2)
    for group in groups:
        group.weight.sub_(rivals[group.points.flatten()]).clamp_(min=0)
        power.index_add_(0, group.points.flatten(), group.weight.square())
    return groups, power.sqrt()


def blended_detail(blocks: Blocks, patches: Patches, repository: Repository) -> Tensor:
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
    # A group's boxes are as large as that of its widest cage.
    extents = cage.AffineFit.of(patches.cages).extent(exact=True)
    patches = patches.where(extents.argsort(stable=True))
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
