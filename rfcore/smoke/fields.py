"""Operations on fields ``[channel, (z,) y, x]``. Points and vectors are in cells, x first."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from rfcore.frames import filters


def lattice(axes: Sequence[Tensor]) -> Tensor:
    """The points ``[(z,) y, x, axis]`` with the given coordinates, which are in array order."""
    return torch.stack(torch.meshgrid(*axes, indexing="ij")[::-1], -1)


def cell_centres(shape: Sequence[int], device: torch.device | None = None) -> Tensor:
    """The positions of all cells."""
    return lattice([torch.arange(count, dtype=torch.float32, device=device) for count in shape])


def look_up(fields: Tensor, places: Tensor, mode: str = "bilinear") -> Tensor:
    """Interpolate ``[n, channel, ...]`` at ``places[n, ..., axis]``, which run from -1 to 1."""
    count, dimensions = len(places), places.shape[-1]
    flat = places.reshape(count, *[1] * (dimensions - 1), math.prod(places.shape[1:-1]), dimensions)
    values = functional.grid_sample(fields, flat, mode, "border", align_corners=True)
    return values.view(*fields.shape[:2], *places.shape[1:-1])


def sample(field: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """A field ``[channel, ...]`` at ``points[..., axis]``. Beyond its edge it stays constant."""
    scale = points.new_tensor([2 / (count - 1) for count in field.shape[:0:-1]])
    return look_up(field[None], (points * scale).sub_(1)[None], mode)[0]


def neighbours(field: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """All but the last, and all but the first, along an axis."""
    count = field.shape[axis] - 1
    return field.narrow(axis, 0, count), field.narrow(axis, 1, count)


def extended(field: Tensor, axis: int, reach: int = 1) -> Tensor:
    """The field with its first and last layer along an axis repeated."""
    first, last = field.narrow(axis, 0, 1), field.narrow(axis, -1, 1)
    return torch.cat([*[first] * reach, field, *[last] * reach], axis)


def blur(field: Tensor, deviation: float) -> Tensor:
    """A Gaussian blur of each channel."""
    return filters.blur(field, deviation, field.ndim - 1)


def block_mean(field: Tensor, factor: int, axes: Sequence[int] | None = None) -> Tensor:
    """The means of blocks of ``factor`` cells along some axes: by default, all but the channels."""
    for axis in range(1, field.ndim) if axes is None else axes:
        field = field.unflatten(axis, (-1, factor)).mean(axis + 1)
    return field


def gradient(field: Tensor, dimensions: int) -> Tensor:
    """The derivatives along the last ``dimensions`` axes, on a new first axis, x first."""
    return torch.stack(torch.gradient(field, dim=list(range(-1, -dimensions - 1, -1))))


def look_up_each(blocks: Tensor, which: Tensor, places: Tensor) -> Tensor:
    """Interpolate ``blocks[which[k], channel, ...]`` at ``places[axis, k, ...]``, from -1 to 1.

    The blocks' planes are stacked into one tall image, so that each block may have any number of
    places. That also suits torch, which interpolates images several times faster than volumes.
    """
    channels, side = blocks.shape[1:3]
    image = blocks.transpose(0, 1).reshape(channels, -1, side)
    places = places.clamp(-1, 1)
    plane = which.view(-1, *[1] * (places.ndim - 2)).float()
    if len(places) == 3:
        depth = places[2].add_(1).mul_((side - 1) / 2)
        below = depth.floor().clamp_(max=side - 2)
        depth, plane = depth.sub_(below), below.add_(plane * side)
        # Each plane, and the one above it as further channels.
        image = image.unfold(1, image.shape[1] - side, side).permute(1, 0, 3, 2).flatten(0, 1)
    rows = image.shape[1] - 1
    places[1].mul_((side - 1) / rows).add_(plane, alpha=2 * side / rows).add_((side - 1) / rows - 1)
    values = look_up(image[None], places[:2].movedim(0, -1)[None])[0]
    return values[:channels].lerp(values[channels:], depth) if len(places) == 3 else values


def widened(field: Tensor, reach: int) -> Tensor:
    """The largest value within ``reach`` cells along each axis."""
    for axis in range(1, field.ndim):
        field = extended(field, axis, reach)
        for _ in range(2 * reach):
            field = torch.maximum(*neighbours(field, axis))
    return field


def typical(density: Tensor) -> Tensor:
    """The density at which the smoke's mass lies on average, or 1 if there is no smoke."""
    top = density.max()
    shares = density / top
    return torch.where(top > 0, top * (shares.square().sum() / shares.sum()), 1)
