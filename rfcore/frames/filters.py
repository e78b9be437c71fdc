"""Image filters on tensors whose last two axes are y and x."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn import functional


def blur(images: Tensor, sigma: float) -> Tensor:
    """Gaussian blur of ``[channel, y, x]``, with the border repeated."""
    reach = math.ceil(2.5 * sigma)
    taps = torch.arange(-reach, reach + 1, dtype=images.dtype, device=images.device)
    taps = torch.softmax(-0.5 * (taps / sigma) ** 2, 0)
    channels = len(images)
    result = functional.pad(images[None], (reach,) * 4, mode="replicate")
    # Depthwise convolutions are ten times as fast on a CPU with the channels last.
    result = result.contiguous(memory_format=torch.channels_last)
    for shape in ((1, -1), (-1, 1)):
        kernel = taps.view(1, 1, *shape).repeat(channels, 1, 1, 1)
        result = functional.conv2d(result, kernel, groups=channels)
    return result[0].contiguous()


def shrink(images: Tensor, factor: int) -> Tensor:
    """Mean over blocks of ``factor`` cells a side."""
    return functional.avg_pool2d(images, factor, ceil_mode=True)


def enlarge(images: Tensor, factor: int) -> Tensor:
    """Bilinear enlargement: the inverse in size of `shrink`."""
    planes = images.reshape(1, -1, *images.shape[-2:])
    larger = functional.interpolate(planes, scale_factor=factor, mode="bilinear")
    return larger.reshape(*images.shape[:-2], *larger.shape[-2:])


def cell_positions(image: Tensor) -> Tensor:
    """The (x, y) indices of an image's points, as ``[2, y, x]``."""
    y, x = (torch.arange(n, dtype=image.dtype, device=image.device) for n in image.shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def interpolate(images: Tensor, positions: Tensor, outside: str = "border") -> Tensor:
    """Bilinear samples of ``images[n, channel, y, x]`` at ``positions[n, 2, ., .]``, in cells."""
    size = positions.new_tensor(images.shape[:-3:-1]).view(2, 1, 1)
    grid = torch.addcmul(1 / size - 1, positions, 2 / size).permute(0, 2, 3, 1)
    return functional.grid_sample(images, grid, padding_mode=outside, align_corners=False)


def sample(images: Tensor, points: Tensor) -> Tensor:
    """Values ``[channel, n]`` of ``images[channel, y, x]`` at ``points[2, n]``, in cells."""
    return interpolate(images[None], points[None, :, None])[0, :, 0]


def dot(first: Tensor, second: Tensor) -> Tensor:
    """Scalar product of vector fields ``[..., 2, y, x]``."""
    (ax, ay), (bx, by) = first.unbind(-3), second.unbind(-3)
    return torch.addcmul(ax * bx, ay, by)


def quarter_turn(vectors: Tensor) -> Tensor:
    """Vectors ``[..., 2, y, x]`` turned counter-clockwise by a right angle."""
    x, y = vectors.unbind(-3)
    return torch.stack([-y, x], -3)
